"""Checks tlens's counts and times of real files against readers that share no code with it.

The files are other people's, so they are not in this repository. docs/testing.md lists some. Put
any in a folder, and name it in TLENS_TEST_PUBLIC_FILES.
"""

import collections
import decimal
import gzip
import json
import os
import pathlib
import sqlite3

import pytest
from google.protobuf import empty_pb2
from google.protobuf.unknown_fields import UnknownFieldSet

FOLDER = os.environ.get("TLENS_TEST_PUBLIC_FILES")


def nsys(path):
    """Like the other readers, it yields whether each launch is a kernel, and its nanoseconds."""
    db = sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for kind in ("KERNEL", "GRAPH_TRACE", "MEMCPY", "MEMSET"):
        if (table := f"CUPTI_ACTIVITY_KIND_{kind}") in tables:
            # A launch that starts at 0 counts as untimed.
            for (ns,) in db.execute(f"SELECT iif(start > 0, end - start, 0) FROM {table}"):
                yield not kind.startswith("MEM"), ns


def fields(packed):
    by_number = collections.defaultdict(list)
    for field in UnknownFieldSet(empty_pb2.Empty.FromString(packed)):
        by_number[field.field_number].append(field.data)
    return by_number


def is_copy(name):
    return name.startswith(("Memcpy", "Memset", "Copy", "Fill"))


def xplane(path):
    for plane in map(fields, fields(path.read_bytes())[1]):
        if plane[2][0].startswith(b"/device:GPU"):
            names = {it[1][0]: fields(it[2][0])[2][0].decode() for it in map(fields, plane[4])}
            for line in map(fields, plane[3]):
                for event in map(fields, line[4] if line[2][0].startswith(b"Stream") else []):
                    yield not is_copy(names[event[1][0]]), round(sum(event[3]) / 1000)


def chrome(events):
    named = [it for it in events if it.get("name") == "process_name"]
    xla_gpus = {it["pid"] for it in named if "/device:GPU" in it["args"]["name"]}
    for event in (it for it in events if it.get("ph") == "X"):
        category, name, ns = event.get("cat"), event["name"], round(event["dur"] * 1000)
        if event["pid"] in xla_gpus:
            yield not is_copy(name), ns
        elif category in ("kernel", "gpu_memcpy", "gpu_memset"):
            yield category == "kernel", ns
        elif category == "mtia_ccp_events" and name not in ("event_record", "event_wait"):
            yield name != "dma_request", ns


def rocprof(processes):
    for process in processes:
        for kind in ("kernel_dispatch", "memory_copy"):
            for it in process["buffer_records"][kind]:
                yield kind == "kernel_dispatch", it["end_timestamp"] - it["start_timestamp"]


def launches_of(path):
    if reader := {".sqlite": nsys, ".pb": xplane}.get(path.suffix):
        return reader(path)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        whole = json.load(file, parse_float=decimal.Decimal)
    if "traceEvents" in whole:
        return chrome(whole["traceEvents"])
    return rocprof(whole["rocprofiler-sdk-tool"])


@pytest.mark.parametrize(
    "path", sorted(pathlib.Path(FOLDER).iterdir()) if FOLDER else [], ids=lambda path: path.name
)
def test_counts_and_times_equal_another_readers(rig, path):
    launches = list(launches_of(path))
    kernels = [ns for is_kernel, ns in launches if is_kernel]
    copies = [ns for is_kernel, ns in launches if not is_kernel]
    [file] = rig.json("import", path)["files"]
    assert (file["launches"], file["copies"]) == (len(kernels), len(copies))
    rows = rig.json("query", "--limit", "0")["kernels"]
    assert sum(row["launches"] for row in rows) == len(kernels) > 0
    assert sum(row["total_ns"] for row in rows) == sum(kernels)
    assert max(row["max_ns"] for row in rows) == max(kernels)
    assert rig.run()["copies_ns"] == sum(copies)
    print(f"{path.name}: {len(kernels)} kernels, {sum(kernels)} ns; {len(copies)} copies")
