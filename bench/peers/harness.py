"""What the comparisons share: timing, memory and disk measurements, and checking targets."""

import dataclasses
import os
import pathlib
import re
import statistics
import time
from collections.abc import Callable
from typing import Any

from rig import ROOT

RECORDINGS = ROOT / "recordings"


@dataclasses.dataclass
class Bench:
    build: pathlib.Path
    scale: float
    kind: str = "fixed"  # Or "ragged", for jobs whose sizes vary.
    tracelens: pathlib.Path | None = None  # A checkout of AMD's TraceLens.
    missed: list[str] = dataclasses.field(default_factory=list)

    def scaled(self, size: float) -> int:
        return max(1, round(size * self.scale))

    def say(self, text: str) -> None:
        print(f"  {text}", flush=True)

    def judge(self, what: str, figure: float, least: float = 0, most: float = 0) -> None:
        met = figure >= least if least else figure <= most
        target = f"at least {least}" if least else f"at most {most}"
        self.say(f"=> {what}: {figure:,.2f} ({target}): {'met' if met else 'MISSED'}")
        if not met:
            self.missed.append(f"{what} ({self.kind})")


def agree(what: str, ours: object, theirs: object) -> None:
    if ours != theirs or not ours:
        raise SystemExit(f"{what} differ:\n{str(ours)[:600]}\n{str(theirs)[:600]}")


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The median time of each function. They alternate, after one round to warm the caches."""
    times = [[seconds(work) for work in works] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def peak_mb(pid: int) -> float:
    """The process's peak resident memory, or 0 once it has exited."""
    found = re.search(r"VmHWM:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def stop(process: Any) -> tuple[float, float]:
    """Ends the process. Returns its total CPU-seconds and its peak megabytes."""
    memory_mb = peak_mb(process.pid)
    process.terminate()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, memory_mb


def disk_bytes(folder: pathlib.Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))
