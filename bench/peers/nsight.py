"""Times the import of an Nsight Systems export against a plain SQL scan of its kernels."""

import contextlib
import pathlib
import sqlite3
from typing import Any

from harness import Bench, agree, seconds
from imports import import_file
from launches import TRANSFORMER, Run
from rig import Rig

KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
COLUMNS = {"start": "start_ns", "end": "end_ns", "streamId": "stream", "demangledName": "kernel"}
COLUMNS |= {f"grid{axis}": f"g{axis.lower()}" for axis in "XYZ"}
COLUMNS |= {f"block{axis}": f"b{axis.lower()}" for axis in "XYZ"}
SCAN = f"""SELECT value, launches, total_ns FROM StringIds JOIN
    (SELECT demangledName AS id, count(*) AS launches, sum(end - start) AS total_ns
     FROM {KERNELS} GROUP BY 1) USING (id)"""


def write_export(rig: Any, run: Run, path: pathlib.Path) -> None:
    """One process's launches, all as kernels. It has no calls of the runtime and no NVTX."""
    names: dict[str, int] = {}
    [drawn] = run.rows(rig, names)
    drawn["end_ns"] = drawn["start_ns"] + drawn["duration_ns"]
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value TEXT)")
        db.executemany("INSERT INTO StringIds(value, id) VALUES (?, ?)", names.items())
        db.execute(f"CREATE TABLE {KERNELS}({', '.join(COLUMNS)}, globalPid DEFAULT {70 << 24})")
        marks = ", ".join("?" * len(COLUMNS))
        rows = zip(*(drawn[name].tolist() for name in COLUMNS.values()), strict=True)
        db.executemany(f"INSERT INTO {KERNELS}({', '.join(COLUMNS)}) VALUES ({marks})", rows)


def beside_sql(bench: Bench) -> None:
    run = Run("nsys", [TRANSFORMER[bench.kind]], 1, bench.scaled(5e6), start_ns=10**9)
    with Rig(bench.build) as rig:
        path = rig.dir / "report.sqlite"
        write_export(rig, run, path)
        ours_s, memory_mb = import_file(rig, path)
        rows: list[Any] = []
        with contextlib.closing(sqlite3.connect(path)) as db:
            theirs_s = seconds(lambda: rows.extend(db.execute(SCAN)))
        ours = rig.json("query", "--limit", 0)["kernels"]
        agree(
            "kernels' counts and sums",
            sorted((row["launches"], row["total_ns"]) for row in ours),
            sorted(row[1:] for row in rows),
        )
        bench.say(f"{run.launches:,} kernels in {path.stat().st_size / 1e6:,.0f} MB")
    bench.say(f"tlens {ours_s:.2f} s in {memory_mb:.0f} MB, SQLite {theirs_s:.2f} s")
    bench.judge("importing an export, times slower than a scan", ours_s / theirs_s, most=3)
