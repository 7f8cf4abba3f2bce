"""Writes the steps of the ragged fine-tune as a torch.profiler trace.

Its recording has no CPU events, so each launch gets about as many as the Llama's trace has for one:
four nested operators, the runtime's call and a flow. They have no shapes.
"""

import json
import pathlib
from collections.abc import Iterator
from typing import Any

from input_files import recorded
from launches import FINETUNE, Run

BYTES_A_LAUNCH = 1650
LAST_OF_STEP = "FusedAdam"
OPERATORS = ("aten::linear", "aten::matmul", "aten::reshape", "aten::mm")
HOST, GPU = {"pid": 1, "tid": 1}, {"pid": 0, "tid": 7}
CALL_US = 8.0


def kind_of(name: str) -> tuple[str, str]:
    """Returns the category of a launch, and the name of the call that makes it."""
    if name.startswith("Memcpy"):
        return "gpu_memcpy", "cudaMemcpyAsync"
    if name.startswith("Memset"):
        return "gpu_memset", "cudaMemsetAsync"
    return "kernel", "cudaLaunchKernel"


def span(category: str, name: str, start_us: float, length_us: float, **rest: Any) -> Any:
    times = {"ts": round(start_us, 3), "dur": round(length_us, 3)}
    return {"ph": "X", "cat": category, "name": name, **times, **rest}


def events_of(number: int, name: str, row: Any, start_us: float, call_us: float) -> Iterator[Any]:
    """The host makes the launch in the `call_us` before it starts."""
    category, call = kind_of(name)
    first_id, slot_us = number * len(OPERATORS) + 1, call_us / (2 * len(OPERATORS) + 2)
    for depth, operator in enumerate(OPERATORS):
        at_us = start_us - call_us + depth * slot_us
        length_us = call_us - (2 * depth + 1) * slot_us
        yield span(
            "cpu_op", operator, at_us, length_us, **HOST, args={"External id": first_id + depth}
        )
    ids = {"External id": first_id + len(OPERATORS) - 1, "correlation": number + 1}
    called_us = start_us - call_us + len(OPERATORS) * slot_us
    yield span("cuda_runtime", call, called_us, slot_us, **HOST, args=ids)
    flow = {"id": number + 1, "cat": "ac2g", "name": "ac2g"}
    yield {"ph": "s", **flow, **HOST, "ts": round(called_us, 3)}
    args: dict[str, Any] = {**ids, "device": 0, "context": 1, "stream": GPU["tid"]}
    if category == "kernel":
        grid, block = ([row[f"{it}{axis}"] for axis in "xyz"] for it in "gb")
        args |= {"registers per thread": 32, "shared memory": 0, "grid": grid, "block": block}
    else:
        args["bytes"] = row["bytes"]
    yield span(category, name, start_us, row["duration_ns"] / 1e3, **GPU, args=args)
    yield {"ph": "f", **flow, **GPU, "ts": round(start_us, 3), "bp": "e"}


def steps_of(columns: dict[str, Any], names: list[str]) -> Iterator[Any]:
    """Yields the events of whole steps. A launch begins no sooner than the one before it ends."""
    events: list[Any] = []
    step, step_us, started_us, ended_us, was_last = 0, 1000.0, 1000.0, 1000.0, False
    first_ns = int(columns["start_ns"][0])
    for number, values in enumerate(zip(*(it.tolist() for it in columns.values()), strict=True)):
        row = dict(zip(columns, values, strict=True))
        name = names[row["kernel"]]
        if was_last and LAST_OF_STEP not in name:
            length_us = started_us - step_us
            yield span("user_annotation", f"ProfilerStep#{step}", step_us, length_us, **HOST)
            yield from events
            events, step, step_us = [], step + 1, started_us
        start_us = max(ended_us, 1010 + (row["start_ns"] - first_ns) / 1e3)
        events += events_of(
            number, name, row, start_us, min(CALL_US, 0.9 * (start_us - started_us))
        )
        started_us, ended_us = start_us, start_us + row["duration_ns"] / 1e3
        was_last = LAST_OF_STEP in name


def write_trace(rig: Any, path: pathlib.Path, size_bytes: int, rank: int = 0) -> None:
    head = json.loads(recorded("llama/eager-cpu-events/*.trace.json.zst"))
    del head["traceEvents"], head["record_shapes"]
    kernels: dict[str, int] = {}
    run = Run(f"{path.parent.name}-{rank}", [FINETUNE], 1, size_bytes // BYTES_A_LAUNCH)
    [columns] = run.rows(rig, kernels)
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:
        file.write(json.dumps({"distributedInfo": {"rank": rank}} | head)[:-1])
        for at, event in enumerate(steps_of(columns, list(kernels))):
            file.write((",\n" if at else ', "traceEvents": [\n') + json.dumps(event))
        file.write("\n]}\n")
