"""Tests imports at and past the limits: unreadable files are refused, and omissions reported."""

import json

import pytest

from rig import wait_for
from test_http import ask, page_of
from traces import call, hatchet, host_range, kernel, series, trace

pytestmark = pytest.mark.quick

DEEP = "[" * 600 + "]" * 600
UNREADABLE = {
    "deep": (trace([kernel("k", x="?")]).replace(b'"?"', DEEP.encode()), "more than 512 deep"),
    "nameless": (trace([kernel(None)]), "a launch with no name"),
    "eventless": (trace([]), "nor anything else"),
    "cut": (trace(series(1))[:-30], "cut off"),
    "tritonparse": ('{"event_type": "compilation"}\n', "a compile with no hash"),
    "tritonparse-deep": (f'{{"event_type": "launch", "x": {DEEP}}}\n', "damaged line"),
    "hatchet-idle": (hatchet({}), "nor anything else"),
    "hatchet-deep": (f'[{{"children": {DEEP}}}]', "512 deep"),
    "hatchet-count": (hatchet({"k": (10**11, 10**12)}), "50 billion"),
    "hatchet-time": (hatchet({"k": (10**6, 10**18)}), "3,000 days"),
    "xml-damaged": ("<ComputeSanitizerOutput><record><<<", "damaged"),
    "xml-unknown": ("<ComputeSanitizerOutput><record/></ComputeSanitizerOutput>", "not known"),
}


def test_a_file_of_which_nothing_can_be_read_is_refused_by_every_way_in(rig):
    url = page_of(rig)
    for name, (content, reason) in UNREADABLE.items():
        assert reason in rig.tlens("import", rig.write(f"out/{name}", content), code=2).stderr
        status, answer = ask(url, f"api/v1/import?name={name}", content)
        assert (status, reason in answer["error"]) == (400, True)
    assert rig.json("runs")["runs"] == []

    rig.collector()
    rig.write("out/sound", trace(series(1)))
    agent = rig.agent("--watch", rig.dir / "out", "--watch-interval", "20ms")
    wait_for(lambda: all(f"/{name}: passed over" in agent.log() for name in UNREADABLE))
    wait_for(rig.launches)
    assert rig.run()["name"] == "out-sound"


def test_an_event_too_long_to_hold_costs_only_itself(rig):
    huge = kernel("k" * (70 << 20))
    done = rig.tlens("import", rig.write("t", trace([huge])), code=2)
    assert "more than 32 MiB" in done.stderr
    rig.tlens("import", rig.write("t", trace([huge, *series(3)])))
    assert rig.launches() == {"k": 3}


def test_two_traces_of_the_cpu_alone_are_not_the_same(rig):
    for ts in (1, 2):
        path = rig.write("t", trace([host_range("aten::mm", ts, 5, "cpu_op")]))
        assert rig.json("import", "--run", "r", path)["files"][0]["outcome"] == "imported"


def test_totals_give_the_answers_of_the_launches_that_they_stand_for(rig):
    totals = {"few": (3, 31_000_000_001), "many": (2500, 44_000_001_234), "one": (1, 7)}
    events, at_ns = [], 0
    for name, (count, total_ns) in totals.items():
        for i in range(count):
            ns = total_ns // count + (i < total_ns % count)
            stack = {"call_stack": ["ROOT", name]}
            events.append(kernel(name, f"{at_ns}e-3", f"{ns}e-3") | {"args": stack})
            at_ns += ns
    paths = [rig.write("single", trace(events)), rig.write("summed", hatchet(totals))]
    rig.call("touch", "-r", *paths)  # Both are placed by their date.
    for path in paths:
        rig.tlens("import", "--run", path.name, path)

    def answers(run):
        fields = ("name", "start_ns", "previous_kernel", "launches", "total_ns", "p50_ns", "max_ns")
        rows = [
            [row[field] for field in fields]
            for by in (["site"], ["time", "--step", "10s"])
            for row in rig.json("query", "--run", run, "--by", *by)["kernels"]
        ]
        stored = rig.run("--run", run)
        return rows, [stored[field] for field in ("start_ns", "end_ns", "observed_ns", "busy_ns")]

    assert answers("summed") == answers("single")


def test_totals_of_billions_of_launches_and_of_months_stay_exact(rig):
    totals = {"gemm": (30 * 10**9 + 1, 10**16 + 7), "tiny": (1000, 400)}
    path = rig.write("h", hatchet(totals))
    rig.tlens("import", path)
    rows = rig.json("query")["kernels"]
    assert {row["name"]: (row["launches"], row["total_ns"]) for row in rows} == totals
    assert (rows[1]["untimed"], rig.run()["state"]) == (600, "complete")
    assert rig.json("import", path)["files"][0]["outcome"] == "already_imported"


def nested_scopes():
    scopes = [host_range(f"s{i}", 1 + i, 1000 - 2 * i) for i in range(20)]
    return trace([*scopes, call(1, 100), kernel("k", 110, correlation=1)])


def many_shapes():
    shapes = [{"External id": i + 1, "Input Dims": [[i]]} for i in range(8200)]
    return trace([*(host_range("op", 1, 5, "cpu_op", **args) for args in shapes), kernel("k")])


def deep_traceback():
    frames = "".join(f'  File "train.py", line {i}, in f\n' for i in range(1, 201))
    return f"Traceback (most recent call last):\n{frames}CUDA error: an illegal memory access\n"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (nested_scopes, "scopes between"),
        (many_shapes, "arguments after the first 8,192"),
        (lambda: trace([kernel("k" * 40_000)]), "names over 32 KiB"),
        (deep_traceback, "outer frames"),
        (lambda: "x" * 20_000 + "\nCUDA error: misaligned address\n", "lines over 16 KiB"),
    ],
)
def test_what_is_past_a_limit_is_said_at_the_import_and_in_later_answers(rig, content, words):
    done = rig.tlens("import", "--json", rig.write("file", content()))
    assert words in done.stderr
    assert words in json.loads(done.stdout)["files"][0]["left_out"][0]
    run = rig.run()
    [gap] = run["coverage"]["gaps"]
    assert (run["state"], gap["reason"], words in gap["detail"]) == ("complete", "past_limit", True)
    assert words in " ".join(rig.tlens("query").stderr.split())


def test_a_deep_traceback_keeps_its_innermost_frame(rig):
    rig.tlens("import", rig.write("job.log", deep_traceback()))
    assert rig.json("findings")["findings"][0]["line"] == 200
