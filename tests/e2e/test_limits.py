"""Past each limit in docs/limits.md, a daemon that is short of memory and time refuses clearly."""

import hashlib
import http.client
import json
import pathlib
import queue
import resource
import select
import socket
import urllib.error
import urllib.request

import grpc
import pytest
import zstandard

from rig import ROOT, wait_for
from traces import kernel, trace
from wire import answers, batch, send

pytestmark = pytest.mark.measures_memory

DAY_NS = 86_400 * 10**9


def cap(rig, daemon):
    """Limits the daemon's CPU time and memory. Going over either ends it, which fails the test.

    Memory is not limited under ASan, which reserves terabytes.
    """
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (60 if rig.sanitized else 10,) * 2)
    if not rig.sanitized:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (768 << 20,) * 2)
    return daemon


@pytest.fixture
def collector(rig):
    rig.env |= {"TLENS_HTTP": "127.0.0.1:0", "TLENS_CONFIG": rig.write("tlens.conf", "")}
    daemon = cap(rig, rig.collector())
    yield daemon
    assert daemon.process.poll() is None, daemon.log()


def configure(rig, collector, line):
    rig.write("tlens.conf", f"[collector]\n{line}")
    assert "reloaded" in collector.reload()


def test_a_batch_past_a_limit_is_refused_and_one_at_it_is_stored(rig, api, collector):
    def labels(count, length=1):
        return [api.Label(key=f"k{i}", value="v" * length) for i in range(count)]

    def on_days(count):
        windows = [api.Window(start_ns=day * DAY_NS, rollups=b"\0") for day in range(count)]
        return {"windows": windows, "codes": [api.Code(id=i, name=f"k{i}") for i in range(1024)]}

    cases = [
        (900_000 - 100, 900_000, "the limit is 900000", lambda n: {"raw": {"columns": bytes(n)}}),
        (32_768, 32_769, "name is too long", lambda n: {"codes": [{"name": "k" * n}]}),
        (128, 129, "no valid name", lambda n: {"run": "r" * n}),
        (256, 257, "too long", lambda n: {"source": {"job": "j" * n}}),
        (256, 257, "too long", lambda n: {"source": {"labels": labels(1, n)}}),
        (128, 129, "too long", lambda n: {"source": {"labels": labels(n)}}),
        (16, 17, "too many scopes", lambda n: {"tags": [{"scopes": [{}] * n}]}),
        (
            262_000,
            262_144,
            "event is too long",
            lambda n: {"events": [{"origin": {"file": "f" * n}}]},
        ),
        (512, 513, "1024 codes on 513 days", on_days),
    ]
    for fits, past, words, fields in cases:
        packed = [batch(api, **fields(n)).SerializeToString() for n in (past, fits)]
        refused, stored = answers(api, collector.address, packed)
        assert words in refused.reason
        assert (stored.outcome, stored.reason) == (api.SendResponse.STORED, "")


def test_a_message_that_is_too_large_or_compressed_is_not_read(rig, api, collector):
    with pytest.raises(grpc.RpcError, match="larger than max"):
        send(api, rig, [bytes(1 << 20)])
    with grpc.insecure_channel(collector.address) as channel:
        bomb = iter([api.SendRequest(batch=bytes(1 << 26))])
        with pytest.raises(grpc.RpcError, match="'gzip' is disabled"):
            list(api.IngestStub(channel).Send(bomb, compression=grpc.Compression.Gzip))


def test_batches_that_unpack_to_far_more_do_not_add_up(rig, api, collector):
    empty_codes = b"\x2a\x00" * 440_000
    packed = [batch(api).SerializeToString() + empty_codes for _ in range(32)]
    assert set(send(api, rig, packed)) == {"STORED"}


def test_a_blob_that_expands_past_its_part_is_not_served(rig, api, collector):
    name = hashlib.sha256(b"").digest()
    blob = api.Blob(sha256=name, zstd=zstandard.compress(bytes(1 << 30)))
    build = api.Build(name="k", stages=[{"name": "ttir", "sha256": name, "size_bytes": 1 << 40}])
    assert send(api, rig, [batch(api, blobs=[blob]).SerializeToString()]) == ["STORED"]
    with grpc.insecure_channel(collector.address) as channel:
        ask = api.InspectStub(channel).Stage
        with pytest.raises(grpc.RpcError, match="is damaged"):
            ask(api.StageRequest(build=build, stage="ttir"))


def test_a_request_that_is_too_long_or_deep_is_refused(rig, collector):
    url = rig.tlens("ui", "--no-open").stdout.strip() + "api/v1/Query/Runs"
    for body, status in (
        (b" " * (2 << 20), 413),
        (b'{"a":' * 100_000 + b"1" + b"}" * 100_000, 400),
    ):
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(url, body)
        assert refusal.value.code == status
        assert json.load(refusal.value)["error"]


def test_calls_past_their_limits_are_told_to_come_again(rig, api, collector):
    configure(rig, collector, "senders-max = 1")
    first = queue.Queue()
    first.put(batch(api).SerializeToString())
    held = answers(api, collector.address, iter(first.get, None))
    next(held)
    agent = rig.agent()
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    assert "raise its --senders-max" in agent.log()
    first.put(None)
    assert list(held) == []
    wait_for(lambda: rig.launches() == {"k": 1})

    with grpc.insecure_channel(collector.address) as channel:
        silent = queue.Queue()
        ask = channel.stream_unary("/tlens.v1.Query/Runs")
        calls = [ask.future(iter(silent.get, None)) for _ in range(257)]
        [refused] = wait_for(lambda: [call for call in calls if call.done()])
        assert "limit of 256" in refused.details()
        assert rig.launches() == {"k": 1}
        for call in calls:
            call.cancel()
            silent.put(None)
    wait_for(lambda: rig.tlens("runs", code=None).returncode == 0)


def test_an_agent_takes_so_many_processes_and_then_more_once_they_leave(rig, collector):
    agent = cap(rig, rig.agent())
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    crowd = [socket.socket(socket.AF_UNIX) for _ in range(1025)]
    for member in crowd:
        member.connect(rig.env["TLENS_AGENT"])
    assert crowd[-1].recv(1) == b""
    assert "1024 processes are connected, which is the limit" in agent.log()
    for member in crowd:
        member.close()
    # Until the agent has seen them leave it is still full, and so short a job would not try again.
    descriptors = pathlib.Path(f"/proc/{agent.process.pid}/fd")
    wait_for(lambda: len(list(descriptors.iterdir())) < 100)
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    wait_for(lambda: rig.launches() == {"k": 1})


def test_a_query_past_its_cost_is_refused_wherever_it_stops(rig, collector):
    for run in ("same-01", "same-02", "matmul-stages"):
        rig.tlens(
            "import", "--job", "j", "--run", run, "--shift-to-now", ROOT / "recordings/job" / run
        )
    commands = [
        *("runs --sources", "query --by build,site", "diff same-01 matmul-stages", "regressions"),
        *("hosts", "show matmul", "ir matmul", "compiles", "tree", "findings", "status"),
    ]
    whole = {command: rig.tlens(*command.split(), "--json").stdout for command in commands}
    refused = set()
    for size_bytes in (4**n for n in range(3, 11)):
        configure(rig, collector, f"query-max = {size_bytes}")
        for command in commands:
            done = rig.tlens(*command.split(), "--json", code=None)
            if done.returncode != 0:
                assert "--query-max; ask about a shorter time" in done.stderr, done.stderr
                refused.add(command)
            elif command not in ("regressions", "hosts", "status"):  # These tell the time.
                assert done.stdout == whole[command]
    assert refused == set(commands)


def store_windows(rig, kernels, windows):
    """A run in which every kernel is launched once in each window of ten seconds."""
    events = [
        kernel(f"k{i}", 1 + 10**7 * window + 20 * i)
        for window in range(windows)
        for i in range(kernels)
    ]
    rig.tlens("import", "--run", "long", rig.write("long.json", trace(events)))


def test_a_query_that_reads_little_and_builds_many_rows_is_refused(rig, collector):
    store_windows(rig, kernels=200, windows=100)
    wide = ["query", "--by", "kernel,time", "--step", "10s", "--limit", 5]
    assert rig.json(*wide)["kernels_matched"] == 20_000
    configure(rig, collector, "query-max = 2MiB")
    message = "over 2097152 bytes of memory, the collector's --query-max"
    assert message in rig.tlens(*wide, code=2).stderr
    assert len(rig.launches("--limit", 0)) == 200


def test_status_does_not_queue_behind_slow_queries(rig, collector):
    store_windows(rig, kernels=200, windows=60)
    url = rig.tlens("ui", "--no-open").stdout.strip()
    address, _, path = url.removeprefix("http://").partition("/")

    def ask(method):
        connection = http.client.HTTPConnection(address)
        connection.request("POST", f"/{path}api/v1/Judge/{method}", "{}")
        return connection

    slow = [ask("Regressions") for _ in range(60)]
    sockets = [connection.sock for connection in slow]
    select.select(sockets, [], [])
    status = ask("Status")
    assert status.getresponse().status == 200
    answered, _, _ = select.select(sockets, [], [], 0)
    for connection in (status, *slow):
        connection.close()
    assert len(answered) < len(slow) - 2  # In one queue, only two could still be running.
