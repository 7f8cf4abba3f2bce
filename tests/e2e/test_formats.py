"""Tests that data stored or sent in an older format is read in full, and a newer is left alone.

tests/formats/record.py has the job that each recording holds.
"""

import json
import socket
import subprocess

import pytest

from rig import ROOT, wait_for
from wire import send

GEMM_NS = [50_000 + 1001 * step for step in range(10) for _ in range(30)]


@pytest.fixture(params=sorted(ROOT.glob("tests/formats/*.tar.xz")), ids=lambda path: path.name)
def old(rig, request):
    subprocess.run(["tar", "-xf", request.param, "-C", rig.dir], check=True)
    return rig


def check_run(rig):
    run = rig.run("--run", "first")
    [source] = run["sources"]
    assert (run["job"], run["launches"], run["copies"]) == ("train", 310, 10)
    assert (source["source"]["rank"], source["end"]) == (0, "finished")
    assert "3f2a9c1" in json.dumps(run["labels"])
    assert [(gap["reason"], gap["launches"]) for gap in run["coverage"]["gaps"]] == [
        ("capture_full", 3)
    ]

    [gemm] = rig.json("query", "--run", "first", "--kernel", "gemm", "--by", "scope")["kernels"]
    assert (gemm["scope"], gemm["total_ns"], gemm["max_ns"]) == ("forward", sum(GEMM_NS), 59_009)
    assert gemm["p50_ns"] == pytest.approx(54_504, rel=0.0025)
    events = json.loads(rig.tlens("export", "--run", "first", "--output", "-").stdout)[
        "traceEvents"
    ]
    assert [round(it["dur"] * 1000) for it in events if it["name"] == "gemm"] == GEMM_NS

    [row] = rig.json("fleet", "--run", "first")["rows"]
    assert row["compute_gpu_hours"] * 3600e9 == pytest.approx(run["busy_ns"])

    assert "tl.arange(0, BLOCK)" in rig.tlens("ir", "fill", "--stage", "python").stdout
    assert "st.global" in rig.tlens("ir", "fill", "--stage", "ptx").stdout
    assert "BLOCK=64" in rig.tlens("show", "fill").stdout
    [found] = rig.json("findings", "--run", "first")["findings"]
    assert (found["kind"], found["kernel"], found["count"]) == ("race", "fill", 2)


def test_a_jobs_frames_are_read(old):
    old.collector()
    old.daemon("agent", "--spool", "empty", "--socket", "agent.sock")
    with socket.socket(socket.AF_UNIX) as source:
        source.connect(str(old.dir / "agent.sock"))
        source.sendall((old.dir / "frames").read_bytes())
    wait_for(lambda: [run for run in old.json("runs")["runs"] if run["state"] != "running"])
    check_run(old)


def test_a_spool_is_sent(old):
    old.collector()
    old.agent()
    wait_for(lambda: not old.spooled())
    check_run(old)


def test_an_agents_stream_is_stored(old, api):
    old.collector()
    batches = [path.read_bytes() for path in sorted(old.dir.glob("stream/*"))]
    assert set(send(api, old, batches)) == {"STORED"}
    check_run(old)


def test_an_archive_is_imported(old):
    old.tlens("import", "archive")
    check_run(old)


@pytest.mark.parametrize("data", ["database", "restored"])
def test_a_database_and_its_backup_open_and_know_what_they_have(old, api, data):
    if data == "restored":
        old.tlens("restore", "--data", data, "backup")
    old.collector(data=data)
    old.tlens("verify")
    batches = [path.read_bytes() for path in old.dir.glob("stream/*")]
    assert set(send(api, old, batches)) == {"DUPLICATE"}
    check_run(old)
    assert old.run("--run", "first")["pinned"]
    assert old.run("--run", "checked")["pinned"] == (data == "database")
    assert "known" in old.tlens("findings", "--run", "checked", "--all", "--json").stdout
    assert "race" in old.tlens("alerts", "--all", "--json").stdout


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        ("database", "collector --listen 127.0.0.1:0 --data"),
        ("spool", "agent --socket a.sock --spool"),
    ],
)
def test_a_newer_format_is_refused_untouched(old, folder, command):
    def contents():
        paths = [old.dir / folder, *(old.dir / folder).rglob("*")]
        return {it: (it.stat().st_mtime_ns, it.is_file() and it.read_bytes()) for it in paths}

    old.write(f"{folder}/FORMAT", f"tlens {folder} 99\n")
    before, (program, *flags) = contents(), command.split()
    assert "upgrade tlens" in old.call(old.bin / f"tlens-{program}", *flags, folder, code=2).stderr
    assert contents() == before
