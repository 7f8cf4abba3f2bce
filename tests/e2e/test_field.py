"""Tests verdicts on recordings of real jobs whose sizes vary.

The right answers are in recordings/field/expected.json.
"""

import itertools
import json
import re

import pytest

from rig import ROOT, Rig

FOLDER = ROOT / "recordings/field"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
BASES = {group[0].split("/")[0]: group for group in EXPECTED["identical"]}

pytestmark = pytest.mark.xdist_group("field")  # So that each run is imported once.


class Runs:
    def __init__(self, rig):
        self.rig, self.imported = rig, set()

    def name(self, path):
        run = path.replace("/", "-")
        if run not in self.imported:
            self.rig.tlens("import", "--run", run, FOLDER / f"{path}.tlens")
            self.imported.add(run)
        return run

    def diff(self, bases, run):
        return self.rig.json("diff", ",".join(map(self.name, bases)), self.name(run))


@pytest.fixture(scope="module")
def runs(build):
    with Rig(build) as rig:
        yield Runs(rig)


def slower(diff):
    return {row["name"]: row for row in diff["kernels"] if row["verdict"] == "slower"}


@pytest.mark.parametrize("case", EXPECTED["cases"], ids=lambda case: case["run"])
def test_a_planted_change_is_found_with_its_cause(runs, case):
    diff = runs.diff(BASES[case["run"].split("/")[0]], case["run"])
    assert diff["verdict"] in case["verdict"]
    for field in {"ratio", "work_ratio"} & case.keys():
        assert diff[field] == pytest.approx(case[field], rel=0.03)
        assert diff[f"{field}_low"] < case[field] < diff[f"{field}_high"]
    assert {name: row["ratio"] for name, row in slower(diff).items()} == pytest.approx(
        case.get("slower", {}), rel=0.03
    )
    assert "cause" not in case or re.search(case["cause"], diff["causes"][0])
    account = diff["account"]
    whole = {name: account.pop(name) for name in ("run_ns", "base_ns", "change_ns")}
    assert sum(account.values()) == whole["change_ns"]
    assert abs(account["rest_ns"]) < 0.03 * whole["run_ns"]


@pytest.mark.parametrize("job", BASES)
def test_identical_runs_are_unchanged(runs, job):
    for base, run in itertools.permutations(BASES[job], 2):
        diff = runs.diff([base], run)
        assert (diff["verdict"], slower(diff), diff["costs"]) == ("unchanged", {}, []), (base, run)


@pytest.mark.parametrize(("run", "step_ms"), EXPECTED["step_ms"].items())
def test_a_step_is_the_optimizers(runs, run, step_ms):
    pace = runs.rig.run("--run", runs.name(run))["pace"]
    assert pace["step_ns"] == pytest.approx(step_ms * 1e6, rel=0.03)


@pytest.mark.parametrize(("run", "kernel"), EXPECTED["within_run"].items())
def test_a_rebuild_in_mid_run_is_found_in_data_of_the_first_release(runs, run, kernel):
    found = runs.rig.json("regressions", "--run", runs.name(run))["regressions"]
    rows = [(row["name"], row["causes"][0]) for one in found for row in one["kernels"]]
    assert rows == ([(kernel, "num_stages 3 → 2")] if kernel else [])


def test_prefill_and_decoding_are_each_compared_with_their_like(runs):
    diff = runs.diff(BASES["serve"], "serve/float32")
    decoding, prefill = diff["kinds"]
    assert (decoding["name"], prefill["name"]) == ("decoding", "prefill")
    assert decoding["ratio"] < 1.2 < 1.5 < prefill["ratio"]
    assert min(decoding["gpu_ratio"], prefill["gpu_ratio"]) > 2
    assert "as the job is bound by its host" in diff["summary"]


@pytest.mark.parametrize("run", ["finetune/odd-vocabulary", "serve/float32"])
def test_cached_steps_give_the_same_answer_and_damaged_ones_are_made_again(rig, run):
    runs = Runs(rig)  # A new collector, which writes no files in the background for a minute.
    bases = BASES[run.split("/")[0]][:1]
    runs.diff(bases, run)
    files = [runs.rig.dir / f"data/cache/{runs.name(it)}@default+steps" for it in (*bases, run)]
    written = [file.stat().st_mtime_ns for file in files]
    cached = runs.diff(bases, run)
    assert [file.stat().st_mtime_ns for file in files] == written
    whole = [file.read_bytes() for file in files]
    files[0].unlink()
    files[1].write_bytes(whole[1][:-100])
    assert runs.diff(bases, run) == cached
    assert [file.read_bytes() for file in files] == whole
