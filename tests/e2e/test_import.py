"""`tlens import` of torch.profiler's traces: whole, damaged, cut off and repeated."""

import gzip
import json
import random
import statistics
import sys

import pytest
import zstandard

from rig import ROOT
from traces import BASE_NS, durations, kernel, series, trace

PUBLIC = ROOT.parent / "shared/samples/public"
CLEAN = trace([kernel(f"k{i % 3}µ", 1 + 50 * i, 1.001 * (i + 1)) for i in range(30)])


def assert_exact(rig, path):
    expected = durations(sorted(path.glob("*.json.*")) if path.is_dir() else [path])
    run = rig.json("import", path)["run"]
    rows = {row["name"]: row for row in rig.json("query", "--run", run)["kernels"]}
    assert rows.keys() == expected.keys()
    for name, times in expected.items():
        assert (rows[name]["launches"], rows[name]["total_ns"]) == (len(times), sum(times))
        assert rows[name]["p50_ns"] == pytest.approx(statistics.median(times), rel=0.005)
    return tuple(sum(row[key] for row in rows.values()) for key in ("launches", "total_ns"))


@pytest.mark.parametrize("job", ["job", "llama"])
def test_recordings_are_imported_exactly(rig, job):
    folders = sorted((ROOT / "recordings" / job).iterdir())
    assert len(folders) > 10
    for folder in folders:
        assert assert_exact(rig, folder)[0] > 0


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="other projects' traces are not at hand")
@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("alexnet.json.gz", (79, 10_692_000)),
        ("mi250-rocm6.2.json.gz", (14, 110_881)),
        ("old-kineto.json.gz", (4, 30_000)),
        ("cpu-only.json.gz", (0, 0)),
        ("two-ranks", (1154 + 1104, (606_519 + 651_026) * 1000)),
    ],
)
def test_public_traces_are_imported_exactly(rig, name, totals):
    assert assert_exact(rig, PUBLIC / name) == totals


@pytest.mark.parametrize(
    ("intact", "damaged"),
    [
        (b"victim", b'say "hi" now'),
        (b"victim", b'one " quote'),
        (b"victim", b"two\nlines"),
        (b"victim", b"C:\\path"),
        (b"victim", b"ends in \\"),
        (b"victim", b"caf\xe9"),
        (b"777", b"inf"),
        (b"777", b"-inf"),
        (b"777", b"nan"),
    ],
)
def test_a_damaged_event_costs_only_itself(rig, intact, damaged):
    events = series(9)
    for at in (3, 4, 11):
        events.insert(at, kernel("victim", occupancy=777, nested=[{"a": 1}, {"b": 2}]))
    done = rig.tlens("import", rig.write("t.json", trace(events).replace(intact, damaged)))
    assert "skipped 3 events; the first is on line 5" in done.stderr
    assert rig.launches() == {"k": 9}
    assert [gap["reason"] for gap in rig.run()["coverage"]["gaps"]] == ["unreadable"]


def test_a_cut_off_trace_keeps_every_whole_event(rig):
    whole = trace(series(20))
    for size in random.Random(1).sample(range(400, len(whole) - 3), 25):
        done = rig.tlens("import", "--run", size, rig.write("t.json", whole[:size]))
        run = rig.run("--run", size)
        assert "cut off" in done.stderr
        assert (run["launches"], run["state"]) == (whole[:size].count(b"]}}"), "partial")


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_cut_off_archive_keeps_what_it_holds(rig, compress):
    packed = compress(trace(series(20_000)))
    rig.tlens("import", rig.write("t", packed[: len(packed) // 2]))
    assert 5000 < rig.run()["launches"] < 15_000
    assert rig.run()["state"] == "partial"


def test_the_whole_file_completes_its_cut_off_copy(rig):
    whole = trace(series(100))
    for content in (whole[:5000], whole[:9000], whole, whole[:7000]):
        rig.tlens("import", "--run", "r", rig.write("t.json", content))
    run = rig.run()
    assert (run["launches"], run["state"], len(run["sources"])) == (100, "complete", 1)


def in_members(compress):
    return compress(CLEAN[:700]) + compress(b"") + compress(CLEAN[700:])


def from_the_epoch():
    events = json.loads(CLEAN)["traceEvents"]
    return json.dumps([event | {"ts": event["ts"] + BASE_NS // 1000} for event in events]).encode()


FORMS = {
    "gzip-members": in_members(gzip.compress),
    "zstd-members": in_members(zstandard.compress),
    "bom": b"\xef\xbb\xbf" + CLEAN,
    "bom-in-gzip": gzip.compress(b"\xef\xbb\xbf" + CLEAN),
    "crlf": CLEAN.replace(b"\n", b"\r\n"),
    "utf-16": CLEAN.decode().encode("utf-16"),
    "indented-utf-8": json.dumps(json.loads(CLEAN), indent=4, ensure_ascii=False).encode(),
    "base-last": json.dumps(dict(reversed(json.loads(CLEAN).items()))).encode(),
    "bare-array-from-the-epoch": from_the_epoch(),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_reads_as_the_clean_file(rig, form):
    rig.tlens("import", "--run", "clean", rig.write("clean.json", CLEAN))
    done = rig.tlens("import", "--run", "other", rig.write("saved.txt", FORMS[form]))
    assert done.stderr == ""
    clean, other = (rig.json("query", "--run", run, "--by", "site") for run in ("clean", "other"))
    assert json.dumps(other["kernels"]).replace('"other", "start', '"clean", "start') == json.dumps(
        clean["kernels"]
    )
    run = rig.run("--run", "other")
    assert (run["start_ns"], run["end_ns"]) == (BASE_NS + 1000, BASE_NS + 1_451_000 + 30_030)
    assert run["state"] == "complete"


@pytest.mark.measures_memory
@pytest.mark.slow
def test_a_2_gb_trace_is_streamed_in_256_mb(rig):
    repeats = 10 if rig.sanitized else 1400  # A sanitizer's own memory would hide the import's.
    head, events, tail = trace(series(10_000)).partition(b"[\n")
    block = tail.removesuffix(b"\n]}\n") + b",\n"
    # A child's peak starts from its parent's size, so the parent has to be a small one.
    peak = "from os import *; from sys import argv\n"
    peak += "print(wait4(spawnv(P_NOWAIT, argv[1], argv[1:]), 0)[2].ru_maxrss)"
    process = rig.spawn(sys.executable, "-c", peak, rig.bin / "tlens", "import", "-")
    process.stdin.buffer.write(head + events)
    for _ in range(repeats):
        process.stdin.buffer.write(block)
    process.stdin.buffer.write(b"{}]}")
    peak_bytes = 1024 * int(process.communicate()[0].split()[-1])
    assert rig.launches() == {"k": repeats * 10_000}
    assert rig.sanitized or (repeats * len(block) > 2e9 and peak_bytes < 256e6)


def test_launches_without_timing_are_counted_and_nothing_more(rig):
    untimed = [kernel("k", 0, 5), kernel("k", 9e9, 0), kernel("k", 9e9, -3), kernel("k", 9e9, None)]
    done = rig.tlens("import", rig.write("t.json", trace([*untimed, kernel("k", 100, 7)])))
    assert "4 launches have no usable time" in done.stderr
    [row] = rig.json("query")["kernels"]
    assert (row["launches"], row["untimed"], row["total_ns"], row["p50_ns"]) == (5, 4, 7000, 7000)
    assert (rig.run()["start_ns"], rig.run()["end_ns"]) == (BASE_NS + 100_000, BASE_NS + 107_000)


def test_one_pid_on_two_hosts_is_two_sources(rig):
    events = [kernel("launch", cat="cuda_runtime") | {"pid": 42}, *series(5)]
    for host in ("a", "b"):
        rig.write(f"traces/{host}/t.json", trace(events, host_name=host))
    rig.tlens("import", "traces")
    sources = [summary["source"] for summary in rig.run()["sources"]]
    assert {(s["host"], s["pid"], s["rank"]) for s in sources} == {("a", 42, None), ("b", 42, None)}
    assert rig.launches() == {"k": 10}


def test_importing_again_changes_nothing(rig):
    rig.tlens("import", "--run", "r", "--shift-to-now", rig.write("t.json", CLEAN))
    before = rig.run(), rig.json("query")
    renamed = rig.write("copy.gz", gzip.compress(CLEAN))
    again = rig.json("import", "--run", "r", "--shift-to-now", "t.json", renamed)
    assert [file["outcome"] for file in again["files"]] == ["already_imported"] * 2
    assert (rig.run(), rig.json("query")) == before


def test_shifting_keeps_ranks_in_step(rig):
    for rank in (0, 1):
        rig.write(f"traces/{rank}.json", trace(series(3, start=1 + 500 * rank), rank))
    rig.tlens("import", "--shift-to-now", "traces")
    first, second = rig.run("--since", "10m")["sources"]
    assert second["start_ns"] - first["start_ns"] == 500_000


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (gzip.compress(b" \n"), "it is empty"),
        (b"name,time\n", "it is not JSON"),
        (b'{"a": 1}', "no trace events"),
        (b"PK\x03\x04", "packed with zip, and is cut off"),
        (CLEAN + CLEAN, "several traces"),
        (gzip.compress(CLEAN)[:-8] + b"\x01" * 8, "gzip data is damaged"),
    ],
    ids=range(7),
)
def test_an_unusable_file_is_named_and_the_rest_is_kept(rig, content, reason):
    rig.write("traces/bad", content)
    rig.write("traces/good", trace(series(4)))
    assert reason in rig.tlens("import", "traces/bad", code=2).stderr
    assert rig.json("runs")["runs"] == []
    assert "traces/bad: not imported" in rig.tlens("import", "traces").stderr
    assert rig.launches() == {"k": 4}


def test_a_trace_of_the_cpu_alone_says_so(rig):
    done = rig.tlens("import", rig.write("t.json", trace([kernel("aten::mm", cat="cpu_op")])))
    assert "holds no GPU work" in done.stderr


def test_a_run_cannot_change_its_job(rig):
    rig.tlens("import", "--job", "a", "--run", "r", rig.write("a.json", trace(series(1))))
    other = rig.write("b.json", trace(series(2)))
    done = rig.tlens("import", "--job", "b", "--run", "r", other, code=2)
    assert "belongs to job a" in done.stderr
    assert rig.launches() == {"k": 1}
