"""Times `tlens diff` against HTA's and TraceLens's, and against itself with many more ranks."""

import functools
from typing import Any

from harness import Bench, agree, medians
from hta_runner import compare, load
from imports import write_trace
from launches import TRANSFORMER, Run, serve
from rig import Rig
from tracelens_runner import TraceLens


def beside_peers(bench: Bench) -> None:
    with Rig(bench.build) as rig:
        rig.collector()
        for name in ("base", "run"):
            for rank in range(8):
                write_trace(
                    bench, rig, rig.dir / name / f"rank{rank}.json", bench.scaled(25e6), rank
                )
            rig.tlens("import", "--job", "llama", "--run", name, name)
        beside_hta(bench, rig)
        beside_tracelens(bench, rig)


def beside_hta(bench: Bench, rig: Any) -> None:
    base, run = load(rig.dir / "base"), load(rig.dir / "run")
    ours, theirs = rig.json("diff", "base", "run")["kernels"], compare(base, run)
    agree(
        "kernels' counts and sums",
        [(row["launches"], row["total_ns"]) for row in ours],
        [
            (theirs["run_counts"][name], round(theirs["run_total_duration"][name] * 1000))
            for name in (row["name"] for row in ours)
        ],
    )
    ours_s, theirs_s, start_s = medians(
        11,
        lambda: rig.tlens("diff", "base", "run"),
        lambda: compare(base, run),
        lambda: rig.tlens("--version"),
    )
    bench.say(f"{sum(row['launches'] for row in ours):,} launches in each run")
    bench.say(f"tlens {ours_s * 1000:.1f} ms, HTA {theirs_s * 1000:.1f} ms")
    bench.say(f"`tlens --version` takes {start_s * 1000:.1f} ms")
    bench.judge("a diff, times faster than HTA", theirs_s / ours_s, least=20)


def beside_tracelens(bench: Bench, rig: Any) -> None:
    if not bench.tracelens:
        bench.missed.append("TraceLens's comparison was not measured, as it needs --tracelens")
        return
    peer = TraceLens(bench.tracelens)
    base, run = peer.load(rig.dir / "base"), peer.load(rig.dir / "run")
    rows = rig.json("diff", "base", "run")["kernels"]
    ours = {row["name"]: (row["launches"], row["total_ns"]) for row in rows if row["launches"]}
    agree("kernels' counts and sums", ours, peer.compare(base, run))
    ours_s, theirs_s = medians(
        11, lambda: rig.tlens("diff", "base", "run"), lambda: peer.compare(base, run)
    )
    bench.say(f"tlens {ours_s * 1000:.1f} ms, TraceLens {theirs_s * 1000:.1f} ms")
    bench.say("TraceLens reads one rank at a time, so the ranks' tables are added up for it")
    bench.judge("a diff, times faster than TraceLens", theirs_s / ours_s, least=20)


def beside_itself(bench: Bench) -> None:
    rate, widths = bench.scaled(100), (8, 512)
    with Rig(bench.build) as rig:
        serve(rig)
        for ranks in widths:
            for name in (f"base-{ranks}", f"run-{ranks}"):
                Run(name, [TRANSFORMER[bench.kind]], ranks, 600 * rate, rate).send(rig)
        questions = [("diff", f"base-{ranks}", f"run-{ranks}") for ranks in widths]
        agree("the verdicts", [rig.json(*it)["verdict"] for it in questions], ["unchanged"] * 2)
        few_s, many_s = medians(11, *(functools.partial(rig.tlens, *it) for it in questions))
    bench.say(f"{few_s * 1000:.1f} ms and {many_s * 1000:.1f} ms")
    bench.judge("a diff of 512 ranks, times slower than of 8", many_s / few_s, most=3)
