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
        for causes in (diff["costs"][:1], why["causes"][:3]):
            found = {(it["kind"], it["file"].rpartition("/")[2], it["line"]) for it in causes}
            assert (fault["kind"], f"{job}.py", fault["line"]) in found, run
        if "saving" in fault:
            assert why["causes"][0]["cost_share"] == pytest.approx(fault["saving"], rel=0.25), run


def test_collecting_that_begins_on_a_jobs_second_day_is_named_and_no_kernel_is_blamed(rig):
    rig.tlens("import", LIVE / "collects-midway.tlens")
    [found] = rig.json("regressions")["regressions"]
    cause = found["costs"][0]
    assert (cause["kind"], cause["line"], found["kernels"]) == ("garbage_collection", 56, [])
    assert 1 + found["cost_share"] == pytest.approx(53.7 / 15.9, rel=0.1)  # The job's own steps.
    assert any("as slow partway through" in note for note in rig.json("why")["notes"])


def test_a_kernel_that_is_rebuilt_slower_on_a_jobs_second_day_is_named_with_its_setting(rig):
    rig.tlens("import", LIVE / "stages-midway.tlens")
    [found] = rig.json("regressions")["regressions"]
    assert [kernel["name"] for kernel in found["kernels"]] == ["project_kernel"]
    assert "project_kernel: num_stages 3 → 1" in rig.tlens("regressions").stdout


def test_an_archive_keeps_the_time_at_which_its_job_ended(rig):
    rig.tlens("import", LIVE / "jax_mlp/remat.tlens")
    [status] = rig.json("status", "jax_mlp-remat")["runs"]
    ended_ns = rig.run()["sources"][0]["end_ns"]
    assert status["sources"][0]["since_ns"] == pytest.approx(ended_ns, abs=30 * 10**9)


@pytest.mark.plain_only
def test_a_regression_that_has_eased_has_the_cause_of_what_is_left(rig):
    for run in ("same-1", "dump-metrics", "empty-cache"):
        rig.tlens("import", "--job", "unet", "--run", run, LIVE / f"unet/{run}.tlens")
    [found] = rig.json("regressions")["regressions"]
    left = rig.json("diff", "same-1", "empty-cache")
    assert found["run"] == "dump-metrics"
    assert 1 + found["cost_share"] == pytest.approx(left["ratio"], rel=0.05)
    assert found["costs"][0]["kind"] == "allocator"


@pytest.mark.plain_only
def test_cudnns_attention_is_not_called_fp16_in_a_bf16_job(rig):
    rig.tlens("import", LIVE / "finetune/cudnn-attention.tlens")
    rows = rig.tlens("query", "--by", "operator", "--kernel", "cudnn_attention").stdout
    assert "16-bit [" in rows
    assert "fp16" not in rows


def history_of(rig, folder, *runs):
    for run in runs:
        rig.tlens("import", "--job", "j", "--run", run, ROOT / f"recordings/{folder}/{run}.tlens")
    return rig.json("regressions")


def test_a_quick_run_just_before_a_regression_does_not_hide_it(rig):
    [found] = history_of(rig, "live/jax_mlp", "remat", "same-1", "highest")["regressions"]
    assert (found["run"], found["bases"]) == ("highest", ["remat", "same-1"])
    assert found["cost_share"] > 2.5 and "FP32" in found["causes"][0]


def test_a_fault_that_comes_as_a_larger_one_goes_is_found(rig):
    runs = ("same-1", "same-2", "channels-first", "pageable")
    [found] = history_of(rig, "field/convnet", *runs)["regressions"]
    assert (found["run"], found["bases"]) == ("pageable", ["same-1", "same-2"])
    assert "pageable memory" in found["causes"][0]


def test_a_rise_that_has_eased_names_the_run_that_its_figure_is_from(rig):
    [found] = history_of(rig, "live/unet", "same-1", "dump-metrics", "empty-cache")["regressions"]
    assert (found["run"], found["measured_run"]) == ("dump-metrics", "empty-cache")
    assert "in empty-cache; dump-metrics was slower still" in rig.tlens("regressions").stdout


@pytest.mark.plain_only
def test_a_slow_run_after_many_unlike_faults_gets_a_note(rig):
    answer = history_of(rig, "live/finetune", "same-1", *EXPECTED["finetune"])
    assert answer["regressions"] == []
    assert "see `tlens diff same-1 cudnn-attention`" in answer["notes"][0]


def test_longer_kernels_on_a_shared_gpu_are_no_regression_if_the_job_got_no_slower(rig):
    assert history_of(rig, "nccl", "late-fsdp", "late-ddp")["regressions"] == []
