"""One thread for what must be looked at now and then. It is started only once it is needed."""

from __future__ import annotations

import atexit
import os
import threading
from typing import Callable

from . import _patch

_chores: set[Callable[[], None]] = set()
_exiting = threading.Event()
atexit.register(_exiting.set)
os.register_at_fork(after_in_child=_chores.clear)


def _run() -> None:
    while not _exiting.wait(1):
        for chore in list(_chores):
            _patch.safely(chore)


def every_second(chore: Callable[[], None]) -> None:
    is_first = not _chores
    _chores.add(chore)
    if is_first and threading.main_thread().is_alive():
        threading.Thread(target=_run, name="tlens", daemon=True).start()
