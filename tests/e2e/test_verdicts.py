"""Tests the wording and layout of what `tlens diff` and `tlens regressions` print."""

import re

import pytest

from rig import ROOT
from test_judging import STEP, loop
from traces import trace

pytestmark = pytest.mark.quick


def load(rig, job, *runs):
    for run in runs:
        rig.tlens("import", "--run", run, ROOT / f"recordings/field/{job}/{run}.tlens")


def test_a_ragged_job_shows_only_the_kernels_behind_its_cause(rig):
    load(rig, "finetune", "same-1", "odd-vocabulary", "longer-texts")
    diff = rig.json("diff", "same-1", "odd-vocabulary")
    done = rig.tlens("diff", "same-1", "odd-vocabulary", "--check", code=1)
    head, facts, table = (part.splitlines() for part in done.stdout.split("\n\n"))
    assert head == [f"regressed: {diff['summary']}", f"  {diff['causes'][0]}"]
    assert facts[0] == "run:  odd-vocabulary, against same-1"
    assert f"({diff['ratio_low']:.2f} to {diff['ratio_high']:.2f})" in facts[1]
    assert "from the grids" in facts[2]
    assert len(table) > 2
    assert all("align1" in row for row in table[1:-1])
    assert len({len(row) for row in table[:-1]}) == 1
    assert "as the run regressed" in done.stderr

    everything = rig.tlens("diff", "same-1", "odd-vocabulary", "--all").stdout
    assert len(everything.splitlines()) > len(diff["kernels"])
    assert "1000.00" not in everything

    unchanged = rig.tlens("diff", "same-1", "longer-texts", "--check").stdout
    assert len(unchanged.splitlines()) <= 6
    assert "chosen by size" in unchanged


def test_each_kind_of_step_has_a_line(rig):
    load(rig, "serve", "same-1", "float32")
    text = rig.tlens("diff", "same-1", "float32").stdout
    assert re.findall(r"^(decoding|prefill): +regressed", text, re.M) == ["decoding", "prefill"]


def test_three_causes_lead_and_a_changed_version_is_not_lost(rig):
    more = {f"extra_{n}": 300 for n in range(5)}
    for run, factor, version in (("a", 1, 12040), ("b", 2, 12080)):
        events = loop(lambda _, f=factor: STEP | {name: f * us for name, us in more.items()})
        path = rig.write(f"{run}.json", trace(events, 0, cuda_runtime_version=version))
        rig.tlens("import", "--run", run, path)
    *costs, changed = rig.json("diff", "a", "b")["causes"]
    assert len(costs) == 5
    for form in ([], ["--markdown"]):
        text = rig.tlens("diff", "a", "b", *form).stdout.replace("\\", "")
        assert [cause in text for cause in costs] == [True] * 3 + [False] * 2
        assert "2 more causes; --all lists them" in text
        assert re.search(rf"changed:\W+{re.escape(changed)}", text)
    text = rig.tlens("diff", "a", "b", "--all").stdout
    assert all(cause in text for cause in costs)
