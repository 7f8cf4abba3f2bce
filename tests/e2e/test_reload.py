"""Tests that on SIGHUP a daemon reloads a changed config file, but never a faulty one."""

import socket

import pytest

from rig import wait_for
from traces import series, trace

pytestmark = pytest.mark.quick


def configure(rig, text):
    rig.env["TLENS_CONFIG"] = rig.write("tlens.conf", text)


def test_an_agent_moves_to_another_collector_with_what_it_has_spooled(rig):
    old, new = rig.collector(data="old"), rig.collector(data="new")
    configure(rig, f"[agent]\ncollector = {old.address}\n")
    agent = rig.agent(env={"TLENS_SERVER": ""})
    rig.tlens("run", *rig.job("gpu.launch('first')"))
    configure(rig, f"[agent]\ncollector = {new.address}\nnvml-interval = 1s\nflush-interval = 1h\n")
    said = agent.reload()
    assert "nvml-interval has changed, and needs a restart" in said
    assert "flush-interval" not in said  # A flag still beats the file.
    rig.tlens("run", *rig.job("gpu.launch('second')"))
    assert rig.launches() == {"second": 1}

    new.stop()
    rig.tlens("run", *rig.job("gpu.launch('third')"))
    configure(rig, f"[agent]\ncollector = {old.address}\n")
    agent.reload()
    wait_for(lambda: rig.launches("--server", old.address) == {"first": 1, "third": 1})


def test_a_collector_takes_new_thresholds_receivers_and_retention(rig):
    configure(rig, "[job]\nthreshold = 50%\n")
    collector = rig.collector()
    for run, dur in (("base", 100), ("slow", 120)):
        path = rig.write(f"{run}.json", trace(series(50, dur=dur, period=dur)))
        rig.tlens("import", "--job", "j", "--run", run, "--shift-to-now", path)
    assert rig.json("diff", "base", "slow")["kernels"][0]["verdict"] == "same"
    assert rig.json("alerts")["alerts"] == []

    configure(rig, "[collector]\nalert-interval = 50ms\n")
    assert "restart" not in collector.reload()
    assert rig.json("diff", "base", "slow")["kernels"][0]["verdict"] == "slower"
    assert len(rig.json("alerts")["alerts"]) == 1

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(rig, f"[collector]\nwebhook = http://127.0.0.1:{closed.getsockname()[1]}/\n")
        collector.reload()
        wait_for(lambda: rig.json("alerts")["troubles"])

    configure(rig, "[collector]\nkeep-runs = 1ms\n")
    collector.reload()
    wait_for(lambda: rig.json("runs")["runs"] == [])


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("keep-runz = 1ms", "did you mean keep-runs"),
        ("[colector]\nkeep-runs = 1ms", "did you mean [collector]"),
        ("webhook = nowhere", "takes a URL"),
        ("[job]\ntreshold = 5%", "did you mean threshold"),
    ],
)
def test_a_faulty_file_changes_nothing(rig, fault, words):
    configure(rig, "")
    collector = rig.collector()
    configure(rig, f"[collector]\nsenders-max = 0\n{fault}\n")
    said = collector.reload()
    assert words in said
    assert "kept the settings as they were" in said
    rig.tlens("import", rig.write("t.json", trace(series(3))))
    assert rig.launches() == {"k": 3}
