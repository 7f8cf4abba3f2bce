"""Tests launch records with impossible times, and valid records that look like them."""

import pytest

from rig import ROOT
from traces import BASE_NS, call, host_range, kernel, trace

START, DAY = 2 * 10**11, 864 * 10**8
STEP = [("norm", 20), ("gemm", 400), ("gelu", 30), ("add", 10), ("loss", 40)]


def kernels(steps=20):
    """Back to back, in steps of 505 microseconds."""
    found, at = [], START
    for name, dur in STEP * steps:
        found.append(kernel(name, at, dur, correlation=len(found) + 1))
        at += dur + 1
    return found


def host(launches):
    """Their calls, and then the profiler's span."""
    calls = [call(it["args"]["correlation"], it["ts"] - 8) for it in launches]
    length = launches[-1]["ts"] - START + 200
    return [*calls, host_range("PyTorch Profiler (0)", START - 50, length, "Trace")]


def store(rig, events, run="r"):
    rig.tlens("import", "--run", run, rig.write(f"{run}.json", trace(events)))
    return rig.run("--run", run)


def remarks(run):
    return [(gap["reason"], gap["detail"]) for gap in run["coverage"]["gaps"]]


def assert_flagged(run, words, untimed, lost_us):
    [(reason, detail)] = remarks(run)
    assert (reason, words in detail) == ("fault", True)
    assert (run["launches"], run["untimed"]) == (100, untimed)
    assert run["total_ns"] == (20 * 500 - lost_us) * 1000
    assert run["end_ns"] - run["start_ns"] == pytest.approx(20 * 505_000, rel=0.05)


@pytest.mark.parametrize("off", [-DAY, DAY])
@pytest.mark.parametrize("kept", [slice(None), slice(-1), slice(-1, None)])
def test_records_off_the_clock(rig, off, kept):
    launches = kernels()
    events = [*host(launches)[kept], host_range("ProfilerStep#1", START - 10, 10_110)]
    for it in launches[:2]:
        it["ts"] += off
    run = store(rig, launches + events)
    assert_flagged(run, "2 off the clock", 2, 420)
    assert run["pace"]["step_ns"] == 10_110_000


def test_a_record_of_zero_length(rig):
    launches = kernels()
    launches[6]["dur"] = 0
    assert_flagged(store(rig, launches), "zero length", 1, 400)


@pytest.mark.parametrize("dur", [1500, DAY])
@pytest.mark.parametrize("which", [[6], [6, 7], [6, 31, 56, 81]])
def test_records_stretched_over_their_successors(rig, dur, which):
    store(rig, kernels(), "valid")
    launches = kernels()
    lost_us = sum(launches[i]["dur"] for i in which)
    for i in which:
        launches[i]["dur"] = dur
    assert_flagged(store(rig, launches), "stretched", len(which), lost_us)
    assert rig.json("diff", "valid", "r")["verdict"] == "unchanged"


def test_an_outlying_end_does_not_decide_a_shift(rig):
    launches = kernels()
    launches[6]["dur"] = DAY
    rig.tlens("import", "--shift-to-now", rig.write("t.json", trace(launches)))
    assert rig.launches("--since", "10m")["gemm"] == 20


def paused():
    launches = kernels()
    for it in launches[50:]:
        it["ts"] += DAY
    return launches


def dependent():
    """Each begins well before the one before it ends."""
    return [it | {"ts": it["ts"] - 8, "dur": it["dur"] + 8} for it in kernels()]


def branched(name, offset, every=1):
    """A long kernel beside each step's others, on their stream's id."""
    return kernels() + [kernel(name, START + 505 * i + offset, 480) for i in range(0, 20, every)]


VALID = {
    "a long pause": paused() + host(paused()),
    "a long pause and no CPU events": paused(),
    "all on another clock": [it | {"ts": it["ts"] + DAY} for it in kernels()] + host(kernels()),
    "dependent launches": dependent(),
    "a branch": branched("side", -1),
    "a branch that begins late": branched("side", 15),
    "a branch that runs once": branched("side", -1, every=20),
    "a branch whose kernel is short elsewhere": branched("gelu", -1, every=5),
}


@pytest.mark.parametrize("case", VALID)
def test_valid_records_get_no_warning(rig, case):
    run = store(rig, VALID[case])
    assert (remarks(run), run["untimed"]) == ([], 0)
    assert run["start_ns"] > BASE_NS


def test_real_recordings_get_no_warning(rig):
    rig.tlens("import", "--run", "r", ROOT / "recordings/llama", ROOT / "recordings/job")
    assert (remarks(rig.run()), rig.run()["untimed"]) == ([], 0)


@pytest.mark.parametrize(("duration_ns", "words"), [(0, "zero length"), (10**14, "stretched")])
def test_a_jobs_invalid_record(rig, duration_ns, words):
    job = rig.job(f"""
        start_ns = time.time_ns()
        gpu.launch("k", 100_000, 50, start_ns=start_ns)
        gpu.launch("k", {duration_ns}, start_ns=start_ns + 50 * 101_000)
        gpu.launch("k", 100_000, 49, start_ns=start_ns + 51 * 101_000)
    """)
    rig.tlens("run", *job)
    assert_flagged(rig.run(), words, 1, 100)
