"""Metrics, probes and logs of both daemons."""

import json
import re
import resource
import subprocess
import time
import urllib.error
import urllib.request

import grpc
import pytest

from faults import LOW, ROOMY, Machine
from rig import ROOT, tool, wait_for
from traces import series, trace

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def get(daemon, path):
    address = re.search(r"metrics are at (\S+)/metrics", daemon.log())[1]
    try:
        with urllib.request.urlopen(address + path) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()


def metrics(daemon):
    text = get(daemon, "/metrics")[1]
    subprocess.run([ROOT / ".deps/promtool", "check", "metrics"], input=text, text=True, check=True)
    pairs = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in pairs}


def check(rig, service):
    with grpc.insecure_channel(rig.env["TLENS_SERVER"]) as channel:
        request = bytes([10, len(service)]) + service.encode()
        return channel.unary_unary("/grpc.health.v1.Health/Check")(request)


@pytest.fixture
def monitored(rig):
    rig.env |= dict.fromkeys(("TLENS_COLLECTOR_METRICS", "TLENS_AGENT_METRICS"), "127.0.0.1:0")
    return rig


def test_metrics_hold_the_top_kernels_whatever_their_names(monitored):
    rig = monitored
    collector, agent = rig.collector(), rig.agent()
    job = rig.job(r"""
        for i in range(30):
            gpu.launch(f"k{i}", 1000, 2)
        for name in ('a"b\\c', "x" * 300 + "1", "x" * 300 + "2"):
            gpu.launch(name, 5000, 4)
    """)
    rig.tlens("run", *job)
    seen = metrics(collector)
    assert sum(name.startswith("tlens_kernel_recent_seconds") for name in seen) == 20
    assert seen[r'tlens_kernel_recent_seconds{kernel="a\"b\\c"}'] == 20e-6
    assert sum(name.startswith('tlens_kernel_median_seconds{kernel="xx') for name in seen) == 2
    assert seen['tlens_collector_batches_total{outcome="stored"}'] > 0
    seen = metrics(agent)
    assert seen["tlens_agent_waiting_batches"] == 0
    assert sum(name.startswith("tlens_agent_kernel_recent_seconds") for name in seen) == 20
    assert seen[r'tlens_agent_kernel_recent_seconds{kernel="a\"b\\c"}'] == 20e-6
    assert seen[r'tlens_agent_kernel_mean_seconds{kernel="a\"b\\c"}'] == 5e-6
    assert get(agent, "/healthz") == get(collector, "/readyz") == (200, "ok\n")
    assert get(agent, "/other")[0] == 404


def test_metrics_say_when_the_certificate_expires_also_once_it_is_renewed(monitored):
    rig, name = monitored, "tlens_certificate_expiry_timestamp_seconds"
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    rig.env |= {"TLENS_TLS": "c/collector", "TLENS_CREDENTIALS": "c/agent"}
    daemons = [rig.collector("tls://127.0.0.1:0"), rig.agent()]
    for days in (90, 3):
        rig.tlens("certs", "--host", "127.0.0.1", "--valid-for", f"{days}d", "c")
        for daemon in daemons:
            assert metrics(daemon)[name] == pytest.approx(time.time() + days * 86400, abs=3600)
    (rig.dir / "c/agent/tls.crt").unlink()
    assert name not in metrics(daemons[1])


def test_a_collector_short_of_room_stores_nothing_and_recovers_by_itself(monitored):
    rig = monitored
    machine = Machine(rig, "collector")
    collector, agent = rig.collector(env=machine.env), rig.agent()
    machine.set_disk(LOW)
    wait_for(lambda: get(collector, "/readyz")[0] == 503)
    rig.tlens("run", *rig.job("gpu.launch('k', count=7)"))
    assert "--keep-free" in get(collector, "/readyz")[1]
    assert (check(rig, ""), check(rig, "tlens.v1.Ingest")) == (SERVING, NOT_SERVING)
    assert rig.launches() == {}
    assert metrics(agent)["tlens_agent_send_failing"] == 1
    assert get(agent, "/readyz")[0] == 200

    agent.stop()
    machine.set_disk(ROOMY)
    wait_for(lambda: check(rig, "tlens.v1.Ingest") == SERVING)
    rig.agent()
    wait_for(lambda: rig.launches() == {"k": 7})


def test_an_import_says_why_it_waits_and_goes_on_when_there_is_room(monitored):
    rig = monitored
    machine = Machine(rig, "collector")
    collector = rig.collector(env=machine.env)
    machine.set_disk(LOW)
    wait_for(lambda: get(collector, "/readyz")[0] == 503)
    importing = rig.start("import", rig.write("t.json", trace(series(7))))
    assert re.search("takes no batches .*--keep-free", importing.stderr.readline())
    machine.set_disk(ROOMY)
    assert (importing.communicate()[1], importing.returncode) == ("", 0)
    assert rig.launches() == {"k": 7}


def test_a_collector_whose_writes_fail_stays_unready(monitored):
    rig = monitored
    collector, agent = rig.collector(), rig.agent()
    resource.prlimit(collector.process.pid, resource.RLIMIT_FSIZE, (2000, 2000))
    rig.tlens("run", *rig.job("for i in range(200): gpu.launch(f'k{i}')"))
    wait_for(lambda: get(collector, "/readyz")[0] == 503)
    agent.stop()
    time.sleep(2.5)
    assert "File too large" in get(collector, "/readyz")[1]
    assert "storing batches again" not in collector.log()


def test_an_agent_that_drops_launches_is_not_ready(monitored):
    rig = monitored
    rig.collector().stop()
    agent = rig.agent("--spool-max", "4KiB")
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    assert get(agent, "/readyz") == (503, "the spool is full, and launches are dropped\n")
    assert metrics(agent)["tlens_agent_shedding"] == 3


def test_an_agent_is_ready_while_its_small_sources_still_fit(monitored):
    rig = monitored
    rig.collector().stop()
    for place in range(1, 230):
        rig.write(f"spool/{place:020}.aside", bytes(4096))
    agent = rig.agent("--spool-max", "1MiB")
    assert (get(agent, "/readyz")[0], metrics(agent)["tlens_agent_shedding"]) == (200, 1)


def test_followed_files_are_not_the_nodes_recent_kernels(monitored):
    rig = monitored
    rig.collector()
    rig.write("logs/t.json", trace(series(3)))
    agent = rig.agent("--watch", "logs")
    wait_for(rig.launches)
    assert not [name for name in metrics(agent) if "kernel" in name]


@pytest.mark.parametrize("name", ["agent", "collector"])
def test_metrics_are_closed_by_default(rig, name):
    rig.env |= {"TLENS_LISTEN": "127.0.0.1:0", "TLENS_AGENT": "a.sock", "TLENS_SPOOL": "spool"}
    said = rig.call(rig.bin / f"tlens-{name}", "--metrics", "tlens.invalid:1", code=2).stderr
    assert "allow that with --insecure" in said


def test_json_logs_keep_any_text_on_one_line(rig):
    rig.collector().stop()
    agent = rig.agent("--json-logs", "--spool", 'sp"o\\ol')
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    agent.stop()
    lines = [json.loads(line) for line in agent.log().splitlines()]
    assert {line["program"] for line in lines} == {"tlens-agent"}
    assert 'spooling in sp"o\\ol' in lines[0]["message"]
    assert any("\n  why: " in line["message"] for line in lines)


def test_grpcurl_works_with_our_proto_files(rig):
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    token = rig.tlens(
        "token", "--tls", "c/collector", "add", "ada", "--role", "admin"
    ).stdout.strip()
    rig.env |= {"TLENS_TLS": "c/collector", "TLENS_CREDENTIALS": "c/client", "TLENS_TOKEN": token}
    address = rig.collector("tls://127.0.0.1:0").address.removeprefix("tls://")
    rig.tlens("import", ROOT / "recordings/job/same-01")

    def grpcurl(proto, method, request):
        flags = ["-cacert", "c/client/ca.crt", "-H", f"authorization: Bearer {token}"]
        flags += ["-import-path", ROOT / "proto", "-proto", proto, "-d", json.dumps(request)]
        return json.loads(rig.call(tool("grpcurl"), *flags, address, method).stdout)

    [row] = grpcurl("tlens/v1/query.proto", "tlens.v1.Query/Kernels", {"kernel": "matmul_kernel"})[
        "kernels"
    ]
    assert int(row["launches"]) == rig.launches()["matmul_kernel"]
    health = grpcurl("grpc/health/v1/health.proto", "grpc.health.v1.Health/Check", {})
    assert health == {"status": "SERVING"}
