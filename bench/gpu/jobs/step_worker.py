"""step_worker.py WORKLOAD TOOL FOLDER: one process of step_time.py, which runs steps on command.

It reads the commands "ready", "warm_up SECONDS", "turn SECONDS", "settle SECONDS", "pin LANE" and
"steps COUNT" from stdin, and answers each with a line of JSON.
"""

import contextlib
import json
import os
import pathlib
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from workloads import WORKLOADS, memory_mb

CPUS = sorted(os.sched_getaffinity(0))


class Job:
    def __init__(self, workload: str, tool: str, folder: str) -> None:
        self.tool, self.rank = tool, int(os.environ["RANK"])
        self.ranks = int(os.environ["WORLD_SIZE"])
        self.in_burst: Callable[[], bool] = lambda: False
        if tool == "tlens":
            self.in_burst = sys.modules["tlens._capture"].call["in_stretch"]
        elif tool == "TritonParse":
            import tritonparse.structured_logging

            tritonparse.structured_logging.init(folder, enable_trace_launch=True)
        if self.ranks > 1:
            dist.init_process_group("gloo", f"file://{folder}.store", rank=self.rank, world_size=2)
        self.waits_in_each_step = workload not in ("serve", "finetune")
        self.work = WORKLOADS[workload]()
        for _ in range(5):
            self.work()
        torch.cuda.synchronize()
        if tool == "Proton":
            import triton.profiler as proton

            proton.start(folder, hook="triton")

    def pin(self, lane: int = 0) -> None:
        """Pins the launching threads to one CPU for each rank, and keeps other threads off it."""
        own, others = {CPUS[-1 - 2 * (self.rank + lane)]}, set(CPUS[: len(CPUS) // 2])
        for thread in pathlib.Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                launches = thread.name == str(os.getpid())
                launches |= (thread / "comm").read_text().startswith("pt_autograd")
                os.sched_setaffinity(int(thread.name), own if launches else others)

    def step(self, until: float) -> tuple[bool, bool]:
        """Runs a step. Returns whether any rank is in a burst, and whether any has time left."""
        self.work()
        torch.cuda.synchronize()
        flags = (self.in_burst(), time.perf_counter() < until)
        if self.ranks == 1:
            return flags
        shared = torch.tensor(flags, dtype=torch.int32)
        dist.all_reduce(shared)
        return bool(shared[0]), bool(shared[1])

    def turn(self, seconds: float) -> dict[str, Any]:
        """Returns the times of the steps in a burst, and of the others ("quiet").

        A burst is run to its end. A first quiet step only warms the caches, and is not counted.
        """
        quiet: list[float] = []
        burst: list[float] = []
        timed, goes_on, warm = False, True, False
        until = time.perf_counter() + seconds
        while timed or goes_on or not (quiet or burst):
            was_timed, started = timed, time.perf_counter()
            timed, goes_on = self.step(until)
            if was_timed or timed or warm:
                (burst if was_timed or timed else quiet).append(time.perf_counter() - started)
            warm = True
        return {"quiet": quiet, "burst": burst, "memory_mb": memory_mb()}

    def warm_up(self, seconds: float) -> None:
        """Runs until tlens has ended its first burst, or for `seconds` if it starts none."""
        until = time.perf_counter() + seconds
        while self.step(until) == (False, True):
            continue
        self.turn(0)

    def steps(self, count: int) -> dict[str, Any]:
        """Runs `count` steps, or more to end a burst."""
        done, had_burst, started = 0, self.in_burst(), time.perf_counter()
        while done < count or self.in_burst():
            self.work()
            if self.waits_in_each_step:
                torch.cuda.synchronize()
            done, had_burst = done + 1, had_burst or self.in_burst()
        if not self.waits_in_each_step:
            torch.cuda.current_stream().synchronize()
        return {"steps": done, "seconds": time.perf_counter() - started, "burst": had_burst}

    def settle(self, seconds: float) -> int:
        """As warm_up, but returns the number of steps."""
        done, until = 0, time.perf_counter() + seconds
        while True:
            turn = self.steps(1)
            done += int(turn["steps"])
            if turn["burst"] or time.perf_counter() > until:
                return done

    def apply(self, command: str, seconds: str = "0") -> Any:
        if command in ("steps", "settle", "pin"):
            return getattr(self, command)(int(seconds))
        if command == "warm_up":
            self.pin()
            self.warm_up(float(seconds))
        if command != "turn":
            return None
        if self.tool != "torch.profiler":
            return self.turn(float(seconds))
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            return self.turn(float(seconds))


def main() -> None:
    job = Job(*sys.argv[1:])
    for line in sys.stdin:
        print(json.dumps(job.apply(*line.split())), flush=True)


if __name__ == "__main__":
    main()
