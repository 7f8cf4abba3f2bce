"""Tests the diagnosis of a real hang, where rank 3 slept and skipped all-reduce 6 with rank 2."""

import json
import pickle
import re

import pytest
from playwright.sync_api import expect

from browser import HOSTILE
from rig import ROOT, Rig

HANG = ROOT / "recordings/hang"
pytestmark = pytest.mark.xdist_group("hangs")


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        rig.tlens("import", "--run", "files", HANG)
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def status(rig, run):
    [found] = rig.json("status", run)["runs"]
    return found


def recorded_dump(rank):
    return pickle.loads((HANG / f"rank_{rank}").read_bytes())


def test_dumps_and_a_log_name_the_absent_rank_where_torchrun_blames_its_victim(site):
    run = status(site, "files")
    assert run["causes"] == [
        "rank 3 is the culprit: it never entered all_reduce 6 of group 2, which has ranks 2, 3; "
        "rank 2 is inside it at ranks.py:56 in main",
        "the last call of rank 3 from Python was all_reduce 5 of group 2 at ranks.py:56 in main",
        "rank 2 failed first: it timed out in all_reduce 6 after 25 s",
    ]
    [wait] = run["hang"]["waits"]
    assert (wait["ranks"], wait["inside"], wait["absent"]) == ([2, 3], [2], [3])
    assert "/srv/job/ranks.py:56 in main" in site.tlens("status", "files").stdout
    assert "nothing changed" in site.tlens("import", "--run", "files", HANG).stderr

    site.tlens("export", "--run", "files", "--archive", "-o", site.dir / "saved.tlens")
    site.tlens("import", "--run", "copy", site.dir / "saved.tlens")
    assert status(site, "copy")["hang"] == run["hang"]


def test_each_form_of_a_dump_reads_alike_and_the_log_alone_is_less_sure(site):
    site.write("forms/trace_2.json", json.dumps(recorded_dump(2), indent=2))
    site.write("forms/trace_3.pkl", pickle.dumps(recorded_dump(3), protocol=5))
    site.tlens("import", "--run", "forms", site.dir / "forms")
    assert status(site, "forms")["hang"] == status(site, "files")["hang"]

    site.tlens("import", "--run", "log", HANG / "job.log")
    hang = status(site, "log")["hang"]
    assert (hang["culprits"], hang["certain"]) == ([3], False)
    assert hang["waits"][0]["calls"][0]["place"] == "ranks.py:56 in main"


def test_kernels_alone_show_the_rank_and_how_long_the_job_hung(site):
    site.tlens("import", "--run", "live", ROOT / "recordings/hang-live.tlens")
    run = status(site, "live")
    assert run["causes"][0].startswith("it hung for its last 31.3 s; rank 3 is the likely culprit")
    assert not run["hang"]["certain"]
    assert "crashed" not in site.tlens("status", "live").stdout
    listed = site.run("--run", "live")
    assert listed["end_ns"] - listed["start_ns"] == pytest.approx(38e9, abs=1e9)


def test_an_errors_message_is_withheld_with_the_source(site):
    log = "[rank1]: Traceback (most recent call last):\n[rank1]: AssertionError: secret < 3\n"
    site.tlens("import", "--run", "withheld", "--withhold-source", site.write("error.log", log))
    assert status(site, "withheld")["causes"] == ["rank 1 failed first: it raised AssertionError"]


def test_the_page_draws_who_waits_for_whom(site, page):
    for rank, world in ((0, 17), (1, 17), (2, None), (3, None)):
        dump = recorded_dump(max(rank, 2))
        dump["pg_config"].pop("2" if world else "none", None)
        if world:
            call = dump["entries"][0] | {"process_group": ("0", HOSTILE), "state": "scheduled"}
            dump["entries"] = [call | {"collective_seq_id": world}]
        site.write(f"chain/rank_{rank}", pickle.dumps(dump))
    site.tlens("import", "--run", "chain", site.dir / "chain")
    page.open("view=run&run=chain")
    expect(page.part("Why this run stopped")).to_contain_text("rank 3 is the culprit")
    figure = page.get_by_role("figure", name="Who waits for whom")
    expect(figure.locator("> div")).to_have_text(
        [
            "rank 3never came",
            "all_reduce 6 of group 2inside: rank 2waits for rank 3",
            f"all_gather 17 of group 0 ({HOSTILE})inside: ranks 0, 1waits for ranks 2, 3",
        ]
    )
    expect(figure.locator("path")).to_have_count(3)
    page.wait_until_drawn()
    boxes = [box.bounding_box() for box in figure.locator("> div").all()]
    assert len({(box["x"], box["y"]) for box in boxes}) == len(boxes)


def test_the_page_shows_a_live_jobs_hang_with_its_stacks_and_groups(site, page):
    site.tlens("import", "--run", "plugin", ROOT / "recordings/nccl/absent-fsdp.tlens")
    page.open("view=run&run=plugin&tab=collectives")
    expect(page.part("Why this run stopped")).to_contain_text("The stack of rank 0")
    expect(page.get_by_role("figure", name="Who waits for whom")).to_contain_text("all_reduce 6")
    groups = page.part("Calls in the whole run, timed or not").locator("tbody tr")
    expect(groups).to_contain_text(["0-3", "2, 3", "0, 1"])
    expect(page.locator(".why .notes code")).to_have_text("tlens status plugin")
    page.open("job=absent")
    expect(page.part("Runs")).to_contain_text(re.compile(r"stopped for \S+ s, then cut off"))
