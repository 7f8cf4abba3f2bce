"""Live jobs' metrics, as a real Prometheus scrapes them and as the dashboard asks for them."""

import http.server
import json
import os
import re
import ssl
import threading
import time
import urllib.parse
import urllib.request
from functools import partial

import pytest

from rig import ROOT, wait_for
from test_docs import FENCED
from test_teams import serve

SECOND = 10**9
ODD_JOB = 'a "b"\\ c@d'
# As dcgm-exporter writes them, before and after it renamed Hostname.
DCGM = "".join(
    f'DCGM_FI_DEV_{name}{{gpu="{gpu}",UUID="GPU-{gpu}",pci_bus_id="00000000:1{gpu}:00.0",'
    f'device="nvidia{gpu}",modelName="NVIDIA H200",{host}="dcgm-exporter-x"}} {scale * (gpu + 1)}\n'
    for name, scale in (("GPU_UTIL", 20), ("POWER_USAGE", 100))
    for gpu, host in enumerate(("Hostname", "hostname", "hostname"))
)


@pytest.fixture
def dcgm_exporter():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(DCGM.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def counters(*values):
    """A window without rollups; docs/formats.md has the layout."""
    packed = bytearray([len(values)])
    for value in values:
        while value > 127:
            packed.append(value & 127 | 128)
            value >>= 7
        packed.append(value)
    return bytes(packed)


def send_live(collector, team, batches, **source):
    """Sends them as one live process, half a minute old, with all its windows in its middle.

    They are stamped an hour ahead, so that the run never looks hung however slow the test is.
    """
    at_ns = (int(time.time()) // 10 + 360) * 10 * SECOND
    stream = os.urandom(16)
    for number, batch in enumerate(batches, 1):
        for window in batch.windows:
            window.start_ns = at_ns
        for field in ("raw", "end", "source"):
            batch.ClearField(field)
        named = collector.api.Source(id=stream, host="node1", started_ns=1, **source)
        times = {"start_ns": at_ns - 15 * SECOND, "end_ns": at_ns + 15 * SECOND}
        batch.MergeFrom(
            collector.api.Batch(format=1, stream=stream, number=number, source=named, **times)
        )
        assert collector.ask(team, "Ingest/Send", batch=batch.SerializeToString()).outcome == 0


def start_prometheus(rig, collector, dcgm_exporter):
    """It scrapes the collector twice, as it would two collectors of a cluster."""
    address = re.search(r"metrics are at https://(\S+)/metrics", collector.daemon.log())[1]
    scrape = {
        "scheme": "https",
        "authorization": {"credentials": collector.tokens["operator"]},
        "tls_config": {"ca_file": "c/client/ca.crt"},
        "static_configs": [{"targets": [address]}],
    }
    jobs = [scrape | {"job_name": f"tlens-{n}"} for n in "ab"]
    jobs.append({"job_name": "dcgm", "static_configs": [{"targets": [dcgm_exporter]}]})
    config = {"global": {"scrape_interval": "2s"}, "scrape_configs": jobs}
    flags = [f"--config.file={rig.write('prometheus.yaml', json.dumps(config))}"]
    flags += ["--storage.tsdb.path=tsdb", "--web.listen-address=127.0.0.1:0"]
    flags += ["--scrape.discovery-reload-interval=100ms"]
    log = rig.dir / "prometheus.log"
    with log.open("w") as file:
        rig.spawn(ROOT / ".deps/prometheus", *flags, stderr=file)
    wait_for(lambda: "ready to receive web requests" in log.read_text())
    url = re.search(r'"Listening on".* address=(\S+)', log.read_text())[1]

    def ask(query, label="tlens_run"):
        encoded = urllib.parse.urlencode({"query": query})
        with urllib.request.urlopen(f"http://{url}/api/v1/query?{encoded}") as answer:
            found = json.load(answer)["data"]["result"]
        return sorted((it["metric"].get(label, ""), float(it["value"][1])) for it in found)

    return address, ask


def test_the_dashboard_shows_each_live_job_and_joins_it_to_its_gpus(rig, api, dcgm_exporter):
    collector = serve(rig, api, "--metrics", "tls://127.0.0.1:0")
    collector.tlens(
        "vision", "import", "--run", "ended", ROOT / "recordings/llama/eager-cpu-events"
    )
    why = collector.json("vision", "why")
    recorded = collector.ask("vision", "Inspect/Archive", run="ended").batches
    model = recorded[0].source.gpus[0].model
    gpus = [{"index": n, "model": model, "uuid": f"GPU-{n}"} for n in range(3)]
    send_live(collector, "vision", recorded, run="llama", job="train", gpus=gpus[:1])
    # Each rank is busy for 6 s of 8, and makes 16 steps of 2,000 rows. All share their GPUs.
    window = {"rollups": counters(8 * SECOND, 6 * SECOND, 0, 0, 16, 8 * SECOND, 32_000)}
    unit = [{"key": "work_unit", "value": "rows"}]
    for gpu in (0, 1, 1):
        batch = api.Batch(windows=[window], launches_seen=1)
        names = {"run": "rank", "job": ODD_JOB, "gpus": [gpus[gpu]], "settings": unit}
        send_live(collector, "speech", [batch], **names)

    address, ask = start_prometheus(rig, collector, dcgm_exporter)
    panels = json.loads((ROOT / "deploy/monitoring/dashboard.json").read_text())["panels"]

    def show(panel):
        """A scrape that has not come yet, or has timed out, leaves a job's panel empty."""
        queries = [re.sub(r"\$(team|job)", ".*", it["expr"]) for it in panel["targets"]]
        is_of_jobs = re.search("tlens_job_|left_out", queries[0])
        return [
            row for it in queries for row in (wait_for(partial(ask, it)) if is_of_jobs else ask(it))
        ]

    shown = {panel["title"]: show(panel) for panel in panels}

    def both(llama, rank):
        return [("llama", pytest.approx(llama, rel=0.01)), ("rank", pytest.approx(rank))]

    rates = why["throughput"]
    assert shown["Step time"] == both(why["pace"]["step_ns"] / 1e9, 0.5)
    assert shown["Work a second, on each GPU"] == both(rates["tokens_per_s"], 4000)
    assert shown["GPU idle"] == both(why["pace"]["idle_share"], 0.25)
    waits = shown["What the GPU waits for"]
    assert {run for run, _ in waits} == {"llama"}
    assert sum(share for _, share in waits) == pytest.approx(why["pace"]["idle_share"], rel=0.05)
    assert shown["Model FLOP/s utilization, of jobs with operators"] == [
        ("llama", pytest.approx(rates["model_flops_utilization"], rel=0.01))
    ]
    assert shown["GPU utilization, from dcgm-exporter"] == both(20, 30)
    assert shown["Power, from dcgm-exporter"] == both(100, 300)
    assert [run for run, _ in shown["Time since the last launch"]] == ["llama", "rank"]
    assert shown["Left out of these panels"] == [("", 0), ("", 0)]
    causes = dict(ask("max by (cause) (tlens_job_idle_cause_ratio)", "cause"))
    assert sum(causes.values()) == pytest.approx(why["pace"]["idle_share"], rel=0.01)
    assert max(causes, key=causes.get) == "launch overhead"
    [join] = [
        it for kind, it in FENCED.findall((ROOT / "docs/export.md").read_text()) if kind == "promql"
    ]
    assert wait_for(partial(ask, join, "tlens_job")) == [(ODD_JOB, 300), ("train", 100)]

    def scrape(token):
        request = urllib.request.Request(f"https://{address}/metrics")
        request.add_header("Authorization", f"Bearer {token}")
        context = ssl.create_default_context(cafile=rig.dir / "c/client/ca.crt")
        with urllib.request.urlopen(request, context=context) as answer:
            return answer.read().decode()

    own = scrape(collector.tokens["vision"])
    assert 'tlens_job_gpus{tlens_job="train",tlens_run="llama",tlens_team="vision"} 1\n' in own
    assert not re.search("speech|GPU-1|rows", own)
    everything = rig.write("metrics.txt", scrape(collector.tokens["operator"]))
    with everything.open() as text:
        rig.call(ROOT / ".deps/promtool", "check", "metrics", stdin=text)

    collector.daemon.stop()
    plain = rig.daemon("collector", "--listen=127.0.0.1:0", "--data=d", "--metrics=127.0.0.1:0")
    with urllib.request.urlopen(re.search(r"metrics are at (\S+)", plain.log())[1]) as answer:
        assert not re.search(r"^tlens_job_", answer.read().decode(), re.M)
