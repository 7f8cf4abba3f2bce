"""Tests the sampling of stacks that explains idle time, with real Pythons and PyTorch.

The jobs run on the fake GPU.
"""

import pathlib
import shutil
import subprocess

import pytest

from rig import wait_for

PRELUDE = """
    import gc, json, tlens
    from tlens import _capture, _host
    _capture.attach()
    _host.allow()
    _capture.call["use_probe"]()
"""

# Each phase takes 20 ms or more, and the GPU has work only in the first.
PHASES = """
    import torch, torch_gpu

    class Slow(torch.utils.data.IterableDataset):
        def __iter__(self):
            while True:
                time.sleep(0.1)
                yield 0

    def for_a_while(work):
        until = time.monotonic() + 0.02
        while time.monotonic() < until:
            work()

    import gc, json, tlens
    gc.freeze()
    heap, history = [[] for _ in range(50_000)], list(range(2000))
    nowhere = open(os.devnull, "w")
    batches = iter(torch.utils.data.DataLoader(Slow(), num_workers=1, prefetch_factor=1))
    for _ in range(40):
        gpu.work("gemm", 0.02)
        for_a_while(lambda: gc.collect())  # garbage_collection
        for_a_while(lambda: json.dump(history, nowhere))  # io
        time.sleep(0.02)  # python
        next(batches)  # data_loader
        tlens.step()
"""


def line_marked(job, mark):
    lines = job[1].read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if line.endswith(f"# {mark}"))


@pytest.mark.plain_only
def test_idle_time_is_split_into_causes_that_add_up_each_with_its_line(rig):
    rig.install_python("driver", "cupti", triton="3.6.0")
    job = rig.job(PHASES)
    rig.tlens("run", "--run", "r", *job)
    why = rig.json("why")
    causes = {cause["cause"]: cause for cause in why["host"]["causes"]}
    for name in ("garbage_collection", "io", "python"):
        assert (causes[name]["line"], causes[name]["share"] > 0.05) == (
            line_marked(job, name),
            True,
        )
    explained = sum(cause["share"] for cause in causes.values()) + why["host"]["unexplained_share"]
    assert explained == pytest.approx(why["pace"]["idle_share"])
    assert why["host"]["worker_count"] == pytest.approx(1)
    assert why["host"]["collections_per_s"][2] > 1
    [collecting] = [it for it in why["causes"] if it["kind"] == "garbage_collection"]
    assert f"(train.py:{line_marked(job, 'garbage_collection')}, " in collecting["text"]
    assert f"train.py:{line_marked(job, 'io')}" in rig.tlens("why", "--idle").stdout
    assert "the GPU waits for: " in rig.tlens("status").stdout

    rig.tlens("export", "--archive", "--run", "r")
    rig.collector()
    rig.tlens("import", "--withhold-source", "r.tlens")
    bare = rig.json("why")["host"]
    assert {it["cause"]: it["file"] for it in bare["causes"]} == dict.fromkeys(causes, "")
    assert not any(it["stack"] for it in bare["stacks"])


@pytest.mark.slow
@pytest.mark.plain_only
def test_a_steady_launch_bound_job_is_sampled_less_and_its_idle_time_is_still_explained(rig):
    rig.install_python("driver", "cupti")
    job = rig.job(
        PRELUDE
        + """
    for _ in range(600):
        gpu.step(("k", 2000, 1500))
        time.sleep(0.02)
        tlens.step()
"""
    )
    rig.tlens("run", "--run", "r", *job)
    why = rig.json("why")
    seconds = why["pace"]["steps"] * why["pace"]["step_ns"] / 1e9
    assert 25 * seconds < why["host"]["samples"] < 1000 + 40 * (seconds - 10)
    assert sum(it["share"] for it in why["host"]["causes"]) > 0.8


def python_of(version):
    found = [
        shutil.which(f"python{version}"),
        *pathlib.Path.home().glob(f".pyenv/versions/{version}.*/bin/python"),
    ]
    for path in filter(None, found):
        if subprocess.run([path, "-c", "import ctypes"], capture_output=True).returncode == 0:
            return path
    return pytest.skip(f"Python {version} is not installed")


# It holds the GIL in a native call, on a thread of its own, and in a function with an unusual name.
HOLDS_THE_GIL = """
    import ctypes, threading
    def größe_測定():
        ctypes.PyDLL(None).usleep(
            30_000
        )
    def loop():
        for _ in range(45):
            gpu.work("gemm", 0.005)
            größe_測定()  # caller
            tlens.step()
    worker = threading.Thread(target=loop)
    worker.start()
    if os.fork() == 0:
        sys.exit()
    os.wait()
    worker.join()
"""


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_stacks_are_read_in_each_python_while_a_thread_holds_the_gil(rig, version):
    rig.install_python("driver", "cupti", python=python_of(version))
    job = rig.job(PRELUDE + HOLDS_THE_GIL)
    rig.tlens("run", *job)
    stacks = rig.json("why")["host"]["stacks"]
    frames = max(stacks, key=lambda it: it["idle_ns"])["stack"]["frames"]
    caller = line_marked(job, "caller")
    assert [(it["function"], it["line"]) for it in frames[-2:]] == [
        ("loop", caller),
        ("größe_測定", caller - 6),
    ]


def test_status_shows_where_a_job_that_stopped_is_unless_samples_are_off(rig):
    body = """
    def wait_for_data():
        sys.stdin.read()  # here
    for _ in range(20):
        gpu.work("gemm", 0.005)
        tlens.step()
    wait_for_data()
    """
    job = rig.job(PRELUDE + body)
    for flags in (["--run", "on"], ["--run", "off", "--no-host-samples"]):
        rig.start("run", *flags, *job)
    where = f"train.py:{line_marked(job, 'here')} in wait_for_data"
    wait_for(lambda: where in rig.tlens("status", "on", code=None).stdout)
    wait_for(lambda: "stopped" in rig.tlens("status", "off", code=None).stdout)
    assert "wait_for_data" not in rig.tlens("status", "off", code=None).stdout
