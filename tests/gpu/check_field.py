"""Checks `tlens diff` on realistic jobs (workloads/field), against each job's own measurements.

    python tests/gpu/check_field.py PATH/TO/tlens FOLDER [JOB...]

Runs that are not yet in FOLDER are recorded into it, which needs a GPU. Scoring them needs none.
"""

import concurrent.futures
import dataclasses
import itertools
import json
import pathlib
import sys

from device import WORKLOADS, Device, record_and_score

BASES = ("same-1", "same-2", "same-3")
NEAR = 0.07
NO_REGRESSION = ("unchanged", "improved")


@dataclasses.dataclass
class Case:
    change: str
    cause: str = ""  # A kind of cause that must be among the top three.
    verdicts: tuple[str, ...] = ("regressed",)


CASES = {
    "unet": {
        "no-autocast": Case("autocast=False", "precision"),
        "plain-attention": Case("fused_attention=False", "attention"),
        "checkpointing": Case("checkpointing=True", "recomputation"),
        "larger-batch": Case("batch=64", verdicts=NO_REGRESSION),
        "half-batch": Case("batch=24", verdicts=("not_comparable",)),
    },
    "recommender": {
        "odd-width": Case("width=2047", "unaligned"),
        "pageable": Case("pinned=False", "pageable"),
        "log-tables": Case("log_tables=True", "synchronization"),
        "larger-batch": Case("batch=49152", verdicts=NO_REGRESSION),
    },
    "classifier": {
        "tf32": Case("precision='32-true'", "precision"),
        "slow-loader": Case("load_ms=40", "idle"),
        "plain-optimizer": Case("fused_optimizer=False", "unfused"),
        "larger-batch": Case("batch=72", verdicts=NO_REGRESSION),
    },
    "finetune": {
        "eager-attention": Case("attention='eager'", "attention"),
        "log-norms": Case("log_norms=True", "synchronization"),
        "cudnn-attention": Case("cudnn_attention=True", "idle"),
    },
    "serve": {"top-p": Case("top_p=0.9", "new_kernels")},
    "ragged": {"norm-warps": Case("norm_warps=32", "kernel")},
    "jax_mlp": {"remat": Case("remat=True", "recomputation")},
}


def record(
    device: Device, folder: pathlib.Path, job: str, run: str, words: list[str], **variables: object
) -> None:
    name, script = f"{job}-{run}", WORKLOADS / "field" / f"{job}.py"
    if (folder / f"{name}.tlens").exists():
        return
    command = [device.tlens, "run", "--job", job, "--run", name, "--", sys.executable, script]
    done = device.call(*command, *words, XLA_PYTHON_CLIENT_PREALLOCATE="false", **variables)
    (folder / f"{name}.json").write_text(done.stdout.splitlines()[-1])
    device.call(device.tlens, "export", "--archive", "--run", name, "-o", folder / f"{name}.tlens")


def record_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> None:
    """Runs three jobs at once. They import in parallel, and a lock gives them the GPU in turn."""
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        pending = []
        for job in jobs:
            changes = dict.fromkeys(BASES, "") | {run: c.change for run, c in CASES[job].items()}
            for seed, (run, change) in enumerate(changes.items(), 1):
                words = [f"seed={seed}", *change.split()]
                pending.append(pool.submit(record, device, folder, job, run, words))
        for future in pending:
            future.result()


def truth(folder: pathlib.Path, job: str, bases: tuple[str, ...], run: str) -> tuple[float, float]:
    """Returns time per unit of work, and work per step, as ratios of the run to the bases."""

    def figures(name: str) -> tuple[float, float]:
        said = json.loads((folder / f"{job}-{name}.json").read_text())
        return 1 / said["work_per_s"], said["work_per_s"] * said["mean_step_ms"]

    means = [sum(column) / len(bases) for column in zip(*map(figures, bases), strict=True)]
    time, work = figures(run)
    return time / means[0], work / means[1]


def score(
    device: Device, folder: pathlib.Path, job: str, bases: tuple[str, ...], run: str, case: Case
) -> bool:
    diff = device.ask("diff", ",".join(f"{job}-{base}" for base in bases), f"{job}-{run}")
    ratio, work = truth(folder, job, bases, run)
    faults = [] if diff["verdict"] in case.verdicts else ["verdict"]
    if case.cause and case.cause not in [cause["kind"] for cause in diff["costs"][:3]]:
        faults.append("cause")
    if not case.cause and any(row["verdict"] == "slower" for row in diff["kernels"]):
        faults.append("a slower kernel")
    if job != "serve":  # It counts its work in turns of decoding, whatever their batch.
        for field, wanted in (("ratio", ratio), ("work_ratio", work)):
            faults += [field] if abs((diff[field] or 0) / wanted - 1) > NEAR else []
    if faults or case.change:
        print(f"{'FAIL' if faults else 'ok  '} {job} {run} against {bases[0]} {', '.join(faults)}")
        print(f"     {diff['verdict']}: {diff['summary']}; the job: {ratio:.2f}×, work {work:.2f}×")
        print("".join(f"       {cause}\n" for cause in diff["causes"][:3]), end="", flush=True)
    return not faults


def score_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> bool:
    cases, pairs, same = [], [], Case("", verdicts=("unchanged",))
    for job in jobs:
        for run in (*BASES, *CASES[job]):
            device.call(device.tlens, "import", folder / f"{job}-{run}.tlens")
        cases += [score(device, folder, job, BASES, *case) for case in CASES[job].items()]
        for base, run in itertools.permutations(BASES, 2):
            pairs.append(score(device, folder, job, (base,), run, same))
    print(f"{sum(cases)} of {len(cases)} cases right, {sum(pairs)} of {len(pairs)} pairs quiet")
    return all(cases + pairs)


if __name__ == "__main__":
    sys.exit(record_and_score(__doc__, list(CASES), record_all, score_all))
