"""Tests how runs are judged (diff bases, run histories and stragglers), on made-up traces."""

import random
import time

import pytest

import wire
from rig import ROOT
from traces import BASE_NS, kernel, trace

STEP = {"gemm": 500, "softmax": 200, "norm": 100}
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def loop(times=lambda step: STEP, steps=40, start=1, period=None, seed=0):
    """`times` gives each kernel's microseconds; a name that starts with "wait" is idle time."""
    noise, events, at = random.Random(seed), [], start
    for step in range(steps):
        at = start + step * period if period else at
        for name, micros in times(step).items():
            micros *= noise.gauss(1, 0.002)
            if name.startswith("Memcpy"):
                events.append(kernel(name, at, micros, cat="gpu_memcpy", bytes=1 << 20))
            elif not name.startswith("wait"):
                events.append(kernel(name, at, micros))
            at += micros + 2
    return events


def store(rig, run, *ranks, args=(), job="train"):
    paths = [
        rig.write(f"{run}/{rank}.json", trace(events, rank, host_name=f"node-{rank // 2}"))
        for rank, events in enumerate(ranks)
    ]
    rig.tlens("import", "--job", job, "--run", run, *args, *paths)


def nights(rig, factors):
    for night, factor in enumerate(factors):
        step = STEP | {"gemm": 500 * factor * random.Random(night).gauss(1, 0.003)}
        events = loop(lambda _, step=step: step, start=night * 86_400e6 + 1, seed=night)
        store(rig, f"night-{night}", events, args=["--label", f"commit=c{night}"])


def test_one_outlying_launch_is_no_regression(rig):
    store(rig, "a", loop(steps=80))
    store(rig, "b", loop(lambda step: STEP | {"gemm": 90_000} if step == 7 else STEP, 80, seed=1))
    assert rig.json("diff", "a", "b")["verdict"] == "unchanged"


def test_a_doubled_batch_does_not_slow_kernels_that_keep_their_grid(rig):
    for run, batch in (("a", 1), ("b", 2)):
        events = loop(lambda _, n=batch: {"tail": 90} | {k: n * t for k, t in STEP.items()})
        for event in events:
            event["args"] |= {"bytes": 8} | {
                "grid": [batch if event["name"] == "norm" else 1, 1, 1]
            }
        store(rig, run, events)
    rig.tlens("diff", "a", "b", "--check", code=3)


def test_outlying_launches_are_named(rig):
    store(rig, "a", loop())
    store(rig, "b", loop(lambda step: STEP | {"gemm": 90_000} if step == 7 else STEP))
    assert "very slow launches of gemm" in rig.tlens("diff", "a", "b", "--check").stderr


@pytest.mark.parametrize("every", [1, 2])
def test_untimed_launches_are_not_less_work(rig, every):
    store(rig, "a", loop())
    events = loop()
    for event in events[:: 3 * every]:
        event["dur"] = 0
    store(rig, "b", events)
    for pair in ("ab", "ba"):
        assert rig.json("diff", *pair)["verdict"] == "unchanged"


def test_a_run_is_no_part_of_its_own_base(rig):
    store(rig, "a", loop())
    store(rig, "b", loop(lambda _: STEP | {"gemm": 1000}))
    assert "left out of its own base" in rig.tlens("diff", "a,b", "b", "--check", code=1).stderr


def test_a_profile_of_totals_has_no_idle_time_and_equals_the_timeline_of_the_same_work(rig):
    for run, name in (("a", "matmul.hatchet"), ("b", "matmul.chrome_trace")):
        rig.tlens("import", "--run", run, ROOT / "recordings/proton" / name)
    assert not any("idle" in cause for cause in rig.json("diff", "a", "b")["causes"])
    for pair in ("ab", "ba"):
        diff = rig.json("diff", *pair)
        assert (diff["verdict"], len(diff["kernels"])) == ("unchanged", 5)
        assert all(abs(row["ratio"] - 1) < 0.01 for row in diff["kernels"])


def test_a_base_counts_once_and_a_missing_one_is_described(rig):
    for run in "abc":
        store(rig, run, loop(lambda _: STEP))
    assert sorted(rig.json("diff", "previous,a", "c")["bases"]) == ["a", "b"]
    assert "no run with that label" in rig.tlens("diff", "commit=x", "c").stdout


def test_a_gpu_is_no_peer_of_its_own(rig):
    nights(rig, [1, 1, 1, 2])
    assert rig.json("hosts")["gpus"] == []
    assert "A peer is another GPU" in rig.tlens("hosts").stderr


def test_bases_that_disagree_are_the_reason_for_no_verdict(rig):
    for day, factor in enumerate((1, 4, 1.1, 2)):
        step = {name: factor * time_us for name, time_us in STEP.items()}
        store(
            rig, f"day-{day}", loop(lambda _, step=step: step, start=day * 86_400e6 + 1, seed=day)
        )
    diff = rig.json("diff", "previous", "day-3")
    assert diff["verdict"] == "not_comparable"
    assert "the bases differ by 3.9" in diff["causes"][0]


def test_a_slow_tail_is_a_regression(rig):
    store(rig, "a", loop(steps=2000))
    store(rig, "b", loop(lambda step: STEP if step % 8 else STEP | {"gemm": 3000}, 2000, seed=1))
    assert rig.json("diff", "a", "b")["kernels"][0]["verdict"] == "slower"


def test_another_mix_of_modes_at_one_site_is_no_regression(rig):
    for run, every in (("a", 4), ("b", 2)):
        store(
            rig, run, loop(lambda step, n=every: STEP if step % n else STEP | {"gemm": 3000}, 400)
        )
    diff = rig.json("diff", "a", "b")
    assert (diff["verdict"], diff["kernels"][0]["verdict"]) == ("not_comparable",) * 2
    assert "may have had other data" in diff["causes"][0]


def test_more_launches_count_and_a_longer_run_does_not(rig):
    store(rig, "a", loop())
    store(rig, "long", loop(steps=333))
    store(rig, "twice", loop() + [kernel("norm", 1e5 + 102 * i, 100) for i in range(40)])
    assert rig.json("diff", "a", "long")["verdict"] == "unchanged"
    diff = rig.json("diff", "a", "twice")
    assert diff["verdict"] == "regressed"
    assert diff["account"]["launches_ns"] == pytest.approx(40 * 100e3, rel=0.02)


def test_bases_by_name_label_time_and_previous(rig):
    for day, (run, args) in enumerate(
        [
            ("old", ["--label", "release=1"]),
            ("trial", ["--no-baseline"]),
            ("aside", ["--label", "branch=topic"]),
            ("wide", []),
            ("recent", []),
            ("now", []),
            ("later", []),
        ]
    ):
        events = loop(start=day * 86_400e6 + 1)
        store(rig, run, *[events] * (2 if run == "wide" else 1), args=args)
    store(rig, "other", loop(), job="serve")

    def bases(base, run="now"):
        return rig.json("diff", base, run)["bases"]

    assert bases("previous") == ["old", "recent"]
    assert bases("release=1") == ["old"]
    assert bases("branch=topic") == ["aside"]
    assert bases("2026-03-15..2026-03-19") == ["recent"]
    assert bases("trial,old,trial") == ["trial", "old"]
    assert "no base" in rig.tlens("diff", "previous", "old", "--check", code=3).stdout
    assert "did you mean recent?" in rig.tlens("diff", "recnet", "now", code=2).stderr


def test_failed_runs_and_start_up_are_left_out(rig):
    body = """
        gpu.launch("initialise", int(sys.argv[2]) * 10**6, 3)
        for step in range(50):
            gpu.launch("gemm", 500_000)
            gpu.launch("norm", 100_000)
        sys.exit(int(sys.argv[1]))
    """
    for run, code, start_up_ms in (("good", 0, 1), ("bad", 3, 1), ("now", 0, 900)):
        rig.tlens("run", "--run", run, "--", *rig.job(body), code, start_up_ms, code=code)
    assert rig.run("--run", "bad")["failed"]
    diff = rig.json("diff", "previous", "now")
    assert (diff["bases"], diff["verdict"]) == (["good"], "unchanged")
    assert {row["name"] for row in diff["kernels"]} == {"gemm", "norm"}


def test_names_stay_text_in_markdown(rig):
    name = "a|b <img src=x> @team [c](d)"
    store(rig, "a", loop(lambda _: STEP | {name: 300}))
    store(rig, "b", loop(lambda _: STEP | {name: 600}))
    text = rig.tlens("diff", "a", "b", "--markdown").stdout
    assert "a\\|b" in text
    assert not any(markup in text for markup in (" <img", "@team", " [c]"))


def test_the_first_bad_run_is_named(rig):
    nights(rig, [1, 1, 1, 1, 1.3, 1.3, 1.3])
    [found] = rig.json("regressions", "--job", "train")["regressions"]
    assert (found["run"], found["labels"]) == ("night-4", {"commit": "c4"})
    assert [(k["name"], round(k["ratio"], 1)) for k in found["kernels"]] == [("gemm", 1.3)]
    assert "since run night-4 (commit=c4)" in rig.tlens("regressions").stdout


@pytest.mark.parametrize("factors", [[1] * 12, [1, 1, 1, 1.3, 1.3, 1, 1], [1, 1, 1, 0.7, 1, 1]])
def test_what_went_away_is_dropped(rig, factors):
    nights(rig, factors)
    assert rig.json("regressions")["regressions"] == []


def test_a_creep_is_found(rig):
    nights(rig, [1.005**night for night in range(16)])
    [found] = rig.json("regressions")["regressions"]
    assert found["kind"] == "creep"
    assert found["kernels"][0]["ratio"] == pytest.approx(1.005**15, rel=0.015)


def test_the_first_bad_minute_of_a_long_run_is_named(rig):
    def times(step):
        return STEP | {"gemm": 550} if step >= 5000 else STEP

    store(rig, "long", loop(times, steps=9000, period=2e6))
    [found] = rig.json("regressions")["regressions"]
    assert (found["kind"], found["kernels"][0]["name"]) == ("within_run", "gemm")
    assert abs(found["start_ns"] - rig.run()["start_ns"] - 10_000e9) <= 60e9


def test_nothing_matched_is_not_no_regression(rig):
    store(rig, "a", loop())
    done = rig.tlens("regressions", "--job", "trian")
    assert not done.stdout
    assert "train" in done.stderr


def synchronised(slow):
    """Eight ranks, of which the others wait for rank 5 in an all-reduce."""
    usual = STEP | {"Memcpy HtoD": 50, "wait": 20}
    length = sum((usual | slow).values()) + 100
    for rank in range(8):
        own = usual | slow if rank == 5 else usual
        step = own | {ALL_REDUCE: length - sum(own.values())}
        yield loop(lambda _, step=step: step, seed=rank)


@pytest.mark.parametrize(
    ("slow", "kind"),
    [
        ({name: 1.3 * micros for name, micros in STEP.items()}, "slow_kernels"),
        ({"wait": 500}, "late_launches"),
        ({"Memcpy HtoD": 200}, "slow_copies"),
        ({}, None),
    ],
)
def test_the_straggler_is_blamed_and_not_those_who_wait(rig, slow, kind):
    store(rig, "wide", *synchronised(slow))
    found = rig.json("regressions")["stragglers"]
    assert [(s["rank"], s["host"], s["kind"]) for s in found] == [(5, "node-2", kind)] * bool(kind)
    if kind == "slow_kernels":
        assert found[0]["ratio"] == pytest.approx(1.3, rel=0.01)
        worst = rig.json("hosts")["gpus"][0]
        assert (worst["host"], worst["straggled"]) == ("node-2", 1)


def test_a_slow_link_is_blamed(rig):
    def step(rank):
        own = 400 if rank in (4, 5) else 100
        return STEP | {ALL_REDUCE: own, "ncclDevKernel_AllGather": 500 - own}

    store(rig, "wide", *(loop(lambda _, r=rank: step(r), seed=rank) for rank in range(8)))
    found = rig.json("regressions")["stragglers"]
    assert sorted((s["rank"], s["kind"]) for s in found) == [
        (r, "slow_collectives") for r in (4, 5)
    ]


def test_the_ci_recipe_starts_from_an_archive(rig):
    job = rig.job("""
        for step in range(60):
            gpu.launch("gemm", int(sys.argv[1]))
            gpu.launch("norm", 100_000)
    """)
    env = {"PATH": f"{rig.bin}:{rig.env['PATH']}"}
    recipe = [ROOT / "scripts/gate.sh", "base.tlens", *job]
    assert "no base" in rig.call(*recipe, 500_000, env=env, code=3).stderr
    refused = rig.call(recipe[0], "candidate.tlens", *job, 700_000, env=env, code=2)
    assert "overwrite its own base" in refused.stderr
    (rig.dir / "candidate.tlens").rename(rig.dir / "base.tlens")
    rig.call(*recipe, 501_000, env=env)
    rig.call(*recipe, 700_000, env=env, code=1)
    assert "in gemm, which is 1.40× slower" in (rig.dir / "tlens-diff.md").read_text()
    rig.call(*recipe[:2], "sh", "-c", "exit 7", env=env, code=7)
    assert not (rig.dir / "tlens-diff.md").exists()


def test_a_run_stamped_in_the_future_is_ordered_by_when_it_came(rig):
    now_us = (time.time_ns() - BASE_NS) // 1000
    store(rig, "old", loop(start=now_us - 3600e6))
    store(rig, "future", loop(start=now_us + 86_400e6))
    store(rig, "new", loop(start=(time.time_ns() - BASE_NS) // 1000))
    runs = rig.json("runs")["runs"]
    assert [run["name"] for run in runs] == ["new", "future", "old"]
    assert runs[1]["start_ns"] > time.time_ns()
    assert rig.json("diff", "previous", "new")["bases"] == ["old", "future"]


def test_regressions_says_how_many_runs_it_left_out(rig, api):
    rig.collector()
    runs = [("train", n) for n in range(103)] + [("other", 0)]
    sources = [{"run": f"{job}-{n}", "job": job, "started_ns": BASE_NS + n} for job, n in runs]
    wire.send(api, rig, [wire.batch(api, source=source).SerializeToString() for source in sources])
    found = rig.json("regressions")
    assert (found["runs_left_out"], found["coverage"]["runs"]) == (3, 101)
    assert "left out 3 of 104" in rig.tlens("regressions").stderr


def test_a_diff_lists_changed_settings_but_not_those_of_a_node_or_a_run(rig):
    job = rig.job("gpu.launch('k', 100_000, 100)")
    for run in ("Ring", "Tree"):
        names = ("NCCL_ALGO", "NCCL_HOSTID", "NCCL_COMM_ID", "TRITON_CACHE_DIR")
        rig.tlens("run", "--run", run, *job, env=dict.fromkeys(names, run))
    assert rig.json("diff", "Ring", "Tree")["causes"] == ["NCCL_ALGO Ring → Tree"]


def test_a_large_fault_that_was_partly_fixed_gets_a_note_in_a_short_history(rig):
    for run, factor in (("a", 1), ("b", 1), ("c", 4), ("d", 2)):
        job = rig.job(f"gpu.launch('k', {factor} * 1_000_000, 100)")
        rig.tlens("run", "--job", "j", "--run", run, *job)
    [note] = rig.json("regressions")["notes"]
    assert note.startswith("run d takes 2.00× as long for the same work as b, but")
