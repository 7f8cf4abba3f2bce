"""Starts tlens's hooks in every Python under `tlens run`, then runs the sitecustomize it hides."""

import os
import sys


def _run_hidden() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    ours, path = sys.modules.pop(__name__), sys.path[:]
    others = [entry for entry in path if os.path.realpath(entry) != here]
    sys.path[:] = others
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        sys.path.extend(entry for entry in path if entry not in others)


if sys.hexversion >= 0x03090000:
    import tlens

    tlens.install()
_run_hidden()
