"""The causes of idle time in imported traces."""

import pytest

from profiler_files import nsys, xla_planes, xplane
from traces import call, host_range, kernel, trace

pytestmark = pytest.mark.quick

MS = 1000
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


def loop(*pauses, steps=10):
    """Each step has 10 ms of kernel, and then 10 ms for each pause: a list of nested ranges."""
    events, step_us = [], (1 + len(pauses)) * 10 * MS
    for step in range(steps):
        at = MS + step * step_us
        events += [
            host_range(f"ProfilerStep#{step}", at - 10, step_us),
            host_range("aten::mm", at - 6, 6, "cpu_op"),
            call(step + 1, at - 4),
            kernel("gemm", at, 10 * MS, correlation=step + 1),
        ]
        for nth, ranges in enumerate(pauses, 1):
            for depth, (cat, name, *thread) in enumerate(ranges):
                event = host_range(name, at + nth * 10 * MS + depth, 10 * MS - 10 - 2 * depth, cat)
                events.append(event | {"tid": thread[0] if thread else 5})
    return events


def host_of(rig, content, name="t.json", *options):
    rig.tlens("import", "--run", "r", *options, rig.write(name, content))
    return rig.json("why", "r").get("host")


def step_ms(host):
    found = {cause["cause"]: round(cause["step_ns"] / 1e6) for cause in host["causes"]}
    return {cause: ms for cause, ms in found.items() if ms}


def test_each_pause_has_its_cause_and_the_outermost_decides(rig):
    engine = "autograd::engine::evaluate_function: MmBackward0"
    host = host_of(
        rig,
        trace(
            loop(
                [("user_annotation", LOADER), ("cuda_runtime", "cudaHostAlloc")],
                [("user_annotation", LOADER), ("python_function", "Python GC", 8)],
                [("cpu_op", "CheckpointFunction"), ("user_annotation", LOADER, 9)],
                [("cpu_op", engine, 6), ("cuda_runtime", "cudaMalloc", 6)],
                [("cpu_op", "backend_compile (dynamo_timed)"), ("cuda_runtime", "cudaFree")],
                [("cpu_op", "aten::item")],
                [("cpu_op", "aten::_cudnn_attention_forward")],
                [("cpu_op", "aten::item"), ("cuda_runtime", "cudaMemcpyAsync")],
                [("cuda_runtime", "cudaGraphLaunch")],
                [("cuda_runtime", "cudaDeviceSynchronize")],
            )
        ),
    )
    assert step_ms(host) == {
        "data_loader": 10,
        "garbage_collection": 10,
        "allocator": 10,
        "compiles": 20,
        "synchronization": 10,
        "launches": 10,
        "python": 20,
    }
    assert host["samples"] == 0
    # The last synchronization waits for nothing that the trace shows.
    assert host["unexplained_share"] == pytest.approx(1 / 11, abs=1e-3)


def test_pythons_stacks_give_the_users_function(rig):
    def python(*names):
        return [("python_function", name) for name in names]

    events = loop(
        python("train.py(7): save", "torch/serialization.py(944): save"),
        python("train.py(7): save", "<built-in method write of _io.FileIO object at 0x7f01>"),
        python("train.py(20): score", "numpy/_core/fromnumeric.py(9): sort"),
    )
    host = host_of(rig, trace(events), "t.json", "--shift-to-now")
    assert step_ms(host) == {"io": 20, "python": 10}
    assert [(c["file"], c["line"], c["function"]) for c in host["causes"][:2]] == [
        ("train.py", 7, "save"),
        ("train.py", 20, "score"),
    ]


def test_the_host_is_not_blamed_while_the_gpu_has_work_queued(rig):
    events = loop([("user_annotation", LOADER)])
    for event in events:
        event["ts"] -= 15 * MS * (event["name"] == "cudaLaunchKernel") - 20 * MS
    host = host_of(rig, trace(events))
    assert step_ms(host) == {}
    assert host["unexplained_share"] == pytest.approx(90 / 190, abs=0.01)


def test_cuda_calls_alone_tell_no_cause(rig):
    events = [event for event in loop([]) if event["cat"] != "cpu_op"]
    assert host_of(rig, trace(events)) is None


def test_a_cut_off_copy_has_no_causes_until_the_whole_file_follows(rig):
    whole = trace(loop([("user_annotation", LOADER)]))
    assert host_of(rig, whole[: len(whole) // 2]) is None
    assert step_ms(host_of(rig, whole)) == {"data_loader": 10}


def test_nsight_systems_ranges_are_read(rig):
    loads = """INSERT INTO NVTX_EVENTS SELECT start + 400000, start + 700000, 59, 'data_loading',
               NULL, globalTid FROM NVTX_EVENTS WHERE text LIKE 'ProfilerStep%'"""
    causes = host_of(rig, nsys(then=loads), "t.sqlite")["causes"]
    assert {c["cause"]: c["step_ns"] for c in causes}["data_loader"] == pytest.approx(3e5, rel=0.01)


def test_jaxs_python_calls_are_read(rig):
    planes = xla_planes()
    host = planes["/host:CPU"]["python"]
    starts = [start for name, start, *_ in host if name == "train"]
    host += [("$compiler.py:9 backend_compile", at + 400_000, at + 700_000, {}) for at in starts]
    causes = host_of(rig, xplane(planes), "t.xplane.pb")["causes"]
    assert {c["cause"]: c["step_ns"] for c in causes}["compiles"] == pytest.approx(3e5, rel=0.01)


def test_the_fleet_gives_each_cause_its_hours(rig):
    pauses = [("python_function", "Python GC")], [("cuda_runtime", "cudaMalloc")], [], []
    host_of(rig, trace(loop(*pauses)))
    fleet = rig.json("fleet")
    idle, all_idle = fleet["total"]["idle"], fleet["total"]["idle_gpu_hours"]
    shares = {cause: round(hours / all_idle, 2) for cause, hours in idle.items()}
    assert {cause: share for cause, share in shares.items() if share} == {
        "garbage_collection": 0.25,
        "allocator": 0.25,
        "python": 0.5,
    }
    assert not any("upper bound" in note for note in fleet["notes"])
    assert "in garbage collection" in rig.tlens("fleet").stdout
