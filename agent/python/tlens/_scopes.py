"""Scopes from record_function and Proton, and making way when the job starts either profiler."""

from __future__ import annotations

import atexit
import functools
import os
import re
import shutil
import sys
import tempfile
from typing import Any, Callable

from . import _capture, _patch, _values

_PROTON_OWNER = 2  # 1 is NVTX. Objects own their scopes by their addresses.
# PyTorch's own marks around compiled code, and the number that it gives each step.
_INTERNAL = re.compile(r"## |Torch-Compiled Region|.*\(dynamo_timed\)$")
_STEP_NUMBER = re.compile(r"#\d+$")


def _push(owner: int, name: Any, metrics: Any) -> None:
    if not _INTERNAL.match(str(name)):
        work = _values.work(metrics).values() if metrics else (0, 0, 0)
        _capture.call["push"](owner, _capture.encode(_STEP_NUMBER.sub("", str(name))), *work)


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
        return leave(self, *args, **kwargs)

    setattr(kind, enter_name, entered)
    setattr(kind, exit_name, left)


def _start_profiler(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    _capture.call["yield"]()
    return original(*args, **kwargs)


def on_torch_profiler(profiler: Any) -> None:
    _patch.wrap(profiler.profile, "_prepare_trace", _start_profiler)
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


def _share_cupti() -> None:
    """Proton opens Triton's own copy of CUPTI, which cannot start beside another."""
    path = _capture.call["yield"]()
    if path is not None and "TRITON_CUPTI_LIB_PATH" not in os.environ:
        folder = tempfile.mkdtemp(prefix="tlens-cupti-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        os.symlink(os.path.realpath(os.fsdecode(path)), os.path.join(folder, "libcupti.so"))
        os.environ["TRITON_CUPTI_LIB_PATH"] = folder


def _start_proton(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("backend") != "instrumentation":
        _patch.safely(_share_cupti)
    return original(*args, **kwargs)


def on_proton(proton: Any) -> None:
    _patch.wrap(proton, "start", _start_proton)
