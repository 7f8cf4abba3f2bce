"""step_worker.py WORKLOAD TOOL FOLDER: one process of step_time.py, which runs steps on command.

It reads the commands "ready", "warm_up SECONDS" and "turn SECONDS" from stdin, and answers each
with a line of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from workloads import WORKLOADS, memory_mb, pin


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
        self.work = WORKLOADS[workload]()
        for _ in range(5):
            self.work()
        torch.cuda.synchronize()
        if tool == "Proton":
            import triton.profiler as proton

            proton.start(folder, hook="triton")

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

    def apply(self, command: str, seconds: str = "0") -> Any:
        if command == "warm_up":
            pin(self.rank)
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
