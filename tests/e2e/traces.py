"""Test helpers that make up torch.profiler traces, or read them without tlens to check it."""

import collections
import decimal
import gzip
import json
import random

import zstandard

BASE_NS = 1_773_489_600 * 10**9  # 2026-03-14T12:00:00Z


def kernel(name, ts=1, dur=10, grid=1, cat="kernel", **args):
    """Times are in microseconds."""
    args = {"device": 0, "stream": 7, "grid": [grid, 1, 1], "block": [128, 1, 1], **args}
    return {"ph": "X", "cat": cat, "name": name, "pid": 0, "ts": ts, "dur": dur, "args": args}


def host_range(name, ts, dur, cat="user_annotation", **args):
    return {
        "ph": "X",
        "cat": cat,
        "name": name,
        "pid": 5,
        "tid": 5,
        "ts": ts,
        "dur": dur,
        "args": args,
    }


def call(correlation, ts):
    return host_range("cudaLaunchKernel", ts, 4, "cuda_runtime", correlation=correlation)


def series(count, name="k", dur=10, start=1, period=100):
    return [kernel(name, start + i * period, dur) for i in range(count)]


def long_series():
    """Three hours of ten kernels, whose ten-second windows take most of the run's space."""
    rng = random.Random(1)
    return [kernel(f"k{i % 10}", 1 + i * 500_000, rng.randrange(100, 200)) for i in range(21_600)]


def trace(events, rank=None, **fields):
    """The header is line 1, and event i is line i + 2."""
    head = {"baseTimeNanoseconds": BASE_NS, "deviceProperties": [{"id": 0, "name": "H200"}]}
    if rank is not None:
        head["distributedInfo"] = {"rank": rank}
    lines = ",\n".join(json.dumps(event) for event in events)
    return f'{json.dumps(head | fields)[:-1]}, "traceEvents": [\n{lines}\n]}}\n'.encode()


def read_events(path):
    expand = {".gz": gzip.open, ".zst": zstandard.open}.get(path.suffix, open)
    with expand(path, "rb") as file:
        return json.load(file, parse_float=decimal.Decimal)["traceEvents"]


def durations(paths):
    """Each kernel's durations in nanoseconds."""
    found = collections.defaultdict(list)
    for path in paths:
        for event in read_events(path):
            if event.get("ph") == "X" and event.get("cat", "").lower() == "kernel":
                found[event["name"]].append(int(event["dur"] * 1000))
    return found


def hatchet(totals):
    """A Proton profile, from each kernel's count and total nanoseconds."""
    kernels = [
        {"frame": {"name": name}, "metrics": {"count": count, "time (ns)": ns}, "children": []}
        for name, (count, ns) in totals.items()
    ]
    return json.dumps([{"frame": {"name": "ROOT"}, "metrics": {}, "children": kernels}])
