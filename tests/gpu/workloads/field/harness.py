"""Shared by the jobs in this folder: settings from name=value words, and a self-timing loop."""

import ast
import dataclasses
import fcntl
import json
import os
import pathlib
import statistics
import sys
import tempfile
import time

import torch

DEVICE = os.environ.get("DEVICE", "cuda")
_lock = pathlib.Path(tempfile.gettempdir(), "job-gpu.lock").open("w")  # noqa: SIM115


@dataclasses.dataclass
class Common:
    seconds: float = 5.0
    seed: int = 0
    after: float = 0.0  # Seconds until the planted fault begins, in jobs that can delay it.


def settings(kind):
    pairs = (word.split("=", 1) for word in sys.argv[1:])
    s = kind(**{name: ast.literal_eval(value) for name, value in pairs})
    if not os.environ.get("SHARE_GPU"):
        fcntl.flock(_lock, fcntl.LOCK_EX)  # many jobs may import at once; one at a time runs
    torch.manual_seed(s.seed)
    return s


def loop(s, step, warm_up=3):
    """Calls step(faulty), which returns its units of work, and prints the measured pace as JSON."""
    for _ in range(warm_up):
        step(s.after == 0)
    if members := os.environ.get("JOIN_CGROUP"):  # Only now, so that its start is not slowed.
        pathlib.Path(members).write_text(str(os.getpid()))
    times, work, start = [], 0, time.perf_counter()
    began = time.time()
    while (before := time.perf_counter()) - start < s.seconds:
        work += step(before - start >= s.after)
        times.append(time.perf_counter() - before)
    if DEVICE == "cuda" and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    wall = time.perf_counter() - start
    print(
        json.dumps(
            {
                "steps": len(times),
                "mean_step_ms": round(1e3 * wall / len(times), 3),
                "median_step_ms": round(1e3 * statistics.median(times), 3),
                "work_per_s": round(work / wall, 1),
                "began": round(began, 1),
            }
        ),
        flush=True,
    )
    fcntl.flock(_lock, fcntl.LOCK_UN)
