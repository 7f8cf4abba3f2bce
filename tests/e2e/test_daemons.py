"""Tests the agent and collector, both when a command starts them and when started by hand."""

import os
import signal
import socket

import grpc
import pytest

from rig import wait_for
from traces import series, trace


def test_concurrent_commands_share_one_collector(rig):
    path = rig.write("t.json", trace(series(10)))
    imports = [rig.start("import", "--run", f"r{i % 4}", path) for i in range(8)]
    assert [process.wait() for process in imports] == [0] * 8
    assert rig.launches() == {"k": 40}
    assert (rig.embedded_home() / "collector.log").read_text().count("listening") == 1


def test_stop_ends_both_and_the_data_stays(rig):
    assert rig.json("stop") == {"stopped": []}
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    assert rig.json("stop") == {"stopped": ["agent", "collector"]}
    assert rig.embedded_pid("agent") is rig.embedded_pid("collector") is None
    assert rig.launches() == {"k": 1}


def test_embedded_daemons_exit_when_idle(rig):
    rig.env["TLENS_EXIT_WHEN_IDLE"] = "500ms"
    rig.tlens("run", *rig.job("gpu.launch('k'); time.sleep(1.5); gpu.launch('k')"))
    wait_for(lambda: rig.embedded_pid("agent") is rig.embedded_pid("collector") is None)
    assert rig.launches() == {"k": 2}


def test_embedded_daemons_take_nothing_of_the_job(rig):
    with rig.write("held", "").open() as held:
        rig.tlens("run", "--run", "r", "true", pass_fds=[held.fileno()])
    for name in ("agent", "collector"):
        process = f"/proc/{rig.embedded_pid(name)}"
        with open(f"{process}/environ") as variables:
            assert "CUDA_INJECTION" not in variables.read()
        opened = [os.path.realpath(f"{process}/fd/{fd}") for fd in os.listdir(f"{process}/fd")]
        assert held.name not in opened


@pytest.mark.parametrize("name", ["agent", "collector"])
def test_run_brings_back_an_embedded_daemon_that_was_killed(rig, name):
    job = rig.job("gpu.launch('before'); input(); gpu.launch('after')")
    process = rig.start("run", *job)
    wait_for(rig.launches)
    killed = rig.embedded_pid(name)
    os.kill(killed, signal.SIGKILL)
    wait_for(lambda: rig.embedded_pid(name) not in (killed, None))
    assert "stored run" in process.communicate("\n")[1]
    assert rig.launches() == {"before": 1, "after": 1}


def test_a_folder_that_another_host_holds_is_refused(rig):
    rig.write("data/lock", "elsewhere 12\n")
    assert "process 12 on host elsewhere" in rig.tlens("runs", code=2).stderr


def test_daemons_take_a_config_file_and_variables(rig):
    config = rig.write("tlens.conf", "[collector]\nlisten = 127.0.0.1:0\n[agent]\nspool = kept\n")
    collector = rig.daemon("collector", "--config", config, env={"TLENS_DATA": "served"})
    env = {"TLENS_CONFIG": config, "TLENS_SERVER": collector.address}
    agent = rig.daemon("agent", "--socket", "a.sock", env=env)
    rig.tlens("run", "--agent", agent.address, *rig.job("gpu.launch('k', count=3)"))
    assert rig.launches("--server", collector.address) == {"k": 3}
    assert {path.parent.name for path in rig.dir.glob("*/FORMAT")} == {"served", "kept"}


def test_another_client_can_query(rig, api):
    rig.collector()
    rig.tlens("import", "--run", "r", rig.write("t.json", trace(series(10))))
    with grpc.insecure_channel(rig.env["TLENS_SERVER"]) as channel:
        query = api.QueryStub(channel)
        assert query.Kernels(api.KernelsRequest(kernel="K")).kernels[0].total_ns == 100_000
        assert query.Launches(api.LaunchesRequest(run="r")).parts[0].stretch.launches == 10
        with pytest.raises(grpc.RpcError) as raised:
            channel.unary_unary("/tlens.v1.Query/Kernels")(b"\xff")
        assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_daemons_say_why_they_cannot_start(rig):
    collector, agent = rig.collector(), rig.agent()
    config = rig.write("tlens.conf", "[agent]\nspool-mx = 1\n")
    for name, args, words in [
        ("collector", ["--listen", "127.0.0.1:0", "--data", "served"], "another collector has"),
        ("collector", ["--listen", collector.address], "Address already in use"),
        ("collector", ["--listen", "tlens.invalid:1"], "pass --insecure"),
        ("collector", ["--listen", "7411"], "write HOST:PORT"),
        ("agent", ["--spool", "spool"], "another agent has this spool"),
        ("agent", ["--spool", "other"], f"another process listens on {agent.address}"),
        ("agent", ["--config", config], "tlens.conf:2: unknown option spool-mx; did you mean"),
    ]:
        assert words in rig.call(rig.bin / f"tlens-{name}", *args, code=2).stderr


def test_an_absent_collector_is_named(rig):
    collector = rig.collector()
    collector.stop()
    words = rig.tlens("runs", code=2).stderr
    assert f"the collector at {collector.address}: Connection refused" in words


def test_the_agent_disconnects_an_unknown_client_and_goes_on(rig):
    rig.collector()
    agent = rig.agent()
    with socket.socket(socket.AF_UNIX) as stranger:
        stranger.connect(agent.address)
        stranger.sendall(b"GET / HTTP/1.1\r\n" * 4)
        assert stranger.recv(1) == b""
    assert "does not speak tlens" in agent.log()
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    assert rig.launches() == {"k": 1}
