"""Tests importing TileLens's .tvz files, as the real TileLens saves them."""

import zipfile

import pytest

from rig import ROOT

SAMPLES = ROOT.parent / "shared/samples"

SAVE = """
import numpy as np, tilelens, torch
from tilelens.clients import Sanitizer
from tilelens.core import data, trace_io
from tilelens.core.trace import launches
from kernels_to_check import copy, matmul, unmasked

traced = tilelens.trace("tracer")(copy)
for n in (20, 7):
    x = torch.arange(n, dtype=torch.float16) - 1.5
    traced[(-(-n // 16),)](x, torch.empty_like(x), n, BLOCK=16)
tilelens.save("copy.tvz")

tilelens.clear()
sanitizer = Sanitizer(abort_on_error=False)
tilelens.trace(sanitizer)(unmasked)[(1,)](torch.ones(4), torch.ones(4), 4, BLOCK=8)
launches[0].records = sanitizer.records
tilelens.save("overrun.tvz")

# As the NKI front end records a transfer and a dot.
tilelens.clear()
a, b = torch.arange(6.0).reshape(2, 3), torch.zeros(2, 3)
offsets = np.asfortranarray(np.arange(6).reshape(2, 3) * 4)
moved = data.Transfer(a.data_ptr(), b.data_ptr(), offsets, offsets - 4, "HBM", "SBUF")
dot = data.Dot((2, 3), (3, 2), (2, 2), a.numpy(), a.numpy().T)
launches.append(data.Launch((1,), {a, b}, [data.Grid((0,)), moved, dot]))
large = (torch.arange(6) + 2**60).reshape(2, 3).T
load = data.Load(large.data_ptr(), np.arange(6) * 8, np.ones(6, bool))
launches.append(data.Launch((2,), {large}, [data.Grid((0,)), load]))
tilelens.save("nki.tvz")
"""


def operations(rig, run, launch):
    return rig.json("accesses", "--run", run, "--launch", launch)["trace"]["operations"]


def test_launches_findings_and_transfers_are_read_and_damage_is_refused(rig):
    rig.install_python(triton="3.6.0")
    rig.call("python", rig.write("save.py", SAVE), env={"PYTHONPATH": ROOT / "tests/e2e"})
    for name in ("copy", "overrun", "nki"):
        rig.tlens("import", "--run", name, f"{name}.tvz")
    assert "nothing changed" in rig.tlens("import", "--run", "copy", "copy.tvz").stderr

    launches = rig.json("accesses", "--run", "copy")["launches"]
    numbers = {it["loaded_bytes"]: at + 1 for at, it in enumerate(launches)}
    assert ([it["kernel"] for it in launches], numbers.keys()) == (["copy"] * 2, {40, 14})
    load = operations(rig, "copy", numbers[14])[0]
    assert (load["values"][:3], load["masked"]) == ([-1.5, -0.5, 0.5], list(range(7, 16)))
    trace = rig.json("accesses", "--run", "copy", "--launch", numbers[14])["trace"]
    assert "tl.load(x + at" in trace["listings"][0]["lines"][0]

    [found] = rig.json("findings")["findings"]
    assert (found["kernel"], found["tensor"]["shape"]) == ("unmasked", [4])

    launches = rig.json("accesses", "--run", "nki")["launches"]
    numbers = {it["call"]["grid"][0]: at + 1 for at, it in enumerate(launches)}
    load, store, dot = operations(rig, "nki", numbers[1])
    assert (load["offsets"], store["outside"]) == ([0, 4, 8, 12, 16, 20], [0])
    assert (load["memory"], store["memory"]) == ("HBM", "SBUF")
    assert dot["matrices"][1] == {"shape": [3, 2], "values": [0, 3, 1, 4, 2, 5], "integers": []}
    [strided] = operations(rig, "nki", numbers[2])
    assert strided["integers"] == [str(2**60 + n) for n in (0, 1, 2, 3, 4, 5)]

    whole = (rig.dir / "copy.tvz").read_bytes()
    for content in (whole[:-50], whole[:100] + bytes(50) + whole[150:]):
        assert "damaged" in rig.tlens("import", rig.write("bad.tvz", content), code=2).stderr
    with zipfile.ZipFile(rig.dir / "other.zip", "w") as other:
        other.writestr("trace.json", "{}")
    assert "unpack it first" in rig.tlens("import", "other.zip", code=2).stderr


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="files of earlier releases are not at hand")
def test_files_of_triton_viz_and_of_compute_sanitizer_import(rig):
    paths = [*SAMPLES.glob("tilelens/*.tvz"), *SAMPLES.glob("sanitizer/*.[tx][xm][tl]")]
    assert len(paths) > 10
    for path in paths:
        [file] = rig.json("import", path)["files"]
        assert (file["outcome"], file["skipped"]) == ("imported", 0), path
