"""Checks the operators of live runs: that tracing them changes nothing, that they agree with
torch.profiler, and that `diff` and `why` name planted faults.

    python tests/gpu/check_operators.py PATH/TO/tlens FOLDER [JOB...]

Runs that are not yet in FOLDER are recorded into it, which needs a GPU. Scoring them needs none.
"""

import concurrent.futures
import dataclasses
import json
import pathlib
import re
import sys

from check_field import record, truth
from device import WORKLOADS, Device, record_and_score

MODES = ("eager", "compiled", "graphed", "reduce-overhead", "recompiles", "profiles", "forks")
BASES = ("same-1", "same-2")
ATTRIBUTED_MIN = 0.95
AGREEING_MIN = 0.9
SAVING_ERROR_MAX = 0.25


@dataclasses.dataclass
class Fault:
    change: str
    place: str  # A pattern for the module or line that must be named.
    waste: str = ""  # The kind that `why` must find, if the fault is waste in itself.


FAULTS = {
    "finetune": {
        "odd-vocabulary": Fault("vocabulary=32001", "lm_head", "unaligned"),
        "eager-attention": Fault("attention='eager'", "self_attn", "attention"),
        "checkpointing": Fault("checkpointing=True", r"layers\.\*", "recomputation"),
    },
    "serve": {
        "top-p": Fault("top_p=0.9", r"serve\.py:\d+"),
        "eager-attention": Fault("attention='eager'", "self_attn"),
        "float32": Fault("dtype='float32'", r"mlp|serve\.py:\d+", "precision"),
    },
    "ragged": {
        "norm-warps": Fault("norm_warps=32", r"ragged\.py:\d+"),
        "gate-block": Fault("gate_block=256", r"ragged\.py:\d+"),
        "project-stages": Fault("project_stages=2", r"ragged\.py:\d+"),
    },
    "convnet": {
        "channels-first": Fault("channels_last=False", r"convnet\.py:\d+", "layout"),
        "pageable": Fault("pinned=False", r"convnet\.py:\d+", "pageable"),
    },
    "jax_mlp": {
        "remat": Fault("remat=True", r"jax_mlp\.py:\d+", "recomputation"),
        "highest": Fault("precision='highest'", r"jax_mlp\.py:\d+", "precision"),
    },
    # The rules were not developed on these.
    "unet": {
        "plain-attention": Fault("fused_attention=False", r"unet\.py:\d+", "attention"),
        "checkpointing": Fault("checkpointing=True", r"unet\.py:\d+", "recomputation"),
    },
    "recommender": {
        "odd-width": Fault("width=2047", r"recommender\.py:\d+", "unaligned"),
        "pageable": Fault("pinned=False", r"recommender\.py:\d+", "pageable"),
    },
}


def record_mode(device: Device, folder: pathlib.Path, mode: str) -> None:
    if (folder / f"{mode}.tlens").exists():
        return
    job = [sys.executable, "operators.py", mode]
    cache = {"TORCHINDUCTOR_CACHE_DIR": device.scratch / mode}
    traced = device.call(device.tlens, "run", "--run", mode, "--", *job, **cache)
    alone = device.call(*job, **cache)
    said = [json.loads(done.stdout) | {"stderr": done.stderr} for done in (traced, alone)]
    (folder / f"{mode}.json").write_text(json.dumps(said))
    device.call(device.tlens, "export", "--archive", "--run", mode, "-o", folder / f"{mode}.tlens")


def record_profile(device: Device, folder: pathlib.Path, job: str) -> None:
    path = folder / f"{job}-profiled.json"
    if job != "jax_mlp" and not path.exists():
        command = [sys.executable, "profiled.py", f"{job}.py", "seed=1", "seconds=1"]
        path.write_text(device.call(*command, cwd=WORKLOADS / "field").stdout.splitlines()[-1])


def record_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> None:
    """The modes share the GPU, as their times do not matter. The other jobs take it in turn."""
    with concurrent.futures.ThreadPoolExecutor(len(MODES)) as pool:
        list(pool.map(lambda mode: record_mode(device, folder, mode), set(MODES) & set(jobs)))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        pending = []
        for job in (job for job in jobs if job in FAULTS):
            changes = dict.fromkeys(BASES, "") | {run: f.change for run, f in FAULTS[job].items()}
            for seed, (run, change) in enumerate(changes.items(), 1):
                words = [f"seed={seed}", "seconds=4", *change.split()]
                pending.append(pool.submit(record, device, folder, job, run, words))
            pending.append(pool.submit(record_profile, device, folder, job))
        for future in pending:
            future.result()


def report(is_right: bool, text: str) -> bool:
    print(f"{'ok  ' if is_right else 'FAIL'} {text}", flush=True)
    return is_right


def score_mode(device: Device, folder: pathlib.Path, mode: str) -> bool:
    device.call(device.tlens, "import", folder / f"{mode}.tlens")
    traced, alone = json.loads((folder / f"{mode}.json").read_text())
    table = device.ask("query", "--run", mode, "--by", "module")["operators"]
    # Shares are of all GPU time, and the copies of the weights take longer on a busy host.
    in_blocks = sum(row["share"] for row in table["rows"] if "blocks.*" in row["module"])
    in_blocks /= sum(row["share"] for row in table["rows"])
    is_same = all(traced[key] == alone[key] for key in ("weights", "compiles", "profiled_kernels"))
    is_quiet = not re.search("RecordFunction|tlens: some", traced["stderr"])
    return report(
        is_same and is_quiet and table["share_attributed"] >= ATTRIBUTED_MIN and in_blocks > 0.85,
        f"{mode}: {'the same' if is_same else 'another'} result, {traced['traced_steps']} traced "
        f"steps, {table['share_attributed']:.1%} attributed, {in_blocks:.1%} in its blocks"
        f"{'' if is_quiet else ', and it printed ' + traced['stderr']}",
    )


def score_agreement(device: Device, folder: pathlib.Path, job: str) -> bool:
    """Agreement is the overlap of the two tools' shares of GPU time, over PyTorch's operators."""
    table = device.ask("query", "--run", f"{job}-same-1", "--by", "operator")["operators"]
    text = f"{job}: {table['share_attributed']:.1%} attributed, "
    text += f"{table['share_inferred']:.1%} inferred"
    is_right = table["share_attributed"] >= ATTRIBUTED_MIN
    if (path := folder / f"{job}-profiled.json").exists():
        theirs = json.loads(path.read_text())
        ours = dict.fromkeys(theirs, 0.0)
        for row in table["rows"]:
            name = row["name"] if "::" in row["name"] else ""
            ours[name] = ours.get(name, 0) + row["share"]
        overlap = sum(min(ours[name], ns / sum(theirs.values())) for name, ns in theirs.items())
        text += f", {overlap:.1%} as torch.profiler has it"
        is_right &= overlap >= AGREEING_MIN
    return report(is_right, text)


def score_fault(device: Device, folder: pathlib.Path, job: str, run: str, fault: Fault) -> bool:
    diff = device.ask("diff", ",".join(f"{job}-{base}" for base in BASES), f"{job}-{run}")
    causes = [cause["text"] for cause in diff["costs"][:3]]
    is_right = report(
        any(re.search(fault.place, cause) for cause in causes),
        f"{job} {run}, diff: {diff['verdict']}. {' '.join(causes[:1])}",
    )
    if not fault.waste:
        return is_right
    wastes = [w for w in device.ask("why", f"{job}-{run}")["causes"] if w["kind"] == fault.waste]
    in_base = {w["kind"] for w in device.ask("why", f"{job}-same-1")["causes"]}
    promised, given = (
        sum(w["cost_share"] for w in wastes),
        1 - 1 / truth(folder, job, BASES, run)[0],
    )
    is_near = abs(promised - given) <= SAVING_ERROR_MAX * given
    return is_right & report(
        bool(wastes and re.search(fault.place, wastes[0]["text"])) and fault.waste not in in_base,
        f"{job} {run}, why: promised {promised:.1%}, the fix gave {given:.1%} "
        f"({'near' if is_near else 'FAR'}). {' '.join(w['text'] for w in wastes[:1])}",
    )


def score_all(device: Device, folder: pathlib.Path, jobs: list[str]) -> bool:
    results = [score_mode(device, folder, mode) for mode in MODES if mode in jobs]
    for job in (job for job in jobs if job in FAULTS):
        for run in (*BASES, *FAULTS[job]):
            device.call(device.tlens, "import", folder / f"{job}-{run}.tlens")
        results.append(score_agreement(device, folder, job))
        results += [score_fault(device, folder, job, *case) for case in FAULTS[job].items()]
    print(f"{sum(results)} of {len(results)} right")
    return all(results)


if __name__ == "__main__":
    sys.exit(record_and_score(__doc__, [*MODES, *FAULTS], record_all, score_all))
