"""Removing data: `tlens delete`, `tlens pin`, and the collector's limits on age and size.

tests/unit/test_retention.c covers exactly when data is old enough to go.
"""

import subprocess
import time

from rig import ROOT, wait_for
from traces import long_series, series, trace

JOB = ROOT / "recordings/job"


def raw(rig):
    runs = rig.json("runs", "--sources")["runs"]
    return {run["name"]: sum(source["launches_raw"] for source in run["sources"]) for run in runs}


def answers(rig, run):
    stages = [rig.tlens("ir", "--run", run, "matmul", "--stage", s).stdout for s in ("ttir", "ptx")]
    return rig.launches("--run", run), stages


def test_deleting_a_run_removes_all_its_records_and_no_others(rig):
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


def test_age_limits_remove_raw_launches_and_runs_but_nothing_pinned(rig):
    collector = rig.collector()
    for run in ("kept", "old"):
        rig.tlens("import", "--run", run, rig.write("t.json", trace(series(10))))
    rig.tlens("pin", "kept")
    collector = restart(rig, collector, TLENS_KEEP_RAW="1ms")
    wait_for(lambda: raw(rig) == {"kept": 10, "old": 0})
    assert rig.launches("--run", "old") == {"k": 10}
    assert "removed 10 raw launches" in rig.tlens("export", "--run", "old").stderr
    restart(rig, collector, TLENS_KEEP_RUNS="1ms")
    wait_for(lambda: raw(rig) == {"kept": 10})


def test_the_size_limit_removes_a_large_run_and_spares_what_would_not_help(rig):
    collector = rig.collector()
    rig.tlens("import", "--run", "large", ROOT / "recordings/llama/compiled-1")
    rig.tlens("import", "--run", "small", rig.write("t.json", trace(series(10))))
    collector = restart(rig, collector, TLENS_DATA_MAX="200KiB")
    wait_for(lambda: raw(rig) == {"small": 10})
    wait_for(lambda: sum(p.stat().st_size for p in rig.dir.glob("served/db/*.sst")) < 200 << 10)
    collector.stop()
    assert collector.log().count("removed run") == 1


def test_a_thinned_run_keeps_its_totals_and_says_what_is_gone(rig):
    collector = rig.collector()
    rig.tlens("import", "--run", "r", rig.write("t.json", trace(long_series())))
    start_s = rig.run()["start_ns"] // 10**9 // 180 * 180 + 900

    def between(since_s, until_s):
        since, until = (
            time.strftime("%FT%TZ", time.gmtime(start_s + s)) for s in (since_s, until_s)
        )
        return rig.launches("--since", since, "--until", until)

    def totals():
        rows = rig.json("query", "--by", "time,rank", "--step", "3m", "--limit", 0)["kernels"]
        return rig.launches(), [(row["start_ns"], row["total_ns"]) for row in rows]

    before, three_minutes = totals(), between(0, 180)
    collector.stop()
    size_bytes = sum(path.stat().st_size for path in rig.dir.glob("served/db/*.sst"))
    rig.env |= {"TLENS_DATA_MAX": str(size_bytes * 3 // 4)}
    collector = rig.collector()
    wait_for(lambda: rig.run()["coverage"]["thinned"])
    rig.tlens("export", "--archive", "-o", "r.tlens")
    for _ in ("thinned here", "imported elsewhere"):
        assert totals() == before
        assert between(30, 40) == three_minutes
        assert "removed by retention" in rig.tlens("query").stderr
        assert (
            "multiple of 3m" in rig.tlens("query", "--by", "time", "--step", "10s", code=2).stderr
        )
        assert rig.json("regressions")["regressions"] == []
        assert rig.run()["state"] == "complete"
        collector.stop()
        rig.env.pop("TLENS_DATA_MAX", None)
        collector = rig.collector(data="elsewhere")
        rig.tlens("import", "r.tlens")
    rig.tlens("import", "--run", "whole", "t.json")
    assert rig.json("diff", "whole", "r")["verdict"] == "unchanged"


def test_shared_ir_from_the_first_release_goes_with_its_last_owner(rig):
    subprocess.run(["tar", "-xf", ROOT / "tests/formats/1.tar.xz", "-C", rig.dir], check=True)
    collector = rig.collector(data="database")
    for run in ("first", "checked"):
        rig.tlens("pin", "--remove", run)

    def ptx(run):
        return rig.tlens("ir", "--run", run, "fill", "--stage", "ptx").stdout

    expected, alone = ptx("first"), rig.json("verify")["bytes"]
    rig.tlens("import", "--run", "second", "archive")
    rig.tlens("pin", "--remove", "second")
    rig.tlens("delete", "second")
    assert ptx("first") == expected
    assert rig.json("verify")["bytes"] == alone
    collector.stop()
    assert collector.log().count("indexing") == 1

    collector = rig.collector(data="database")
    for run in ("first", "checked"):
        rig.tlens("delete", run)
    assert (
        rig.json("verify")["records"] == len(rig.json("alerts", "--all")["alerts"]) + 1
    )  # A mute.
    assert "indexing" not in collector.log()


def test_shared_ir_survives_when_one_run_is_deleted_as_another_is_imported(rig):
    rig.tlens("import", "--run", "r0", JOB / "same-01")
    expected = answers(rig, "r0")
    for n in range(8):
        importing = rig.start("import", "--run", f"r{n + 1}", JOB / "same-01")
        time.sleep(n / 100)
        rig.tlens("delete", f"r{n}")
        assert importing.wait() == 0
        assert answers(rig, f"r{n + 1}") == expected
