"""Offers safe points, at which the capture library may attach or detach CUPTI without deadlock.

They are the end of a step, a synchronize of the device, the start of a graph capture and, for a job
with none of those, a moment when the GPU is idle ("at rest"). See capture/controller.h.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import time
from typing import Any, Callable

from . import _capture, _launch_args, _operators, _patch, _step_work

_REST_TRIES = 100
_REST_PAUSE_S = 0.005


def offer(mark: int) -> None:
    if _capture.call["offer"](mark):
        _launch_args.arm()
    _operators.poll(mark)


@functools.cache
def _is_captured() -> bool:
    return bool(_patch.safely(_capture.attach))


def passed(sign: int, place: int, work: float = 0) -> None:
    """Reports a sign of a step, which the library may take for the end of one."""
    if _capture.call["mark_step"](sign, place, work):
        offer(_capture.AT_STEP)


def step(work: object, unit: object) -> None:
    if _is_captured():
        if unit is not None:
            _step_work.report_unit(unit)
        passed(_capture.STATED, 0, 0 if work is None else _step_work.amount(work))


def call_on_main(offers_rest: bool = False) -> None:
    """Asks Python to call tlens_on_main on the main thread, between two bytecodes.

    Only one call is pending at a time: Python's queue of them is short, and a main thread that is
    stuck in CUDA never empties it.
    """
    if _capture.call["may_call_main"]():
        argument = ctypes.c_void_p(offers_rest)
        if ctypes.pythonapi.Py_AddPendingCall(_capture.call["on_main"], argument) != 0:
            _capture.call["cancel_main_call"]()


def offer_rest() -> None:
    """Runs on the timer thread. Has the main thread offer a safe point if the GPU is idle.

    That is for jobs without marks, and is skipped in a distributed one, whose process group may use
    streams that we have not seen. The last call only shows that the main thread is responsive.
    """
    is_distributed = getattr(sys.modules.get("torch.distributed"), "is_initialized", bool)
    for _ in range(0 if is_distributed() else _REST_TRIES):
        wait_ms = _capture.call["rest_wanted_ms"]()
        if wait_ms is None or wait_ms < 0:
            break
        time.sleep(wait_ms / 1000)
        _launch_args.arm()
        call_on_main(offers_rest=True)
        time.sleep(_REST_PAUSE_S)
    call_on_main()


def _set_capturing(graph: Any, capturing: bool) -> None:
    """Tells the library that a graph capture begins or ends, once for each."""
    if capturing != (id(graph) in _capture.open_graphs):
        (_capture.open_graphs.add if capturing else _capture.open_graphs.remove)(id(graph))
        _capture.call["hold"](capturing)
        _patch.safely(_operators.begin_graph_capture if capturing else _operators.end_graph_capture)


def _begin_capture(original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    _set_capturing(graph, True)
    _launch_args.arm()
    try:
        return original(graph, *args, **kwargs)
    except BaseException:
        _set_capturing(graph, False)
        raise


def _end_capture(original: Callable[..., Any], graph: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return original(graph, *args, **kwargs)
    finally:
        _set_capturing(graph, False)


def _mark_synchronize(native: Any, name: str) -> None:
    """Patches the C function beneath a `synchronize`.

    The Python function has to stay, because torch.compile recognizes it by its identity.
    """
    if original := getattr(native, name, None):
        both = (original, functools.partial(offer, _capture.AT_SYNC))
        setattr(native, name, _capture.call["builtin"](name.encode(), both) or original)


def _follow_captures(graph: Any) -> None:
    _patch.wrap(graph, "capture_begin", _begin_capture)
    _patch.wrap(graph, "capture_end", _end_capture)


def on_cuda(cuda: Any) -> None:
    _mark_synchronize(cuda.torch._C, "_cuda_synchronize")
    _follow_captures(cuda.CUDAGraph)


def on_accelerator(accelerator: Any) -> None:
    _mark_synchronize(accelerator.torch._C, "_accelerator_synchronizeDevice")


def on_accelerator_graphs(graphs: Any) -> None:
    _follow_captures(graphs.Graph)
