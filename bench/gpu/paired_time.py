"""Measures what tlens alone adds to a workload's time, as exactly as the GPU time allows.

A pair is one process with tlens and one without. They run the same steps one right after the other
and on the same CPU, so that neither the sizes of batches nor changes in the machine's speed count.
Several pairs of a launch-bound workload run at once, each on a CPU of its own. The confidence
interval is taken over the pairs, so it includes how processes differ from each other. Only more
pairs narrow that, so batches of fresh ones follow each other until it is narrow enough.
"""

import concurrent.futures
import dataclasses
import math
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Any

from common import mean_and_margin
from device import Device
from step_time import BUDGET, CYCLE_S, Worker

MARGIN = 0.005
SETTLE_S = 6


@dataclasses.dataclass
class Workload:
    pairs: int  # As many as fit in 80 GB.
    lanes: int  # As many as leave the GPU some idle time.
    steps: int  # In a turn. One more goes before them, to warm the caches.


WORKLOADS = {
    "tiny": Workload(pairs=24, lanes=4, steps=3),
    "eager-small": Workload(pairs=21, lanes=3, steps=4),
    "serve": Workload(pairs=12, lanes=3, steps=1),
    "eager": Workload(pairs=4, lanes=1, steps=4),
    "finetune": Workload(pairs=3, lanes=1, steps=3),
}


class Pair:
    def __init__(self, device: Device, name: str, number: int) -> None:
        self.ours, self.plain = (Worker(device, name, tool, number) for tool in ("tlens", "none"))
        self.steps = WORKLOADS[name].steps
        self.quiet: list[tuple[float, float]] = []  # Of turns without a burst: with tlens, without.
        self.lost_s: list[float] = []  # To each burst.
        self.timings: set[str] = set()

    def settle(self) -> None:
        self.plain.ask("ready")
        self.plain.ask(f"steps {self.ours.ask(f'settle {SETTLE_S}')}")

    def pin(self, lane: int) -> None:
        self.ours.ask(f"pin {lane}")
        self.plain.ask(f"pin {lane}")

    def _turn(self, worker: Worker) -> list[Any]:
        return [worker.ask(f"steps {count}") for count in (1, self.steps)]

    def take_turn(self) -> None:
        """Each goes first in every other turn. If a burst adds steps, the other runs them too."""
        ours_first = (len(self.quiet) + len(self.lost_s)) % 2 == 0
        plain = [] if ours_first else self._turn(self.plain)
        ours = self._turn(self.ours)
        plain = plain or self._turn(self.plain)
        if not any(part["burst"] for part in ours):
            self.quiet.append((ours[1]["seconds"], plain[1]["seconds"]))
            return
        if more := sum(part["steps"] for part in ours) - 1 - self.steps:
            plain.append(self.plain.ask(f"steps {more}"))
        self.lost_s.append(sum(it["seconds"] for it in ours) - sum(it["seconds"] for it in plain))

    def cost(self) -> float:
        return sum(ours for ours, _ in self.quiet) / sum(plain for _, plain in self.quiet) - 1


def at_once(function: Callable[[Any], object], items: Iterable[Any]) -> None:
    items = list(items)
    with concurrent.futures.ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(function, items))


def take_turns(lanes: list[list[Pair]], seconds: float) -> None:
    until = time.monotonic() + seconds

    def run(lane: list[Pair]) -> None:
        while time.monotonic() < until or not all(pair.quiet for pair in lane):
            for pair in lane:
                pair.take_turn()

    at_once(run, lanes)


def step_ms(pairs: list[Pair]) -> float:
    return 1e3 * statistics.mean(plain / it.steps for it in pairs for _, plain in it.quiet)


def costs(pairs: list[Pair]) -> list[tuple[float, float]]:
    """The cost between bursts, and that of one burst in each cycle. Each has its margin."""
    lost = [seconds / CYCLE_S for pair in pairs for seconds in pair.lost_s]
    bursts = mean_and_margin(lost) if len(lost) > 1 else (sum(lost), math.inf if lost else 0)
    return [mean_and_margin([pair.cost() for pair in pairs]), bursts]


def run_batch(device: Device, name: str, numbers: range) -> list[Pair]:
    """Starts pairs, lets them take turns for long enough that each has a burst, and ends them."""
    started = time.monotonic()
    pairs = [Pair(device, name, number) for number in numbers]
    at_once(Pair.settle, pairs)
    lane_count = min(WORKLOADS[name].lanes, len(pairs))
    lanes = [pairs[lane::lane_count] for lane in range(lane_count)]
    for lane, its_pairs in enumerate(lanes):
        for pair in its_pairs:
            pair.pin(lane)
    take_turns(lanes[:1], 1)
    alone_ms, ready = step_ms(lanes[0]), time.monotonic()
    take_turns(lanes, CYCLE_S)
    for pair in pairs:
        [run] = device.ask("status", pair.ours.run)["runs"]
        pair.timings = {it["progress"]["timing"] for it in run["sources"] if it["progress"]}
    at_once(Worker.end, [worker for pair in pairs for worker in (pair.ours, pair.plain)])
    print(
        f"{name}: {step_ms(pairs):.2f} ms a step untraced in {lane_count} lanes, and "
        f"{alone_ms:.2f} in one; {ready - started:.0f} s to start; each pair outside bursts: "
        f"{' '.join(f'{pair.cost():+.1%}' for pair in pairs)}",
        flush=True,
    )
    return pairs


def measure(name: str, batches: int, count: int | None, device: Device) -> bool:
    count = count or WORKLOADS[name].pairs
    pairs: list[Pair] = []
    for batch in range(batches):
        pairs += run_batch(device, name, range(batch * count, (batch + 1) * count))
        (quiet, quiet_margin), (bursts, bursts_margin) = costs(pairs)
        if (margin := math.hypot(quiet_margin, bursts_margin)) <= MARGIN:
            break
    timings = {timing for pair in pairs for timing in pair.timings}
    burst_count = sum(len(pair.lost_s) for pair in pairs)
    print(
        f"{name}: {len(pairs)} pairs; tlens times: {', '.join(sorted(timings))}\n"
        f"  outside bursts     {quiet:+.2%} ± {quiet_margin:.2%}\n"
        f"  a burst every {CYCLE_S} s {bursts:+.2%} ± {bursts_margin:.2%}, from {burst_count}\n"
        f"  tlens, in all      {quiet + bursts:+.2%} ± {margin:.2%}",
        flush=True,
    )
    saw_bursts = burst_count > 1 or "in_stretches" not in timings
    return saw_bursts and quiet + bursts < BUDGET and margin <= MARGIN
