"""Tests that secrets in a job's variables and arguments are neither spooled nor stored.

Also tests that its source and IR can be kept on the node.
"""

import gzip

import pytest
import zstandard

from rig import ROOT, wait_for

ZSTD_FRAME = b"\x28\xb5\x2f\xfd"
STRAY = """import torch, triton, triton.language as tl
@triton.jit
def stray(x):
    recipe = tl.load(x + tl.arange(0, 8))
stray[(1,)](torch.zeros(4))
"""


def readable(data):
    """The bytes, and those of every zstd frame in them."""
    frames = [ZSTD_FRAME + rest for rest in data.split(ZSTD_FRAME)[1:]]
    return data + b"".join(
        zstandard.ZstdDecompressor().decompressobj().decompress(frame) for frame in frames
    )


@pytest.mark.plain_only
def test_secrets_in_variables_and_arguments_are_neither_spooled_nor_stored(rig):
    collector = rig.collector()
    collector.stop()
    rig.agent()
    job = rig.triton_job("""
        @triton.jit
        def fill(x):
            tl.store(x, 1)
        fill[(1,)](Tensor(4))
    """)
    names = ["HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "NCCL_SECRET", "TRITON_API_KEY", "TLENS_TOKEN"]
    env = {name: f"hunter2-{name}" for name in names} | {"NCCL_ALGO": "plain-to-see"}
    words = ["--token", "hunter2-a", "--api-key=hunter2-b", "https://ada:hunter2-c@example.com/x"]
    rig.tlens("run", "--run", "r", *job, *words, env=env)
    spooled = b"".join(readable(path.read_bytes()) for path in rig.spooled())
    rig.collector(collector.address)
    wait_for(lambda: not rig.spooled())
    rig.tlens("export", "--run", "r", "--archive", "--output", "r.tlens.gz")
    logged = b"".join(path.read_bytes() for path in rig.dir.glob("served/db/*.log"))
    for kept in (spooled, logged, readable(gzip.decompress((rig.dir / "r.tlens.gz").read_bytes()))):
        assert b"plain-to-see" in kept
        assert b"hunter2" not in kept


@pytest.mark.plain_only
@pytest.mark.parametrize("asker", [None, "agent", "job"])
def test_source_and_ir_can_be_kept_on_the_node(rig, asker):
    withheld = asker is not None
    rig.collector()
    rig.agent(*["--withhold-source"] * (asker == "agent"))
    rig.env["TLENS_WITHHOLD_SOURCE"] = int(withheld)
    job = rig.triton_job("""
        @triton.jit
        def fill(x, BLOCK: tl.constexpr):
            recipe = tl.arange(0, BLOCK)
            tl.store(x + recipe, recipe)
        @triton.jit
        def broken(x):
            tl.store(x, tl.arange(0, 3))  # recipe
        fill[(1,)](Tensor(64), int(sys.argv[1]))  # recipe
        try:
            broken[(1,)](Tensor(4))
        except Exception:
            pass
    """)
    for block in (32, 64):
        rig.tlens(
            "run",
            "--run",
            f"block-{block}",
            *job,
            block,
            env={"TLENS_WITHHOLD_SOURCE": int(asker == "job")},
        )
    rig.tlens("import", "--run", "log", ROOT / "recordings/tritonparse/raw")
    stray = rig.write("stray.py", STRAY)
    rig.tlens("sanitize", "--run", "check", "python", stray)

    for run in ("block-32", "log", "check"):
        rig.tlens("export", "--run", run, "--archive", "--output", f"{run}.tlens.gz")
    stored = b"".join(readable(gzip.decompress(path.read_bytes())) for path in rig.dir.glob("*.gz"))
    assert [text in stored for text in (b"recipe", b"tt.func", b"tl.load")] == [not withheld] * 3
    [kernel] = rig.json("diff", "block-32", "block-64")["kernels"]
    assert "BLOCK 32 → 64" in kernel["causes"]
    [finding] = rig.json("findings", "--run", "check")["findings"]
    assert (finding["kernel"], finding["line"]) == ("stray", 4)
    for command in (["show", "fill"], ["findings", finding["id"]], ["compiles"]):
        rig.tlens(*command)
    for command in ("ir", "repro"):
        shown = rig.tlens(command, "fill", code=2 * withheld)
        assert ("--withhold-source" in shown.stderr) == withheld
