"""Tests how sizes, shapes and scopes are shown for a kernel whose size changes in every step."""

import csv
import io

import pytest

from rig import Rig
from traces import call, host_range, kernel, trace

pytestmark = pytest.mark.quick

STEPS = 2000


@pytest.fixture(scope="module")
def ragged(build):
    events = []
    for step in range(STEPS):
        rows, ts = 1024 + step, 1000 * (step + 1)
        events += [
            host_range("forward", ts, 50),
            call(step + 1, ts + 1),
            kernel("norm", ts + 100, 10, rows, correlation=step + 1),
            kernel("gemm", ts + 200, 20, 132),
            kernel("Memcpy HtoD", ts + 300, 5, cat="gpu_memcpy", bytes=1024 * rows),
        ]
    with Rig(build) as rig:
        rig.tlens("import", rig.write("t.json", trace(events)))
        yield rig


def test_a_range_of_sizes_gives_its_bounds(ragged):
    rows = ragged.json("query", "--by", "site", "--kernel", "norm")["kernels"]
    assert sum(row["total_ns"] for row in rows) == STEPS * 10_000
    top = rows[0]
    assert (top["site"]["size_min"], top["site"]["size_max"]) == (2048, 4095)
    assert top["launches"] == 1024 + STEPS - 2048
    assert "2048 to 4095 blocks" in ragged.tlens("query", "--by", "site").stdout
    assert "2048 to 4095 blocks" in ragged.tlens("show", "norm").stdout
    assert "2.00 MiB to 4.00 MiB" in ragged.tlens("query", "--by", "site", "--copies").stdout
    text = ragged.tlens("query", "--by", "site", "--kernel", "norm", "--csv").stdout
    assert next(csv.DictReader(io.StringIO(text)))["site.size_max"] == "4095"


def test_shapes_say_that_they_vary(ragged):
    answer = ragged.json("query", "--by", "shape")
    assert "(varies; 2048 to 4095 blocks)" in {row["shape"] for row in answer["kernels"]}
    assert answer["copies"][0]["shape"] == "(varies; 2097152 to 4194303 bytes)"


def test_scopes_outlast_exact_sizes(ragged):
    assert ragged.launches("--by", "scope") == {"forward": STEPS, "none": STEPS}
