"""A job that would be slowed by timing every launch is timed in bursts, and the rest is estimated.

These tests run the real capture library on the fake GPU, in real time, and also under TSan. Bursts
are 20 seconds apart, so a case that needs several belongs in tests/unit/test_timing_policy.c.
"""

import json
import time

import pytest

from rig import wait_for

# Trains to the end of the first burst that begins after a given time. It prints its number of
# steps, when that burst began, and by what factor a busy machine delayed its timed steps at worst.
LOOP = """
    import json, tlens
    slow = int(os.environ.get("SLOW", 0))
    ends, attached, was, held_up = [], [], True, 1
    while not attached or was:
        gpu.step(("small", 2000, 1500), ("tail", 4000 + slow, 100), ("loss", 3000, 1))
        tlens.step()
        ends.append(time.time())
        if was and len(ends) > 4:
            held_up = max(held_up, (ends[-1] - ends[-5]) / 0.08)
        if gpu.is_attached() and not was and time.time() > float(sys.argv[1]):
            attached.append(time.time())
        was = gpu.is_attached()
    print(json.dumps([len(ends), attached, held_up]))
"""


def progress(rig, run):
    runs = rig.json("status", run)["runs"]
    return runs and runs[0]["sources"] and runs[0]["sources"][0]["progress"]


def test_ranks_share_their_bursts_and_estimates_and_diffs_are_right(rig):
    job = [*rig.job(LOOP), (time.time() + 28) // 20 * 20]  # All are sampling by that cycle.
    ranks = [rig.start("run", "--run", "pair", *job, env={"RANK": n}) for n in range(2)]
    slower = rig.start("run", "--run", "slower", *job, env={"SLOW": 2000})
    told = [json.loads(process.communicate()[0]) for process in [*ranks, slower]]

    (_, [first], _), (_, [second], _) = told[:2]
    # A busy machine can change one rank's pace, and that rank then has a burst out of turn.
    ended = rig.json("status", "pair")["runs"][0]["sources"]
    changes = [source["progress"]["change"] for source in ended]
    assert abs(first - second) < 1 or any(changes)  # Another run's may be nine seconds off.
    answer = rig.json("query", "--run", "pair")
    rows = {row["name"]: row for row in answer["kernels"]}
    steps = told[0][0] + told[1][0]
    counted = sum(n * min(1, 1.5 / held_up) for n, _, held_up in told[:2])  # See overhead.md.
    assert 0.98 * counted <= rows["small"]["launches"] / 1500 <= 1.02 * steps
    assert 0.98 * counted <= rows["loss"]["total_ns"] / 3000 <= 1.02 * steps
    assert (rows["small"]["p50_ns"], rows["small"]["mean_ns"]) == (2000, 2000)
    assert 0 < rows["small"]["estimated"] < rows["small"]["launches"]
    assert answer["coverage"]["share_timed"] < 1
    assert not answer["coverage"]["partial"]
    shown = rig.tlens("query", "--run", "pair")
    assert "~" in shown.stdout
    assert "Counts and totals are estimates" in shown.stderr

    pace = rig.run("--run", "pair")["pace"]
    assert pace["marked"]
    assert pace["steps"] == pytest.approx(steps / 2, abs=4)
    diff = rig.json("diff", "pair", "slower")
    assert [(k["name"], k["ratio"]) for k in diff["kernels"] if k["verdict"] != "same"] == [
        ("tail", pytest.approx(1.5, rel=0.005))
    ]

    rig.tlens("export", "--run", "pair", "--archive", "--output", "pair.tlens")
    rig.tlens("import", "--run", "copy", "pair.tlens")
    assert rig.launches("--run", "copy") == rig.launches("--run", "pair")


@pytest.mark.parametrize("flags", [["--every-launch"], ["--budget", "50%"]])
def test_a_larger_budget_has_every_launch_timed(rig, flags):
    job = rig.job("""
        import tlens
        for _ in range(8):
            gpu.launch("k", 2000, 20_000, idle_ns=8000)
            tlens.step()
            time.sleep(0.3)
    """)
    rig.tlens("run", *flags, *job)
    assert (rig.run()["launches"], rig.run()["estimated"]) == (160_000, 0)
    assert rig.run()["sources"][0]["progress"]["timing"] == "every_launch"


def test_memsets_are_sampled_first_and_every_kernel_is_still_timed(rig):
    job = rig.job("""
        import select, tlens
        steps = 0
        while not select.select([sys.stdin], [], [], 0)[0]:
            gpu.launch("big", 240_000, 100)
            gpu.launch("", 1000, 80, kind=gpu.MEMSET, bytes=8)
            tlens.step()
            time.sleep(0.02)
            steps += 1
        print(steps)
    """)
    process = rig.start("run", "--run", "r", *job, env={"TLENS_FLUSH_INTERVAL": "50ms"})
    wait_for(lambda: (progress(rig, "r") or {}).get("timing") == "every_kernel")
    wait_for(lambda: any(row["estimated"] for row in rig.json("query")["copies"]))
    steps = int(process.communicate("\n")[0])
    answer = rig.json("query")
    assert [(k["launches"], k["estimated"]) for k in answer["kernels"]] == [(100 * steps, 0)]
    assert answer["copies"][0]["launches"] == pytest.approx(80 * steps, rel=0.05)
    assert answer["coverage"]["share_timed"] == 1


def test_a_cupti_that_is_too_old_to_detach_stays_attached_between_bursts(rig):
    job = rig.job("""
        import select, tlens
        while not select.select([sys.stdin], [], [], 0)[0]:
            gpu.step(("k", 2000, 2000))
            tlens.step()
            assert gpu.is_attached()
    """)
    process = rig.start("run", *job, env={"FAKE_CUPTI_VERSION": 22, "TLENS_FLUSH_INTERVAL": "50ms"})
    wait_for(lambda: any(row["estimated"] for row in rig.json("query")["kernels"]))
    process.communicate("\n")
    assert process.returncode == 0


def test_synchronize_is_a_safe_point_and_adds_no_frame_to_tracebacks(rig):
    job = rig.job("""
        import traceback, types
        from tlens import _capture, _safe_points
        results = [7]
        native = types.SimpleNamespace(_cuda_synchronize=results.__len__)
        graph = type("Graph", (), {"capture_begin": print, "capture_end": print})
        cuda = types.SimpleNamespace(torch=types.SimpleNamespace(_C=native), CUDAGraph=graph)
        _capture.attach()
        _safe_points.on_cuda(cuda)
        while gpu.is_attached():
            gpu.step(("k", 2000, 2000))
            assert native._cuda_synchronize() == 1
        native._cuda_synchronize = [].pop
        _safe_points.on_cuda(cuda)
        try:
            native._cuda_synchronize()
        except IndexError as error:
            print(len(traceback.extract_tb(error.__traceback__)))
    """)
    assert rig.tlens("run", *job).stdout == "1\n"


# Trains until its first burst ends. From then on, its GPU is never idle.
DETACHED = """
    import select, tlens
    from tlens import _safe_points, _timer
    _timer.every_second(_safe_points.offer_rest)
    while gpu.is_attached():
        gpu.step(("k", 2000, 1000))  # With more launches, bursts would be 40 seconds apart.
        tlens.step()
    gpu.cupti().fake_hang(True)
"""

HANGS = """
    input()
    gpu.cupti().fake_hang(False)
    while not gpu.is_attached():  # It marks no steps now, but its one stream is idle.
        time.sleep(0.01)
"""

EVALUATES = """
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        gpu.launch("evaluate")
    gpu.cupti().fake_hang(False)
"""


def causes(rig, run):
    return [cause for status in rig.json("status", run)["runs"] for cause in status["causes"]]


def test_between_bursts_a_hang_shows_as_stopped_and_an_evaluation_as_a_gap(rig):
    """Both take over ten seconds to show, so the two jobs run side by side."""
    env = {"TLENS_FLUSH_INTERVAL": "50ms", "TLENS_HOST": "n1", "RANK": 5}
    hung, evaluating = (
        rig.start("run", "--run", run, *rig.job(DETACHED + body, f"{run}.py"), env=env)
        for run, body in (("hung", HANGS), ("evaluating", EVALUATES))
    )

    def untimed_ns():
        now = progress(rig, "evaluating")
        return now["at_ns"] - now["finished_ns"] if now and now["finished_ns"] else 0

    wait_for(lambda: untimed_ns() > 13e9)
    assert causes(rig, "evaluating") == []
    evaluating.communicate("\n")
    run = rig.run("--run", "evaluating")
    [gap] = run["coverage"]["gaps"]
    assert gap["detail"] == "the job left its loop between two bursts"
    assert run["unseen_ns"] < 8e9

    [cause] = wait_for(lambda: causes(rig, "hung"))
    assert cause.startswith("rank 5 on n1: stopped while not being timed")
    hung.communicate("\n")
    assert hung.returncode == 0


def test_with_every_launch_a_pause_never_waits_for_the_gpu(rig):
    job = rig.job("""
        import select, tlens
        gpu.launch("k")
        gpu.cupti().fake_hang(True)
        while not select.select([sys.stdin], [], [], 0.02)[0]:
            tlens.step()
    """)
    process = rig.start("run", "--every-launch", *job, env={"TLENS_FLUSH_INTERVAL": "50ms"})
    wait_for(rig.launches)
    rig.tlens("pause")
    rig.tlens("resume")
    process.communicate("\n")
    assert process.returncode == 0


def test_a_budget_that_is_not_a_percentage_is_refused_or_ignored(rig):
    assert "from 0.2 to 100" in rig.tlens("run", "--budget", "0", "true", code=2).stderr
    done = rig.tlens("run", "env", "TLENS_BUDGET=lots", *rig.job("gpu.launch('k')"))
    assert "TLENS_BUDGET is not a percentage" in done.stderr
    assert rig.launches() == {"k": 1}


def test_profile_times_the_steps_of_one_rank_now(rig):
    job = rig.job("""
        import select, tlens
        attached = ""
        while not select.select([sys.stdin], [], [], 0)[0]:
            gpu.step(("k", 2000, 2000))
            tlens.step()
            attached += "x" if gpu.is_attached() else " "
        print(max(map(len, attached.split()[1:]), default=0))
    """)
    env = {"TLENS_FLUSH_INTERVAL": "50ms", "TLENS_SCHEDULE_AGE": 86400}
    ranks = [rig.start("run", "--run", "r", *job, env=env | {"RANK": n}) for n in range(2)]

    def detached():
        sources = [it for run in rig.json("status")["runs"] for it in run["sources"]]
        return sum(not (it["progress"] or {"attached": True})["attached"] for it in sources)

    wait_for(lambda: detached() == 2)
    assert "rank 2 of r has no running" in rig.tlens("profile", "--rank", "2", code=2).stderr
    assert "from 1" in rig.tlens("profile", "--steps", "0", code=2).stderr
    assert "at most 10000" in rig.tlens("profile", "--steps", "10001", code=2).stderr
    done = rig.tlens("profile", "--rank", "1", "--steps", "70")
    assert done.stdout == "profiled r: 1 of 1 source\n"
    longest = [int(process.communicate("\n")[0]) for process in ranks]
    assert longest[0] < 70 <= longest[1]
    assert "no live run" in rig.tlens("profile", code=2).stderr


@pytest.mark.plain_only
def test_a_loop_that_only_reads_back_has_steps_and_compiles_nothing_more(rig):
    """PyTorch has no GPU here, so plain tensors pose as being on one."""
    rig.install_python("driver", "cupti", triton="3.6.0")
    job = rig.job("""
        import torch, torch._dynamo.testing
        torch.Tensor.is_cuda = property(lambda self: not torch.compiler.is_compiling())
        counter, table = torch._dynamo.testing.CompileCounter(), torch.nn.Embedding(50, 4)
        model = torch.compile(lambda x: table(x).sum().item(), backend=counter, dynamic=True)
        for step in range(100):
            model(torch.ones(2 + step % 7, dtype=torch.long))
            gpu.launch("k")
            time.sleep(0.02)
        print(counter.frame_count, torch.Tensor.item is torch._C.TensorBase.item)
    """)
    assert rig.tlens("run", "--run", "r", *job).stdout == "1 True\n"
    pace = rig.run("--run", "r")["pace"]
    assert pace["found"] and not pace["marked"]
    assert 40 < pace["steps"] < 100 and pace["step_ns"] > 20e6
