"""Synthetic runs from bench/generate.c, sent to tlens or read as rows for the other tools."""

import dataclasses
import pathlib
import subprocess
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from harness import RECORDINGS

TRITON_JOB, LLAMA = RECORDINGS / "job/same-01", RECORDINGS / "llama/eager-1"
FINETUNE, SERVE = (RECORDINGS / f"live/{job}/same-1.tlens" for job in ("finetune", "serve"))
EVERY_TRACE = {
    "fixed": sorted(
        path for job in ("job", "llama") for path in RECORDINGS.glob(f"{job}/*/*.trace.json*")
    ),
    "ragged": [FINETUNE, SERVE, RECORDINGS / "field/ragged/same-1.tlens"],
}
TRANSFORMER = {"fixed": LLAMA, "ragged": FINETUNE}
NARROW = ["rank", "kernel", "stream", "gx", "gy", "gz", "bx", "by", "bz"]
ROW = np.dtype(
    [(name, "<i8") for name in ("start_ns", "duration_ns", "bytes")]
    + [(name, "<i4") for name in (*NARROW, "scope")]
)


@dataclasses.dataclass
class Run:
    name: str
    traces: list[pathlib.Path]
    ranks: int
    launches: int  # For each rank, as is `rate`.
    rate: int = 0
    start_ns: int = dataclasses.field(default_factory=lambda: time.time_ns() - 3600 * 10**9)
    is_whole_job: bool = False  # With operators, samples of the host and collectives.

    def command(self, rig: Any, *more: object) -> list[str]:
        words = ["--run", self.name, "--job", self.traces[0].parent.name, "--ranks", self.ranks]
        words += ["--launches", self.launches, "--rate", self.rate, "--start", self.start_ns]
        words += ["--whole-job"] if self.is_whole_job else []
        return [str(word) for word in (rig.build / "bench/generate", *words, *more, *self.traces)]

    def send(self, rig: Any, *more: object) -> None:
        subprocess.run(self.command(rig, "--send", rig.env["TLENS_AGENT"], *more), check=True)

    def check(self, rig: Any) -> None:
        subprocess.run(self.command(rig, "--check", rig.env["TLENS_SERVER"]), check=True)

    def rows(self, rig: Any, kernels: dict[str, int]) -> Iterator[dict[str, Any]]:
        """Yields each rank's columns. Kernels are numbered by `kernels`, which gains new names."""
        with subprocess.Popen(self.command(rig), stdout=subprocess.PIPE) as generator:
            assert generator.stdout is not None
            for _ in range(self.ranks):
                count = int(generator.stdout.readline())
                names = [generator.stdout.readline().decode()[:-1] for _ in range(count)]
                numbers = np.array([kernels.setdefault(n, len(kernels)) for n in names], "<i4")
                rows = np.frombuffer(generator.stdout.read(self.launches * ROW.itemsize), ROW)
                columns = {name: rows[name] for name in ROW.names or ()}
                if self.traces[0].suffix != ".tlens":  # Only archives have scopes.
                    del columns["scope"]
                yield columns | {"kernel": numbers[rows["kernel"]]}


def serve(rig: Any, *agent_args: object, data: str = "served") -> tuple[Any, Any]:
    """Starts an agent that keeps every raw launch, and a collector that it reaches over TCP."""
    collector = rig.collector(data=data)
    rig.env["TLENS_AGENT"] = str(rig.dir / f"{data}.sock")
    words = ["--spool", rig.dir / f"{data}-spool", "--raw-budget", "unlimited", *agent_args]
    return rig.daemon("agent", *words), collector
