"""check_collectives.py TLENS FOLDER [CASE...]: checks live collectives with real NCCL on one GPU.

The cases run side by side, and each leaves its archive and log in FOLDER. Sizes, groups and counts
are held against PyTorch's flight recorder. It prints a line for each check, and exits 1 if one
fails. Name about four cases at a time: more slow each other too much for a late rank to show.
"""

import collections
import concurrent.futures
import json
import math
import pathlib
import re
import sys
import tempfile
from typing import Any

from device import WORKLOADS, Device

RANKS = WORKLOADS / "field/ranks.py"
TORCHRUN = [
    "timeout",
    "300",
    sys.executable,
    "-m",
    "torch.distributed.run",
    "--master-addr=127.0.0.1",
]
HANG = ["timeout_s=18", "steps=6"]
# After a timeout, PyTorch would otherwise wait a minute for its dumps.
RECORDER = {"TORCH_FR_BUFFER_SIZE": 9000, "TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC": 300}
# Each case's check, its words for ranks.py, and its environment.
CASES: dict[str, tuple[str, list[str], dict[str, object]]] = {
    "ddp": ("sizes", [], {}),
    "tree": ("sizes", [], {"NCCL_ALGO": "allreduce:tree"}),
    "fsdp": ("sizes", ["sharded=True"], {}),
    "late-ddp": ("late", ["late_rank=2", "steps=24"], {}),
    "late-fsdp": ("late", ["late_rank=1", "steps=24", "sharded=True"], {}),
    "absent-ddp": ("absent", ["absent_rank=3", *HANG], {}),
    "absent-fsdp": ("absent", ["absent_rank=0", "sharded=True", *HANG], {}),
    "mismatch": ("mismatch", ["odd_rank=2", *HANG], {}),
    "kinds": ("kinds", [], {}),
}
ELEMENT_BYTES = {"Float": 4, "Int": 4, "Long": 8, "Byte": 1, "Char": 1}
KINDS = ("all_reduce", "all_gather", "reduce_scatter", "broadcast")


def ranks_in(text: str) -> tuple[int, ...]:
    first, _, last = text.partition("-")
    return tuple(range(int(first), int(last) + 1) if last else map(int, text.split(", ")))


def recorded_calls(folder: pathlib.Path) -> collections.Counter[Any]:
    """Counts the flight recorders' entries of all ranks by kind, ranks and bytes."""
    calls: collections.Counter[Any] = collections.Counter()
    for path in folder.glob("rank_*.json"):
        dump = json.loads(path.read_text())
        for entry in dump["entries"]:
            name = entry["profiling_name"].replace("allreduce", "all_reduce")
            [kind] = [kind for kind in KINDS if kind in name]
            ranks = json.loads(dump["pg_config"][entry["process_group"][0]]["ranks"])
            elements = max(sum(map(math.prod, entry[f"{it}_sizes"])) for it in ("input", "output"))
            calls[kind, tuple(ranks), elements * ELEMENT_BYTES[entry["input_dtypes"][0]]] += 1
    return calls


def check_sizes(device: Device, case: str) -> dict[str, bool]:
    """The rows leave out the start-up, so only the groups' counts can be exact."""
    found, truth = device.ask("collectives", case), recorded_calls(device.scratch / case)
    rows = {(it["kind"], ranks_in(it["ranks"]), it["bytes"]) for it in found["collectives"]}
    totals: dict[Any, list[int]] = collections.defaultdict(lambda: [0, 0])
    for (_, ranks, size), count in truth.items():
        totals[ranks][0] += count
        totals[ranks][1] += count * size
    counted = {
        ranks_in(it["ranks"]): [it["collectives"] * it["group_size"], it["bytes"]]
        for it in found["groups"]
    }
    repeated = {call for call, count in truth.items() if count > 4 * len(call[1])}
    methods = {it["algorithm"] for it in found["collectives"] if it["kind"] == "all_reduce"}
    return {
        f"{len(rows)} rows' kinds, ranks and sizes": repeated <= rows <= set(truth),
        f"the groups' {truth.total()} calls and their bytes": counted == totals,
        f"algorithms {methods}": methods == {"Tree" if case == "tree" else "Ring"},
    }


def planted(case: str) -> int:
    return int(CASES[case][1][0].split("=")[1])


def planted_line(word: str) -> str:
    lines = RANKS.read_text().splitlines()
    [number] = [at for at, line in enumerate(lines, 1) if line.endswith(f"# {word}")]
    return f"ranks.py:{number}"


def check_late(device: Device, case: str) -> dict[str, bool]:
    found = device.ask("regressions", "--run", case)["stragglers"]
    return check_sizes(device, case) | {
        "the late rank": [it["rank"] for it in found] == [planted(case)],
        "its line": planted_line("late") in json.dumps(found),
    }


def check_absent(device: Device, case: str) -> dict[str, bool]:
    [status] = device.ask("status", case)["runs"]
    hang, rank = status["hang"] or {}, planted(case)
    first = {name: hang["waits"][0][name] for name in ("sequence", "inside")} if hang else {}
    return {
        "the absent rank": (hang.get("kind"), hang.get("culprits")) == ("absent", [rank]),
        "the collective": first == {"sequence": 6, "inside": [rank ^ 1]},
        "its line": planted_line("absent") in "".join(status["causes"]),
    }


def check_mismatch(device: Device, case: str) -> dict[str, bool]:
    hang = device.ask("status", case)["runs"][0]["hang"] or {}
    return {"a mismatch": (hang.get("kind"), hang.get("culprits")) == ("mismatch", [planted(case)])}


def check_kinds(device: Device, case: str) -> dict[str, bool]:
    rows = device.ask("collectives", case)["collectives"]
    found = {(it["kind"], it["ranks"], it["bytes"], it["dtype"], it["launches"]) for it in rows}
    return {
        "a send, an all-to-all, bytes and a graph": found
        == {
            ("send_recv", "0 to 1", 400, "Float", 2),
            ("all_to_all", "0, 1", 1024, "Float", 2),
            ("broadcast", "0, 1", 10, "Byte", 2),
            ("all_reduce", "0, 1", 12, "Float", 2),
            ("all_reduce", "0, 1", 200, "Float", 6),
        }
    }


def run_case(device: Device, out: pathlib.Path, case: str) -> bool:
    check, words, env = CASES[case]
    (dumps := device.scratch / case).mkdir()
    job = [2, WORKLOADS / "nccl_calls.py"] if case == "kinds" else [4, RANKS, f"dumps='{dumps}'"]
    port = f"--master-port={29600 + list(CASES).index(case)}"
    launcher = [*TORCHRUN, port, "--nproc-per-node"]
    command = [device.tlens, "run", "--job", check, "--run", case, "--", *launcher, *job, *words]
    with (out / f"{case}.log").open("w") as log:
        process = device.start(*command, stderr=log, **RECORDER, **env)
        steps = re.findall(r"\d+ ms a step", process.communicate()[0])
    device.call(device.tlens, "export", "--archive", "--run", case, "-o", out / f"{case}.tlens")
    results = globals()[f"check_{check}"](device, case)
    results["the job's exit"] = (process.returncode != 0) == (check in ("absent", "mismatch"))
    for what, is_right in results.items():
        print(f"{'ok' if is_right else 'FAILED'}: {case}: {what}", *steps[:1], sep="; ", flush=True)
    return all(results.values())


def main() -> None:
    tlens, out = (pathlib.Path(word).resolve() for word in sys.argv[1:3])
    cases = sys.argv[3:] or list(CASES)
    with tempfile.TemporaryDirectory() as scratch:
        device = Device(tlens, pathlib.Path(scratch))
        with concurrent.futures.ThreadPoolExecutor(len(cases)) as pool:
            results = list(pool.map(lambda case: run_case(device, out, case), cases))
        device.call(tlens, "stop")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
