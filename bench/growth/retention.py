"""Measures what retention and deletion cost, at the usual size and at ten times that.

The batches are made up and sent straight to a collector, which is much quicker than importing.
"""

import ctypes
import os
import pathlib
import signal
import statistics
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "tests/e2e"))

from rig import Rig, wait_for
from wire import batch, compile_api, send

SECOND = 10**9
RUNS, KERNELS = 200, 60
CHUNK_BYTES, CHUNK_LAUNCHES = 100_000, 30_000
CHUNKS, PASSES = 200, 12
QUIET = "[collector]\nalert-interval = 1h\n"


def start(rig: Any) -> Any:
    rig.env["TLENS_CONFIG"] = str(rig.write("tlens.ini", QUIET))
    return rig.collector()


def configure(rig: Any, collector: Any, setting: str) -> None:
    """A reload starts a pass of retention at once."""
    rig.write("tlens.ini", f"{QUIET}retention-interval = 200ms\n{setting}\n")
    collector.reload()


def cpu_s(collector: Any) -> float:
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(collector.process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def written_bytes(collector: Any) -> int:
    words = pathlib.Path(f"/proc/{collector.process.pid}/io").read_text().split()
    return int(words[words.index("wchar:") + 1])


def table_bytes(rig: Any) -> int:
    """A compaction may remove a file between the listing and the look at it."""
    while True:
        try:
            return sum(path.stat().st_size for path in rig.dir.glob("served/db/*.sst"))
        except FileNotFoundError:
            continue


def is_idle(collector: Any) -> bool:
    before = cpu_s(collector)
    time.sleep(0.5)
    return cpu_s(collector) - before < 0.005


def filled(rig: Any, api: Any, batches: Iterable[Any]) -> Any:
    """Returns a collector that has these batches in its table files."""
    collector = start(rig)
    assert set(send(api, rig, (each.SerializeToString() for each in batches))) == {"STORED"}
    collector.stop()
    collector = start(rig)
    wait_for(lambda: is_idle(collector))  # It first evaluates its alerts.
    return collector


def small_runs(api: Any, count: int) -> Iterator[Any]:
    """One run a day, each with one untimed launch of every kernel. See docs/formats.md."""
    ids = range(1, KERNELS + 1)
    rollup = bytes([5, 0, 0, 0, 0, 1])
    rollups = b"\0" + b"".join(struct.pack(">QB", i, len(rollup)) + rollup for i in ids)
    for n in range(count):
        start_ns = (10_000 + n) * 86_400 * SECOND
        yield batch(
            api,
            f"run-{n}",
            source={"job": "nightly", "started_ns": start_ns},
            codes=[api.Code(id=i, name=f"kernel_{i}") for i in ids],
            sites=[api.Site(id=i, code=i) for i in ids],
            windows=[api.Window(start_ns=start_ns, rollups=rollups)],
            end="FINISHED",
        )


def long_run(api: Any, chunks: int) -> Iterator[Any]:
    """A live run with a chunk of raw launches for each of the last so many minutes."""
    first, now_ns = batch(api, "long"), time.time_ns()
    for n in range(chunks):
        at = now_ns - (chunks - 1 - n) * 60 * SECOND
        times = {"start_ns": at, "end_ns": at + 1}
        raw = api.Stretch(launches=CHUNK_LAUNCHES, columns=os.urandom(CHUNK_BYTES), **times)
        yield api.Batch(
            format=1, stream=first.stream, number=n + 1, source=first.source, raw=raw, **times
        )


def raw_chunks(rig: Any) -> int:
    [run] = rig.json("runs", "--sources", "--run", "long")["runs"]
    return int(run["sources"][0]["launches_raw"]) // CHUNK_LAUNCHES


def size_limit_cpu_s(rig: Any, api: Any, times: int) -> float:
    collector = filled(rig, api, small_runs(api, times * RUNS))
    limit, before = table_bytes(rig) // 3, cpu_s(collector)
    configure(rig, collector, f"data-max = {limit}")
    wait_for(lambda: table_bytes(rig) <= limit)
    return cpu_s(collector) - before


def age_limit_cpu_s(rig: Any, api: Any, times: int) -> float:
    collector = filled(rig, api, small_runs(api, times * RUNS))
    before = cpu_s(collector)
    configure(rig, collector, "keep-runs = 1ms")
    wait_for(lambda: collector.log().count("removed run") == times * RUNS)
    return cpu_s(collector) - before


def delete_cpu_ms(rig: Any, api: Any, times: int) -> float:
    collector, costs = filled(rig, api, small_runs(api, times * RUNS)), []
    for n in range(9):
        before = cpu_s(collector)
        rig.tlens("delete", f"run-{n}")
        costs.append(cpu_s(collector) - before)
    return 1000 * statistics.median(costs)


def written_per_stored_byte(rig: Any, api: Any, times: int) -> float:
    """Three fifths of the raw launches age out, in so many passes."""
    collector, passes = filled(rig, api, long_run(api, CHUNKS)), times * PASSES
    size_bytes, before = table_bytes(rig), written_bytes(collector)
    for n in range(1, passes + 1):
        kept = CHUNKS - n * (CHUNKS * 3 // 5) // passes
        configure(rig, collector, f"keep-raw = {kept - 1}m")
        wait_for(lambda kept=kept: raw_chunks(rig) <= kept)
    wait_for(lambda: table_bytes(rig) < size_bytes * 0.6)
    return (written_bytes(collector) - before) / size_bytes


def longest_wait_ms(rig: Any, api: Any, times: int) -> float:
    """For an acknowledgement, while nearly all raw launches are removed from a cold database."""
    collector = filled(rig, api, long_run(api, times * CHUNKS))
    waits: list[float] = []
    size_bytes = table_bytes(rig)
    for path in rig.dir.glob("served/db/*.sst"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    rig.write("tlens.ini", f"{QUIET}keep-raw = 10m\n")
    collector.process.send_signal(signal.SIGHUP)
    while len(waits) < 500 or table_bytes(rig) > size_bytes / 2:
        began = time.monotonic()
        assert send(api, rig, [batch(api, "other").SerializeToString()]) == ["STORED"]
        waits.append(time.monotonic() - began)
    return 1000 * max(waits)


CASES: list[tuple[str, Callable[[Any, Any, int], float], float]] = [
    (f"data-max on {RUNS} runs, CPU s", size_limit_cpu_s, 15),
    (f"keep-runs on {RUNS} runs, CPU s", age_limit_cpu_s, 15),
    (f"delete one of {RUNS} runs, CPU ms", delete_cpu_ms, 3),
    (f"keep-raw in {PASSES} passes, bytes written per byte stored", written_per_stored_byte, 2),
    (f"keep-raw on {CHUNKS} chunks, ingest's longest wait in ms", longest_wait_ms, 5),
]


def measure(build: pathlib.Path) -> list[tuple[str, float, float, float]]:
    def once(case: Callable[[Any, Any, int], float], times: int) -> float:
        with Rig(build) as rig:
            return case(rig, api, times)

    with tempfile.TemporaryDirectory() as generated:
        api = compile_api(pathlib.Path(generated))
        return [(what, once(case, 1), once(case, 10), most) for what, case, most in CASES]
