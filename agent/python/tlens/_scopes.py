"""Scopes from record_function and Proton."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any, Callable

from . import _capture, _chances, _patch, _values

_PROTON_OWNER = 2  # 1 is NVTX. Objects own their scopes by their addresses.
# PyTorch's own marks around compiled code, and the number that it gives each step.
_INTERNAL = re.compile(r"## |Torch-Compiled Region|.*\(dynamo_timed\)$")
_STEP_NUMBER = re.compile(r"#\d+$")


@functools.lru_cache(maxsize=1024)
def _kept(name: str) -> bytes | None:
    return None if _INTERNAL.match(name) else _capture.encode(_STEP_NUMBER.sub("", name))


def _push(owner: int, name: Any, metrics: Any) -> None:
    if (kept := _kept(str(name))) is not None:
        work = _values.work(metrics).values() if metrics else (0, 0, 0)
        _capture.call["push"](owner, kept, *work)


def _never() -> bool:
    return False


def _is_compiling() -> Callable[[], bool]:
    """torch.compile knows this function, and so traces past the hooks without a graph break."""
    return getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", _never)


def _follow(kind: Any, enter_name: str, exit_name: str) -> None:
    enter, leave = getattr(kind, enter_name), getattr(kind, exit_name)

    @functools.wraps(enter)
    def entered(self: Any) -> Any:
        result = enter(self)
        if not _is_compiling()():
            _patch.safely(_push, id(self), self.name, getattr(self, "metrics", None))
        return result

    @functools.wraps(leave)
    def left(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not _is_compiling()():
            _capture.call["pop"](id(self))
            if str(self.name).startswith("Optimizer.step#") and args[:1] == (None,):
                _chances.optimizer_stepped()
        return leave(self, *args, **kwargs)

    setattr(kind, enter_name, entered)
    setattr(kind, exit_name, left)


def follow_record_function(profiler: Any) -> None:
    _follow(profiler.record_function, "__enter__", "__exit__")


def on_proton_scope(proton: Any) -> None:
    _follow(proton.scope, "_enter_scope", "_exit_scope")
    enter, leave = proton.enter_scope, proton.exit_scope

    @functools.wraps(enter)
    def entered(name: str, *args: Any, **kwargs: Any) -> Any:
        if not _is_compiling()():
            _patch.safely(_push, _PROTON_OWNER, name, kwargs.get("metrics"))
        return enter(name, *args, **kwargs)

    @functools.wraps(leave)
    def left(*args: Any, **kwargs: Any) -> Any:
        if not _is_compiling()():
            _capture.call["pop"](_PROTON_OWNER)
        return leave(*args, **kwargs)

    proton.enter_scope, proton.exit_scope = entered, left
