"""Kernels that are hard to tell apart or to reproduce, under every kind of scope."""

import torch
import triton
import triton.language as tl
import triton.profiler as proton
from torch._inductor.codecache import PyCodeCache
from triton.tools.tensor_descriptor import TensorDescriptor

N = 1 << 22


@triton.jit
def same_name(x, VARIANT: tl.constexpr):
    tl.store(x + tl.arange(0, 128), 1.0)


@triton.jit
def in_graph(x, VARIANT: tl.constexpr):
    tl.store(x + tl.arange(0, 128), 1.0)


@triton.jit
def squared(value):
    return value * value


@triton.autotune([triton.Config({"BLOCK": block}) for block in (128, 1024, 4096)], key=["n"])
@triton.jit(
    launch_metadata=lambda grid, kernel, args: {"bytes": 8 * args["n"], "flops32": args["n"]}
)
def calls_helper(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, squared(tl.load(x + at, mask=at < n)), mask=at < n)


@triton.jit
def gather(x, index, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + tl.load(index + at)))


@triton.jit
def bulk_copy(source, destination):
    row = tl.program_id(0) * 64
    destination.store([row, 0], source.load([row, 0]))


x, y = torch.randn(N, device="cuda"), torch.empty(N, device="cuda")
for variant, count in enumerate((3, 5, 7)):
    for _ in range(count):
        same_name[(1,)](y, variant)
    in_graph.warmup(y, variant, grid=(1,))._init_handles()

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for variant, count in enumerate((3, 5, 7)):
        for _ in range(count):
            in_graph[(1,)](y, variant)
with torch.profiler.record_function("replay"):
    for _ in range(10):
        graph.replay()

index = torch.randint(0, N, (N,), device="cuda")
weight = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16, requires_grad=True)
for _ in range(4):
    with torch.profiler.record_function("function"), torch.cuda.nvtx.range("nvtx"):
        with proton.scope("proton", {"flops16": 2 * 2048**3}):
            product = weight @ weight
        calls_helper[lambda config: (triton.cdiv(N, config["BLOCK"]),)](x, y, N)
    with torch.profiler.record_function("backward"):
        product.sum().backward()
    gather[(N // 1024,)](x, index, y, 1024)
    bulk_copy[(N // 4096,)](
        *(TensorDescriptor.from_tensor(t.view(-1, 64), [64, 64]) for t in (x, y))
    )


@torch.compile(mode="max-autotune-no-cudagraphs")
def tuned(a):
    return (a @ a).relu().float().softmax(1)


tuned(weight.detach()[:256, :256].contiguous())
launchers = [
    launcher
    for module in PyCodeCache.modules
    for value in vars(module).values()
    if type(value).__name__ == "CachingAutotuner"
    for launcher in value.launchers
]
print("static:", any(getattr(launcher, "_is_static", False) for launcher in launchers))
