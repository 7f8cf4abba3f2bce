"""Findings, from real output of compute-sanitizer and of jobs that failed."""

import gzip
import itertools
import json
import os
import time

import pytest

from rig import ROOT
from traces import series, trace

SAMPLES = ROOT / "recordings/sanitizer"
CLEAN = "========= COMPUTE-SANITIZER\nloss 0.5\n========= ERROR SUMMARY: 0 errors\n"


def brief(rig, *args):
    return [
        (f["kind"], f["kernel"], os.path.basename(f["file"]), f["line"], f["count"])
        for f in rig.json("findings", *args)["findings"]
    ]


def store(rig, run, text, age_s=0):
    path = rig.write(f"{run}.log", text)
    os.utime(path, (path.stat().st_mtime - age_s,) * 2)
    return rig.tlens("import", "--job", "j", "--run", run, path)


def report(line=13, thread=0, kernel="gather_kernel"):
    return [
        "========= Invalid __global__ read of size 4 bytes",
        f"=========     at {kernel}+0x100 in faults.py:{line}",
        f"=========     by thread ({thread},0,0) in block (7,0,0)",
        f"=========     Access to {0x7F7370800FA0 + 4 * thread:#x} is out of bounds",
        "========= ",
    ]


def log(*reports):
    return "\n".join([*itertools.chain(*reports), "========= ERROR SUMMARY: 1 error\n"])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("memcheck-cuda.txt memcheck-cuda.xml", ("out_of_bounds", "scale", "faults.cu", 15, 1)),
        ("racecheck.txt racecheck.xml", ("race", "reverse_tile", "faults.cu", 7, 256)),
        ("initcheck.txt", ("uninitialized", "reverse_tile", "faults.cu", 7, 4)),
        ("memcheck-triton.txt", ("out_of_bounds", "gather_kernel", "faults.py", 13, 6)),
        ("device-assert.txt", ("assertion", "", "faults.py", 20, 8)),
        ("illegal-address.txt", ("fatal_error", "", "faults.py", 38, 1)),
    ],
)
def test_each_fault_is_one_finding_however_it_was_saved(rig, names, expected):
    ids = set()
    for name in names.split():
        text = (SAMPLES / name).read_text()
        saved = [text, text.replace("\n", "\r\n").encode("utf-16"), gzip.compress(text.encode())]
        for number, content in enumerate(saved):
            run = f"{name}-{number}"
            assert "1 finding" in store(rig, run, content).stdout
            assert brief(rig, "--run", run) == [expected]
            assert rig.run("--run", run)["state"] == "complete"
            ids.add(rig.json("findings", "--run", run)["findings"][0]["id"])
    assert len(ids) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("memcheck-cuda.txt", "by thread (100,0,0) in block (0,0,0). Access to 0x7f29da800190 is"),
        ("memcheck-cuda.xml", "by thread (100,0,0) in block (0,0,0). Address 0x7fafaa800190"),
        ("memcheck-triton.txt", "nearest allocation at 0x7f7370800000 of size 4,000 bytes"),
        ("racecheck.txt", "faults.cu:8"),
        ("racecheck.xml", "faults.cu:8"),
    ],
)
def test_a_finding_tells_the_thread_the_address_and_the_other_side_of_a_race(rig, name, expected):
    store(rig, "r", (SAMPLES / name).read_text())
    assert expected in rig.json("findings")["findings"][0]["message"]


@pytest.mark.parametrize(
    ("place", "file", "line"),
    [
        ("0x9670 in gather(float const *, int)", "", 0),
        ("0x00000450 in /src/ops.cu:41:gather(float const *, int)", "ops.cu", 41),
        ("0x450 in /src/ops.cu:41:void ops::gather<float, (int)128>(const T1 *)", "ops.cu", 41),
    ],
)
def test_older_versions_write_the_place_in_another_order(rig, place, file, line):
    overrun = report()
    overrun[1] = f"=========     at {place}"
    overrun[-1:-1] = ["=========     Host Frame: [0x305c18]", "=========        in /lib/libcuda.so"]
    race = [
        f"========= Error: Race reported between Write access at {place}",
        f"=========     and Read access at {place} [4 hazards]",
    ]
    store(rig, "r", log(["========= CUDA-MEMCHECK"], overrun, race))
    assert sorted(brief(rig)) == [
        ("out_of_bounds", "gather", file, line, 1),
        ("race", "gather", file, line, 4),
    ]
    assert "libcuda" not in rig.tlens("findings", "--json").stdout


def test_thirty_thousand_interleaved_errors_without_a_summary(rig):
    lines = ["epoch 1: 100%|###|\r" * 10_000]
    for thread in range(10_000):
        ranks = [
            [f"[rank{rank}]:{line}" for line in report(21 if rank == 2 else 13, thread)]
            for rank in range(3)
        ]
        lines += itertools.chain(*zip(*ranks, strict=True))
    store(rig, "r", "\n".join(lines))
    found = rig.json("findings")["findings"]
    assert [(f["line"], f["count"], f["ranks"]) for f in found] == [
        (13, 20_000, [0, 1]),
        (21, 10_000, [2]),
    ]
    assert rig.run()["state"] == "partial"
    assert "Incomplete" in rig.tlens("findings", "--check", code=1).stderr
    assert [row[3] for row in brief(rig, "--rank", 2)] == [21]


@pytest.mark.parametrize(
    "prefix", ["12: ", "[rank12]: ", "2026-03-14 09:30:01.5 \033[31m[rank12]:"]
)
def test_launchers_prefixes_give_the_rank_and_no_part_of_a_path(rig, prefix):
    lines = (SAMPLES / "device-assert.txt").read_text().splitlines()
    store(rig, "r", "".join(f"{prefix}{line}\033[0m\n" for line in lines))
    [found] = rig.json("findings")["findings"]
    assert (found["file"], found["line"], found["ranks"]) == ("/srv/job/faults.py", 20, [12])


def test_only_a_check_that_ran_to_its_end_is_clean(rig):
    xml = (SAMPLES / "racecheck.xml").read_text()
    store(rig, "clean", CLEAN)
    store(rig, "unfinished", CLEAN.partition("========= ERROR")[0])
    store(rig, "refused", CLEAN.replace("loss 0.5", "========= Error: Device not supported."))
    store(rig, "cut", xml[:200])
    rig.tlens("run", "--run", "plain", *rig.job("gpu.launch('k')"))
    rig.tlens("findings", "--run", "clean", "--check")
    assert "out_of_bounds" in rig.tlens("findings", "--kind", "oob", code=2).stderr
    rig.tlens("findings", "--run", "clean", "--kernel", "typo", "--check", code=3)
    for run in ("unfinished", "refused", "cut", "absent"):
        said = rig.tlens("findings", "--run", run, "--check", code=3).stderr
        assert "Not checked: no sanitizer got through" in said
    assert "Not checked" in rig.tlens("findings", "--run", "plain", "--check", code=3).stderr


def test_other_text_is_no_check(rig):
    path = rig.write("pytest.log", "========= 3 passed in 1.2s =========\n========= Step 2\n")
    assert "no sanitizer's report" in rig.tlens("import", path, code=2).stderr


def test_a_log_that_is_imported_again_counts_once(rig):
    text = log(report(), report(thread=1))
    for age_s in (100, 0):
        store(rig, "r", text, age_s)
    assert brief(rig)[0][4] == 2


def test_a_finding_keeps_its_history_when_its_line_moves_and_a_new_one_alerts(rig):
    store(rig, "monday", log(report(13)), age_s=3000)
    store(rig, "tuesday", log(report(40, thread=9), report(7, kernel="scatter")))
    found = {f["kernel"]: f for f in rig.json("findings", "--run", "tuesday")["findings"]}
    old = found["gather_kernel"]
    assert (old["line"], old["state"], old["first_run"], old["runs"]) == (40, "open", "monday", 2)
    assert found["scatter"]["state"] == "new"
    assert "first monday" in rig.tlens("findings", old["id"][:8]).stdout
    assert {(alert["kind"], alert["summary"]) for alert in rig.json("alerts")["alerts"]} == {
        ("new_finding", f"Job j has a new finding: out_of_bounds in {kernel}.") for kernel in found
    }


def test_a_log_that_does_not_name_its_tool_and_kernels_fixes_nothing(rig):
    store(rig, "monday", log(report()), age_s=3000)
    store(rig, "tuesday", CLEAN)
    assert [f["state"] for f in rig.json("findings")["findings"]] == ["new"]
    assert [f["state"] for f in rig.json("diff", "monday", "tuesday")["findings"]] == [
        "not_checked"
    ]


def checked(rig, run, branch, faulty, file="a.py"):
    """As `tlens sanitize` would store it."""
    events = [
        {"check": {"tool": "bounds", "kernel": "k", "file": file}},
        {"check": {"tool": "bounds"}},
    ]
    finding = {"kind": "out_of_bounds", "tool": "bounds", "kernel": "k", "file": file, "count": 1}
    events += [{"finding": finding}] * faulty
    lines = (json.dumps({"event": {"start_ns": time.time_ns(), **it}}) + "\n" for it in events)
    path = rig.write(run, "".join(lines))
    rig.tlens("import", "--job", "j", "--run", run, "--label", f"branch={branch}", path)


def test_each_branch_fixes_its_own_and_so_does_each_file(rig):
    def states(*args):
        return [(f["state"], f["run"]) for f in rig.json("findings", "--all", *args)["findings"]]

    checked(rig, "main-1", "main", True)
    checked(rig, "topic-1", "topic", True)
    assert states() == [("open", "topic-1")]
    checked(rig, "topic-2", "topic", False)
    checked(rig, "main-2", "main", False, file="b.py")
    assert states() == [("new", "main-1")]
    assert states("--label", "branch=topic") == [("fixed", "topic-1")]
    checked(rig, "abandoned", "old", True)
    checked(rig, "main-3", "main", False)
    assert states("--label", "branch=main") == [("fixed", "main-1")]
    checked(rig, "main-4", "main", True)
    assert states() == [("new", "main-4")]


def test_a_run_that_died_of_another_fault_fixes_nothing(rig):
    store(rig, "first", (SAMPLES / "illegal-address.txt").read_text(), age_s=3000)
    store(rig, "second", (SAMPLES / "device-assert.txt").read_text())
    rig.tlens("import", "--run", "second", "--shift-to-now", rig.write("t.json", trace(series(3))))
    assert [f["state"] for f in rig.json("findings")["findings"]] == ["new", "new"]


def test_a_log_that_has_grown_is_not_counted_again(rig):
    lines = [CLEAN.splitlines()[0], *report(), *report(thread=1), *report(thread=2)]
    for end in (1, 6, 11):
        store(rig, "r", "\n".join(lines[:end]))
    store(rig, "r", log(lines))
    [found] = rig.json("findings")["findings"]
    assert (found["count"], found["count_is_least"]) == (3, False)
    assert rig.json("findings")["checked"]


def test_a_mute_needs_a_reason_outlasts_a_restart_and_can_be_lifted(rig):
    store(rig, "monday", log(report()), age_s=3000)
    [found] = rig.json("findings")["findings"]
    short = found["id"][:6]
    assert "--reason" in rig.tlens("findings", "mute", short, code=2).stderr
    assert "no finding" in rig.tlens("findings", "mute", "zz", "--reason", "x", code=2).stderr
    rig.tlens("findings", "mute", short, "--reason", "padded on purpose")
    rig.tlens("stop")
    store(rig, "tuesday", log(report(40)))
    assert "1 muted" in rig.tlens("findings", "--check").stderr
    assert rig.json("alerts")["alerts"] == []
    assert "muted by ada" in rig.tlens("findings", short).stdout
    [result] = json.loads(rig.tlens("findings", "--sarif").stdout)["runs"][0]["results"]
    assert result["suppressions"][0]["justification"] == "padded on purpose"
    assert json.loads(rig.tlens("findings", "--github").stdout)["runs"][0]["results"] == []
    rig.tlens("findings", "unmute", short)
    rig.tlens("findings", "--check", code=1)
    assert len(rig.json("alerts")["alerts"]) == 1


def test_a_runs_builds_name_an_asserts_kernel_and_line(rig):
    job = rig.triton_job("""
        @triton.jit
        def lookup(x):
            tl.store(x, 1.0)
        lookup[(1,)](Tensor(8))
    """)
    rig.tlens("run", "--job", "j", "--run", "r", *job)
    line = 1 + job[1].read_text().splitlines().index("    tl.store(x, 1.0)")
    store(
        rig,
        "r",
        f"{job[1]}:{line}: unknown: block: [0,0,0], thread: [1,0,0] Assertion `no` failed.",
    )
    [found] = rig.json("findings")["findings"]
    assert (found["kernel"], found["source_line"]) == ("lookup", "tl.store(x, 1.0)")


def test_sarif_for_github_has_all_that_it_requires(rig):
    store(rig, "r", log([line.removesuffix(" in faults.py:13") for line in report()]))
    [plain] = json.loads(rig.tlens("findings", "--sarif").stdout)["runs"][0]["results"]
    assert "locations" not in plain
    sarif = json.loads(rig.tlens("findings", "--github").stdout)
    [rule], [result] = sarif["runs"][0]["tool"]["driver"]["rules"], sarif["runs"][0]["results"]
    assert sarif["$schema"].endswith("sarif-2.1.0.json")
    assert all(rule[part]["text"] for part in ("shortDescription", "fullDescription", "help"))
    assert result["partialFingerprints"]["primaryLocationLineHash"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "unknown-source"},
        "region": {"startLine": 1},
    }


def test_sarif_has_relative_paths_and_text_that_stays_text(rig):
    said = "see [here](x) {0} \x07"
    place = f"{rig.dir}/k#1.py:3: void ns::fill<float>(float*)"
    store(rig, "r", f"{place}: block: [0,0,0], thread: [1,0,0] Assertion `{said}` failed.\n")
    [run] = json.loads(rig.tlens("findings", "--sarif").stdout)["runs"]
    [result] = run["results"]
    assert result["message"]["text"] == "fill: Assertion `see \\[here\\](x) {{0}} \x07` failed."
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "k%231.py"},
        "region": {"startLine": 3},
    }
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]]
    assert (
        "\x07" not in rig.tlens("findings", result["partialFingerprints"]["tlensFinding/v1"]).stdout
    )
