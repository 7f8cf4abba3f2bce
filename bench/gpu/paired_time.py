"""Measures what tlens alone adds to a workload's time, as exactly as the GPU time allows.

A pair is one process with tlens and one without. They take short turns on the same CPU, with the
same batches, so that neither the sizes of batches nor changes in the machine's speed count. Only
one process runs at a time: sharing the GPU would make steps vary by 15 %. The confidence interval
is taken over the pairs, so it includes how processes differ from each other. Batches of fresh pairs
follow each other until it is narrow enough, or the time is up.
"""

import collections
import concurrent.futures
import dataclasses
import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from common import job, mean_and_margin
from device import Device
from step_time import BUDGET, CYCLE_S, progress_of_ranks

MARGIN = 0.005
AGE_S = 86400  # Bursts come by the clock, and in a young run they would leave no time for turns.


class Step(NamedTuple):
    seconds: float
    began_in_burst: bool
    ended_in_burst: bool
    is_traced: bool

    @property
    def in_burst(self) -> bool:
        return self.began_in_burst or self.ended_in_burst


Steps = list[Step]


@dataclasses.dataclass
class Workload:
    pairs: int
    turn_steps: int  # Of several, the first only warms the CPU's caches.
    rounds: int  # With one, only one pair at a time needs its full memory.
    round_s: float  # Of one pair's steps outside bursts.
    settle_s: float  # Of steps in a row at first, from which tlens chooses what to time.


@dataclasses.dataclass
class Limits:
    batches: int
    pairs: int | None  # In a batch, in place of the workload's own number.
    seconds: float  # After this long, no pair begins another round.


WORKLOADS = {
    "tiny": Workload(pairs=18, turn_steps=4, rounds=3, round_s=0.45, settle_s=0.6),
    "eager-small": Workload(pairs=18, turn_steps=4, rounds=3, round_s=0.45, settle_s=0.6),
    "serve": Workload(pairs=16, turn_steps=4, rounds=3, round_s=0.45, settle_s=0.6),
    "eager": Workload(pairs=5, turn_steps=1, rounds=1, round_s=3, settle_s=8),
    "compiled": Workload(pairs=5, turn_steps=1, rounds=1, round_s=3, settle_s=6),
    "graphs": Workload(pairs=5, turn_steps=1, rounds=1, round_s=3, settle_s=6),
    "finetune": Workload(pairs=5, turn_steps=1, rounds=1, round_s=6, settle_s=6),
}


class Process:
    def __init__(self, device: Device, name: str, command: list[object]) -> None:
        self.log = device.scratch / f"{name}.log"
        with self.log.open("w") as log:
            self.process = device.start(
                *command, stdin=subprocess.PIPE, stderr=log, TLENS_SCHEDULE_AGE=AGE_S
            )

    def answer(self) -> Steps:
        if not (line := self.process.stdout.readline()):
            raise RuntimeError(f"{self.log.stem} has ended:\n{self.log.read_text()[-3000:]}")
        return [Step(*step) for step in json.loads(line)]

    def run(self, command: object) -> Steps:
        print(command, file=self.process.stdin, flush=True)
        return self.answer()


class Pair:
    def __init__(self, device: Device, name: str, number: int) -> None:
        self.device, self.run, self.workload = device, f"tlens-{number}", WORKLOADS[name]
        worker = job("paired_worker", name)
        traced = [device.tlens, "run", "--run", self.run, "--", *worker]
        self.ours = Process(device, self.run, traced)
        self.plain = Process(device, f"plain-{number}", worker)
        self.quiet: list[tuple[float, float]] = []  # Steps outside bursts: with tlens, without.
        self.lost_s: list[float] = []  # To each burst.
        self.traces_s: list[float] = []  # Lost to each trace of operators.
        self.timing = ""

    def await_start(self) -> None:
        self.ours.answer()
        self.plain.answer()

    def _catch_up(self, ours: Steps, plain: Steps) -> bool:
        """Has the plain process run as many steps. Returns whether there was a burst or trace."""
        if len(plain) < len(ours):
            plain = plain + self.plain.run(len(ours) - len(plain))
        steps = [(a, a.seconds - b.seconds) for a, b in zip(ours, plain, strict=True)]
        lost = [seconds for it, seconds in steps if it.in_burst and not it.is_traced]
        traced = [seconds for it, seconds in steps if it.is_traced]
        self.traces_s += [sum(traced)] if traced else []
        # Of a burst that began while the process waited for its turn, only a part was seen.
        self.lost_s += [sum(lost)] if lost and not ours[0].began_in_burst else []
        return bool(lost or traced)

    def take_turns(self, seconds: float) -> None:
        """The first step after a burst or a rest only warms the caches."""
        if not self.quiet:
            # The plain process goes first: to tlens, a long wait now would be a pause in the loop.
            plain = self.plain.run(f"settle {self.workload.settle_s}")
            self._catch_up(self.ours.run(len(plain)), plain)
        count, is_warm = self.workload.turn_steps, False
        while seconds > 0:
            plain, ours = self.plain.run(count), self.ours.run(count)
            had_burst = self._catch_up(ours, plain)
            if not had_burst:
                steps = [(a.seconds, b.seconds) for a, b in zip(ours, plain, strict=True)]
                counted = steps if count == 1 and is_warm else steps[1:]
                self.quiet += counted
                seconds -= sum(map(sum, counted))
            is_warm = not had_burst

    def end(self) -> None:
        for it in (self.ours, self.plain):
            it.process.stdin.close()
        self.ours.process.wait()
        self.plain.process.wait()
        self.timing = progress_of_ranks(self.device, self.run)[0]["timing"]

    def counted_bursts_s(self) -> list[float]:
        """A first burst has no attach, so it counts only where there was no other."""
        return self.lost_s[1:] or self.lost_s

    def cost(self) -> float:
        return sum(ours for ours, _ in self.quiet) / sum(plain for _, plain in self.quiet) - 1


def at_once(function: Callable[[Any], object], items: Iterable[Any]) -> None:
    items = list(items)
    with concurrent.futures.ThreadPoolExecutor(len(items)) as pool:
        list(pool.map(function, items))


def costs(pairs: list[Pair]) -> list[tuple[float, float]]:
    """The cost between bursts, and that of one burst in each cycle. Each has its margin."""
    lost = [it / CYCLE_S for pair in pairs for it in pair.counted_bursts_s()]
    bursts = mean_and_margin(lost) if len(lost) > 1 else (sum(lost), math.inf if lost else 0)
    return [mean_and_margin([pair.cost() for pair in pairs]), bursts]


def run_batch(device: Device, name: str, numbers: range, deadline: float) -> list[Pair]:
    """Returns the pairs that had a turn before the deadline."""
    workload, started = WORKLOADS[name], time.monotonic()
    pairs = [Pair(device, name, it) for it in numbers]
    at_once(Pair.await_start, pairs)
    ready = time.monotonic()
    for _ in range(workload.rounds):
        for pair in pairs:
            if time.monotonic() < deadline:
                pair.take_turns(workload.round_s)
            if workload.rounds == 1:
                pair.end()
    if workload.rounds > 1:
        at_once(Pair.end, pairs)
    pairs = [pair for pair in pairs if pair.quiet]
    print(
        f"{name}: {ready - started:.0f} s to start, {time.monotonic() - ready:.0f} s of turns; "
        f"each pair outside bursts: {' '.join(f'{pair.cost():+.1%}' for pair in pairs)}",
        flush=True,
    )
    return pairs


def measure(name: str, limits: Limits, device: Device) -> bool:
    count, deadline = limits.pairs or WORKLOADS[name].pairs, time.monotonic() + limits.seconds
    pairs: list[Pair] = []
    for batch in range(limits.batches):
        pairs += run_batch(device, name, range(batch * count, (batch + 1) * count), deadline)
        if len(pairs) < 2:
            print(f"{name}: the time was up before two pairs had run. Raise --seconds.")
            return False
        (quiet, quiet_margin), (bursts, bursts_margin) = costs(pairs)
        margin = math.hypot(quiet_margin, bursts_margin)
        if margin <= MARGIN or time.monotonic() >= deadline:
            break
    step_ms = 1e3 * statistics.mean(plain for pair in pairs for _, plain in pair.quiet)
    timings = collections.Counter(pair.timing for pair in pairs)
    burst_count = sum(len(pair.counted_bursts_s()) for pair in pairs)
    print(
        f"{name}: {step_ms:.2f} ms a step untraced; {len(pairs)} pairs; "
        f"tlens times: {', '.join(f'{timing} in {n}' for timing, n in timings.items())}\n"
        f"  outside bursts     {quiet:+.2%} ± {quiet_margin:.2%}\n"
        f"  a burst every {CYCLE_S} s {bursts:+.2%} ± {bursts_margin:.2%}, from {burst_count}\n"
        f"  tlens, in all      {quiet + bursts:+.2%} ± {margin:.2%}",
        flush=True,
    )
    if traces := [seconds for pair in pairs for seconds in pair.traces_s]:
        print(
            f"  each of {len(traces)} traces of operators: {1e3 * statistics.mean(traces):.0f} ms"
        )
    saw_bursts = burst_count > 1 or "in_stretches" not in timings
    return saw_bursts and quiet + bursts < BUDGET and margin <= MARGIN
