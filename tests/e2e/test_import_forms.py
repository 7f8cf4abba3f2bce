"""Tests importing logs and profiles as people save them, and files with unusual contents.

test_import.py covers traces.
"""

import json

import pytest
import zstandard

from rig import ROOT
from traces import kernel, series, trace

pytestmark = pytest.mark.quick

RECORDINGS = ROOT / "recordings"

FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank-lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "trailing-spaces": lambda text: text.replace("\n", " \t\n"),
    "no-last-newline": str.rstrip,
}


def tritonparse_log():
    with zstandard.open(min(RECORDINGS.glob("tritonparse/raw/*")), "rt") as file:
        return "".join(file.readlines()[:6])


def lines_of(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize(
    "read",
    [tritonparse_log, (RECORDINGS / "proton/matmul.hatchet").read_text],
    ids=["tritonparse", "hatchet"],
)
def test_a_saved_copy_is_known_for_the_same_file(rig, read):
    rig.tlens("import", "--run", "r", rig.write("clean", read()))
    copies = [rig.write(name, form(read())) for name, form in FORMS.items()]
    files = rig.json("import", "--run", "r", *copies)["files"]
    outcomes = {name: (it["outcome"], it["skipped"]) for name, it in zip(FORMS, files, strict=True)}
    assert outcomes == dict.fromkeys(FORMS, ("already_imported", 0))


@pytest.mark.parametrize("name", ["memcheck-cuda.txt", "memcheck-cuda.xml", "device-assert.txt"])
def test_a_saved_report_gives_the_same_findings(rig, name):
    def findings(run, content):
        rig.tlens("import", "--job", run, "--run", run, rig.write(f"{run}/{name}", content))
        rows = rig.json("findings", "--run", run)["findings"]
        return [
            [row[key] for key in ("kind", "kernel", "line", "message", "count")] for row in rows
        ]

    text = (RECORDINGS / "sanitizer" / name).read_text()
    clean = findings("clean", text)
    assert clean
    for run, form in FORMS.items():
        assert findings(run, form(text)) == clean, run


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_torn_line_is_named_whatever_ends_lines(rig, ending):
    launch = json.dumps({"event_type": "launch", "name": "k"})
    log = ending.join([launch, "", "\0" + launch, "\0\0" + launch[9:], launch, ""])
    assert (
        "skipped 1 event; the first is on line 4" in rig.tlens("import", rig.write("l", log)).stderr
    )


def test_pythons_nan_and_infinity_cost_no_event(rig):
    values = [float(word) for word in ("nan", "inf", "-inf")]
    launches = [
        {"event_type": "launch", "name": "k", "extracted_args": {"fill": {"value": value}}}
        for value in values
    ]
    log = rig.write("log", lines_of(*launches))
    events = rig.write("t.json", trace([kernel("k", occupancy=value) for value in values]))
    files = rig.json("import", log, events)["files"]
    assert [(file["skipped"], file["launches"]) for file in files] == [(0, 0), (0, 3)]


def test_a_gpu_whose_name_is_null_has_none(rig):
    content = trace(series(1), deviceProperties=[{"id": 0, "name": None}])
    rig.tlens("import", rig.write("t.json", content))
    assert rig.run()["sources"][0]["source"]["gpus"][0]["model"] == ""


def test_a_call_stack_among_torchs_launches_loses_none(rig):
    events = [kernel("k", correlation=5), kernel("k", 50, call_stack=["ROOT", "step", "k"])]
    rig.tlens("import", rig.write("t.json", trace(events)))
    assert rig.launches() == {"k": 2}


def test_very_deep_annotations_keep_the_outermost_and_the_innermost(rig):
    depth = 500
    events = [kernel(f"s{i}", 1 + i, 2 * (depth - i), cat="user_annotation") for i in range(depth)]
    events.append(kernel("launch", depth + 1, cat="cuda_runtime", correlation=1))
    rig.tlens("import", rig.write("t.json", trace([*events, kernel("k", 9000, correlation=1)])))
    [row] = rig.json("query", "--by", "scope")["kernels"]
    assert row["scope"] == " > ".join(f"s{i}" for i in [*range(15), depth - 1])


def test_a_leak_is_put_down_to_a_fault_only_on_the_ranks_that_had_one(rig):
    def report(rank, headline, function):
        return (
            f"[rank{rank}]: ========= {headline}\n[rank{rank}]: =========     at {function}+0x1\n"
        )

    log = "".join(report(rank, "Invalid __global__ read of size 4", "bad") for rank in (0, 1, 1))
    log += "".join(report(rank, "Leaked 8 bytes", "explained") for rank in (0, 1))
    log += "".join(report(rank, "Leaked 8 bytes", "leaky") for rank in (1, 2))
    rig.tlens("import", rig.write("log", log))
    found = {row["kernel"]: row["ranks"] for row in rig.json("findings")["findings"]}
    assert found == {"bad": [0, 1], "leaky": [1, 2]}


def test_an_endless_tag_ends_a_report_and_keeps_what_came_before(rig):
    text = (RECORDINGS / "sanitizer/memcheck-cuda.xml").read_text()
    text = text.replace("</record>", f"</record><note a='{'x' * 5_000_000}'/>", 1)
    [file] = rig.json("import", rig.write("r.xml", text))["files"]
    assert (file["cut_off"], file["findings"]) == (True, 1)
