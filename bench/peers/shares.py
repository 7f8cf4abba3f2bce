"""Measures how much of a query's work each of three collectors does, against one that has all."""

import pathlib
import sys
import time
from typing import Any

from cluster import Cluster, Kafka
from harness import Bench, agree, seconds
from launches import TRANSFORMER, Run, serve
from rig import Rig

QUESTIONS = {"by kernel": ["query", "--limit", "0"], "by rank": ["query", "--by", "rank"]}
ROUNDS = 20
REST_S, REST_TRIES, IDLE_SHARE = 3, 40, 0.05


def cpu_seconds(daemon: Any) -> float:
    threads = pathlib.Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def await_rest(daemons: list[Any]) -> None:
    """A compaction that is still under way would count for the question, or against it."""
    for _ in range(REST_TRIES):
        before = [cpu_seconds(it) for it in daemons]
        time.sleep(REST_S)
        if all(
            cpu_seconds(it) - b < IDLE_SHARE * REST_S for it, b in zip(daemons, before, strict=True)
        ):
            return
    sys.exit("the collectors are busy with something else, so their work cannot be measured")


def work_of(rig: Any, daemons: list[Any], question: list[str]) -> list[float]:
    """Each daemon's CPU-seconds for the question, less what it uses in as long a time without."""
    rig.tlens(*question)
    await_rest(daemons)
    before = [cpu_seconds(it) for it in daemons]
    wall_s = seconds(lambda: [rig.tlens(*question) for _ in range(ROUNDS)])
    busy = [cpu_seconds(it) for it in daemons]
    time.sleep(wall_s)
    idle = [cpu_seconds(it) for it in daemons]
    return [(2 * b - a - c) / ROUNDS for a, b, c in zip(before, busy, idle, strict=True)]


def beside_one_collector(bench: Bench) -> None:
    runs = [Run(f"r{n}", [TRANSFORMER[bench.kind]], 48, bench.scaled(60e3), 100) for n in range(4)]
    with Rig(bench.build) as rig:
        rig.env["TLENS_ALERT_INTERVAL"] = "1h"
        agent, single = serve(rig)
        for run in runs:
            run.send(rig)
        agent.stop()
        rig.tlens("verify")  # This leaves all in tables, on either side.
        expected = rig.json(*QUESTIONS["by kernel"])["kernels"]
        alone = {name: work_of(rig, [single], words)[0] for name, words in QUESTIONS.items()}
        single.stop()

        cluster = Cluster(rig, Kafka(rig), owners=["0", "1", "2"])
        agent = rig.agent("--raw-budget", "unlimited")
        for run in runs:
            run.send(rig)
        agent.stop()
        cluster.settle()
        for n in range(3):
            rig.tlens("verify", *cluster.via(n))
        rig.env["TLENS_SERVER"] = cluster.addresses[0]
        agree("the rows", rig.json(*QUESTIONS["by kernel"])["kernels"], expected)
        for name, words in QUESTIONS.items():
            each = work_of(rig, list(cluster.collectors.values()), words)
            times = ", ".join(f"{it * 1000:.0f}" for it in each)
            bench.say(f"{name}: one takes {alone[name] * 1000:.0f} ms, and three {times} ms")
            bench.judge(f"the largest share of a query {name}", max(each) / alone[name], most=0.4)
