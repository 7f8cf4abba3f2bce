"""The profiler plugin, called by a fake NCCL in three ranks, and its archives of real runs."""

import pytest

from rig import ROOT, wait_for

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


def test_a_diff_names_another_protocol_and_more_bytes(rig):
    for run, floats, protocol, ns in (
        ("base", 1 << 20, "SIMPLE", 400_000),
        ("protocol", 1 << 20, "LL", 900_000),
        ("bytes", 2 << 20, "SIMPLE", 800_000),
    ):
        body = f"""
    for _ in range(200):
        gpu.launch("gemm", 500_000, 2)
        world.collective("AllReduce", {floats}, method=("RING", "{protocol}"), ns={ns})
        gpu.launch("multi_tensor_apply_kernel<FusedAdamMathFunctor>", 50_000)
    """
        finish(start_ranks(rig, run, body))
    assert "from Ring/Simple to Ring/LL" in rig.json("diff", "base", "protocol")["causes"][0]
    assert "from more bytes in collectives" in rig.json("diff", "base", "bytes")["causes"][0]


def test_an_absence_is_told_from_a_mismatch_and_outlives_the_job(rig):
    """In the mismatch, the ranks that wait also have CUPTI held, as by the loading of a kernel."""
    steps = """
    for _ in range(3):
        world.collective("AllReduce", 1000)
    time.sleep(0.6)
    """
    absence = """
    if rank != 1:
        world.collective("AllReduce", 1000, hangs=True)
    """
    mismatch = """
    if rank != 1:
        gpu.cupti().fake_hold_flushes()
    world.collective("Broadcast" if rank == 1 else "AllReduce", 1000, hangs=rank != 1)
    """
    end = """
    sys.stdin.read()
    os.kill(os.getpid(), 9)
    """
    absent = (
        "it never entered all_reduce 4 of group 0000aaaa, which has ranks 0-2; "
        "ranks 0, 2 are inside it"
    )
    odd = (
        "a mismatch in all_reduce 4 of group 0000aaaa; ranks 0, 2 called all_reduce of 1000 Float; "
        "rank 1 called broadcast of 1000 Float"
    )
    cases = {"v4": (absence, 4, absent), "v5": (absence, 5, absent), "odd": (mismatch, 5, odd)}
    ranks = {run: start_ranks(rig, run, steps + it[0] + end, it[1]) for run, it in cases.items()}

    def stands_still(run):
        found = rig.json("status", run)["runs"] if run in rig.tlens("runs").stdout else []
        states = [source["state"] for it in found for source in it["sources"]]
        return states == ["waiting", "stopped", "waiting"]

    wait_for(lambda: all(map(stands_still, cases)))
    for run, (_, _, cause) in cases.items():
        for process in ranks[run]:
            process.communicate("")
        [status] = rig.json("status", run)["runs"]
        assert status["causes"][0].endswith(f"rank 1 is the culprit: {cause}")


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


def import_recording(rig, name):
    rig.tlens("import", "--run", name, ROOT / f"recordings/nccl/{name}.tlens")


@pytest.mark.parametrize(
    ("name", "rank", "calls"),
    [
        ("late-ddp", 2, {("all_reduce", "0-3", 4198400), ("all_reduce", "0-3", 12595200)}),
        ("late-fsdp", 1, {("all_gather", "0-3", 4198400), ("reduce_scatter", "0-3", 4198400)}),
    ],
)
def test_a_real_late_rank_is_named_with_its_line(rig, name, rank, calls):
    """A layer has 1,024 times 1,025 floats, and DDP puts three of the four into one bucket."""
    import_recording(rig, name)
    rows = rig.json("collectives", name)["collectives"]
    repeated = {(it["kind"], it["ranks"], it["bytes"]) for it in rows if it["launches"] > 20}
    assert repeated == calls | {("all_reduce", "0, 1", 4), ("all_reduce", "2, 3", 4)}
    [straggler] = rig.json("regressions", "--run", name)["stragglers"]
    assert (straggler["rank"], straggler["kind"]) == (rank, "late_launches")
    assert "ranks.py:60" in straggler["cause"]
    assert straggler["step_ns"] - straggler["step_without_ns"] == pytest.approx(2e8, rel=0.15)


def test_a_real_absent_rank_is_named_with_its_line_after_pytorch_aborted_the_call(rig):
    import_recording(rig, "absent-fsdp")
    [status] = rig.json("status", "absent-fsdp")["runs"]
    assert "rank 0 is the culprit: it never entered all_reduce 6 of group" in status["causes"][0]
    assert "rank 0 stood at ranks.py:66 in main; rank 1 stood at ranks.py:68" in status["causes"][2]


def test_a_real_mismatch_is_told_from_an_absence(rig):
    import_recording(rig, "mismatch")
    [status] = rig.json("status", "mismatch")["runs"]
    assert (status["hang"]["kind"], status["hang"]["culprits"]) == ("mismatch", [2])
    assert "rank 2 called broadcast of 1048576 Float" in status["causes"][0]
    assert "rank 2 stood at ranks.py:74 in main" in status["causes"][2]


def test_a_collective_that_hung_until_its_timeout_is_no_communication(rig):
    import_recording(rig, "mismatch")
    [status] = rig.json("status", "mismatch")["runs"]
    fleet = rig.json("fleet", "--run", "mismatch")
    hung_hours = status["hang"]["duration_ns"] / 3600e9  # Its ranks shared one GPU.
    assert fleet["total"]["hang_gpu_hours"] == pytest.approx(hung_hours, rel=0.15)
    assert fleet["total"]["communication_gpu_hours"] < 0.1 * hung_hours
    assert any("the run hung" in note for note in rig.json("why", "--run", "mismatch")["notes"])


def test_a_stragglers_cause_is_never_cut_to_fit(rig):
    import_recording(rig, "late-ddp")
    [straggler] = rig.json("regressions", "--run", "late-ddp")["stragglers"]
    for columns in (80, 400):
        assert straggler["cause"] in rig.tlens("regressions", env={"COLUMNS": columns}).stdout


def test_why_names_the_straggler_behind_time_in_communication(rig):
    import_recording(rig, "late-ddp")
    why = rig.json("why")
    assert why["causes"][0]["remedy"].startswith("First look at rank 2, a straggler: its host")
    assert not any("hung" in note for note in why["notes"])
    assert any(
        "4 ranks of run late-ddp share GPUs" in it
        for it in rig.json("regressions")["straggler_notes"]
    )
    assert any("include the run's start-up" in note for note in rig.json("collectives")["notes"])


@pytest.mark.parametrize("command", ["why", "collectives", "export", "status"])
def test_a_run_is_named_with_or_without_its_option(rig, command):
    import_recording(rig, "late-ddp")
    import_recording(rig, "mismatch")
    for words in (["late-ddp"], ["--run", "late-ddp"]):
        assert '"late-ddp"' in rig.tlens(command, "--json", *words).stdout
    refused = rig.tlens(command, "late-ddp", "--run", "mismatch", code=2)
    assert "name at most one run" in refused.stderr
