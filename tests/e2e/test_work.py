"""The work that a job states with tlens.step()."""

import socket
import struct
import time

from rig import wait_for

HELLO, BYE, STEPS = 1, 6, 13


def varints(data):
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def stored(rig, api):
    """Steps, work and the last unit, as the run's archive has them."""
    rig.tlens("export", "--run", "r", "--archive", "--output", "r.tlens")
    data = (rig.dir / "r.tlens").read_bytes().split(b"\n", 1)[1]
    steps, work, unit = 0, 0, None
    while length := int.from_bytes(data[:8], "big"):
        batch, data = api.Batch.FromString(data[16 : 16 + length]), data[16 + length :]
        unit = {it.key: it.value for it in batch.source.settings}.get("work_unit", unit)
        for window in batch.windows:
            numbers = varints(window.rollups)
            counters = [next(numbers) for _ in range(next(numbers))] + [0] * 8
            steps, work = steps + counters[4], work + counters[6]
    return steps, work, unit


def test_work_is_that_of_the_steps_that_count(rig, api):
    job = rig.job("""
        import fractions, tlens
        for work in [1000, 1000, 1000, 7, 20.5, fractions.Fraction(1, 2), None, 0]:
            gpu.launch("k")
            tlens.step(work=work, unit="rows" if work == 1000 else "tokens")
        tlens.step()
    """)
    assert "tlens.step" not in rig.tlens("run", "--run", "r", *job).stderr
    assert stored(rig, api) == (6, 28, "tokens")


def test_bad_values_warn_once_and_a_gpus_tensor_is_never_read(rig, api):
    job = rig.job("""
        import tlens, types
        class Tensor:
            def __init__(self, is_cpu):
                self.is_cpu = is_cpu
            def item(self, *_):
                return 5 if self.is_cpu else os._exit(9)
            __float__ = __int__ = __index__ = __bool__ = __repr__ = __eq__ = item
        sys.modules["torch"] = types.SimpleNamespace(Tensor=Tensor)
        bad = [-1, float("nan"), float("inf"), 10**400, "12", [3], 2j, Tensor(False)]
        for work in [0, 0, 0, *bad, Tensor(True)]:
            gpu.launch("k")
            tlens.step(work, unit=Tensor(False))
    """)
    said = rig.tlens("run", "--run", "r", *job).stderr
    assert (said.count("counted without work"), said.count("ignores a unit")) == (1, 1)
    assert stored(rig, api) == (9, 5, None)


def test_the_agent_reads_frames_of_steps_from_earlier_and_later_releases(rig, api):
    def frame(kind, payload):
        return struct.pack("=4sHHQQQ", b"tlns", 1, kind, len(payload), 0, 0) + payload

    rig.collector()
    rig.agent()
    now = time.time_ns()
    with socket.socket(socket.AF_UNIX) as job:
        job.connect(rig.env["TLENS_AGENT"])
        job.sendall(frame(HELLO, struct.pack("=16sQ", b"source", now) + b"TLENS_RUN=r\0"))
        for rest in ([], [40], [2, 99]):
            job.sendall(frame(STEPS, struct.pack(f"={3 + len(rest)}Q", now, 2, 1000, *rest)))
        job.sendall(frame(BYE, b""))
    wait_for(lambda: rig.json("runs")["runs"] and stored(rig, api)[0] == 6)
    assert stored(rig, api) == (6, 42, None)
