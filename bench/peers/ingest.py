"""Measures the CPU time and disk space of storing launches, against Parquet and Jaeger."""

import dataclasses
import time

import duckdb

import jaeger
import parquet
from harness import Bench, agree, disk_bytes, seconds, stop
from launches import EVERY_TRACE, TRANSFORMER, Run, serve
from rig import Rig

SOURCES = 36


def stores(bench: Bench) -> None:
    ranks = max(SOURCES, len(EVERY_TRACE[bench.kind]))
    run = Run("all", EVERY_TRACE[bench.kind], ranks, bench.scaled(100e6 / ranks))
    run.is_whole_job = bench.kind == "ragged"
    launches = run.ranks * run.launches
    with Rig(bench.build) as rig:
        daemons = serve(rig)
        run.send(rig)
        (agent_s, _), (collector_s, _) = (stop(daemon.process) for daemon in daemons)
        rate, size = launches / (agent_s + collector_s), disk_bytes(rig.dir / "served") / launches
        bench.say(f"{launches:,} launches of {run.ranks} sources")
        bench.say(f"tlens    {rate:12,.0f} a CPU-second, {size:.2f} bytes each")
        bench.say(f"         the agent took {agent_s:.1f} s and the collector {collector_s:.1f} s")
        rig.collector()
        run.check(rig)

        path, parquet_s = parquet.write(rig, run, {})
        parquet_rate, parquet_size = launches / parquet_s, path.stat().st_size / launches
        bench.say(f"Parquet  {parquet_rate:12,.0f} a CPU-second, {parquet_size:.2f} bytes each")
        answer = rig.json("query", "--limit", 0)
        rows = answer["kernels"] + answer["copies"]
        sums = tuple(sum(row[field] for row in rows) for field in ("launches", "total_ns"))
        agree(
            "sums",
            [sums],
            duckdb.sql(f"SELECT count(*), sum(duration_ns) FROM '{path}'").fetchall(),
        )
        bench.judge("launches a CPU-second, over Parquet's", rate / parquet_rate, least=1)
        bench.judge("bytes a launch, over Parquet's", size / parquet_size, most=0.6)

        if not jaeger.PROGRAM.exists():
            bench.missed.append("Jaeger was not measured, as it needs micromamba")
            return
        start = dataclasses.replace(run, launches=bench.scaled(300e3 / run.ranks))
        for durable, how in ((True, "syncing its writes"), (False, "not syncing them")):
            theirs = start.ranks * start.launches / jaeger.cpu_seconds(rig, start, durable)
            bench.say(
                f"Jaeger   {theirs:12,.0f} a CPU-second, on {start.launches:,} of each source"
            )
            bench.judge(f"launches a CPU-second, over Jaeger's, {how}", rate / theirs, least=250)


def serves_a_node(bench: Bench) -> None:
    rate = 25_000
    with Rig(bench.build) as rig:
        agent, _ = serve(rig)
        run = Run(
            "node", [TRANSFORMER[bench.kind]], 8, bench.scaled(60) * rate, rate, time.time_ns()
        )
        run.is_whole_job = bench.kind == "ragged"
        wall_s = seconds(lambda: run.send(rig, "--real-time"))
        agent_s, memory_mb = stop(agent.process)
        run.check(rig)
    bench.say(f"8 GPUs at {run.launches / wall_s:,.0f} launches a second each, for {wall_s:.0f} s")
    bench.judge("the agent's percentage of a core", 100 * agent_s / wall_s, most=3)
    bench.judge("the agent's megabytes", memory_mb, most=64)
