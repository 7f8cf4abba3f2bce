"""Checks that tlens's overhead stays within its budget.

It compares a workload's mean step time under tlens, under other profilers, and untraced.
Several processes run under each tool. They take short turns in random order on the same CPUs, so
that changes in the machine's speed affect all alike. The "floor" tool is cupti_floor.c.
"""

import concurrent.futures
import contextlib
import dataclasses
import json
import random
import statistics
import subprocess
import time
from typing import Any

from common import job, mean_and_margin, ratio_and_margin
from device import Device

BUDGET = 0.01
OVER_FLOOR_MAX = 0.02
CYCLE_S = 20  # A sampled job has one burst in each cycle at first, and fewer later.
CYCLES_MIN = 20
PEERS = {"torch.profiler": 1, "Proton": 1, "TritonParse": 1}


@dataclasses.dataclass
class Workload:
    processes: dict[str, int]  # Of each tool.
    turn_s: float
    samples: bool  # Whether tlens is expected to sample it.
    ranks: int = 1


LAUNCH_BOUND = {"none": 10, "tlens": 10, "every launch": 5, "floor": 5, **PEERS}
GPU_BOUND = {"none": 2, "tlens": 2, "every launch": 1, "floor": 1, **PEERS}
WORKLOADS = {
    "tiny": Workload(LAUNCH_BOUND, 0.06, samples=True),
    "eager-small": Workload(LAUNCH_BOUND, 0.06, samples=True),
    "two-ranks": Workload({"none": 7, "tlens": 7}, 0.08, samples=True, ranks=2),
    "eager": Workload(GPU_BOUND, 0.15, samples=False),
    "compiled": Workload(GPU_BOUND, 0.15, samples=False),
    "graphs": Workload(GPU_BOUND, 0.15, samples=False),
}


class Worker:
    """One job: a process of jobs/step_worker.py for each rank."""

    def __init__(
        self, device: Device, workload: str, tool: str, number: int, ranks: int = 1
    ) -> None:
        self.tool, self.run = tool, f"{tool.replace(' ', '-')}-{number}"
        self.quiet_s: list[float] = []  # The mean step of each turn, without its burst.
        self.bursts: list[list[float]] = []
        self.memory_mb = 0.0
        command = job("step_worker", workload, tool, device.scratch / self.run)
        variables: dict[str, object] = {"WORLD_SIZE": ranks}
        if tool in ("tlens", "every launch"):
            flags = ["--every-launch"] if tool == "every launch" else []
            command = [device.tlens, "run", "--run", self.run, *flags, "--", *command]
        elif tool == "floor":
            variables["CUDA_INJECTION64_PATH"] = device.scratch / "floor.so"
        self.log = device.scratch / f"{self.run}.log"
        with self.log.open("w") as log:
            self.ranks = [
                device.start(*command, stdin=subprocess.PIPE, stderr=log, RANK=rank, **variables)
                for rank in range(ranks)
            ]

    def ask(self, command: str) -> Any:
        for rank in self.ranks:
            with contextlib.suppress(BrokenPipeError):
                print(command, file=rank.stdin, flush=True)
        answers = [rank.stdout.readline() for rank in self.ranks]
        if not all(answers):
            raise RuntimeError(f"{self.run} has ended:\n{self.log.read_text()[-3000:]}")
        return json.loads(answers[0])

    def take_turn(self, seconds: float) -> None:
        turn = self.ask(f"turn {seconds}")
        self.quiet_s += [statistics.mean(turn["quiet"])] if turn["quiet"] else []
        self.bursts += [turn["burst"]] if turn["burst"] else []
        self.memory_mb = turn["memory_mb"]

    def lost_s(self) -> list[float]:
        """Returns the time that each burst cost, including attaching and detaching CUPTI."""
        return [sum(steps) - len(steps) * statistics.mean(self.quiet_s) for steps in self.bursts]

    def mean_step_s(self) -> float:
        """Returns the mean step time that an unbroken run, with one burst a cycle, would have."""
        return statistics.mean(self.quiet_s) / (1 - statistics.mean(self.lost_s() or [0]) / CYCLE_S)

    def end(self) -> None:
        for rank in self.ranks:
            rank.stdin.close()
        for rank in self.ranks:
            rank.wait()


def start(device: Device, name: str) -> list[Worker]:
    """Starts and warms up the workers. If there is compiling, the first fills the cache alone."""
    tools = [
        (tool, n, WORKLOADS[name].ranks)
        for tool, count in WORKLOADS[name].processes.items()
        for n in range(count)
    ]
    random.Random(0).shuffle(tools)
    workers = []
    if name in ("compiled", "graphs"):
        workers.append(Worker(device, name, *tools.pop(0)))
        workers[0].ask("ready")
    workers += [Worker(device, name, *tool) for tool in tools]
    for worker in workers:
        worker.ask("ready")
    for worker in workers:
        worker.ask(
            f"warm_up {8 if WORKLOADS[name].samples else 5}"
            if worker.tool == "tlens"
            else "warm_up 0"
        )
    return workers


def take_turns(workers: list[Worker], workload: Workload) -> int:
    ours = [worker for worker in workers if worker.tool == "tlens"]
    order = random.Random(0)
    started, rounds = time.monotonic(), 0
    while (elapsed := time.monotonic() - started) < CYCLE_S or (
        workload.samples
        and sum(len(worker.bursts) for worker in ours) < CYCLES_MIN
        and elapsed < 5 * CYCLE_S
    ):
        for worker in order.sample(workers, len(workers)):
            if worker.tool not in PEERS or rounds % 3 == 0:  # Their turns are long.
                worker.take_turn(workload.turn_s)
        rounds += 1
    return rounds


def progress_of_ranks(device: Device, run: str) -> list[Any]:
    """Inductor's compile workers are sources of the run too, but they launch nothing."""
    sources = device.ask("status", run)["runs"][0]["sources"]
    return [it["progress"] for it in sources if it["progress"] and it["progress"]["finished"]]


def report_bursts(device: Device, ours: list[Worker], workload: Workload) -> bool:
    progress = [item for worker in ours for item in progress_of_ranks(device, worker.run)]
    timings = {item["timing"] for item in progress}
    estimate = statistics.median(item["cost"] for item in progress)
    print(f"  tlens times: {', '.join(sorted(timings))}; it reckons all would cost {estimate:.2%}")
    lost = [seconds for worker in ours for seconds in worker.lost_s()]
    if len(lost) > 1:
        mean, margin = mean_and_margin(lost)
        length = statistics.mean(sum(steps) for worker in ours for steps in worker.bursts)
        print(
            f"  {len(lost)} cycles: bursts are {length / CYCLE_S:.1%} of the time "
            f"and cost {mean / CYCLE_S:.2%} ± {margin / CYCLE_S:.2%}"
        )
    if workload.samples:
        return timings == {"in_stretches"} and len(lost) >= CYCLES_MIN
    return timings <= {"every_launch", "every_kernel"}


def measure(name: str, device: Device) -> bool:
    workload = WORKLOADS[name]
    device.build_floor()
    workers = start(device, name)
    rounds = take_turns(workers, workload)
    by_tool = {tool: [w for w in workers if w.tool == tool] for tool in workload.processes}
    means = {tool: [w.mean_step_s() for w in group] for tool, group in by_tool.items()}
    memory = {
        tool: statistics.median(w.memory_mb for w in group) for tool, group in by_tool.items()
    }
    print(f"{name}: {statistics.mean(means['none']) * 1e3:.2f} ms a step untraced, {rounds} rounds")
    over = {}
    for tool in list(means)[1:]:
        ratio, margin = ratio_and_margin(means[tool], means["none"])
        over[tool] = ratio - 1
        grown_mb = memory[tool] - memory["none"]
        print(f"  {tool:15} {over[tool]:+8.2%} ± {margin:.2%}  {grown_mb:+6.0f} MB")
    for tool in ("none", "tlens"):
        print(f"  each process of {tool}: {' '.join(f'{s * 1e3:.2f}' for s in means[tool])} ms")
    right = report_bursts(device, by_tool["tlens"], workload)
    with concurrent.futures.ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(Worker.end, workers))
    near_floor = "floor" not in over or over["every launch"] - over["floor"] < OVER_FLOOR_MAX
    return right and over["tlens"] < BUDGET and near_floor
