"""Helpers for monkey-patching Triton and PyTorch, so that an error in a hook never stops the job.

We patch functions and do not use Triton's own hooks. Some of those have a single slot, which
TritonParse and Proton overwrite, and setting a launch hook makes Inductor give up its static
launcher.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import sys
from typing import Any, Callable

from . import _capture

failures: list[str] = []  # Holds only the first, so that the warning is printed once.


def _warn(error: Exception) -> None:
    if failures:
        return
    failures.append(repr(error))
    if os.environ.get("LOCAL_RANK", "0") == "0":
        with contextlib.suppress(Exception):
            print(
                "tlens: some builds, arguments or scopes will be missing; the job is unaffected. "
                f"This Triton or PyTorch may be unknown to tlens: {error!r}",
                file=sys.stderr,
            )


def safely(function: Callable[..., Any], *args: Any) -> Any:
    """Calls `function`. If it raises, warns (once in a process) and returns None."""
    try:
        return function(*args)
    except Exception as error:
        _warn(error)
        return None


def apply(hook: str, module: Any) -> None:
    """If tlens is capturing, calls our function `hook`, given as "module.function", on `module`."""
    ours, name = hook.split(".")
    if safely(_capture.attach):
        safely(lambda: getattr(importlib.import_module(f"tlens.{ours}"), name)(module))


def wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Replaces the function or method `owner.name` with a call of `around(original, ...)`."""
    held = vars(owner).get(name)
    is_bound = isinstance(held, (staticmethod, classmethod))
    original = held.__func__ if is_bound and held is not None else getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    kind: Any = type(held)
    setattr(owner, name, kind(wrapper) if is_bound else wrapper)


def as_trial(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For `wrap`: marks the call's launches and compiles as autotuning trials."""
    with _capture.trial():
        return original(*args, **kwargs)


class OnSet:
    """A descriptor that calls back with the instance when its attribute is set to a true value.

    It has no __get__, so reads go straight to the instance's dictionary.
    """

    def __init__(self, name: str, callback: Callable[[Any], None]) -> None:
        self._name, self._callback = name, callback

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self._name] = value
        if value:
            safely(self._callback, instance)


def on_dynamo(trace_rules: Any) -> None:
    """Keeps torch.compile from compiling our frames. _scopes is left out, as it must be traced."""
    for name in (
        "capture",
        "compiles",
        "inductor",
        "integers",
        "patch",
        "safe_points",
        "launch_args",
        "triton",
        "step_work",
        "operators",
        "call_sites",
        "origins",
        "host",
    ):
        trace_rules.add(f"tlens._{name}")
