"""The released programs work with today's collector. `./dev compat` builds them and runs this."""

import pathlib

import pytest

from rig import ROOT, wait_for
from traces import kernel, trace

JOB = """
    import tlens
    for step in range(20):
        gpu.launch("gemm", 50_000 + step, 30, grid=8)
        gpu.launch("", 700, kind=gpu.COPY, bytes=4096)
        tlens.step()
"""


@pytest.fixture
def released(request):
    """The folder of the released programs."""
    build = request.config.getoption("--released")
    return pathlib.Path(build).resolve() / "bin" if build else pytest.skip("see ./dev compat")


@pytest.mark.parametrize("old", ["agent", "job", "agent and job"])
def test_a_job_is_stored_whole_through_a_restart_of_the_collector(rig, released, old):
    today = rig.bin
    collector = rig.collector()
    rig.bin = released if "agent" in old else today
    rig.agent()
    launcher = (released if "job" in old else today) / "tlens"
    rig.bin = today
    rig.call(launcher, "run", "--run", "sent", *rig.job(JOB))
    collector.stop()
    rig.call(launcher, "run", "--run", "spooled", *rig.job(JOB))
    assert rig.spooled()
    rig.collector(collector.address)
    wait_for(lambda: not rig.spooled())

    for name in ("sent", "spooled"):
        run = rig.run("--run", name)
        assert (run["state"], run["launches"], run["copies"]) == ("complete", 600, 20)
        [gemm] = rig.json("query", "--run", name)["kernels"]
        assert gemm["total_ns"] == 30 * sum(range(50_000, 50_020))


def test_the_released_command_imports_and_asks(rig, released):
    rig.collector()
    today, rig.bin = rig.bin, released
    for name in ("same-01", "matmul-stages"):
        rig.tlens("import", "--job", "block", "--run", name, ROOT / "recordings/job" / name)
    assert rig.json("diff", "same-01", "matmul-stages")["verdict"] == "regressed"
    assert "num_stages" in rig.tlens("diff", "same-01", "matmul-stages").stdout
    for command in ("runs", "regressions", "hosts", "status", "alerts", "findings", "verify"):
        rig.tlens(command)
    rig.tlens("backup", "backup")
    launches = rig.launches("--run", "same-01")

    rig.bin = today
    rig.tlens("restore", "--data", "restored", "backup")
    rig.collector(data="restored")
    assert rig.launches("--run", "same-01") == launches
    assert sum(launches.values()) == 600


def test_a_ragged_import_that_the_release_began_is_resumed_whole(rig, released):
    count = 400_000
    rig.write("t.json", trace(kernel("k", 1 + 20 * i, grid=1 + i % 9973) for i in range(count)))
    rig.collector()
    process = rig.spawn(released / "tlens", "import", "--run", "r", "t.json")
    while not rig.launches():
        assert process.poll() is None
    process.kill()
    process.wait()
    assert rig.launches()["k"] < count
    rig.tlens("import", "--run", "r", "t.json")
    assert (rig.launches(), rig.run()["state"]) == ({"k": count}, "complete")
