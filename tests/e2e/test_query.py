"""`tlens query` and `tlens runs`: filters, groups, sorting and how tables are printed."""

import csv
import io
import json

import pytest

from rig import Rig
from traces import BASE_NS, kernel, series, trace

pytestmark = pytest.mark.quick

HOUR_US = 3600 * 10**6
GELU = "void at::native::vectorized_elementwise_kernel<8, at::native::GeluCUDAKernelImpl>(int)"


@pytest.fixture(scope="module")
def stored(build):
    """Two runs of one job an hour apart, the second on two ranks, and a run of another job."""
    with Rig(build) as rig:
        first = [*series(10, "matmul_kernel", 20), *series(5, "nvjet_tst", 100, 2000, 200)]
        first += [kernel(GELU, 5000, 0.3), kernel("Memcpy HtoD", 6000, cat="gpu_memcpy", bytes=64)]
        naming = ["--job", "llama", "--label"]
        rig.tlens("import", *naming, "commit=a", "--run", "one", rig.write("1", trace(first)))
        for rank in (0, 1):
            events = series(10, "matmul_kernel", 30 + rank, HOUR_US, 10 * 10**6)
            path = rig.write("2", trace(events, rank, host_name=f"node{rank}"))
            rig.tlens("import", *naming, "commit=b", "--run", "two", path)
        path = rig.write("3", trace(series(7, "softmax", 1, 24 * HOUR_US)))
        rig.tlens("import", "--job", "bert", "--run", "three", path)
        yield rig


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("--kernel MATMUL", {"matmul_kernel": 30}),
        ("--class matmul", {"matmul_kernel": 30, "nvjet_tst": 5}),
        ("--job bert", {"softmax": 7}),
        ("--run one --kernel mat", {"matmul_kernel": 10}),
        ("--label commit=b", {"matmul_kernel": 20}),
        ("--label commit --class reduction", {}),
        ("--host node1", {"matmul_kernel": 10}),
        ("--rank 0", {"matmul_kernel": 10}),
        ("--since 2026-03-15", {"softmax": 7}),
        ("--since 2026-03-14T14:00:20+01:00 --until 2026-03-14T13:00:50Z", {"matmul_kernel": 6}),
        ("--by class", {"matmul": 35, "reduction": 7, "elementwise": 1}),
        ("--by run", {"one": 16, "two": 20, "three": 7}),
        ("--by rank --job llama", {"0": 10, "1": 10, "none": 16}),
        ("--by host --run two", {"node0": 10, "node1": 10}),
        ("--by time --step 1m --run two", {"2026-03-14T13:00:00Z": 12, "2026-03-14T13:01:00Z": 8}),
    ],
)
def test_filters_and_groups(stored, args, expected):
    assert stored.launches(*args.split()) == expected


def test_names_are_sorted_as_they_are_shown(rig):
    names = ["void z::add<int>(int)", "k2", "k10", "void a::mul<int>(int)", "nvjet"]
    rig.tlens("import", rig.write("t.json", trace([kernel(name, 1) for name in names[::-1]])))
    assert list(rig.launches("--sort", "name")) == names


def test_sorting_and_limits(stored):
    assert list(stored.launches()) == ["matmul_kernel", "nvjet_tst", "softmax", GELU]
    assert list(stored.launches("--sort", "p50", "--limit", 1)) == ["nvjet_tst"]
    assert list(stored.launches("--sort", "launches", "--reverse", "--limit", 1)) == [GELU]
    assert "1 of 4 rows" in stored.tlens("query", "--limit", 1).stderr


def test_a_row_has_its_share_and_trend(stored):
    [row] = stored.json("query", "--job", "llama", "--kernel", "matmul")["kernels"]
    assert row["total_ns"] == 810_000
    assert row["share"] == pytest.approx(810 / 1310.3)
    trend = [(point["run"], point["mean_ns"]) for point in row["trend"]]
    assert trend == [("one", 20_000), ("two", 30_500)]


def test_a_trend_leaves_out_the_slivers_at_the_ends_of_a_run(rig):
    steady = series(30, "matmul_kernel", 20, 10 * 10**6, 10**6)
    events = [kernel("matmul_kernel", 9 * 10**6, 90), *steady, kernel("matmul_kernel", 41e6, 2)]
    rig.tlens("import", rig.write("trace", trace(events)))
    [row] = rig.json("query")["kernels"]
    assert [point["mean_ns"] for point in row["trend"]] == [20_000] * 3


def test_copies_are_counted_apart(stored):
    answer = stored.json("query", "--run", "one")
    assert [(row["name"], row["bytes"]) for row in answer["copies"]] == [("Memcpy HtoD", 64)]
    assert answer["searched_ns"] == 700_300
    assert "Memcpy" in stored.tlens("query", "--copies").stdout


def test_a_name_says_how_much_of_its_class_it_left_out(stored):
    note = stored.tlens("query", "--run", "one", "--kernel", "matmul").stderr
    assert "leaves out 71.4 % of class matmul" in note
    assert "such as nvjet_tst. Try --class matmul" in note


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        ("--kernel matmlu", "Near names of kernels: matmul_kernel"),
        ("--job lama", "Near names for --job: llama"),
        ("--run thre", "Near names for --run: three"),
        ("--job llama --kernel softmax", "outside these filters, in: three"),
        ("--job bert --until 2020-01-01", "Runs outside that time: three"),
    ],
)
def test_an_empty_answer_says_what_was_searched_and_what_to_try(stored, args, hint):
    done = stored.tlens("query", *args.split())
    assert done.stdout == ""
    assert args.split()[1] in done.stderr.splitlines()[0]
    assert hint in done.stderr


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("query --since yesterday", "--since: 'yesterday' is not a time; write it like"),
        ("query --since 1h --until 2h", "is not after"),
        ("query --by gpu", "cannot group by 'gpu'; use kernel,"),
        ("query --class gemms", "is not a class"),
        ("query --kernle x", "did you mean --kernel?"),
        ("query --kernel", "--kernel needs a value"),
        ("query --json --csv", "not both"),
        ("query --run a/b", "cannot name a run"),
        ("qeury", "did you mean `tlens query`?"),
        ("import absent.json", "absent.json: No such file"),
    ],
)
def test_a_mistake_is_explained(stored, args, words):
    done = stored.tlens(*args.split(), code=2)
    assert done.stdout == ""
    assert words in done.stderr


@pytest.mark.parametrize("command", ["query", "query --by site", "runs", "runs --sources"])
def test_tables_fit(stored, command):
    for width in (60, 80, 120):
        lines = stored.tlens(*command.split(), env={"COLUMNS": width}).stdout.splitlines()
        assert len(lines) > 3
        assert max(map(len, lines)) <= width


def test_a_table_has_short_names_and_readable_units(stored):
    last = stored.tlens("query").stdout.splitlines()[-1]
    assert last.startswith("vectorized_elementwise_kernel<GeluCUDAKernelImpl> ")
    assert "300 ns" in last
    assert "<0.1 %" in last


def test_runs_are_listed_newest_first(stored):
    rows = list(csv.DictReader(io.StringIO(stored.tlens("runs", "--csv").stdout)))
    assert [(row["name"], row["launches"]) for row in rows] == [
        ("three", "7"),
        ("two", "20"),
        ("one", "16"),
    ]
    assert (rows[2]["start_ns"], rows[2]["labels"]) == (str(BASE_NS + 1000), "commit=a")


def test_names_stay_text(rig):
    name = '=HYPERLINK("x", "y")\x1b[2J\u202e'
    rig.tlens("import", "--job", "@job\x1b", rig.write("t.json", trace([kernel(name)])))
    assert rig.launches() == {name: 1}
    [row] = csv.DictReader(io.StringIO(rig.tlens("query", "--csv").stdout))
    assert row["name"].startswith('\'=HYPERLINK("x", "y")')
    for command in (["query"], ["query", "--json"], ["runs"], ["runs", "--csv"]):
        assert not {"\x1b", "\u202e"} & set(rig.tlens(*command).stdout)


def import_triton_run(rig, run, operation, launches):
    """Launches of a kernel whose name says nothing and, unless `operation` is None, its TTIR."""
    paths = [rig.write("t.json", trace(series(launches, "step"), rank=0))]
    if operation:
        ttir = f"module {{\n  tt.func public @step() {{\n    %y = {operation} %x\n  }}\n}}\n"
        payload = {"metadata": {"name": "step", "hash": operation.encode().hex().ljust(64, "0")}}
        payload["file_content"] = {"step.ttir": ttir}
        event = {"event_type": "compilation", "pid": 1, "stack": [], "payload": payload}
        paths.append(rig.write("log.ndjson", json.dumps(event) + "\n"))
    rig.tlens("import", "--job", "j", "--run", run, *paths)


def test_a_triton_kernel_is_classed_by_the_ir_of_its_own_run(rig):
    import_triton_run(rig, "bare", None, 1)
    import_triton_run(rig, "dot", "tt.dot", 2)
    import_triton_run(rig, "sum", "tt.reduce", 4)
    rig.tlens("import", "--run", "blas", rig.write("t.json", trace(series(8, "nvjet", 10), rank=0)))
    assert rig.launches("--by", "class") == {"other": 1, "matmul": 10, "reduction": 4}
    assert rig.launches() == {"step": 7, "nvjet": 8}
    assert rig.json("query", "--run", "sum")["kernels"][0]["class"] == "reduction"

    for runs in (0, 64):  # With more, the index by kernel chooses which are read.
        for i in range(runs):
            rig.tlens("import", "--run", i, rig.write("t.json", trace([kernel("gelu")])))
        assert rig.launches("--class", "matmul") == {"step": 2, "nvjet": 8}
        assert rig.launches("--class", "other") == {"step": 1}
        for word, share, largest in (("nvjet", 20, "step"), ("step", 80, "nvjet")):
            note = rig.tlens("query", "--kernel", word).stderr
            assert f"leaves out {share}.0 % of class matmul" in note
            assert f"such as {largest}." in note


def test_the_index_by_kernel_gives_the_answer_of_a_full_read(rig):
    for i in range(70):
        events = [kernel(["nvjet", "my_matmul", "softmax"][i % 3], 1 + i * HOUR_US, i + 1)]
        rig.tlens("import", "--job", "j", "--run", i, rig.write("t.json", trace(events, rank=0)))
    indexed, full = (rig.json("query", "--kernel", "matmul", *more) for more in ([], ["--rank", 0]))
    assert indexed["kernels"][0]["launches"] == 23
    assert json.dumps(indexed | {"filter": None}) == json.dumps(full | {"filter": None})


def test_a_row_of_many_kernels_has_the_quantiles_of_all_their_launches(rig):
    for rank in (0, 1):
        durations = [(rank + 1) * (10 + i) for i in range(1001)]
        events = [kernel(f"k{i % 50}", 3000 * i, us) for i, us in enumerate(durations)]
        rig.tlens("import", "--run", "wide", rig.write(f"{rank}", trace(events, rank)))
    rows = rig.json("query", "--by", "rank")["kernels"]
    assert [row["p50_ns"] for row in rows] == pytest.approx([510e3, 1020e3], rel=0.003)
    assert [row["p99_ns"] for row in rows] == pytest.approx([1000e3, 2000e3], rel=0.003)
