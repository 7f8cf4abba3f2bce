"""`tlens delete`, `tlens pin`, and what the collector removes by itself."""

import time

from rig import ROOT, wait_for
from traces import series, trace

JOB = ROOT / "recordings/job"


def raw(rig):
    runs = rig.json("runs", "--sources")["runs"]
    return {run["name"]: sum(source["launches_raw"] for source in run["sources"]) for run in runs}


def answers(rig, run):
    stages = [rig.tlens("ir", "--run", run, "matmul", "--stage", s).stdout for s in ("ttir", "ptx")]
    return rig.launches("--run", run), stages


def test_deleting_leaves_no_record_of_a_run_and_all_of_the_others(rig):
    rig.tlens("import", "--run", "r", JOB / "same-01")
    alone, expected = rig.json("verify"), answers(rig, "r")
    rig.tlens("import", "--run", "r-2", JOB / "matmul-stages", ROOT / "recordings/sanitizer")
    rig.tlens("import", "--run", "r-2", rig.write("t.json", trace(series(10, "own"))))
    other = answers(rig, "r-2")
    assert rig.json("delete", "r-2") == {"run": "r-2", "pinned": False}
    assert rig.json("verify") == alone
    assert answers(rig, "r") == expected

    rig.tlens("import", "--run", "r-2", JOB / "matmul-stages", "t.json")
    rig.tlens("delete", "r")
    assert answers(rig, "r-2")[1] == other[1]
    rig.tlens("delete", "r-2")
    assert rig.json("verify")["records"] == 0


def test_a_run_that_is_pinned_live_or_absent_is_not_deleted(rig):
    rig.collector()
    rig.agent()
    job = rig.start("run", "--run", "r", *rig.job("gpu.launch('k'); input(); gpu.launch('k')"))
    wait_for(rig.launches)
    assert "is live" in rig.tlens("delete", "r", code=2).stderr
    rig.tlens("pin", "r")
    job.communicate("\n")
    assert rig.run()["pinned"]
    assert "is pinned" in rig.tlens("delete", "r", code=2).stderr
    assert "there is no run s" in rig.tlens("delete", "s", code=2).stderr
    assert rig.launches() == {"k": 2}
    rig.tlens("pin", "--remove", "r")
    rig.tlens("delete", "r")
    assert raw(rig) == {}


def test_a_run_that_is_deleted_and_run_again_has_its_ir(rig):
    job = rig.triton_job("""
        @triton.jit
        def fill(x):
            tl.store(x, 1)
        fill[(1,)](Tensor(4))
    """)
    for _ in range(2):
        rig.tlens("run", "--run", "r", *job)
        assert "tt.store" in rig.tlens("ir", "fill", "--stage", "ttir").stdout
        rig.tlens("delete", "r")


def restart(rig, collector, **settings):
    collector.stop()
    rig.env |= {"TLENS_RETENTION_INTERVAL": "100ms"} | settings
    return rig.collector()


def test_age_takes_raw_launches_and_then_runs_but_nothing_pinned(rig):
    collector = rig.collector()
    for run in ("kept", "old"):
        rig.tlens("import", "--run", run, rig.write("t.json", trace(series(10))))
    rig.tlens("pin", "kept")
    collector = restart(rig, collector, TLENS_KEEP_RAW="1h", TLENS_KEEP_RUNS="1h")
    time.sleep(0.5)
    assert raw(rig) == {"kept": 10, "old": 10}  # An old trace's age counts from its import.
    collector = restart(rig, collector, TLENS_KEEP_RAW="1ms")
    wait_for(lambda: raw(rig) == {"kept": 10, "old": 0})
    assert rig.launches("--run", "old") == {"k": 10}
    restart(rig, collector, TLENS_KEEP_RUNS="1ms")
    wait_for(lambda: raw(rig) == {"kept": 10})


def test_a_long_run_keeps_its_recent_raw_launches(rig):
    collector = rig.collector()
    rig.agent()
    job = rig.job("""
        gpu.launch("early", count=5, start_ns=time.time_ns() - 7200 * 10**9)
        input()
        gpu.launch("late", count=3, start_ns=time.time_ns())
    """)
    process = rig.start("run", "--run", "r", *job)
    wait_for(rig.launches)
    process.communicate("\n")
    restart(rig, collector, TLENS_KEEP_RAW="1h")
    wait_for(lambda: raw(rig) == {"r": 3})
    assert rig.launches() == {"early": 5, "late": 3}


def test_size_takes_all_raw_launches_and_then_no_more_runs_than_it_must(rig):
    collector = rig.collector()
    rig.tlens("import", "--run", "large", ROOT / "recordings/llama/compiled-1")
    rig.tlens("import", "--run", "small", rig.write("t.json", trace(series(10))))
    collector = restart(rig, collector, TLENS_DATA_MAX="200KiB")
    wait_for(lambda: raw(rig) == {"small": 0})
    wait_for(lambda: sum(p.stat().st_size for p in rig.dir.glob("served/db/*.sst")) < 200 << 10)
    collector.stop()
    assert collector.log().count("removed run") == 1


def test_ir_that_arrives_while_its_last_owner_is_deleted_stays(rig):
    rig.tlens("import", "--run", "r0", JOB / "same-01")
    expected = answers(rig, "r0")
    for n in range(8):
        importing = rig.start("import", "--run", f"r{n + 1}", JOB / "same-01")
        time.sleep(n / 100)
        rig.tlens("delete", f"r{n}")
        assert importing.wait() == 0
        assert answers(rig, f"r{n + 1}") == expected
