"""Collectives in made-up torch.profiler traces: the command, a diff, a history and the page."""

import csv
import dataclasses
import io
import random

import pytest
from playwright.sync_api import expect

from browser import HOSTILE
from rig import ROOT, Rig
from traces import BASE_NS, kernel, trace

pytestmark = pytest.mark.xdist_group("collectives")

RANKS, STEPS, ELEMENTS = 4, 12, 16 << 20


@dataclasses.dataclass
class Job:
    """Each step has a forward and a backward pass, and one all-reduce. Times are microseconds."""

    algorithm: str = "RING"
    version: str = "2.21.5"
    transfer: float = 1500
    elements: int = ELEMENTS
    overlaps: bool = False  # The all-reduce runs beside the backward pass.
    late: float = 0  # One rank's host, in each step.
    paused: tuple = (2,)  # The late rank of each step, or -1; over and over.
    steps: int = STEPS
    recorded: bool = True

    def events(self):
        noise, ranks, at = random.Random(repr(self)), [[] for _ in range(RANKS)], 1000
        for step in range(self.steps):
            ready, entered = [], []
            for rank, events in enumerate(ranks):
                start = at + (self.late if rank == self.paused[step % len(self.paused)] else 0)
                forward = 4000 * noise.gauss(1, 0.002)
                events += [kernel("gemm", start, forward), kernel("bwd", start + forward, 6000)]
                ready.append(start + forward + 6000)
                entered.append(start + forward if self.overlaps else ready[-1])
            end = max(entered) + self.transfer * noise.gauss(1, 0.01)
            at = max(end, *ready) + 5
            name = f"ncclDevKernel_AllReduce_Sum_bf16_{self.algorithm}_LL"
            for events, start in zip(ranks, entered, strict=True):
                events.append(kernel(name, start, end - start, 16, stream=20, **self.args(step)))
                events.append(kernel("adam_kernel", at, 200))
            at += 210
        return ranks

    def args(self, step):
        args = {
            "Collective name": "allreduce",
            "In msg nelems": self.elements,
            "Out msg nelems": self.elements,
            "Group size": RANKS,
            "dtype": "BFloat16",
            "Process Group Name": "0",
            "Process Group Description": HOSTILE,
            "Process Group Ranks": "[0, 1, 2, 3]",
            "Seq": 100 + step,
        }
        return args if self.recorded else {}


def store(rig, run, job, night=0, ranks=range(RANKS)):
    """Rank 1's trace begins a step late, and each host's clock is 100 seconds ahead of the last."""
    events = job.events()
    for rank in ranks:
        info = {"rank": rank, "world_size": RANKS, "nccl_version": job.version}
        base_ns = BASE_NS + (night * 86_400 + rank * 100) * 10**9
        own = events[rank][4 * (rank == 1) :]
        text = trace(own, distributedInfo=info, baseTimeNanoseconds=base_ns, host_name=f"n{rank}")
        rig.write(f"{run}/{rank}.json", text)
    rig.tlens("import", "--job", run.split("-")[0], "--run", run, rig.dir / run)
    return run


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        store(rig, "late", Job(late=3000))
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def test_waiting_is_split_from_transfer_whatever_the_clocks_say(site):
    found = site.json("collectives", "late")
    [row] = found["collectives"]
    described = [row[key] for key in ("kind", "bytes", "dtype", "ranks", "algorithm", "protocol")]
    assert described == ["all_reduce", 2 * ELEMENTS, "BFloat16", "0-3", "Ring", ""]
    assert (row["split"], row["group_size"], row["hidden_share"]) == ("matched", RANKS, 0)
    assert row["first_sequence"] in (100, 101)
    assert row["transfer_ns"] == pytest.approx(1.5e6, rel=0.02)
    assert row["waiting_ns"] == pytest.approx(3e6 * 3 / 4, rel=0.02)
    assert row["bus_bytes_per_s"] == pytest.approx(1.5 * 2 * ELEMENTS / 1.5e-3, rel=0.02)
    assert [rank["by_host_ns"] > 0 for rank in found["ranks"]] == [False, False, True, False]
    assert found["ranks"][2]["step_caused_ns"][-1] == pytest.approx(3e6, rel=0.02)

    [late] = site.json("regressions", "--run", "late")["stragglers"]
    assert (late["rank"], late["kind"]) == (2, "late_launches")
    assert late["step_without_ns"] == pytest.approx(11.7e6, rel=0.04)

    assert "32.0 MiB" in site.tlens("collectives", "late").stdout
    [line] = csv.DictReader(io.StringIO(site.tlens("collectives", "late", "--csv").stdout))
    assert line["description"] == HOSTILE

    site.tlens("export", "--run", "late", "--archive", "-o", site.dir / "late.tlens")
    site.tlens("import", "--job", "copy", "--run", "copy", site.dir / "late.tlens")
    assert site.json("collectives", "copy")["ranks"] == found["ranks"]


def test_why_blames_no_single_rank_for_pauses_that_move(site):
    store(site, "moving", Job(late=20_000, paused=(2, -1, 0, -1, 2, -1, 1, -1, 3, -1), steps=70))
    [pauses] = site.json("regressions", "--run", "moving")["stragglers"]
    assert pauses["kind"] == "moving_pauses"
    [waste] = [it for it in site.json("why", "moving")["causes"] if it["kind"] == "communication"]
    assert pauses["cause"] in waste["remedy"]
    assert "rank 2, a straggler" not in waste["remedy"]


def test_without_the_late_rank_a_transfer_is_only_a_bound(site):
    found = site.json("collectives", store(site, "some", Job(late=3000), ranks=(0, 1)))
    assert (found["collectives"][0]["split"], found["ranks"]) == ("at_most", [])
    assert "only 2 of its 4 ranks" in found["notes"][0]


def test_real_ranks_that_share_a_gpu_in_time_slices_are_not_judged_by_those(site):
    site.tlens("import", "--run", "ddp", ROOT / "recordings/ddp-shared-gpu.tlens")
    assert site.json("regressions", "--run", "ddp")["stragglers"] == []
    found = site.json("collectives", "ddp")
    assert (found["collectives"][0]["launches"], found["ranks"]) == (92, [])
    assert "could not be matched" in found["notes"][0]


@pytest.mark.parametrize(
    ("base", "change", "kind", "words"),
    [
        ({}, {"transfer": 2400, "algorithm": "TREE"}, "algorithm", "from Ring to Tree,"),
        ({}, {"transfer": 2400, "version": "2.27.3"}, "slower_transfer", "nccl 2.21.5 → 2.27.3"),
        ({"recorded": False}, {"transfer": 2400}, "slower_transfer", "or else moves more bytes"),
        ({}, {"transfer": 3000, "elements": 2 * ELEMENTS}, "more_bytes", "32.0 MiB → 64.0 MiB"),
        ({"overlaps": True}, {"overlaps": False}, "lost_overlap", "hides 0 %"),
        ({}, {"late": 3000, "algorithm": "TREE"}, "communication", "whether a rank is late"),
        ({"overlaps": True}, {"transfer": 3000, "algorithm": "TREE"}, None, ""),
    ],
)
def test_a_diff_and_a_history_name_what_changed(site, request, base, change, kind, words):
    job = f"job{request.node.callspec.indices['kind']}"
    store(site, f"{job}-1", Job(**base))
    store(site, f"{job}-2", Job(**base | change), night=1)
    diff = site.json("diff", f"{job}-1", f"{job}-2")
    history = site.json("regressions", "--job", job)["regressions"]
    assert (diff["verdict"], len(history)) == (("regressed", 1) if kind else ("unchanged", 0))
    for found in [diff, *history] if kind else []:
        assert found["costs"][0]["kind"] == kind
        assert words in found["costs"][0]["text"]


def test_the_page_shows_ranks_against_steps_and_each_group(page):
    page.open("view=run&run=late&tab=collectives")
    groups = page.part("Bandwidth by group and size")
    expect(groups).to_contain_text(HOSTILE)
    expect(groups).to_contain_text("GB/s")
    expect(page.part("Who is waited for").locator("tbody tr")).to_contain_text(["n2"])
    page.wait_until_drawn()
    page.get_by_role("img", name="Ranks against steps").hover(position={"x": 600, "y": 50})
    expect(page.get_by_role("tooltip")).to_contain_text("rank 2 n2")
