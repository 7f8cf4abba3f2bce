"""The ctypes binding to libtlens_capture.so, which buffers reports and sends them to the agent.

The C side is capture/hooks.c and capture/builtins.c. Call `attach` first, and then the functions in
`call`, from any thread.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import threading
import time
from collections.abc import Iterator, Mapping
from ctypes import c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from typing import Any

_HOOKS_VERSION = 3  # Must equal HOOKS_VERSION in capture/hooks.c.
_WAIT_MS = 200  # How long a compile or a finding may wait for room in the queue.
AT_STEP, AT_SYNC, ELSEWHERE = 0, 1, 5  # As in enum tl_safe_point.
JAX, GENERATE, OPTIMIZER, STATED = 0, 2, 3, 4  # As in enum tl_step_sign.


class Variant(ctypes.Structure):
    """struct tl_variant of capture/variants.h."""

    _fields_ = (
        ("triton_hash", c_uint64),
        ("arguments", c_uint64),
        ("grid", c_uint32 * 3),
        ("by_grid_alone", c_bool),
    )


class Fault(ctypes.Structure):
    """struct tl_fault of capture/controller.h."""

    _fields_ = (
        ("unfinished", c_uint64),
        ("error", c_char * 128),
        ("first", c_char * 1024),
        ("last", c_char * 1024),
    )


# Each function tlens_NAME: whether it may block, and so must release the GIL; then the types of its
# result and its arguments.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "cuda_started": (True, None),
    "hand_over": (True, c_char_p, c_bool),
    "take_back": (True, None, c_bool),
    "hold": (True, None, c_bool),
    "builtin": (False, c_void_p, c_char_p, ctypes.py_object),
    "offer": (True, c_bool, c_int),
    "init_torch_steps": (False, None, ctypes.py_object, ctypes.py_object),
    "follow_torch_method": (False, c_bool, ctypes.py_object, c_char_p),
    "allow_host_samples": (False, None, c_void_p),
    "use_probe": (False, None),
    "suspend_probe": (True, None),
    "repeat_on_main": (False, None, ctypes.py_object),
    "note_allocator": (False, None, c_uint64, c_uint64),
    "set_workers": (False, None, c_void_p, c_size_t),
    "rest_wanted_ms": (False, c_int),
    "may_call_main": (False, c_bool),
    "cancel_main_call": (False, None),
    "on_main": (False, c_int, c_void_p),
    "report": (True, None, c_char_p, c_size_t, c_int),
    "fault": (True, c_bool, ctypes.POINTER(Fault), c_bool),
    "fact": (False, None, c_char_p, c_char_p),
    "bind": (False, None, c_void_p, c_char_p, c_uint64, c_char_p),
    "take_fresh": (False, c_bool, ctypes.POINTER(Variant)),
    "count_variants": (False, c_uint),
    "add_trial": (False, None, c_int),
    "hand_over_to_jax": (True, None),
    "allow_operators": (False, None, ctypes.py_object),
    "collect_call_sites": (False, None, ctypes.py_object, ctypes.py_object),
    "describe_call_site": (False, None, c_uint32, c_char_p),
    "operators_are_requested": (False, c_bool),
    "begin_operators": (True, c_bool, c_int, c_bool),
    "should_end_operators": (True, c_bool, c_int),
    "end_operators": (True, None),
    "follow_torch_ranges": (False, None, c_bool),
    "in_operator": (False, c_bool),
    "has_room_for_graph": (False, c_bool),
}
# These run in every step, where ctypes would be too slow, so the library makes built-ins of them.
_BUILTINS = (
    "push",
    "pop",
    "mark_step",
    "on_collection",
    "enter_launch",
    "leave_launch",
    "in_stretch",
)

call: dict[str, Any] = {}
open_graphs: set[int] = set()  # The id() of each CUDA graph that some thread is capturing.


class _Thread(threading.local):
    trials = 0


_thread = _Thread()


def attach() -> bool:
    """Loads the library and fills `call`. Returns False if tlens is not capturing this process.

    With TLENS_REPORTS set, reports go to that file instead, and all other calls do nothing.
    """
    if call:
        return True
    if reports := os.environ.get("TLENS_REPORTS"):
        call.update(dict.fromkeys((*_FUNCTIONS, *_BUILTINS), lambda *_: None))
        call["report"] = lambda report, *_: _append(reports, report)
        return True
    path = os.environ.get("TLENS_CAPTURE") or os.environ.get("CUDA_INJECTION64_PATH", "")
    if "libtlens_capture" not in path or os.environ.get("TLENS_OFF", "") not in ("", "0"):
        return False
    if not ctypes.CDLL(path).tlens_attach(_HOOKS_VERSION):
        raise RuntimeError(f"the hooks and {path} are of different releases")
    found: dict[str, Any] = {}
    for name, (waits, result, *arguments) in _FUNCTIONS.items():
        found[name] = (ctypes.CDLL if waits else ctypes.PyDLL)(path)[f"tlens_{name}"]
        found[name].restype, found[name].argtypes = result, arguments
    found["builtin"] = functools.partial(_builtin, found["builtin"])
    found.update({name: found["builtin"](name.encode(), None) for name in _BUILTINS})
    if None in found.values():
        raise RuntimeError("this Python does not export its stable ABI")
    call.update(found)
    return True


def _builtin(make: Any, name: bytes, bound_to: object) -> Any:
    """None if the library has no such built-in. ctypes would crash on a py_object that is NULL."""
    address = make(name, bound_to)
    return ctypes.cast(address, ctypes.py_object).value if address else None


def _append(path: str, report: bytes) -> None:
    """`tlens ir --target` and `tlens sanitize` read reports from a file."""
    with open(path, "ab", buffering=0) as file:
        file.write(report)


def encode(text: object) -> bytes:
    return str(text).encode(errors="replace")


def report(
    kind: str,
    message: Mapping[str, Any],
    metadata: Mapping[str, Any] | None = None,
    files: Mapping[str, bytes] | None = None,
    start_ns: int = 0,
) -> None:
    """Sends one event. `kind` names a field of Event in build.proto, and `message` is its value.

    A report is one line of JSON, followed by the contents of `files`, whose sizes that line lists.
    """
    files = files or {}
    head = {
        "event": {"start_ns": start_ns or time.time_ns(), kind: message},
        "metadata": metadata,
        "files": {stage: len(content) for stage, content in files.items()},
    }
    whole = b"".join([json.dumps(head, default=_plain).encode(), b"\n", *files.values()])
    call["report"](whole, len(whole), _WAIT_MS if kind in ("compile", "finding") else 0)


def _plain(value: object) -> object:
    return vars(value) if hasattr(value, "__dataclass_fields__") else str(value)


@contextlib.contextmanager
def trial() -> Iterator[None]:
    """Marks this thread's launches and compiles as autotuning's."""
    call["add_trial"](1)
    _thread.trials += 1
    try:
        yield
    finally:
        _thread.trials -= 1
        call["add_trial"](-1)


def in_trial() -> bool:
    return _thread.trials > 0
