"""A real collector raises alerts, and sends them to a real Alertmanager, to webhooks and to Slack.

tests/unit/test_alerts.c covers what depends on time: resolving, retries, reminders and mutes.
"""

import http.server
import json
import re
import socket
import threading
import time
import urllib.request

import pytest

from faults import Machine
from rig import ROOT, wait_for
from test_judging import STEP, loop, store

ALERTMANAGER = ROOT / ".deps/alertmanager/usr/bin/prometheus-alertmanager"
QUICK = ["--alert-interval", "100ms", "--resolve-after", "0", "--resend-interval", "200ms"]

# Arguments: when it began and how long it lasts, in seconds; when gemm slows down, and by how much.
TRAINING = """
    start, length, fault, factor = map(float, sys.argv[1:5])
    for step in range(int(length * 2)):
        at, slow = int((start + step / 2) * 1e9), factor if step / 2 >= fault else 1
        gpu.launch("gemm <b>", int(300e6 * slow), start_ns=at)
        gpu.launch("norm", 50_000_000)
"""


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.startswith("/secret"):  # Meant for another test's, which had this port.
            return
        status = self.server.status
        (self.server.bodies if status == 200 else self.server.refused).append(body)
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.status, server.bodies, server.refused = 200, [], []
        server.url = f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def collector(rig, *args, address="127.0.0.1:0"):
    daemon = rig.daemon("collector", "--listen", address, "--data", rig.dir / "d", *QUICK, *args)
    rig.env["TLENS_SERVER"] = daemon.address
    return daemon


def train(rig, run, ago, length=20, fault=0, factor=1, job="train"):
    command = [*rig.job(TRAINING), time.time() - ago, length, fault, factor]
    labels = ["--label", "team.name=kernels"]
    rig.tlens("run", "--job", job, "--run", run, *labels, "--", *command)


def regress(rig):
    for run, ago, factor in (("a", 4000, 1), ("b", 3000, 1), ("c", 2000, 1.3)):
        train(rig, run, ago, factor=factor)


def alerts(rig, *args):
    return rig.json("alerts", *args)["alerts"]


def start_alertmanager(rig):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = rig.write("am.yml", "route: {receiver: none}\nreceivers: [{name: none}]\n")
    flags = [f"--config.file={config}", f"--storage.path={rig.dir}/am", "--cluster.listen-address="]

    def start():
        return rig.spawn(ALERTMANAGER, *flags, f"--web.listen-address={address}")

    def active():
        try:
            with urllib.request.urlopen(f"http://{address}/api/v2/alerts") as answer:
                return json.load(answer)
        except OSError:
            return None

    return f"http://{address}", start, active


def test_alertmanager_gets_a_regression_and_its_resolution(rig):
    url, start, active = start_alertmanager(rig)
    collector(rig, "--alertmanager", url)
    rig.agent()
    regress(rig)
    wait_for(lambda: rig.json("alerts")["troubles"])
    first = start()
    [heard] = wait_for(active)
    [alert] = alerts(rig)
    assert heard["labels"] == {
        "alertname": "TlensRegression",
        "tlens_id": alert["id"],
        "job": "train",
        "team_name": "kernels",
    }
    assert float(heard["annotations"]["ratio"]) == pytest.approx(1.3, rel=0.01)
    assert heard["annotations"]["command"] == "tlens diff a,b c"
    assert heard["annotations"]["summary"] == (
        "In job train, gemm <b> has taken 1.30× as long for the same work since run c, "
        "which adds 26 % to the job's GPU time."
    )
    assert heard["annotations"]["description"] == (
        "Why gemm <b> is slower is unknown, as neither side has a build of it."
    )
    assert "1.30× slower" in rig.tlens(*alert["command"].split()[1:]).stdout

    first.kill()
    first.wait()
    start()
    assert wait_for(active)[0]["labels"] == heard["labels"]
    train(rig, "mended", 1000)
    wait_for(lambda: active() == [])
    assert [a["state"] for a in alerts(rig, "--all")] == ["resolved"]


def test_a_webhook_gets_each_alert_even_if_the_collector_is_killed(rig, hook):
    hook.status = 503
    daemon = collector(rig, "--webhook", hook.url)
    rig.agent()
    regress(rig)
    wait_for(lambda: hook.refused)
    [before] = alerts(rig)
    daemon.kill()
    assert "secret" not in daemon.log()
    hook.status = 200
    collector(rig, "--webhook", hook.url, address=daemon.address)
    wait_for(lambda: hook.bodies)
    [after] = alerts(rig)
    assert (after["id"], after["fired_ns"]) == (before["id"], before["fired_ns"])

    rig.tlens("alerts", "accept", after["id"][:8])
    wait_for(lambda: len(hook.bodies) > 1)
    assert alerts(rig) == []
    assert [(b["id"], b["state"]) for b in hook.bodies] == [
        (before["id"], state) for state in ("firing", "accepted")
    ]


def test_a_muted_alert_is_not_sent_and_slack_gets_plain_text(rig, hook):
    daemon = collector(rig)
    rig.agent()
    train(rig, "long", 300, length=200, fault=120, factor=1.2)
    [alert] = alerts(rig)
    assert alert["kind"] == "slowdown"
    assert "muted until" in rig.tlens("alerts", "mute", alert["id"], "--for", "1h").stdout
    assert "no alert's id" in rig.tlens("alerts", "mute", "xyz", code=2).stderr
    daemon.stop()
    collector(rig, "--slack", hook.url, address=daemon.address)
    train(rig, "other", 300, length=200, fault=120, factor=1.2, job="other")
    wait_for(lambda: hook.bodies)
    assert [body["text"].split(",")[0] for body in hook.bodies] == ["Firing: In job other"]
    rig.tlens("alerts", "unmute", alert["id"])
    wait_for(lambda: len(hook.bodies) == 2)
    summary, _, command, name = hook.bodies[1]["text"].splitlines()
    assert "In job train, gemm &lt;b&gt; has taken 1.20× as long" in summary
    assert "since partway through run long" in summary
    assert command == f"To see more, run {alert['command']}"
    assert name == f"The alert's id is {alert['id']}."


def test_an_alert_for_a_rise_that_has_eased_points_at_the_run_of_its_figure(rig):
    collector(rig)
    for at, (run, factor) in enumerate(zip("abcdefg", (1, 1, 1, 1, 1, 2, 1.3), strict=True)):
        train(rig, run, 9000 - 1000 * at, factor=factor / 2)
    [alert] = wait_for(lambda: [it for it in alerts(rig) if it["command"].endswith("e g")])
    assert re.fullmatch(r"\?view=diff&base=[a-e,]+&run=g", alert["view"])
    assert alert["ratio"] == pytest.approx(1.3, rel=0.01)


def test_old_runs_raise_no_alert_and_the_command_says_so(rig):
    collector(rig)
    for run in ("same-01", "same-02", "matmul-stages"):
        rig.tlens("import", "--job", "stages", "--run", run, ROOT / "recordings/job" / run)
    assert "over eight days ago raise none" in rig.tlens("alerts").stderr
    assert [it["run"] for it in rig.json("regressions")["regressions"]] == ["matmul-stages"]


def test_an_alert_names_a_changed_build_or_idle_time_as_its_cause(rig):
    collector(rig)
    for run in ("same-01", "same-02", "same-03", "matmul-stages"):
        path = ROOT / "recordings/job" / run
        rig.tlens("import", "--job", "stages", "--run", run, "--shift-to-now", path)
    # Each ends when it is imported, so the last is the shortest, to begin last too.
    for run, wait_us, steps in (("a", 1, 200), ("b", 1, 200), ("c", 800, 80)):
        events = loop(lambda _, wait_us=wait_us: STEP | {"wait": wait_us}, steps)
        store(rig, run, events, args=["--shift-to-now"], job="idle")
    found = {alert["jobs"][0]: alert for alert in alerts(rig)}
    [cause] = found["stages"]["causes"]
    assert cause.startswith("This changed for matmul_kernel: num_stages 3 → 1; ")
    assert cause.endswith(". Its build first differs in TTGIR.")
    idle = found["idle"]
    assert idle["summary"] == (
        f"Job idle has taken {idle['ratio']:.2f}× as long for the same work since run c."
    )
    assert re.match(r"There is an extra \S+ µs a step in idle GPU time", idle["causes"][0])
    assert f"To see more, run `{idle['command']}`." in rig.tlens("alerts").stdout


def test_a_mistyped_job_setting_is_refused(rig):
    bad = rig.write("bad.conf", "[job x]\ntreshold = 5%\n")
    said = rig.call(rig.bin / "tlens-collector", "--config", bad, code=2).stderr
    assert "line 2: treshold" in said


def test_a_silent_rank_and_dropped_launches_raise_alerts(rig):
    collector(rig, "--config", rig.write("tlens.conf", "[job]\nsilence = 500ms\n"))
    rig.agent()
    job = rig.job("gpu.launch('k')\ngpu.cupti().fake_drop(7)\ngpu.launch('k')\ninput()")
    process = rig.start("run", "--", *job, env={"RANK": 0, "WORLD_SIZE": 2})
    wait_for(lambda: {a["kind"] for a in alerts(rig)} == {"silent_source", "dropped_data"})
    process.communicate("\n")
    assert [alert["kind"] for alert in alerts(rig)] == ["dropped_data"]


def test_sampled_ranks_that_stop_hang_only_if_they_have_collectives(rig):
    """Without any, they are as the replicas of a server that has no more requests."""
    collector(rig, "--config", rig.write("tlens.conf", "[job]\nhang = 1s\n"))
    rig.agent()
    job = rig.job("""
        import tlens
        while gpu.is_attached():
            gpu.step(("k", 2000, 1000), (sys.argv[1], 2000, 1))
            tlens.step()
        input()
    """)
    runs = {"replicas": "softmax", "training": "ncclDevKernel_AllReduce_Sum_f32_RING_LL"}
    processes = [
        rig.start("run", "--run", run, "--", *job, kernel, env={"RANK": rank, "WORLD_SIZE": 2})
        for run, kernel in runs.items()
        for rank in range(2)
    ]

    def has_stopped(run):
        found = [it for it in rig.json("status")["runs"] if it["name"] == run]
        return [it["state"] for status in found for it in status["sources"]] == ["stopped"] * 2

    wait_for(lambda: all(map(has_stopped, runs)))
    assert rig.json("status", "replicas")["runs"][0]["hang"] is None
    [alert] = wait_for(lambda: [it for it in alerts(rig) if it["kind"] == "hang"])
    assert "training" in alert["summary"]
    for process in processes:
        process.communicate("\n")


KERNEL = """
    @triton.jit
    def scale(x, STEP: tl.constexpr):
        tl.store(x, tl.load(x) * STEP + {extra})

    for step in {steps}:
        scale[(1,)](Tensor(8), STEP=step)
"""


def test_repeated_and_failed_compiles_raise_alerts(rig):
    collector(rig, "--config", rig.write("tlens.conf", "[job]\ncompiles = 3\n"))
    rig.agent()
    rig.tlens("run", "--", *rig.triton_job(KERNEL.format(extra=0, steps="range(2, 6)")))
    rig.tlens("run", "--", *rig.triton_job(KERNEL.format(extra="missing", steps="[1]")), code=1)
    found = {alert["kind"]: alert["causes"][0] for alert in alerts(rig)}
    assert found.keys() == {"repeated_compiles", "new_finding"}
    assert (
        found["repeated_compiles"]
        == "The kernel scale was compiled 4 times, as STEP keeps changing."
    )
    assert "missing" in found["new_finding"]
    [finding] = rig.json("findings")["findings"]
    assert (finding["kind"], finding["kernel"]) == ("failed_compile", "scale")


def test_ranks_that_run_different_kernel_source_raise_an_alert(rig):
    collector(rig)
    rig.agent()
    for rank in range(2):
        job = rig.triton_job(KERNEL.format(extra=rank + 1, steps="[2] * 20"))
        rig.tlens("run", "--run", "wide", "--", *job, env={"RANK": rank, "WORLD_SIZE": 2})
    [alert] = alerts(rig)
    assert alert["kind"] == "mixed_builds"
    assert alert["causes"][0].endswith("source changed.")


# Rank 1 is slow. Each makes three minutes of steps by its host's clock, which is read from a file,
# and waits for a line halfway.
RANK = """
    start, rank = float(sys.argv[1]), int(os.environ["RANK"])
    for step in range(360):
        if step == 180:
            sys.stdin.readline()
        ahead_s = int.from_bytes(open(sys.argv[2], "rb").read(8), "little", signed=True)
        at, slow = int((start + ahead_s + step / 2) * 1e9), 1.2 if rank == 1 else 1
        gpu.launch("gemm", int(300e6 * slow), start_ns=at)
        gpu.launch("norm", int(50e6 * slow))
"""


@pytest.mark.quick
def test_wrong_and_jumping_clocks_hide_no_straggler_and_raise_nothing_else(rig):
    collector(rig)
    day_s, start, hosts = 86_400, time.time() - 180, []
    for rank, (before_s, after_s) in enumerate([(30, 30), (-day_s, 0), (0, day_s), (0, -30)]):
        machine, agent = Machine(rig, f"node-{rank}"), rig.dir / f"{rank}.sock"
        machine.set_clock(before_s)
        flags = ["--socket", agent, "--spool", rig.dir / f"{rank}", "--flush-interval", "50ms"]
        rig.daemon("agent", *flags, env=machine.env)
        command = [*rig.job(RANK, f"{rank}.py"), start, machine.path]
        env = {"RANK": rank, "WORLD_SIZE": 4, "TLENS_HOST": f"node-{rank}"}
        job = rig.start("run", "--every-launch", "--agent", agent, "--run", "r", *command, env=env)
        hosts.append((machine, after_s, job))
    wait_for(lambda: [run["launches"] for run in rig.json("runs")["runs"]] == [4 * 360])
    for machine, after_s, job in hosts:
        machine.set_clock(after_s)
        job.communicate("\n")

    [alert] = alerts(rig)
    assert (alert["kind"], alert["labels"]["host"]) == ("straggler", "node-1")
    run = rig.run()
    assert run["launches"] == 4 * 720
    assert [run["start_ns"] / 1e9, run["end_ns"] / 1e9] == pytest.approx(
        [start, start + 180], abs=2
    )
    assert " h behind, corrected" in rig.tlens("runs", "--sources").stdout
