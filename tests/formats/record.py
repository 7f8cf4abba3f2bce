"""Records one run in each format, for test_formats.py. A recording is never made again.

python tests/formats/record.py BUILD NEW.tar.xz

Paths and the host's name go into it, so run it where they are neutral.
"""

import pathlib
import socket
import sys
import tarfile
import threading

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))

from rig import ROOT, Rig, wait_for

JOB = """
    import tlens, torch
    from tlens import _capture
    @triton.jit
    def fill(x, BLOCK: tl.constexpr):
        tl.store(x + tl.arange(0, BLOCK), 1.0)
    for step in range(10):
        with torch.profiler.record_function("forward"):
            fill[(4,)](Tensor(64), 64)
            gpu.launch("gemm", 50_000 + 1001 * step, 30, grid=8)
        gpu.launch("", 700, kind=gpu.COPY, bytes=4096)
        tlens.step()
    gpu.cupti().fake_drop(3)
    place = {"kernel": "fill", "file": __file__, "line": 9}
    _capture.report("finding", {"kind": "race", "count": 2, **place})
"""


def record_frames(rig, path):
    """Of the one process that connects as a source."""
    heard = []
    with socket.create_server(str(path), family=socket.AF_UNIX) as listener:
        reader = threading.Thread(
            target=lambda: heard.append(listener.accept()[0].makefile("rb").read())
        )
        reader.start()
        library = rig.build / "lib/tlens/libtlens_capture.so"
        env = {"TLENS_AGENT": path, "CUDA_INJECTION64_PATH": library, "TLENS_JOB": "train"}
        env |= {"PYTHONPATH": library.parent / "python", "TLENS_RUN": "first", "RANK": 0}
        rig.call(*rig.triton_job(JOB), env=env | {"TLENS_LABELS": "commit=3f2a9c1"})
        reader.join()
    return heard[0]


def record(rig, tar):
    def keep(name, path):
        def anonymous(entry):
            is_left_out = pathlib.Path(entry.name).name.startswith(("lock", "LOG"))
            entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
            return None if is_left_out else entry

        tar.add(path, name, filter=anonymous)

    frames = record_frames(rig, rig.dir / "tap.sock")
    keep("frames", rig.write("frames", frames))
    rig.collector().stop()
    agent = rig.agent()
    with socket.socket(socket.AF_UNIX) as source:
        source.connect(rig.env["TLENS_AGENT"])
        source.sendall(frames)
        source.shutdown(socket.SHUT_WR)
        source.recv(1)
    agent.stop()
    keep("spool", rig.dir / "spool")
    for path in rig.spooled():
        keep(f"stream/{path.stem}", rig.write("batch", path.read_bytes()[16:]))

    collector = rig.collector(rig.env["TLENS_SERVER"])
    agent = rig.agent()
    wait_for(lambda: not rig.spooled())
    agent.stop()
    collector.stop()
    collector = rig.collector()
    rig.tlens("pin", "first")
    rig.tlens("import", "--run", "checked", ROOT / "recordings/sanitizer/memcheck-triton.txt")
    [found] = rig.json("findings", "--run", "checked")["findings"]
    rig.tlens("findings", "mute", found["id"], "--reason", "known")
    assert rig.json("alerts", "--all")["alerts"]
    rig.tlens("backup", "backup")
    rig.tlens("export", "--run", "first", "--archive", "--output", "archive")
    rig.tlens("pin", "checked")  # This is in the write-ahead log alone.
    collector.kill()
    for name, path in (("backup", "backup"), ("archive", "archive"), ("database", "served")):
        keep(name, rig.dir / path)


if __name__ == "__main__":
    with Rig(pathlib.Path(sys.argv[1]).resolve()) as rig, tarfile.open(sys.argv[2], "x:xz") as tar:
        record(rig, tar)
