"""Under overload, memory stays bounded and one heavy user does not starve the others: a stalled
disk, senders that flood the collector, heavy queries, and an agent's spool that fills up.
"""

import concurrent.futures
import itertools
import os
import pathlib
import threading
import time

import grpc
import pytest

from faults import ROOMY, STALLED, Machine
from rig import TIMEOUT_S, wait_for
from traces import kernel, trace
from wire import answers, batch, send


def flood(api, run, taken):
    """Yields large batches forever, and adds to `taken` each time gRPC takes one."""
    message = batch(api, run, raw=api.Stretch(columns=os.urandom(800_000)))
    for message.number in itertools.count(1):
        taken.append(run)
        yield message.SerializeToString()


def cpu_ticks(daemon):
    return sum(
        map(int, pathlib.Path(f"/proc/{daemon.process.pid}/stat").read_text().split()[13:15])
    )


def until_still(count):
    before = None
    while before != (before := count()):
        time.sleep(1)
    return before


@pytest.mark.measures_memory
def test_a_stalled_disk_holds_senders_back_and_loses_no_batch(rig, api):
    machine = Machine(rig, "server")
    collector = rig.daemon("collector", "--listen", "127.0.0.1:0", env=machine.env)
    idle_mb, senders, each, taken = collector.memory_mb(), 12, 30, []
    machine.set_disk(STALLED)

    def sender(number):
        batches = itertools.islice(flood(api, f"r{number}", taken), each)
        return [answer.outcome for answer in answers(api, collector.address, batches)]

    with concurrent.futures.ThreadPoolExecutor(senders) as pool:
        outcomes = pool.map(sender, range(senders))
        try:
            wait_for(lambda: len(taken) > 20)
            assert until_still(lambda: len(taken)) < 20 + 5 * senders
            assert rig.sanitized or collector.memory_mb() - idle_mb < 100
        finally:
            machine.set_disk(ROOMY)
        assert list(outcomes) == [[api.SendResponse.STORED] * each] * senders


def test_a_quiet_sender_is_served_among_noisy_ones(rig, api):
    machine = Machine(rig, "server")
    collector = rig.daemon("collector", "--listen", "127.0.0.1:0", env=machine.env)
    taken, stored, served = [], [], threading.Event()
    machine.set_disk(STALLED)

    def noisy(number):
        batches = itertools.takewhile(
            lambda _: not served.is_set(), flood(api, f"r{number}", taken)
        )
        for answer in answers(api, collector.address, batches):
            stored.append(answer)

    def quiet():
        next(answers(api, collector.address, [batch(api, "quiet").SerializeToString()]))
        served.set()
        return len(stored)

    with concurrent.futures.ThreadPoolExecutor(5) as pool:
        try:
            floods = pool.map(noisy, range(4))
            wait_for(lambda: len(taken) > 20)
            until_still(lambda: len(taken))
            ahead = pool.submit(quiet)
            time.sleep(1)
            machine.set_disk(ROOMY)
            assert ahead.result(TIMEOUT_S) <= 4 * 16  # The write under way, and the next two.
        finally:
            machine.set_disk(ROOMY)
            served.set()
        list(floods)


@pytest.mark.slow
def test_ingest_does_not_wait_for_heavy_queries_and_abandoned_ones_are_dropped(rig, api):
    collector = rig.collector()
    address = collector.address
    events = [kernel(f"k{i % 5000}", 1 + i * 1_000_000, grid=i % 3) for i in range(20_000)]
    rig.tlens("import", rig.write("t.json", trace(events)))
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        ask = api.QueryStub(channel).Kernels
        request, idle = api.KernelsRequest(by=["site", "time"], limit=1), cpu_ticks(collector)
        for _ in range(3):
            ask(request)
        each = (cpu_ticks(collector) - idle) / 3
        heavy = [ask.future(request) for _ in range(200)]
        heavy[0].result()
        assert send(api, rig, [batch(api).SerializeToString()]) == ["STORED"]
        assert sum(call.done() for call in heavy) < 100
        for call in heavy:
            call.cancel()
        assert ask(api.KernelsRequest(limit=1)).kernels
    assert cpu_ticks(collector) - idle < 100 * each


NOISY = """
    import select
    from tlens import _capture
    _capture.attach()
    count = 0
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        for i in range(200):
            gpu.launch(f"k{i}", 1000 + count % 777, 10)
            count += 10
    _capture.report("finding", {"kind": "race", "kernel": "late", "count": 1})
    print(count)
"""


def test_a_filling_spool_drops_raw_launches_then_a_noisy_runs_launches_but_keeps_findings(rig):
    collector = rig.collector()
    collector.stop()
    agent = rig.agent("--spool-max", "1MiB")
    noisy = rig.start("run", "--run", "noisy", "--every-launch", *rig.job(NOISY, "noisy.py"))
    wait_for(lambda: "dropping new launches of run noisy" in agent.log())
    rig.tlens("run", "--run", "quiet", *rig.job("gpu.launch('q', count=100)"))
    launched = int(noisy.communicate("")[0])
    rig.collector(collector.address)
    wait_for(lambda: not rig.spooled())

    [heavy], [quiet] = (rig.run("--run", run)["sources"] for run in ("noisy", "quiet"))
    assert 0 < heavy["launches_raw"] < heavy["launches_stored"] < launched
    assert heavy["launches_stored"] + heavy["launches_in_gaps"] == launched
    assert (quiet["launches_stored"], quiet["launches_raw"]) == (100, 0)
    assert [found["kernel"] for found in rig.json("findings")["findings"]] == ["late"]
