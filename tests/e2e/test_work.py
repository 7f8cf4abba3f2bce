"""Tests that a diff tells a slowdown from doing more work, on made-up jobs whose sizes vary."""

import dataclasses
import itertools

import pytest

from jobs import Job, Server
from rig import Rig
from traces import trace

_runs = itertools.count()


def store(rig, seed, *jobs):
    """Each job is a rank."""
    run = f"r{next(_runs)}"
    paths = [
        rig.write(f"{run}/{rank}.json", trace(job.events(f"{seed} {rank}"), rank))
        for rank, job in enumerate(jobs)
    ]
    rig.tlens("import", "--job", run, "--run", run, *paths)
    return run


@pytest.fixture(scope="module")
def shared(build):
    with Rig(build) as rig:
        yield rig


@pytest.fixture
def diff(shared):
    def against(base=None, **changes):
        base = base or Job()
        runs = store(shared, 1, base), store(shared, 2, dataclasses.replace(base, **changes))
        return shared.json("diff", *runs)

    return against


def slower(diff):
    return {row["name"]: row["ratio"] for row in diff["kernels"] if row["verdict"] == "slower"}


def kinds(diff):
    return [cause["kind"] for cause in diff["costs"]]


def test_other_draws_of_the_same_sizes_are_unchanged_within_a_stated_bound(diff):
    for steps in (40, 120, 300):
        found = diff(steps=steps)
        assert (found["verdict"], slower(found)) == ("unchanged", {})
        assert found["ratio_low"] < 1 < found["ratio_high"] < 1.15
        assert found["work_ratio_low"] < 1 < found["work_ratio_high"]
        assert f"at most {found['ratio_high']:.2f}×" in found["summary"]


def test_larger_steps_are_more_work(diff):
    found = diff(tokens=(4000, 8000))
    assert found["verdict"] in ("unchanged", "improved")
    assert (found["work_source"], slower(found)) == ("grids", {})
    assert found["work_ratio"] == pytest.approx(1.5, rel=0.08)


def test_a_fault_shows_through_larger_steps(diff):
    found = diff(tokens=(4000, 8000), matmul_us=150)
    assert found["verdict"] == "regressed"
    assert found["ratio"] == pytest.approx(1.26, rel=0.06)
    assert "in matmuls: cause unknown" in found["causes"][0]


def test_smaller_steps_that_cost_more_for_their_work_get_no_verdict(diff):
    found = diff(Job(wait_us=4000), tokens=(1000, 3000))
    assert (found["verdict"], kinds(found)) == ("not_comparable", ["sizes"])
    assert found["ratio"] > 1.3


def test_sizes_far_past_the_base_get_no_verdict(diff):
    found = diff(tokens=(20000, 60000))
    assert found["verdict"] == "not_comparable"
    assert "too far from any that it ran" in found["causes"][0]


@pytest.mark.parametrize("tokens", [(2000, 6000), (3000, 7000)])
def test_a_kernel_is_judged_across_its_grids_when_its_tile_changed(diff, tokens):
    found = diff(tokens=tokens, gate_us=48, gate_block=256)
    assert slower(found) == {"gate": pytest.approx(1.2, rel=0.03)}


def test_a_kernel_whose_grid_hides_its_size_is_judged_by_the_work(diff):
    assert slower(diff(Job(steps=600), persistent_us=84)) == {
        "persistent": pytest.approx(1.4, rel=0.05)
    }


def test_more_micro_batches_are_more_work_in_a_longer_step(diff):
    found = diff(Job(micro_batches=2), micro_batches=4)
    assert found["verdict"] in ("unchanged", "improved")
    assert found["work_ratio"] == pytest.approx(2, rel=0.08)
    assert (found["base_pace"]["steps"], found["pace"]["steps"]) == (120, 120)


def test_all_kernels_together_are_slower_before_any_one_is(diff):
    found = diff(Job(tokens=(4000, 4000)), slowness=1.065)
    assert found["verdict"] == "regressed"
    assert found["gpu_ratio"] == pytest.approx(1.065, rel=0.005)


@pytest.mark.parametrize("steps", [4, 100])
def test_steps_that_all_wait_longer_have_regressed(diff, steps):
    found = diff(Job(steps=steps, tokens=(4000, 4000), wait_us=500), wait_us=3300)
    assert (found["verdict"], kinds(found)) == ("regressed", ["idle"])


def test_a_job_that_is_bound_by_its_host_is_told_both_figures(diff):
    base = Job(tokens=(4000, 4000), wait_us=30000)
    found = diff(base, matmul_us=200, wait_us=30000 - 9 * 400)
    assert found["verdict"] == "regressed"
    assert found["ratio"] == pytest.approx(1, abs=0.01)
    assert "the wall time, as the job is bound by its host" in found["summary"]


@pytest.mark.parametrize(
    ("matmul", "kind", "words"),
    [
        ("cutlass_80_tensorop_bf16_s16816gemm_bf16_{tile}x128_tn_align2", "unaligned", "(align2)"),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize{tile}x128x8_ffma", "precision", "FP32"),
        ("nvjet_tst_{tile}x256_64x4_2x1_v_bz_TNT", "unknown", "cause unknown"),
    ],
)
def test_a_librarys_matmuls_are_judged_as_a_class(diff, matmul, kind, words):
    found = diff(matmul=matmul, matmul_us=200)
    assert (found["verdict"], kinds(found)) == ("regressed", [kind])
    assert words in found["causes"][0]
    assert found["costs"][0]["step_ns"] == pytest.approx(9 * 400e3, rel=0.1)


def test_more_evaluation_is_no_regression_and_a_slower_one_is(diff):
    base = Job(evaluate_every=20)
    assert diff(base, evaluate_every=5)["verdict"] == "unchanged"
    found = diff(base, score_us=150)
    assert {kind["name"]: kind["verdict"] for kind in found["kinds"]} == {
        "training": "unchanged",
        "evaluation": "regressed",
    }
    assert found["verdict"] == "regressed"
    assert "an evaluation in score_predictions" in found["causes"][0]


@pytest.mark.parametrize(("wait_us", "verdict"), [(0, "unchanged"), (3500, "regressed")])
def test_evaluations_that_one_side_lacks_are_left_out(diff, wait_us, verdict):
    found = diff(evaluate_every=10, wait_us=wait_us)
    assert found["verdict"] == verdict
    assert found["work_ratio"] == pytest.approx(1, abs=0.1)
    assert "evaluations" in found["notes"][0]


def test_recomputation_of_many_forward_kernels_is_no_work(diff):
    found = diff(Job(activations=4), recompute=True)
    assert (found["verdict"], kinds(found)[0]) == ("regressed", "recomputation")
    assert found["work_ratio"] == pytest.approx(1, abs=0.1)


def test_larger_steps_do_not_excuse_a_slower_optimizer(diff):
    found = diff(Job(tokens=(4000, 4000), adam_us=800), tokens=(5200, 5200), adam_us=1040)
    assert list(slower(found).values()) == [pytest.approx(1.3, rel=0.02)]


def test_stalls_in_a_short_run_are_never_unchanged(diff):
    found = diff(Job(steps=32, tokens=(4000, 4000)), stall_us=30000)
    assert found["verdict"] in ("regressed", "not_comparable")


def test_a_trace_of_fewer_steps_holds_fewer_waits_and_is_no_faster(shared):
    job = Job(tokens=(4000, 4000), wait_us=7000)
    short, long = (store(shared, 1, dataclasses.replace(job, steps=steps)) for steps in (1, 10))
    assert shared.json("diff", short, long)["verdict"] in ("unchanged", "not_comparable")


@pytest.mark.parametrize("slowness", [1, 1.1])
def test_a_straggler_is_told_from_ranks_that_draw_other_sizes(shared, slowness):
    ranks = [Job(tokens=(2000 + 500 * rank, 6000 + 500 * rank)) for rank in range(4)]
    ranks[1].slowness = slowness
    found = shared.json("regressions", "--run", store(shared, 1, *ranks))["stragglers"]
    assert [(s["rank"], round(s["ratio"], 1)) for s in found] == [(1, 1.1)] * (slowness > 1)


def test_a_rank_whose_library_matmuls_alone_are_slow_is_a_straggler(shared):
    ranks = [Job(steps=1500, layers=1, matmul_us=120 if rank == 2 else 100) for rank in range(4)]
    found = shared.json("regressions", "--run", store(shared, 1, *ranks))["stragglers"]
    assert [(s["rank"], s["kind"]) for s in found] == [(2, "slow_kernels")]


def test_history_names_the_run_in_which_a_ragged_job_slowed(rig):
    for night, matmul_us in enumerate((100, 100, 100, 130, 130)):
        events = Job(matmul_us=matmul_us).events(night)
        path = rig.write(
            "t.json", trace(events, baseTimeNanoseconds=(20000 + night) * 86400 * 10**9)
        )
        rig.tlens("import", "--job", "j", "--run", f"night-{night}", path)
    [found] = rig.json("regressions")["regressions"]
    assert (found["run"], found["costs"][0]["kind"]) == ("night-3", "unknown")
    assert "in matmuls" in found["causes"][0]


def test_a_few_ragged_steps_make_no_straggler(shared):
    for seed in range(6):
        run = store(shared, seed, *[Job(steps=4, tokens=(300, 9000)) for _ in range(8)])
        assert shared.json("regressions", "--run", run)["stragglers"] == []


def test_a_servers_longer_answers_are_more_work(diff):
    assert diff(Server(), answer_tokens=(14, 20))["verdict"] in ("unchanged", "improved")
    assert diff(Server(), answer_tokens=(14, 20), slowness=1.2)["verdict"] == "regressed"
