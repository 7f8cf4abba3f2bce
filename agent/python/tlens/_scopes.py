"""Tells the capture library when the job enters and leaves record_function and Proton scopes."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Callable

from . import _capture, _patch, _safe_points, _serialize

# PyTorch's own scopes around compiled code, which are dropped.
_INTERNAL = re.compile(r"## |Torch-Compiled Region|.*\(dynamo_timed\)$")
# Cut from names such as "ProfilerStep#12", so that all steps share one scope.
_STEP_NUMBER = re.compile(r"#\d+$")


@functools.lru_cache(maxsize=1024)
def _scope_name(name: str) -> bytes | None:
    return None if _INTERNAL.match(name) else _capture.encode(_STEP_NUMBER.sub("", name))


def _push(owner: object, name: Any, metrics: Any) -> None:
    if (kept := _scope_name(str(name))) is not None:
        _capture.call["push"](owner, kept, *(_serialize.work(metrics).values() if metrics else ()))


def _is_compiling() -> bool:
    return False


def on_compiler(compiler: Any) -> None:
    """Swaps in PyTorch's own is_dynamo_compiling, which torch.compile treats as a constant.

    It can then trace past our hooks without a graph break.
    """
    globals()["_is_compiling"] = getattr(compiler, "is_dynamo_compiling", _is_compiling)


def follow_record_function(profiler: Any) -> None:
    """Hooks record_function, which also reveals the end of each optimizer step.

    The wrappers run in every step, with cold CPU caches. Calls of further Python functions and
    variable arguments would add half to their cost.
    """
    kind = profiler.record_function
    enter, leave = kind.__enter__, kind.__exit__
    push, pop, mark_step = (_capture.call[name] for name in ("push", "pop", "mark_step"))
    sign, get_frame = _capture.OPTIMIZER, sys._getframe

    @functools.wraps(enter)
    def entered(self: Any) -> Any:
        result = enter(self)
        if not _is_compiling() and (kept := _scope_name(str(self.name))) is not None:
            push(self, kept)
        return result

    @functools.wraps(leave)
    def left(self: Any, exc_type: Any, exc_value: Any, traceback: Any) -> Any:
        if not _is_compiling():
            pop(self)
            if exc_type is None and str(self.name).startswith("Optimizer.step#"):
                # Of several optimizers, only one ends the step.
                optimizer = get_frame(1).f_locals.get("self")
                if mark_step(sign, id(optimizer), 0.0):
                    _safe_points.offer(_capture.AT_STEP)
        return leave(self, exc_type, exc_value, traceback)

    kind.__enter__, kind.__exit__ = entered, left


def _follow_proton(
    holder: Any, enter_name: str, exit_name: str, describe: Callable[..., tuple[Any, Any, Any]]
) -> None:
    """`describe` takes either function's arguments, and returns (owner, name, metrics)."""
    enter, leave = getattr(holder, enter_name), getattr(holder, exit_name)

    @functools.wraps(enter)
    def entered(*args: Any, **kwargs: Any) -> Any:
        result = enter(*args, **kwargs)
        if not _is_compiling():
            _patch.safely(lambda: _push(*describe(*args, **kwargs)))
        return result

    @functools.wraps(leave)
    def left(*args: Any, **kwargs: Any) -> Any:
        if not _is_compiling():
            _patch.safely(lambda: _capture.call["pop"](describe(*args, **kwargs)[0]))
        return leave(*args, **kwargs)

    setattr(holder, enter_name, entered)
    setattr(holder, exit_name, left)


def on_proton_scope(proton: Any) -> None:
    _follow_proton(
        proton.scope, "_enter_scope", "_exit_scope", lambda it: (it, it.name, it.metrics)
    )
    _follow_proton(
        proton,
        "enter_scope",
        "exit_scope",
        lambda name=None, *_, metrics=None, **__: (proton, name, metrics),
    )
