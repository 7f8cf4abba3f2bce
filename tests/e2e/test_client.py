"""The Python client: the manual's example, and each way of reaching a collector."""

import json
import re
import sys

from rig import ROOT
from test_docs import FENCED
from test_teams import serve

# Without site-packages, so it has only the standard library.
ASK_ALL = """
import json, sys, typing, warnings, tlens
assert not {"tlens.client", "subprocess", "http.client"} & set(sys.modules)
from tlens.client import Error

def refusal(call):
    try:
        call()
    except (Error, TypeError, ValueError) as error:
        return str(error)

def ask_all(server, token):
    lens = tlens.connect(server, token=token, credentials="c/client")
    tables = {
        "runs": lens.runs(job="block", labels={"commit": "a"}, since="1970-01-02T00:00Z"),
        "query": lens.query("matmul", by="rank, kernel", run="after", until="0s"),
        "operators": lens.operators(by=["operator", "module"], run="-llama", limit=3),
        "diff": lens.diff(["commit=a", "2001-01-01.."], "after"),
        "why": lens.why("-llama"),
        "idle": lens.idle("-llama"),
        "regressions": lens.regressions(job="block"),
        "findings": lens.findings(),
    }
    for name, table in tables.items():
        assert table and set(table._columns) <= set(table[0]), name
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        assert lens.query(run="aftre") == []
    return {name: table.answer for name, table in tables.items()} | {
        "warned": [(str(it.message), it.filename) for it in warned],
        "no run": refusal(lambda: lens.diff("before", "absent")),
        "no filter": refusal(lambda: lens.runs(jobs="block")),
        "no time": refusal(lambda: lens.runs(since="yesterday")),
        "no token": refusal(tlens.connect(server, token="wrong", credentials="c/client").runs),
        "other team": refusal(
            tlens.connect(server, token=token, credentials="c/client", team="speech").runs
        ),
        "not trusted": refusal(tlens.connect(server, token=token).runs),
    }

print(json.dumps([ask_all(server, sys.argv[1]) for server in sys.argv[2:]]))
"""


def python(rig, *args, path=()):
    folders = ":".join(map(str, [rig.build / "lib/tlens/python", *path]))
    env = {"PYTHONPATH": folders, "PATH": f"{rig.bin}:{rig.env['PATH']}"}
    return rig.call(sys.executable, *args, env=env)


def test_the_manuals_example_runs_on_the_embedded_collector(rig):
    section = (ROOT / "docs/export.md").read_text().split("## The Python client")[1]
    (_, commands), (_, example) = FENCED.findall(section)[:2]
    (rig.dir / "recordings").symlink_to(ROOT / "recordings")
    rig.call("bash", "-ec", commands, env={"PATH": f"{rig.bin}:{rig.env['PATH']}"})
    done = python(rig, "-c", example, path=[ROOT / ".deps/frames"])
    [matmuls] = rig.json("query", "--run", "after", "--by", "class", "--class", "matmul")["kernels"]
    assert re.search(rf"^matmul +{matmuls['total_ns']}$", done.stdout, re.M)
    assert re.search(r"^regressed .*\nmatmul_kernel 1\.\d+ .*num_stages 3 → 1", done.stdout, re.M)
    assert done.stderr == ""


def test_the_command_and_the_page_give_the_same_answers_over_tls(rig, api):
    collector = serve(rig, api)
    for args in [
        ["--job", "block", "--run", "before", "--label", "commit=a", "job/same-01"],
        ["--job", "block", "--run", "after", "job/matmul-stages"],
        ["--job", "llama", "--run=-llama", "llama/eager-cpu-events"],
        ["--job", "check", "--run", "checked", "sanitizer/racecheck.txt"],
    ]:
        collector.tlens("vision", "import", *args[:-1], ROOT / "recordings" / args[-1])
    expected = collector.json("vision", "diff", "before", "after")
    del rig.env["TLENS_CREDENTIALS"], rig.env["TLENS_SERVER"]
    servers = [collector.daemon.address, collector.url]
    printed = python(rig, "-S", "-c", ASK_ALL, collector.tokens["vision"], *servers).stdout

    by_command, by_page = json.loads(printed)
    for answers in (by_command, by_page):
        assert answers["diff"] == expected
        assert [run["name"] for run in answers["runs"]["runs"]] == ["before"]
        assert answers["warned"] == [["tlens: nothing matched; for the run, try after", "<string>"]]
        assert "there is no run 'absent'" in answers["no run"]
        assert "there is no filter 'jobs'" in answers["no filter"]
        assert "is not a time" in answers["no time"]
        assert "is unknown" in answers.pop("no token")
        assert "speech" in answers.pop("other team")
        assert re.search("certificate|trust", answers.pop("not trusted"))
        del answers["query"]["filter"]["until_ns"]
    assert by_command == by_page
