"""The profiler plugin, called by a fake NCCL in each of three ranks."""

import pytest

from rig import wait_for

GROUPS = """
    import nccl
    rank, version = int(os.environ["RANK"]), int(os.environ["VERSION"])
    world = nccl.Group(0xAAAA, [0, 1, 2], version)
    pair = nccl.Group(0xBBBB, [2, 0], version) if rank != 1 else None
    time.sleep(0.6)  # Groups travel in heartbeats, and the first comes after a quarter of a second.
"""


def start_ranks(rig, run, body, version=5):
    job = rig.job(GROUPS + body, f"{run}.py")
    env = {"WORLD_SIZE": 3, "VERSION": version}
    return [rig.start("run", "--run", run, *job, env=env | {"RANK": rank}) for rank in range(3)]


def finish(ranks):
    for rank in ranks:
        errors = rank.communicate("")[1]
        assert rank.returncode == 0, errors


@pytest.mark.parametrize("version", [4, 5])
def test_each_kernel_gets_its_size_group_and_algorithm(rig, version):
    body = """
    for _ in range(4):
        world.collective("AllReduce", 1000, method=("NVLS", "SIMPLE"))
        world.collective("AllGather", 50, "Bfloat16", method=("PAT", "LL128"))
        world.transfers(*((way, 8, peer) for way in ("Send", "Recv") for peer in range(3)))
        if pair:
            pair.collective("ReduceScatter", 10)
            pair.transfers(("Send", 7, 1) if rank == 2 else ("Recv", 7, 0))
    world.destroy()
    """
    finish(start_ranks(rig, "r", body, version))
    found = rig.json("collectives", "r")
    fields = ("group", "ranks", "bytes", "dtype", "algorithm", "protocol", "launches")
    gathered = "BFloat16" if version == 5 else "Char"
    assert {row["kind"]: tuple(map(row.get, fields)) for row in found["collectives"]} == {
        "all_reduce": ("0000aaaa", "0-2", 4000, "Float", "NVLS", "Simple", 12),
        "all_gather": ("0000aaaa", "0-2", 300, gathered, "PAT", "LL128", 12),
        "all_to_all": ("0000aaaa", "0-2", 96, "Float", "", "", 12),
        "reduce_scatter": ("0000bbbb", "2, 0", 80, "Float", "Ring", "Simple", 8),
        "send_recv": ("0000bbbb", "2 to 0", 28, "Float", "", "", 8),
    }
    counts = [
        (it["ranks"], it["collectives"], it["transfers"], it["bytes"]) for it in found["groups"]
    ]
    assert counts == [("0-2", 12, 0, 12 * 4396), ("2, 0", 4, 8, 8 * 80 + 4 * 28)]
    assert found["coverage"]["gaps"] == []
    assert "libtlens_capture" not in rig.tlens("runs", "--json", "--run", "r").stdout


def test_a_collective_in_a_graph_keeps_its_size(rig):
    body = """
    gpu.cupti().fake_capture(True)
    world.collective("AllReduce", 1000, captured=True)
    gpu.cupti().fake_capture(False)
    gpu.cupti().fake_replay(5)
    """
    finish(start_ranks(rig, "r", body))
    [row] = rig.json("collectives", "r")["collectives"]
    assert (row["ranks"], row["bytes"], row["launches"]) == ("0-2", 4000, 15)


def test_a_hang_names_the_absent_rank_and_outlives_the_job(rig):
    body = """
    import signal
    for _ in range(3):
        world.collective("AllReduce", 1000)
    if rank != 1:
        world.collective("AllReduce", 1000, hangs=True)
    sys.stdin.read()
    os.kill(os.getpid(), signal.SIGKILL)
    """
    ranks = {f"v{version}": start_ranks(rig, f"v{version}", body, version) for version in (4, 5)}

    def states(run):
        return [it["state"] for found in rig.json("status", run)["runs"] for it in found["sources"]]

    for run in ranks:
        wait_for(lambda run=run: run in rig.tlens("runs").stdout)
        wait_for(lambda run=run: states(run) == ["waiting", "stopped", "waiting"])
    for run, processes in ranks.items():
        for process in processes:
            process.communicate("")
        [status] = rig.json("status", run)["runs"]
        assert status["causes"][0].endswith(
            "rank 1 is the culprit: it never entered all_reduce 4 of group 0000aaaa, which has "
            "ranks 0-2; ranks 0, 2 are inside it"
        )
        assert status["hang"]["from_calls"]


def test_a_plugin_of_the_jobs_own_keeps_working_and_the_run_says_what_is_missing(rig):
    source = rig.write("theirs.c", 'const char *ncclProfiler_v3[6] = {"theirs"};')
    rig.call("cc", "-shared", "-fPIC", source, "-o", rig.dir / "theirs.so")
    job = rig.job("""
        import ctypes, nccl
        gpu.launch("ncclDevKernel_AllReduce_RING_LL")
        time.sleep(0.6)
        tables = filter(None, map(nccl.find_plugin, (6, 5, 4, 3)))
        print([ctypes.c_char_p.from_address(table).value.decode() for table in tables])
    """)
    settings = rig.write("nccl.conf", f"NCCL_PROFILER_PLUGIN={rig.dir}/theirs.so\n")
    for env, found in (
        ({}, ["tlens", "tlens"]),
        ({"TLENS_COLLECTIVES": 0}, []),
        ({"NCCL_CONF_FILE": settings}, ["theirs"]),
        ({"NCCL_PROFILER_PLUGIN": rig.dir / "theirs.so"}, ["theirs"]),
    ):
        assert rig.tlens("run", *job, env=env).stdout == f"{found}\n"
    [gap] = rig.json("collectives")["coverage"]["gaps"]
    assert "did not use tlens's profiler plugin" in gap["detail"]
