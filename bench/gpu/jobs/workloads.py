"""The workloads whose step time is measured, from launch-bound to GPU-bound."""

import contextlib
import importlib
import os
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

Step = Callable[[], None]
CPUS = sorted(os.sched_getaffinity(0))


@triton.jit
def add_kernel(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


def memory_mb() -> float:
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * 4096 / 1e6


def pin(rank: int) -> None:
    """Pins the launching threads to a CPU for that rank, and keeps other threads off all such."""
    own, others = {CPUS[-1 - 2 * rank]}, set(CPUS[: len(CPUS) // 2])
    for thread in pathlib.Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            launches = thread.name == str(os.getpid())
            launches |= (thread / "comm").read_text().startswith("pt_autograd")
            os.sched_setaffinity(int(thread.name), own if launches else others)


def tiny() -> Step:
    x = torch.randn(1024, device="cuda")

    def step() -> None:
        for _ in range(1000):
            add_kernel[(1,)](x, x, x, 1024, BLOCK=1024)

    return step


def transformer(batch: int, mode: str | None = None) -> Step:
    layer = torch.nn.TransformerEncoderLayer(768, 12, 3072, 0.0, "gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    forward: Any = torch.compile(model, mode=mode, dynamic=False) if mode else model
    x = torch.randn(batch, 512, 768, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        forward(x).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def field_job(name: str) -> Step:
    """Takes the step of a job in tests/gpu/workloads/field. Its batches follow from its seed."""
    sys.path.append(str(pathlib.Path(__file__).resolve().parents[3] / "tests/gpu/workloads/field"))
    os.environ["SHARE_GPU"], sys.argv[1:] = "1", []
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"  # So that several fit.
    module: Any = importlib.import_module(name)
    steps: list[Callable[[bool], int]] = []
    module.loop = lambda _, step: steps.append(step)
    module.main()

    def step() -> None:
        steps[0](False)

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    "tiny": tiny,
    "two-ranks": tiny,
    "eager-small": lambda: transformer(2),
    "eager": lambda: transformer(64),
    "compiled": lambda: transformer(64, "default"),
    "graphs": lambda: transformer(64, "reduce-overhead"),
    "serve": lambda: field_job("serve"),
    "finetune": lambda: field_job("finetune"),
}
