"""Operators and causes of idle time in real jobs, as tlens captured them on a GPU."""

import json

import pytest

from rig import ROOT

LIVE = ROOT / "recordings/live"
EXPECTED = json.loads((LIVE / "expected.json").read_text())
NEVER_IN_A_BASE = {"data_loader", "garbage_collection", "compiles", "io", "allocator", "cpu"}


@pytest.mark.plain_only
@pytest.mark.parametrize("job", EXPECTED)
def test_each_fault_has_its_cause_and_line_and_the_base_has_none(rig, job):
    for path in LIVE.glob(f"{job}/*.tlens"):
        rig.tlens("import", path)
    base = rig.json("why", f"{job}-same-1")
    assert base["share_attributed"] >= 0.95
    assert not {cause["kind"] for cause in base["causes"]} & NEVER_IN_A_BASE
    for run, fault in EXPECTED[job].items():
        diff = rig.json("diff", f"{job}-same-1", f"{job}-{run}")
        why = rig.json("why", f"{job}-{run}")
        assert diff["verdict"] == "regressed", run
        for causes in (diff["costs"][:1], why["causes"][:2]):
            found = {(it["kind"], it["file"].rpartition("/")[2], it["line"]) for it in causes}
            assert (fault["kind"], f"{job}.py", fault["line"]) in found, run
        if "saving" in fault:
            assert why["causes"][0]["cost_share"] == pytest.approx(fault["saving"], rel=0.25), run
