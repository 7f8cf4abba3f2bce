"""What a job was started with stays with the job."""

import gzip

import pytest
import zstandard

from rig import wait_for

ZSTD_FRAME = b"\x28\xb5\x2f\xfd"


def readable(data):
    """The bytes, and those of every zstd frame in them."""
    frames = [ZSTD_FRAME + rest for rest in data.split(ZSTD_FRAME)[1:]]
    return data + b"".join(
        zstandard.ZstdDecompressor().decompressobj().decompress(frame) for frame in frames
    )


@pytest.mark.mostly_python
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
