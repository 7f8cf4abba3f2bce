"""Kernels with planted faults, each marked on its line, and correct ones. A job imports this."""

import torch
import triton
import triton.language as tl


@triton.jit
def unmasked(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at)  # fault: unmasked
    tl.store(y + at, value, mask=at < n)


@triton.jit
def scatter(x, index, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + tl.load(index + at), tl.load(x + at))  # fault: scatter


@triton.jit
def racy_sum(x, total, done, BLOCK: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)))
    tl.atomic_add(done, 1)
    before = tl.load(total)
    tl.store(total, before + part)  # fault: racy_sum
    tl.atomic_add(done, 1)


@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + at, mask=at < n)  # fault: copy
    tl.store(y + at, value, mask=at < n)


@triton.jit
def tile(a, b, m, n, start, end, N, K, BLOCK: tl.constexpr):
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(start, end, BLOCK):
        k = first + tl.arange(0, BLOCK)
        left = tl.load(a + m[:, None] * K + k[None, :], mask=k[None, :] < end)  # fault: matmul
        right = tl.load(b + k[:, None] * N + n[None, :], mask=k[:, None] < end, other=0.0)
        total += tl.dot(left, right)
    return total


@triton.autotune([triton.Config({"BLOCK": 16}), triton.Config({"BLOCK": 32})], key=["N"])
@triton.jit
def matmul(a, b, c, N, K, BLOCK: tl.constexpr):
    m = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    n = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    tl.store(c + m[:, None] * N + n[None, :], tile(a, b, m, n, 0, K, N, K, BLOCK))


@triton.jit
def atomic_sum(x, total, BLOCK: tl.constexpr):
    tl.atomic_add(total, tl.sum(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))))


@triton.jit
def split_k(a, b, c, locks, N, K, PART, BLOCK: tl.constexpr, LOCK: tl.constexpr):
    m, n = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, BLOCK)
    start = tl.program_id(1) * PART
    part = tile(a, b, m, n, start, start + PART, N, K, BLOCK)
    out, lock = c + m[:, None] * N + n[None, :], locks + tl.program_id(0)
    while tl.atomic_cas(lock, 0, 1, sem=LOCK) == 1:
        pass
    tl.store(out, tl.load(out) + part)  # fault: split_k
    tl.atomic_xchg(lock, 0)


@triton.jit
def last_one_sums(x, parts, count, total, BLOCKS: tl.constexpr):
    tl.store(parts + tl.program_id(0), tl.load(x + tl.program_id(0)))
    if tl.atomic_add(count, 1) == BLOCKS - 1:
        tl.store(total, tl.sum(tl.load(parts + tl.arange(0, BLOCKS))))


@triton.jit
def relay(values, flags, step):
    """With a step of 1, each block waits for the one after it."""
    me = tl.program_id(0)
    other = me + step
    if (other >= 0) & (other < tl.num_programs(0)):
        while tl.load(flags + other, volatile=True) == 0:
            pass
        tl.store(values + me, tl.load(values + other) + 1)
    tl.store(flags + me, 1)


def floats(*shape):
    return torch.randn(shape, device="cuda")


def zeros(count, dtype=torch.int32):
    return torch.zeros(count, dtype=dtype).cuda()


def run_faulty():
    unmasked[(4,)](floats(100), floats(100), 100, BLOCK=32)
    index = torch.arange(16, device="cuda")
    scatter[(2,)](floats(16), index, floats(16), BLOCK=8)
    index[5] = 1 << 40
    scatter[(2,)](floats(16), index, floats(16), BLOCK=8)
    racy_sum[(4,)](floats(64), zeros(1, torch.float32), zeros(1), BLOCK=16)
    copy[(1,)](floats(20), floats(20), 20, BLOCK=1024)


def run_split_k(lock):
    a, b, c = floats(32, 64), floats(64, 16), zeros((32, 16), torch.float32)
    split_k[(2, 4)](a, b, c, zeros(2), 16, 64, 16, BLOCK=16, LOCK=lock)
    assert (c - a @ b).abs().max() < 1e-3


def run_correct():
    a, b, c = floats(64, 40), floats(40, 32), floats(64, 32)
    matmul[lambda meta: (64 // meta["BLOCK"], 32 // meta["BLOCK"])](a, b, c, 32, 40)
    assert (c - a @ b).abs().max() < 1e-3
    atomic_sum[(4,)](floats(64), zeros(1, torch.float32), BLOCK=16)
    run_split_k("acq_rel")
    last_one_sums[(8,)](floats(8), floats(8), zeros(1), floats(1), BLOCKS=8)
    relay[(4,)](floats(4), zeros(4), -1)
