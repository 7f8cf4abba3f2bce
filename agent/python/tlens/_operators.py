"""Turns PyTorch's NVTX mode on and off, so that the capture library sees the job's operators.

The mode is on for the few steps of a trace, and while a CUDA graph is captured. It belongs to one
thread, which passes it on to autograd's. It changes no result and makes nothing recompile, but it
takes PyTorch's one slot for a profiler, so it gives way to any that the job starts.
"""

from __future__ import annotations

import atexit
import functools
import os
import sys
import threading
import time
from typing import Any, Callable

from . import _call_sites, _capture, _launch_args, _patch

_TRACING_RANKS = 4  # Every rank waits for one that is slowed, so only a few of them trace.
_FIRST_STEP_TIMEOUT_S = 60


class _Thread(threading.local):
    def __init__(self) -> None:
        self.reasons: set[str] = set()  # Why the mode is on: "trace", "graph" or both.
        self.is_muted = False


_thread = _Thread()
_tracing_thread: threading.Thread | None = None
_is_interrupted = False  # The trace must end as soon as it can.
_first_step_due = 0.0


@functools.cache
def _is_enabled() -> bool:
    is_on = os.environ.get("TLENS_NO_OPERATORS", "") in ("", "0")
    return is_on and "libtlens_capture" in os.environ.get("NVTX_INJECTION64_PATH", "")


def _is_tracing_rank() -> bool:
    """The ranks are spread evenly, so that they fall in different stages of a pipeline."""
    rank, size = int(os.environ.get("RANK") or 0), int(os.environ.get("WORLD_SIZE") or 1)
    distributed: Any = sys.modules.get("torch.distributed")
    jax_state = getattr(sys.modules.get("jax._src.distributed"), "global_state", None)
    if getattr(distributed, "is_initialized", bool)():
        rank, size = distributed.get_rank(), distributed.get_world_size()
    elif jax_state is not None and jax_state.num_processes > 1:
        rank, size = jax_state.process_id, jax_state.num_processes
    return rank in {(size - 1) * nth // (_TRACING_RANKS - 1) for nth in range(_TRACING_RANKS)}


def _torch_on_gpu() -> Any:
    torch: Any = sys.modules.get("torch")
    return torch if hasattr(torch, "cuda") and torch.cuda.is_initialized() else None


def _may_turn_on(torch: Any) -> bool:
    """The mode reads each tensor's sizes, which fails for symbolic and for jagged ones."""
    jagged = sys.modules.get("torch.nested._internal.nested_tensor")
    guards = sys.modules.get("torch._guards")
    return not (
        torch._C._autograd._profiler_enabled()
        or torch._C._len_torch_dispatch_stack() > 0
        or getattr(jagged, "_tensor_id_counter", 0) > 0
        or (guards is not None and guards.CompileContext.try_get() is not None)
    )


def _turn_on(torch: Any, reason: str) -> None:
    if not _thread.reasons:
        native = torch._C._profiler
        config = native.ProfilerConfig(
            native.ProfilerState.NVTX, True, *[False] * 4, native._ExperimentalConfig()
        )
        # A record_function is left out: it may be open when the mode is turned off.
        scopes = {native.RecordScope.FUNCTION, native.RecordScope.BACKWARD_FUNCTION}
        _call_sites.collect(torch)
        torch._C._autograd._enable_profiler(config, set(), scopes)
        _capture.call["follow_torch_ranges"](True)
        _launch_args.make_operators(True)
    _thread.reasons.add(reason)


def _turn_off(*reasons: str) -> None:
    was_on = bool(_thread.reasons)
    _thread.reasons.difference_update(reasons)
    if was_on and not _thread.reasons:
        torch = sys.modules["torch"]
        _launch_args.make_operators(False)
        _capture.call["follow_torch_ranges"](False)
        if _thread.is_muted:
            _thread.is_muted = False
            torch.autograd._enable_record_function(True)
        if torch._C._autograd._profiler_type() == torch._C._profiler.ActiveProfilerType.NVTX:
            torch._C._autograd._disable_profiler()


def _begin(point: int) -> None:
    global _tracing_thread, _is_interrupted, _first_step_due
    if point == _capture.AT_STEP:
        _first_step_due = 0
    torch = _torch_on_gpu()
    # Autograd puts the thread's state back as it was after each node.
    if torch and (not _may_turn_on(torch) or torch._C._current_graph_task_id() != -1):
        return
    if time.monotonic() < _first_step_due:
        return
    if not _is_tracing_rank() and not _capture.call["operators_are_requested"]():
        return
    if _capture.call["begin_operators"](point, torch is not None):
        _tracing_thread, _is_interrupted = threading.current_thread(), True
        if torch:
            _turn_on(torch, "trace")
        _is_interrupted = False


def _end() -> None:
    global _tracing_thread
    _tracing_thread = None
    try:
        _turn_off("trace")
        _call_sites.describe_new()
    finally:
        _capture.call["end_operators"]()


def _poll(point: int) -> None:
    if _tracing_thread is None:
        _begin(point)
    elif _tracing_thread is not threading.current_thread() and _tracing_thread.is_alive():
        return
    elif not _capture.call["in_operator"]() and (
        _is_interrupted or _capture.call["should_end_operators"](point)
    ):
        _end()


def poll(point: int = _capture.ELSEWHERE) -> None:
    """Begins or ends a trace, if it is time. Call it at marks, on the thread that launches."""
    if _is_enabled():
        _patch.safely(_poll, point)


def give_way() -> None:
    """Turns the mode off on this thread at once."""
    _turn_off("graph")
    if _tracing_thread is threading.current_thread():
        _end()


def _before_symbolic_sizes(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """An open range still needs the mode as it closes, so within one, new ranges are muted."""
    global _is_interrupted
    if _capture.call["in_operator"]():
        _is_interrupted, _thread.is_muted = True, bool(_thread.reasons)
        if sys.modules["torch"]._C._autograd._profiler_enabled():
            sys.modules["torch"].autograd._enable_record_function(False)
    elif _thread.reasons:
        _patch.safely(give_way)
    return original(*args, **kwargs)


def before_profiler(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For `_patch.wrap`."""
    _patch.safely(give_way)
    return original(*args, **kwargs)


def begin_graph_capture() -> None:
    torch = sys.modules["torch"]
    is_wanted = _is_enabled() and _capture.call["has_room_for_graph"]() and _is_tracing_rank()
    if is_wanted and (_thread.reasons or _may_turn_on(torch)):
        _turn_on(torch, "graph")


def end_graph_capture() -> None:
    _turn_off("graph")
    _call_sites.describe_new()


def _forked() -> None:
    global _tracing_thread
    _tracing_thread = None
    _turn_off("trace", "graph")


@functools.cache
def allow() -> None:
    """Lets the capture library ask for traces."""
    if _is_enabled():
        _capture.call["allow_operators"](poll)
        atexit.register(_patch.safely, give_way)
        os.register_at_fork(after_in_child=functools.partial(_patch.safely, _forked))


def _make_optimizer(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A job with an optimizer will mark its steps, and a trace should hold whole ones."""
    global _first_step_due
    _first_step_due = time.monotonic() + _FIRST_STEP_TIMEOUT_S
    return original(*args, **kwargs)


def on_optimizer(module: Any) -> None:
    _patch.wrap(module.Optimizer, "__init__", _make_optimizer)


def on_fake_tensor(module: Any) -> None:
    _patch.wrap(module.FakeTensorMode, "__enter__", _before_symbolic_sizes)


def on_symbolic_shapes(module: Any) -> None:
    _patch.wrap(module.ShapeEnv, "__init__", _before_symbolic_sizes)


def on_legacy_profiler(module: Any) -> None:
    _patch.wrap(module.profile, "__enter__", before_profiler)
