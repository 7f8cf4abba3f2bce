"""Times a day's `tlens query` against DuckDB, and against itself with more history or ranks."""

import datetime
import functools
import time
from typing import Any

import duckdb

import parquet
from harness import Bench, agree, medians
from launches import FINETUNE, LLAMA, SERVE, TRITON_JOB, Run, serve
from rig import Rig

DAY_S, RUNS_A_DAY, WINDOW_NS = 86_400, 20, 10**10
# Two jobs that take turns, and a part of the name of the first one's matmuls.
JOBS = {"fixed": (TRITON_JOB, LLAMA), "ragged": (FINETUNE, SERVE)}
MATMUL = {"fixed": "matmul", "ragged": "nvjet"}


def history(bench: Bench, days: int, ranks: int, rate: int) -> list[Run]:
    """Runs of two jobs in turn, up to now. The last day starts within a run that has matmuls."""
    length_s, now_s = DAY_S // RUNS_A_DAY, int(time.time())
    return [
        Run(f"r{n}", [JOBS[bench.kind][n % 2]], ranks, rate * length_s, rate, start_s * 10**9)
        for n, start_s in enumerate(range(now_s - days * DAY_S, now_s, length_s))
    ]


def store(rig: Any, runs: list[Run], data: str) -> str:
    """Returns the address of the collector, which has been running since before the first."""
    agent, collector = serve(rig, data=data)
    for run in runs:
        run.send(rig)
    agent.stop()
    return str(collector.address)


def beside_duckdb(bench: Bench) -> None:
    runs = history(bench, 1, 8, bench.scaled(500e6 / 8 / DAY_S))
    kernels: dict[str, int] = {}
    with Rig(bench.build) as rig:
        store(rig, runs, "served")
        for run in runs:
            parquet.write(rig, run, kernels)
        # Both ends are off a window's boundary. tlens widens the range; DuckDB gets the result.
        now = datetime.datetime.now(datetime.UTC)
        ends = [now - datetime.timedelta(days=1), now - datetime.timedelta(hours=1.5, seconds=3)]
        words = [
            "query",
            "--kernel",
            MATMUL[bench.kind],
            "--limit",
            0,
            "--since",
            ends[0].isoformat(),
            "--until",
            ends[1].isoformat(),
        ]
        answer = rig.json(*words)
        since_ns = answer["filter"]["since_ns"] // WINDOW_NS * WINDOW_NS
        until_ns = -(-answer["filter"]["until_ns"] // WINDOW_NS) * WINDOW_NS
        wanted = {
            number: name for name, number in kernels.items() if MATMUL[bench.kind] in name.lower()
        }

        def ask(quantile: str) -> list[Any]:
            return list(
                duckdb.sql(f"""
                SELECT kernel, count(*), sum(duration_ns), {quantile}(duration_ns, [0.5, 0.99])
                FROM '{rig.dir}/*.parquet' WHERE kernel IN ({",".join(map(str, wanted))})
                AND start_ns >= {since_ns} AND start_ns < {until_ns} GROUP BY kernel
            """).fetchall()
            )

        theirs = {wanted[number]: figures for number, *figures in ask("quantile_cont")}
        ours = {row["name"]: row for row in answer["kernels"]}
        sums = {name: [row["launches"], row["total_ns"]] for name, row in ours.items()}
        agree("counts and sums", sums, {name: figures[:2] for name, figures in theirs.items()})
        for name, row in ours.items():
            pairs = zip((row["p50_ns"], row["p99_ns"]), theirs[name][2], strict=True)
            agree("quantiles", [abs(a / b - 1) < 0.005 for a, b in pairs], [True, True])
        ways = [functools.partial(ask, way) for way in ("quantile_cont", "approx_quantile")]
        ours_s, *theirs_s = medians(5, lambda: rig.tlens(*words), *ways)
    bench.say(f"{sum(run.ranks * run.launches for run in runs):,} launches in {len(runs)} runs")
    bench.say(f"tlens {ours_s * 1000:.1f} ms, DuckDB {min(theirs_s) * 1000:,.0f} ms")
    bench.judge("the query, times faster than DuckDB", min(theirs_s) / ours_s, least=150)


def beside_itself(bench: Bench) -> None:
    rate = bench.scaled(10)
    question = ["query", "--kernel", MATMUL[bench.kind], "--since", "1d"]
    shapes = {"base": (1, 8), "history": (10, 8), "ranks": (1, 80)}
    with Rig(bench.build) as rig:
        servers = [store(rig, history(bench, *shape, rate), name) for name, shape in shapes.items()]
        asks = [functools.partial(rig.tlens, *question, "--server", it) for it in servers]
        base, older, wider = (rig.json(*question, "--server", it)["coverage"] for it in servers)
        sources = [base["sources"], base["sources"] * 10]
        agree("the sources searched", [older["sources"], wider["sources"]], sources)
        base_s, older_s, wider_s = medians(31, *asks)
    bench.say(f"{base_s * 1000:.1f} ms, {older_s * 1000:.1f} ms and {wider_s * 1000:.1f} ms")
    bench.judge("the query with ten times the history, times slower", older_s / base_s, most=1.5)
    bench.judge("the query with ten times the ranks, times slower", wider_s / base_s, most=1.5)
