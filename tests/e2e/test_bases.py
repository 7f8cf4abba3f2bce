"""Tests when an interrupted or failed run can be a diff's base, and sources that stop sending."""

import os
import signal
import time

import pytest

from faults import LOW, ROOMY, Machine
from rig import wait_for
from test_alerts import QUICK, alerts
from traces import series, trace
from wire import batch, send

MINUTE_S, DAY_S = 60, 86_400
TICK_S = 0.5  # The collector takes note of its state more often than this.

# It does its steps, and then exits with the status that it reads. SIGUSR1 is a time limit's.
LOOP = """
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background shell ignores it.
    signal.signal(signal.SIGUSR1, lambda number, _: sys.exit(128 + number))
    steps, gemm_ns = map(int, sys.argv[1:])
    for step in range(steps):
        gpu.launch("gemm", gemm_ns)
        gpu.launch("norm", 100_000)
    print(os.getpid(), flush=True)
    sys.exit(int(input()))
"""


class Rank:
    """A process whose steps are stored, and which has yet to end."""

    def __init__(self, rig, run, steps=50, gemm_ns=500_000, rank=0, ranks=1, args=()):
        env = {"RANK": rank, "WORLD_SIZE": ranks, "TLENS_HOST": f"node-{rank}"}
        command = [*rig.job(LOOP), steps, gemm_ns]
        self.process = rig.start("run", "--run", run, *args, "--", *command, env=env)
        self.pid = int(self.process.stdout.readline())
        wait_for(lambda: rig.launches("--run", run, "--rank", rank).get("norm") == steps)

    def end(self, how=0):
        """By a signal, or with a status."""
        if isinstance(how, signal.Signals):
            os.kill(self.pid, how)
            self.process.wait()
        else:
            self.process.communicate(f"{how}\n")


@pytest.fixture
def machine(rig):
    """The collector's."""
    machine = Machine(rig, "collector")
    where = ["--listen", "127.0.0.1:0", "--data", rig.dir / "d"]
    rig.env["TLENS_SERVER"] = rig.daemon("collector", *where, *QUICK, env=machine.env).address
    return machine


def ends(rig, run):
    found = rig.run("--run", run)
    return found["state"], [source["end"] for source in found["sources"]]


def previous(rig, run="now"):
    diff = rig.json("diff", "previous", run)
    return diff["bases"], [note for note in diff["notes"] if "passed over" in note]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGUSR1])
def test_a_run_that_a_signal_ended_is_a_base_if_it_holds_enough_steps(rig, machine, how):
    rig.agent()
    Rank(rig, "long").end(how)
    Rank(rig, "short", steps=10).end(how)
    Rank(rig, "now", gemm_ns=650_000).end()
    bases, [note] = previous(rig)
    assert bases == ["long"]
    assert note.startswith("run short was passed over, as it was interrupted with only")
    rig.tlens("diff", "previous", "now", "--check", code=1)


def test_a_minute_of_gpu_time_makes_up_for_few_steps(rig, machine):
    rig.agent()
    Rank(rig, "slow", steps=10, gemm_ns=7 * 10**9).end(signal.SIGKILL)
    Rank(rig, "now", steps=10, gemm_ns=7 * 10**9).end()
    assert previous(rig) == (["slow"], [])


def test_ranks_may_fail_once_a_peer_is_killed_but_not_by_themselves(rig, machine):
    rig.agent()
    for run, hows in (("killed", (signal.SIGKILL, 1)), ("failed", (0, 1)), ("now", (0, 0))):
        for rank, how in enumerate(hows):
            Rank(rig, run, rank=rank, ranks=2).end(how)
    note = "run failed was passed over, as it failed with exit status 1"
    assert previous(rig) == (["killed"], [note])


def test_an_interrupted_run_is_itself_judged(rig, machine):
    rig.agent()
    for run, steps, gemm_ns in (
        ("a", 50, 500_000),
        ("b", 50, 500_000),
        ("slow", 50, 650_000),
        ("brief", 10, 500_000),
    ):
        Rank(rig, run, steps, gemm_ns).end(signal.SIGTERM)
    [found] = rig.json("regressions")["regressions"]
    assert (found["run"], found["bases"]) == ("slow", ["a", "b"])
    [alert] = alerts(rig)
    assert (alert["kind"], alert["command"]) == ("regression", "tlens diff a,b slow")


def test_a_diff_without_a_base_names_what_it_passed_over(rig, machine):
    rig.agent()
    release = ["--label", "release=1"]
    Rank(rig, "first", args=release).end(2)
    Rank(rig, "trial", args=["--no-baseline"]).end()
    Rank(rig, "topic", args=["--label", "branch=topic"]).end()
    Rank(rig, "wide", ranks=2).end()
    Rank(rig, "failed").end(3)
    live = Rank(rig, "live")
    Rank(rig, "now").end()
    assert previous(rig) == (
        [],
        [
            "run live was passed over, as it is still running",
            "run failed was passed over, as it failed with exit status 3",
            "run wide was passed over, as it has another rank count",
            "run topic was passed over, as it is on another branch",
            "run trial was passed over, as it is marked --no-baseline",
            "6 runs were passed over in all",
        ],
    )
    done = rig.tlens("diff", "release=1", "now", "--check", code=3)
    assert "no base" in done.stdout
    assert "run first was passed over, as it failed with exit status 2" in done.stderr
    live.end()
    assert previous(rig) == (["live"], [])


def test_a_dead_node_ends_its_run_until_its_spool_arrives(rig, machine):
    agent = rig.agent()
    cut_off = Rank(rig, "old", rank=1, ranks=2)
    Rank(rig, "old", rank=0, ranks=2).end(1)
    for rank in range(2):
        Rank(rig, "now", gemm_ns=650_000, rank=rank, ranks=2).end()
    agent.process.send_signal(signal.SIGSTOP)
    try:
        machine.set_clock(9 * MINUTE_S)
        assert ends(rig, "old") == ("running", ["failed", "running"])
        assert previous(rig)[0] == []

        machine.set_clock(11 * MINUTE_S)
        assert ends(rig, "old") == ("partial", ["failed", "lost"])
        assert "lost" in rig.tlens("runs", "--sources", "--run", "old").stdout
        [status] = rig.json("status", "old")["runs"]
        assert not status["live"]
        assert any(cause.startswith("rank 1 on node-1: lost") for cause in status["causes"])
        assert previous(rig) == (["old"], [])
        assert {alert["kind"] for alert in alerts(rig)} == {"silent_source", "regression"}

        machine.set_clock(2 * DAY_S)
        assert {alert["kind"] for alert in alerts(rig)} == {"regression"}
    finally:
        agent.process.send_signal(signal.SIGCONT)
    wait_for(lambda: ends(rig, "old") == ("running", ["failed", "running"]))
    cut_off.end()
    assert ends(rig, "old") == ("complete", ["failed", "finished"])


def test_a_source_that_rests_stays_live_whatever_its_own_clock_says(rig, machine):
    rig.agent()
    notebook = Rank(rig, "notebook")
    Rank(rig, "later").end()
    machine.set_clock(3 * DAY_S)
    wait_for(lambda: ends(rig, "notebook") == ("running", ["running"]))
    assert [run["name"] for run in rig.json("status")["runs"]] == ["notebook"]
    assert "is live" in rig.tlens("delete", "notebook", code=2).stderr
    notebook.end()


def test_a_lost_source_can_be_deleted_but_is_neither_archived_nor_sent(rig, machine, api):
    unended = batch(api, source={"started_ns": time.time_ns()}, launches_seen=1)
    assert send(api, rig, [unended.SerializeToString()]) == ["STORED"]
    machine.set_clock(11 * MINUTE_S)
    assert ends(rig, "r") == ("partial", ["lost"])
    rig.tlens("export", "--run", "r", "--archive", "--output", "r.tlens")
    rig.tlens("delete", "r")
    rig.tlens("import", "r.tlens")
    assert ends(rig, "r") == ("running", ["running"])
    assert send(api, rig, [batch(api, "s", end="LOST").SerializeToString()]) == ["REFUSED"]


def test_an_import_is_taken_up_after_its_source_was_lost(rig, machine, api):
    path = rig.write("t.json", trace(series(10)))
    rig.tlens("import", "--run", "whole", path)
    [stored] = rig.run("--run", "whole")["sources"]
    file = {"digest": bytes.fromhex(stored["source"]["file"]["digest"])}
    assert send(api, rig, [batch(api, source={"file": file}).SerializeToString()]) == ["STORED"]
    machine.set_clock(11 * MINUTE_S)
    assert ends(rig, "r")[1] == ["lost"]
    rig.tlens("import", "--run", "r", path)
    assert (ends(rig, "r"), rig.launches("--run", "r")) == (("complete", ["finished"]), {"k": 10})


def test_silence_does_not_grow_while_the_collector_refuses_batches(rig, machine, api):
    assert send(api, rig, [batch(api).SerializeToString()]) == ["STORED"]
    machine.set_disk(LOW)
    wait_for(lambda: "not storing" in rig.daemons[0].log())
    time.sleep(TICK_S)
    machine.set_clock(DAY_S)
    assert ends(rig, "r") == ("running", ["running"])
    machine.set_disk(ROOMY)
    wait_for(lambda: ends(rig, "r")[1] == ["lost"])
