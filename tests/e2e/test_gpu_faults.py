"""Tests the findings from ordinary training: GPU faults, and builds that spill registers."""

import pytest

ILLEGAL_ADDRESS, ASSERT = 700, 710

# PyTorch has no CUDA here, so the job says itself that it has started. No work ends after a fault.
JOB = """
    import ctypes, torch, tlens._settings
    tlens._settings._cuda_started()

    @triton.jit(debug=True)
    def lookup(x):
        tl.device_assert(tl.load(x) < 30, "row index out of range")

    def fault(error):
        gpu.cupti().fake_hang(True)
        ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "fake_error").value = error

    gpu.launch("healthy")
    {}
"""


def fail(rig, run, ending, code=0):
    job = rig.triton_job(JOB.format(ending))
    rig.tlens("run", "--run", run, *job, code=code)
    return job


@pytest.mark.parametrize("raised", [False, True])
def test_an_illegal_address_names_the_kernels_in_flight(rig, raised):
    ending = (
        f"fault({ILLEGAL_ADDRESS}); gpu.launch('_ZN2ns6gatherEPf'); gpu.launch('after', count=2)"
    )
    error = "; raise RuntimeError('CUDA error: an illegal memory access was encountered')"
    fail(rig, "r", ending + error * raised, code=int(raised))
    [found] = rig.json("findings")["findings"]
    assert (found["kind"], found["kernel"]) == ("fatal_error", "gather")
    assert found["message"] == (
        "CUDA error: an illegal memory access was encountered; "
        "in flight: ns::gather(float*) and 2 more, up to after"
    )
    assert len(found["stack"]["frames"]) == raised


@pytest.mark.plain_only
def test_an_assert_has_its_line_and_message_once_and_a_healthy_run_fixes_it(rig):
    launch = "lookup[(1,)](Tensor(1))"
    _, path = fail(rig, "piped", f"fault({ASSERT}); {launch}")
    [piped] = rig.json("findings")["findings"]
    assert (piped["kind"], piped["kernel"]) == ("assertion", "lookup")
    assert "row index out of range" in piped["source_line"]

    text = "Assertion `row index out of range` failed."
    printed = f"{path}:{piped['line']}: unknown: block: [0,0,0], thread: [1,0,0] {text}"
    job = rig.triton_job(
        JOB.format(f"fault({ASSERT}); {launch}; print({printed!r}, file=sys.stderr)")
    )
    with (rig.dir / "job.log").open("w") as log:
        rig.tlens("run", "--run", "logged", *job, stderr=log)
    for _ in range(2):
        [found] = rig.json("findings")["findings"]
        assert (found["id"], found["message"], found["count"]) == (piped["id"], text, 1)
        rig.tlens("import", "--run", "logged", "job.log")

    fail(rig, "elsewhere", "raise ValueError('misaligned address')", code=1)
    assert [f["state"] for f in rig.json("findings")["findings"]] == ["open"]
    fail(rig, "healthy", launch)
    assert [f["fixed_run"] for f in rig.json("findings", "--all")["findings"]] == ["healthy"]


SPILLING = """
    @triton.autotune([triton.Config({{"N": n}}, num_warps=w) for n, w in {}], key=[])
    @triton.jit
    def hoard(x, N: tl.constexpr):
        values = tl.load(x + tl.arange(0, N))
        tl.store(x + tl.arange(0, N), values / tl.sum(values))
    hoard[(1,)](Tensor(16384))
"""


def test_a_spill_counts_only_in_a_build_that_is_used_and_alerts_when_it_is_new(rig):
    rig.tlens("run", "--run", "loser", *rig.triton_job(SPILLING.format([(32, 1), (16384, 2)])))
    assert any(item["compile"]["build"]["spill_bytes"] for item in rig.json("compiles")["compiles"])
    assert rig.json("findings")["findings"] == []
    rig.tlens("run", "--run", "used", *rig.triton_job(SPILLING.format([(16384, 2)])))
    [found] = rig.json("findings")["findings"]
    assert (found["kind"], found["clean_run"]) == ("register_spill", "loser")
    assert found["source_line"].startswith("def hoard")
    assert "register_spill in hoard" in rig.tlens("alerts").stdout
