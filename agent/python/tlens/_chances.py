"""Tells the capture library when it may attach or detach CUPTI. See capture/timing.h."""

from __future__ import annotations

import ctypes
import functools
import time
from typing import Any, Callable

from . import _capture, _patch, _samples

_REST_TRIES = 100
_REST_PAUSE_S = 0.005

_capturing_graphs: set[int] = set()


def mark(kind: int) -> None:
    if _capture.call["mark"](kind) and _capture.call["offer"](kind):
        _samples.arm()


@functools.cache
def _is_captured() -> bool:
    return bool(_patch.safely(_capture.attach))


def step() -> None:
    if _is_captured():
        _capture.call["step"]()
        mark(_capture.AT_STEP)


def offer_rest() -> None:
    """For a job without marks. A main thread that is stuck in CUDA never takes the call."""
    for _ in range(_REST_TRIES):
        wait_ms = _capture.call["rest_wanted_ms"]()
        if wait_ms is None or wait_ms < 0:
            return
        time.sleep(wait_ms / 1000)
        _samples.arm()
        ctypes.pythonapi.Py_AddPendingCall(_capture.call["offer_rest"], None)
        time.sleep(_REST_PAUSE_S)


def _synchronize(original: Callable[[], Any]) -> Any:
    result = original()
    mark(_capture.AT_SYNC)
    return result


def _hold(graph: Any, held: bool) -> None:
    if held != (id(graph) in _capturing_graphs):
        (_capturing_graphs.add if held else _capturing_graphs.remove)(id(graph))
        _capture.call["hold"](held)


def _begin_capture(original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    _hold(graph, True)
    _samples.arm()
    try:
        return original(graph, *args, **kwargs)
    except BaseException:
        _hold(graph, False)
        raise


def _end_capture(original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(graph, *args, **kwargs)
    finally:
        _hold(graph, False)


def on_cuda(cuda: Any) -> None:
    """torch.cuda.synchronize itself stays as it is, since torch.compile knows it by sight."""
    if hasattr(cuda.torch._C, "_cuda_synchronize"):
        _patch.wrap(cuda.torch._C, "_cuda_synchronize", _synchronize)
    _patch.wrap(cuda.CUDAGraph, "capture_begin", _begin_capture)
    _patch.wrap(cuda.CUDAGraph, "capture_end", _end_capture)
