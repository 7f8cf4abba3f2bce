"""Measures how the cost of queries grows with the data, for bench/scaling.py.

It covers the search for stragglers, a wide query, and `tlens status` while other queries run. Each
figure is the collector's own. The collector is started afresh for each, so that its peak memory is
the query's.
"""

import concurrent.futures
import gzip
import json
import pathlib
import statistics
import sys
import time
from collections.abc import Iterator
from typing import Any

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "tests/e2e"))

from rig import Rig
from traces import BASE_NS, kernel, trace

Row = tuple[str, float, float, float]

STEPS = 3  # The fewest launches at a site that are compared.
SLOW_RANK = 7
QUERY_MAX = "16MiB"
WIDE = ("query", "--by", "kernel,time", "--step", "10s", "--limit", "20")


def write_ranks(rig: Rig, ranks: int, kernels: int) -> None:
    """SLOW_RANK loses 6 % in one kernel that is among the cheapest on the other ranks."""
    usual_us = [2 + 500 / (1 + at % 997) for at in range(kernels)]
    slow_us = [*usual_us[:-1], usual_us[-1] + 0.06 * sum(usual_us)]

    def body(durations_us: list[float]) -> bytes:
        events, now_us = [], 1.0
        for at, duration_us in [*enumerate(durations_us)] * STEPS:
            events.append(kernel(f"kernel_{at}", round(now_us, 3), round(duration_us, 3)))
            now_us += duration_us + 1
        return gzip.compress(f'"traceEvents": {json.dumps(events)}}}'.encode())

    usual, slow = body(usual_us), body(slow_us)
    for rank in range(ranks):
        head = json.dumps({"baseTimeNanoseconds": BASE_NS, "distributedInfo": {"rank": rank}})
        start = gzip.compress(f"{head[:-1]}, ".encode())
        rig.write(f"in/{rank}.json.gz", start + (slow if rank == SLOW_RANK else usual))


def write_windows(rig: Rig, windows: int) -> None:
    events = [kernel(f"k{i}", 1 + 10**7 * at + 20 * i) for at in range(windows) for i in range(400)]
    rig.write("in/long.json", trace(events))


def cpu_s(collector: Any) -> float:
    tasks = pathlib.Path(f"/proc/{collector.process.pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def restart(rig: Rig, collector: Any, env: dict[str, str]) -> Any:
    """Returns once the new collector has finished what it does at its start."""
    collector.stop()
    collector = rig.collector(env={"TLENS_ALERT_INTERVAL": "1h"} | env)
    before_s = -1.0
    while (now_s := cpu_s(collector)) - before_s > 0.01:
        before_s = now_s
        time.sleep(1)
    return collector


def stored(rig: Rig, env: dict[str, str]) -> Any:
    """A fresh collector that holds the files in "in" as one run."""
    collector = rig.collector()
    importing = rig.start("import", "--run", "large", "in")
    _, errors = importing.communicate()  # It may take longer than the rig allows a command.
    assert importing.returncode == 0, errors
    return restart(rig, collector, env)


def straggler_cost(build: pathlib.Path, ranks: int, kernels: int) -> tuple[float, float]:
    """The collector's CPU seconds, and its peak in MB."""
    with Rig(build) as rig:
        write_ranks(rig, ranks, kernels)
        collector = stored(rig, {})
        before_s = cpu_s(collector)
        found = rig.json("regressions", "--run", "large")["stragglers"]
        assert [straggler["rank"] for straggler in found] == [SLOW_RANK], found
        return cpu_s(collector) - before_s, collector.memory_mb()


def straggler_rows(build: pathlib.Path) -> Iterator[Row]:
    large_s, large_mb = straggler_cost(build, 1000, 5000)
    for what, ranks, kernels in (("100 ranks", 100, 5000), ("500 kernels", 1000, 500)):
        small_s, small_mb = straggler_cost(build, ranks, kernels)
        yield f"stragglers, from {what}, CPU s", small_s, large_s, 10
        yield f"stragglers, from {what}, peak MB", small_mb, large_mb, 2.5


def wide_query_mb(build: pathlib.Path, windows: int) -> float:
    """How far the collector's peak grows. Both sizes need more than QUERY_MAX."""
    with Rig(build) as rig:
        write_windows(rig, windows)
        collector = stored(rig, {"TLENS_QUERY_MAX": QUERY_MAX})
        before_mb = collector.memory_mb()
        assert "--query-max" in rig.tlens(*WIDE, code=2).stderr
        return float(collector.memory_mb() - before_mb)


def status_s(rig: Rig, others: int) -> float:
    """The time of `tlens status` while that many people keep asking a slow query."""
    done = False

    def keep_asking() -> None:
        while not done:
            rig.tlens(*WIDE)

    def once_s() -> float:
        start = time.perf_counter()
        rig.tlens("status")
        return time.perf_counter() - start

    with concurrent.futures.ThreadPoolExecutor(others) as pool:
        asking = [pool.submit(keep_asking) for _ in range(others)]
        try:
            time.sleep(2)
            median_s = statistics.median(once_s() for _ in range(15))
        finally:
            done = True
        for one in asking:
            one.result()
    return median_s


def status_row(build: pathlib.Path) -> Row:
    with Rig(build) as rig:
        write_windows(rig, 720)
        stored(rig, {})
        return "status, from 2 slow queries beside it, s", status_s(rig, 2), status_s(rig, 20), 2


def measure(build: pathlib.Path) -> list[Row]:
    small_mb, large_mb = wide_query_mb(build, 200), wide_query_mb(build, 2000)
    wide = ("wide query, from 80,000 rows, MB gained", small_mb, large_mb, 1.5)
    return [*straggler_rows(build), wide, status_row(build)]
