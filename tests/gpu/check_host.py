"""Checks that `diff` and `why` give a fault on the host its cause and line, and healthy jobs none.

    python tests/gpu/check_host.py PATH/TO/tlens FOLDER [JOB...]

Runs that are not yet in FOLDER are recorded into it, which needs a GPU. Scoring them needs none.
To limit a job's CPU, it needs the right to make a cgroup.
"""

import concurrent.futures
import contextlib
import dataclasses
import json
import os
import pathlib
import sys
from collections.abc import Iterator

from check_field import record
from check_operators import report
from device import WORKLOADS, Device, record_and_score

BASES = ("same-1", "same-2")
# These are never the lot of a healthy job here. Launching and plain Python take time in any.
FAULTY = {"data_loader", "garbage_collection", "compiles", "io", "allocator", "cpu"}
CPU_PERIOD_US, CPU_QUOTA_US = 100_000, 40_000


@dataclasses.dataclass
class Fault:
    change: str
    kind: str
    line: str  # A part of the line that must be named, or several with | between them.


FAULTS = {
    "finetune": {
        "starved": Fault("workers=1 tokenize_ms=12", "data_loader", "next(batches)"),
        "log-norms": Fault("log_norms=True", "synchronization", "p.grad.norm().item()"),
        "collector": Fault("collect=True", "garbage_collection", "gc.collect()"),
        "cudnn-attention": Fault(
            "cudnn_attention=True seconds=14", "compiles", "model(|backward()"
        ),
    },
    "serve": {"cpu-limit": Fault("", "cpu", "model.generate(")},
    # The rules were not developed on these.
    "unet": {
        "dump-metrics": Fault("dump_metrics=True", "io", "json.dump("),
        "save-often": Fault("save_often=True", "io", "torch.save("),
        "empty-cache": Fault("empty_cache=True", "allocator", "empty_cache()"),
        "shuffle": Fault("shuffle=True", "python", "random.shuffle("),
    },
    "classifier": {"slow-loader": Fault("load_ms=40", "data_loader", "time.sleep(")},
}


@contextlib.contextmanager
def cpu_limit() -> Iterator[pathlib.Path]:
    """Yields the file to which a process writes its id, to be limited."""
    root = pathlib.Path("/sys/fs/cgroup")
    is_unified = (root / "cgroup.controllers").exists()
    group = (root if is_unified else root / "cpu") / f"tlens-check-{os.getpid()}"
    if is_unified:
        (root / "cgroup.subtree_control").write_text("+cpu")
    group.mkdir()
    try:
        if is_unified:
            (group / "cpu.max").write_text(f"{CPU_QUOTA_US} {CPU_PERIOD_US}")
        else:
            (group / "cpu.cfs_quota_us").write_text(str(CPU_QUOTA_US))
        yield group / "cgroup.procs"
    finally:
        group.rmdir()


def record_run(device: Device, folder: pathlib.Path, job: str, run: str, words: list[str]) -> None:
    if run != "cpu-limit" or (folder / f"{job}-{run}.tlens").exists():
        record(device, folder, job, run, words)
        return
    with cpu_limit() as members:
        record(device, folder, job, run, words, JOIN_CGROUP=members)


def record_captures(device: Device, folder: pathlib.Path) -> None:
    if not (path := folder / "captures.json").exists():
        done = device.call(device.tlens, "run", "--", sys.executable, "captures.py")
        path.write_text(done.stdout)


def record_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> None:
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        pending = [pool.submit(record_captures, device, folder)] if "captures" in jobs else []
        for job in (job for job in jobs if job in FAULTS):
            changes = dict.fromkeys(BASES, "") | {run: f.change for run, f in FAULTS[job].items()}
            for seed, (run, change) in enumerate(changes.items(), 1):
                words = [f"seed={seed}", "seconds=4", *change.split()]
                pending.append(pool.submit(record_run, device, folder, job, run, words))
        for future in pending:
            future.result()


def is_named(job: str, fault: Fault, causes: list[dict]) -> bool:
    lines = (WORKLOADS / "field" / f"{job}.py").read_text().splitlines()
    return any(
        cause["kind"] == fault.kind
        and cause["file"].endswith(f"{job}.py")
        and any(part in lines[cause["line"] - 1] for part in fault.line.split("|"))
        for cause in causes
    )


def score_job(device: Device, folder: pathlib.Path, job: str) -> list[bool]:
    for run in (*BASES, *FAULTS[job]):
        device.call(device.tlens, "import", folder / f"{job}-{run}.tlens")
    bases = [f"{job}-{base}" for base in BASES]
    said = [cause for base in bases for cause in device.ask("why", base)["causes"]]
    said = [cause for cause in said if cause["kind"] in FAULTY] + device.ask("diff", *bases)[
        "costs"
    ]
    results = [report(not said, f"{job}, healthy: {' '.join(it['text'] for it in said)}")]
    for run, fault in FAULTS[job].items():
        diff = device.ask("diff", ",".join(bases), f"{job}-{run}")
        why = device.ask("why", f"{job}-{run}")["causes"]
        is_right = diff["verdict"] == "regressed" and is_named(job, fault, diff["costs"][:1])
        text = f"{job} {run}, diff: {diff['verdict']}. {' '.join(diff['causes'][:2])}"
        results.append(report(is_right, text))
        text = f"{job} {run}, why: {' '.join(it['text'] for it in why[:2])}"
        results.append(report(is_named(job, fault, why[:3]), text))
    return results


def score_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> bool:
    results = [it for job in jobs if job in FAULTS for it in score_job(device, folder, job)]
    if "captures" in jobs:
        said = json.loads((folder / "captures.json").read_text())
        text = f"{said['failed']} of {said['captures']} captures of graphs failed"
        results.append(report(said["failed"] == 0, text))
    print(f"{sum(results)} of {len(results)} right")
    return all(results)


if __name__ == "__main__":
    sys.exit(record_and_score(__doc__, ["captures", *FAULTS], record_all, score_all))
