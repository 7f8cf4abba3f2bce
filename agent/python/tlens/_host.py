"""Turns on the capture library's sampling of Python stacks, which shows why the GPU is idle.

It also tells the library what only Python knows: when the garbage collector runs, which processes
load data, and the statistics of PyTorch's GPU memory allocator.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import sys
from typing import Any, Callable

from . import _capture, _layout, _patch

_UNREADABLE = (
    "the causes of idle time will be missing; the job is unaffected. Python's stacks cannot be read"
)

_workers: dict[int, tuple[int, ...]] = {}  # By the id of a loader's iterator, oldest first.
os.register_at_fork(after_in_child=_workers.clear)


@functools.cache
def allow() -> bool:
    """Call it on the thread likeliest to launch. Returns whether the host is sampled."""
    if os.environ.get("TLENS_NO_HOST_SAMPLES", "") not in ("", "0"):
        return False
    try:
        layout = _layout.find()
    except (OSError, ValueError) as error:
        layout = None
        if os.environ.get("LOCAL_RANK", "0") == "0":
            print(f"tlens: {_UNREADABLE}: {error}", file=sys.stderr)
    if layout is not None:
        _capture.call["allow_host_samples"](ctypes.byref(layout))
        gc.callbacks.append(_capture.call["on_collection"])
    return layout is not None


def _report_allocator() -> None:
    """Runs on the main thread. Any other could wait for the allocator while it holds the GIL."""
    native = sys.modules["torch"]._C
    stats = [
        native._cuda_memoryStats(device)
        for device in range(native._cuda_getDeviceCount())
        if native._cuda_hasPrimaryContext(device)
    ]
    retries = sum(it["num_alloc_retries"] for it in stats)
    peak_bytes = max((it["reserved_bytes"]["all"]["peak"] for it in stats), default=0)
    _capture.call["note_allocator"](retries, peak_bytes)


def torch_started_cuda() -> None:
    if not allow():
        return
    _capture.call["use_probe"]()
    # Other allocators keep no such figures, or would have to ask the driver.
    native = sys.modules["torch"]._C
    if getattr(native, "_cuda_getAllocatorBackend", str)() == "native":
        _capture.call["repeat_on_main"](functools.partial(_patch.safely, _report_allocator))


def on_jax(_: Any) -> None:
    allow()


def _send_workers() -> None:
    pids = next(reversed(_workers.values()), ())
    _capture.call["set_workers"]((ctypes.c_int * len(pids))(*pids), len(pids))


def _add_workers(original: Callable[..., Any], key: int, pids: tuple[int, ...], /) -> Any:
    _workers[key] = pids
    _patch.safely(_send_workers)
    return original(key, pids)


def _remove_workers(original: Callable[..., Any], key: int, /) -> Any:
    _workers.pop(key, None)
    _patch.safely(_send_workers)
    return original(key)


def on_loader_signals(module: Any) -> None:
    _patch.wrap(module, "_set_worker_pids", _add_workers)
    _patch.wrap(module, "_remove_worker_pids", _remove_workers)


def on_other_graphs(_: Any) -> None:
    """This library captures CUDA graphs without telling the hooks, and may do it on a stream that
    the default one waits for. To ask for the default stream's state then would spoil the graph."""
    _capture.call["suspend_probe"]()
