"""Lets a test's job launch work on the fake GPU of fakes.h."""

import ctypes
import functools
import time

KERNEL, COPY, MEMSET = range(3)
_driver = ctypes.CDLL("libcuda.so.1")


class _Work(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        *((field, ctypes.c_uint64) for field in ("start_ns", "duration_ns", "bytes", "idle_ns")),
        *((field, ctypes.c_void_p) for field in ("function", "parameters")),
        *(
            (field, ctypes.c_uint32)
            for field in ("kind", "grid", "block", "stream", "gpu", "registers")
        ),
    ]


@functools.cache
def permanent_copy(name):
    """A kernel's name must outlive its records, as in the real CUPTI, so it is never freed."""
    duplicate = ctypes.CDLL(None).strdup
    duplicate.restype = ctypes.c_void_p
    return duplicate(name if isinstance(name, bytes) else name.encode())


def init():
    _driver.cuInit(0)


def launch(name, duration_ns=1000, count=1, **fields):
    work = _Work(
        permanent_copy(name), duration_ns=duration_ns, **{"grid": 1, "block": 128, **fields}
    )
    _driver.fake_submit(ctypes.byref(work), ctypes.c_uint64(count))


def cupti():
    return ctypes.CDLL("libcupti.so.13")


def start_other_profiler():
    assert cupti().cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), None, None) == 0


def is_attached():
    return bool(cupti().fake_is_attached() & 1)


def step(*kernels, seconds=0.02, **fields):
    """In real time, launches each (name, duration, count) in turn, at an even pace."""
    each_ns = int(seconds * 1e9) // sum(count for _, _, count in kernels)
    start_ns = time.time_ns()
    for name, duration_ns, count in kernels:
        idle_ns = max(0, each_ns - duration_ns - 1000)
        kind = KERNEL if name else MEMSET
        launch(name, duration_ns, count, start_ns=start_ns, idle_ns=idle_ns, kind=kind, **fields)
        start_ns += count * (duration_ns + idle_ns + 1000)
    time.sleep(max(0, start_ns - time.time_ns()) / 1e9)


def work(name, seconds):
    """Keeps the GPU busy with one kernel, in real time."""
    start_ns = time.time_ns()
    _driver.fake_set_busy(True)
    time.sleep(seconds)
    _driver.fake_set_busy(False)
    launch(name, time.time_ns() - start_ns, start_ns=start_ns)
