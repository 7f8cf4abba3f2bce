"""paired_worker.py WORKLOAD: one process of paired_time.py, which runs steps on command.

Each line on stdin is a number of steps, or "settle SECONDS". The worker runs that many or for that
long, and on to the end of a burst or a trace. It answers with each step's seconds, whether it began
and ended in a burst, and whether its operators were traced.
"""

import functools
import json
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

from workloads import WORKLOADS, pin


class Steps:
    """A step of `generate` ends deep inside it, so the steps call this and not the other way."""

    def __init__(self) -> None:
        hooks = sys.modules.get("tlens._capture")
        self.in_burst: Callable[[], bool] = hooks.call["in_stretch"] if hooks else bool
        self.done: list[tuple[float, bool, bool, bool]] = []
        self.was_traced = False
        self.wait()

    def wait(self) -> None:
        print(json.dumps(self.done), flush=True)
        words = sys.stdin.readline().split()
        if not words:
            sys.exit()
        settles = words[0] == "settle"
        self.count = math.inf if settles else int(words[0])
        self.done, self.was_in_burst, self.began = [], self.in_burst(), time.perf_counter()
        self.until = self.began + float(words[1]) if settles else math.inf

    def end_step(self) -> None:
        now, in_burst = time.perf_counter(), self.in_burst()
        is_traced = (
            getattr(sys.modules.get("tlens._operators"), "_tracing_thread", None) is not None
        )
        self.done.append(
            (now - self.began, self.was_in_burst, in_burst, self.was_traced or is_traced)
        )
        is_done = len(self.done) >= self.count or now > self.until
        self.began, self.was_in_burst, self.was_traced = now, in_burst, is_traced
        if is_done and not in_burst and not is_traced:
            self.wait()


def step_at_each_pass(steps: Steps) -> None:
    model: Any = sys.modules["transformers"].LlamaForCausalLM
    forward = model.forward

    @functools.wraps(forward)
    def stepped(*args: Any, **kwargs: Any) -> Any:
        steps.end_step()
        return forward(*args, **kwargs)

    model.forward = stepped


def main() -> None:
    name = sys.argv[1]
    work = WORKLOADS[name]()
    for _ in range(3):
        work()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    pin(0)
    steps = Steps()
    if name == "serve":
        step_at_each_pass(steps)
    while True:
        work()
        if name != "serve":  # Or else its kernels would run on into the other process's step.
            torch.cuda.synchronize()
            steps.end_step()


if __name__ == "__main__":
    main()
