"""Checks that tlens works beside other profilers, finds a hang, and samples without harm.

Each public function is a part of run.py, and returns whether its target was met.
"""

import json
import shutil
import subprocess
import time

from common import job
from device import Device

HANG_S_MAX = 30
ESTIMATE_ERROR_MAX = 0.03


def _launches(device: Device, run: str, word: str) -> tuple[int, int]:
    """Returns how many launches of the matching kernels were counted, and how many timed."""
    rows = device.ask("query", "--run", run, "--kernel", word)["kernels"]
    count = sum(row["launches"] for row in rows)
    return count, count - sum(row["untimed"] + row["estimated"] for row in rows)


def _gaps(device: Device, run: str) -> list[str]:
    return [
        gap["detail"] for gap in device.ask("runs", "--run", run)["runs"][0]["coverage"]["gaps"]
    ]


def profilers(device: Device) -> bool:
    """torch.profiler and Proton must see all their kernels, and tlens those in between."""
    met = True
    for tools in (["torch"] * 2, ["proton"] * 2, ["torch", "proton", "torch"]):
        run = "-".join(tools)
        command = job("profilers", device.scratch / run, *tools)
        seen = json.loads(device.call(device.tlens, "run", "--run", run, *command).stdout)
        between = _launches(device, run, "neg_kernel")
        [row] = device.ask("query", "--run", run, "--kernel", "neg_kernel")["kernels"]
        [summary] = device.ask("runs", "--run", run)["runs"]
        print(
            f"{tools} saw {seen} of 1000; tlens timed {between[1]} of the "
            f"{100 * (len(tools) + 1)} around them, the longest in {row['max_ns']} ns; "
            f"gaps: {_gaps(device, run)}"
        )
        met &= seen == [1000] * len(tools) and between == (100 * (len(tools) + 1),) * 2
        met &= (
            len(_gaps(device, run)) == len(tools)
            and abs(summary["end_ns"] / 1e9 - time.time()) < 60
        )
    return met


def outside_tools(device: Device) -> bool:
    """Runs compute-sanitizer and ncu, if they are installed, inside `tlens run` and around it."""
    tools = {"compute-sanitizer": "ERROR SUMMARY: 0 errors", "ncu": "Duration"}
    flags = {"compute-sanitizer": [], "ncu": ["--clock-control", "none", "--launch-count", "1"]}
    met = True
    for tool in filter(shutil.which, tools):
        for place in ("inside", "around"):
            run = f"{tool}-{place}"
            ours, theirs = [device.tlens, "run", "--run", run], [tool, *flags[tool]]
            wrappers = [*ours, *theirs] if place == "inside" else [*theirs, *ours]
            done = device.call(*wrappers, *job("profilers", device.scratch / run))
            came, gaps = tools[tool] in done.stdout, _gaps(device, run)
            print(f"{run}: its report {'came' if came else 'is missing'}; gaps: {gaps}")
            met &= came and len(gaps) == 1
    return met


def hang(device: Device) -> bool:
    """`tlens status` must name the stuck rank and its kernel within HANG_S_MAX."""
    store = device.scratch / "store"
    command = [device.tlens, "run", "--run", "hang", *job("hang", store)]
    ranks = [device.start(*command, stdin=subprocess.PIPE, RANK=n, WORLD_SIZE=2) for n in range(2)]
    ranks[1].stdout.readline()
    began = time.monotonic()
    causes: list[str] = []
    while (
        not any("stuck" in cause for cause in causes) and time.monotonic() - began < 2 * HANG_S_MAX
    ):
        time.sleep(0.5)
        causes = [cause for run in device.ask("status")["runs"] for cause in run["causes"]]
    seconds = time.monotonic() - began
    print(f"after {seconds:.1f} s:\n{device.call(device.tlens, 'status').stdout}")
    for rank in reversed(ranks):
        rank.communicate("\n")
    named = any(c.startswith("rank 1 ") and "stuck in spin_kernel" in c for c in causes[:1])
    return named and seconds < HANG_S_MAX and all(rank.returncode == 0 for rank in ranks)


def graph_scopes(device: Device) -> bool:
    """A graph's launches must keep their scopes after CUPTI has been attached again.

    They are matched by correlation ids, which NVIDIA says can then be wrong before 13.1 Update 1.
    """
    command = [device.tlens, "run", "--run", "g", "--every-launch", *job("scoped_graphs")]
    count = int(device.call(*command).stdout)
    met = True
    for name in ("cos", "neg", "sin"):
        rows = device.ask("query", "--run", "g", "--kernel", f"{name}_kernel", "--by", "scope")
        found = {row["scope"]: row["launches"] for row in rows["kernels"] if row["scope"]}
        print(f"{name} ran {count} times in its scope; tlens has {found}")
        met &= found == {name: count}
    return met


def graph_thread(device: Device) -> bool:
    """A job that is over its budget must not hang while a second thread replays a graph."""
    kinds = ("marked", "unmarked")
    jobs = [
        device.start(device.tlens, "run", "--run", kind, *job("graph_thread", kind))
        for kind in kinds
    ]
    for kind, process in zip(kinds, jobs, strict=True):
        process.communicate()
        share = device.ask("runs", "--run", kind)["runs"][0]["coverage"]["share_timed"]
        print(f"{kind}: exit {process.returncode}, {share:.1%} timed")
    return all(process.returncode == 0 for process in jobs)


def losses(device: Device) -> bool:
    """Training must give the same losses with tlens as without.

    The job is launch-bound, and runs long enough for sampling to detach and attach CUPTI.
    """
    steps, traced = device.call(
        device.tlens, "run", "--run", "t", *job("train", "15s")
    ).stdout.split()
    _, plain = device.call(*job("train", steps)).stdout.split()
    [run] = device.ask("runs", "--run", "t")["runs"]
    share = run["coverage"]["share_timed"]
    print(f"{steps} losses hash to {plain} untraced and {traced} traced, {share:.1%} timed")
    return bool(plain == traced and share < 1)


def _sampled(device: Device, how: str) -> bool:
    told = json.loads(
        device.call(device.tlens, "run", "--run", how, *job("sampled", how, 25)).stdout
    )
    count, timed = _launches(device, how, "neg_kernel")
    [run] = device.ask("runs", "--run", how)["runs"]
    rows = device.ask("query", "--run", how, "--by", "build", "--kernel", "add_kernel")["kernels"]
    links = {row["link"] for row in rows}
    print(f"{how}: {told}\n  tlens reckons {count:,} from {timed:,}; {run['pace']}; builds {links}")
    error = abs(count / told["launches"] - 1)
    return bool(timed < count and error < ESTIMATE_ERROR_MAX and links == {"exact"})


def sampling(device: Device) -> bool:
    """Extrapolated counts must be close at each kind of safe point, also with graph captures."""
    verdicts = [_sampled(device, how) for how in ("item", "sync")]
    return all(verdicts)
