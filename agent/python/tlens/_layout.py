"""Finds the field offsets in Python's frame and code objects, for capture/host/python_memory.h.

Those offsets are private and change with every release. So there is no table of them: this looks at
frames and code whose contents it knows, and notes where it finds them.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from types import FrameType

_WORD = 8
_STATE_BYTES, _FRAME_BYTES = 256, 64
_MARKED_LINE = 0x1234567
_LAST_INSTRUCTION_IN_3_10 = 96


class Layout(ctypes.Structure):
    """struct tl_python_layout."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("top", "top_inner", "code", "previous", "instruction"),
            *("file", "name", "first_line", "line_table", "bytecode"),
            *("ascii_text", "other_text", "code_type"),
        )
    )


def _offset(memory: bytes, address: int) -> int:
    """Raises ValueError if it is not there. Newer Pythons keep flags in a pointer's low bits."""
    words = struct.unpack(f"{len(memory) // _WORD}Q", memory)
    return _WORD * [word & ~3 for word in words].index(address & ~3)


def _address_of(frame: FrameType) -> int:
    """From Python 3.11, a frame's object only points to the frame that runs."""
    if sys.version_info < (3, 11):
        return id(frame)
    return ctypes.c_uint64.from_address(id(frame) + object.__basicsize__ + _WORD).value


def _find_code(layout: Layout) -> None:
    code = _find_code.__code__.replace(co_name="a name of its own", co_firstlineno=_MARKED_LINE)
    size = type(code).__basicsize__
    memory = ctypes.string_at(id(code), size - size % _WORD)
    layout.file = _offset(memory, id(code.co_filename))
    layout.name = _offset(memory, id(code.co_name))
    layout.line_table = _offset(memory, id(code.co_linetable))
    layout.first_line = memory.index(struct.pack("i", _MARKED_LINE))
    layout.bytecode = size if sys.version_info >= (3, 11) else 0
    layout.code_type = id(type(code))


def _find_in_frames(layout: Layout) -> None:
    """Looks at its caller's frame, which stands still meanwhile."""
    frame = sys._getframe(1)
    memory = ctypes.string_at(_address_of(frame), _FRAME_BYTES)
    layout.code = _offset(memory, id(frame.f_code))
    layout.previous = _offset(memory, _address_of(sys._getframe(2)))
    layout.instruction = (
        _offset(memory, id(frame.f_code) + layout.bytecode + frame.f_lasti)
        if layout.bytecode
        else _LAST_INSTRUCTION_IN_3_10
    )


def _find_top(layout: Layout, fd: int) -> None:
    """Reads only through native calls, so that its own frame is the innermost. It follows words
    that may be no pointers, which is safe only through the kernel."""
    _find_in_frames(layout)
    own = struct.pack("Q", _address_of(sys._getframe()))
    get_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
    state = os.pread(fd, _STATE_BYTES, get_state())
    layout.top, layout.top_inner = state.find(own), -1
    for at, (word,) in enumerate(struct.iter_unpack("q", state)):
        if layout.top >= 0:
            return
        try:
            inner = os.pread(fd, 2 * _WORD, word).index(own)
        except (OSError, ValueError):
            continue
        layout.top, layout.top_inner = at * _WORD, inner
    raise ValueError("a thread's innermost frame was not found")


def find() -> Layout | None:
    """None for a Python whose frames tlens does not read. Raises if one is not as expected."""
    is_known = sys.implementation.name == "cpython" and "t" not in sys.abiflags
    if sys.version_info < (3, 10) or not is_known or sys.maxsize < 2**32:
        return None
    layout = Layout()
    _find_code(layout)
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        _find_top(layout, memory.fileno())
    for field, text in (("ascii_text", "plain"), ("other_text", "\xe9t\xe9")):
        fresh = "".join((text, "."))
        held = ctypes.string_at(id(fresh), sys.getsizeof(fresh))
        setattr(layout, field, held.rindex(fresh.encode("latin-1")))
    return layout
