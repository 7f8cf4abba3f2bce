"""Several collectors on three real Kafka brokers act as one, and survive the loss of a broker, a
collector or a disk.

tests/unit/test_membership.c covers how they elect a leader.
"""

import re
import shutil
import signal
import time

import pytest

from cluster import PASSWORD, Cluster, Kafka, free_port
from faults import Machine
from rig import ROOT, Rig, wait_for
from teams_cluster import test_no_method_crosses_teams_in_a_cluster  # noqa: F401
from test_alerts import QUICK, hook, regress  # noqa: F401
from test_deploy import check_firing
from test_http import ask
from test_monitoring import metrics
from test_repair import flip
from traces import long_series, trace
from wire import answers, batch

pytestmark = pytest.mark.xdist_group("kafka")

RECORDINGS = ROOT / "recordings"
RANKS = """
    rank = int(os.environ["RANK"])
    for step in range(40):
        gpu.launch("gemm", 3_000_000 + 1000 * rank + step, start_ns=(1_700_000_000 + step) * 10**9)
        for i in range(50):
            gpu.launch(f"only_{rank}_{i}", 5000 + step)
"""


@pytest.fixture(scope="module")
def kafka(build):
    with Rig(build) as rig:
        yield Kafka(rig)


def without_clocks(value):
    """Leaves out the fields that depend on when a collector got a batch, or was asked."""
    if isinstance(value, dict):
        moving = ("arrived_ns", "clock_ahead_ns", "now_ns")
        return {key: without_clocks(it) for key, it in value.items() if key not in moving}
    return [without_clocks(it) for it in value] if isinstance(value, list) else value


def spread(rig, run="wide", ranks=12):
    """Runs a job of many ranks. Their random ids nearly always cover all three partitions."""
    for rank in range(ranks):
        env = {"RANK": rank, "WORLD_SIZE": ranks, "TLENS_HOST": f"node-{rank // 4}"}
        labels = ["--label", f"of-{rank % 2}=x", "--label", f"same={rank}"]
        rig.tlens("run", "--job", "wide", "--run", run, *labels, "--", *rig.job(RANKS), env=env)


def fill(rig, api, address, run, count=30):
    """Stores a run whose sources have ids that spread them evenly over the partitions."""
    sources = [{"id": bytes([0, n]) + bytes(14), "rank": n} for n in range(count)]
    batches = [batch(api, run, source=it, end="FINISHED").SerializeToString() for it in sources]
    assert {answer.outcome for answer in answers(api, address, batches)} == {0}


def sources(rig, run, *args):
    return rig.run("--run", run, *args)["coverage"]["sources"]


def test_a_run_ends_when_its_sources_in_every_partition_are_lost(rig, kafka, api):
    machine = Machine(rig, "asked")
    cluster = Cluster(rig, kafka, owners=["0", "1,2", "none"])
    cluster.collectors[2].stop()
    asked = rig.daemon("collector", *cluster.words(2), env=machine.env)
    unended = [batch(api, source={"id": bytes([0, n]) + bytes(14)}) for n in range(3)]
    list(answers(api, cluster.addresses[0], [it.SerializeToString() for it in unended]))

    def ends():
        runs = rig.json("runs", "--sources", "--server", asked.address)["runs"]
        return [(run["state"] == "running", [s["end"] for s in run["sources"]]) for run in runs]

    wait_for(lambda: ends() == [(True, ["running"] * 3)])
    machine.set_clock(11 * 60)
    wait_for(lambda: ends() == [(False, ["lost"] * 3)])


@pytest.mark.plain_only
def test_any_collector_answers_as_a_single_one_does(rig, kafka):
    single = rig.collector()
    spread(rig)
    folders = [
        "job/same-01",
        "job/same-02",
        "job/matmul-tile",
        "llama/compiled-1",
        "llama/two-ranks",
    ]
    for folder in folders:
        job, run = folder.split("/")
        rig.tlens("import", "--job", job, "--run", run, RECORDINGS / folder)
    rig.tlens("import", "--run", "checked", RECORDINGS / "sanitizer")
    runs = [run["name"] for run in rig.json("runs")["runs"]]
    for run in runs:
        rig.tlens("export", "--run", run, "--archive", "--output", f"{run}.tlens")
    single.stop()

    alone = rig.collector(data="alone")
    cluster = Cluster(rig, kafka, owners=["0", "1,2", "none"])
    for run in runs:
        rig.tlens("import", f"{run}.tlens", "--server", alone.address)
        rig.tlens("import", f"{run}.tlens", *cluster.via(2))
    assert "nothing changed" in rig.tlens("import", "wide.tlens").stderr

    questions = [
        "runs --sources",
        "runs --host node-1",
        "status",
        "hosts",
        "regressions",
        "findings",
    ]
    questions += ["diff same-01,same-02 matmul-tile", "diff compiled-1 two-ranks", "diff wide wide"]
    questions += [
        "show matmul_kernel --run matmul-tile",
        "show gemm --run wide",
        "tree --run compiled-1",
    ]
    questions += [
        "ir matmul_kernel --run same-01",
        "compiles --run compiled-1",
        "query --kernel gemn",
        "why compiled-1",
    ]
    questions += [
        f"query --by {by}" for by in ("kernel", "class", "build", "site", "rank", "host", "time")
    ]
    questions += ["query --rank 3", "query --run wide --until 2023-11-14T22:13:40Z"]
    for question in questions:
        expected = without_clocks(rig.json(*question.split(), "--server", alone.address))
        for n in range(3):
            assert without_clocks(rig.json(*question.split(), *cluster.via(n))) == expected, (
                question
            )
    pages = [
        rig.tlens("ui", "--no-open", "--server", address).stdout.splitlines()[0]
        for address in (alone.address, *cluster.addresses)
    ]
    for route, asked in (
        ("Query/Kernels", {"by": ["rank"]}),
        ("Views/Heat", {"run": "wide"}),
        ("Views/Timeline", {"run": "wide", "source": 7}),
    ):
        expected, *others = (ask(page, f"api/v1/{route}", asked) for page in pages)
        assert expected[0] == 200 and others == [expected] * 3, route
    for name, address in (("alone", alone.address), ("many", cluster.addresses[2])):
        rig.tlens("export", "--run", "wide", "--output", f"{name}.json", "--server", address)
    assert (rig.dir / "many.json").read_bytes() == (rig.dir / "alone.json").read_bytes()


@pytest.mark.plain_only
def test_losing_a_broker_collector_or_disk_loses_and_repeats_no_launch(rig, kafka, request):
    cluster = Cluster(rig, kafka)
    command = [rig.build / "bench/fault_detection", "--job", "fixed"]
    command += ["--server", rig.env["TLENS_SERVER"]]
    fleet = rig.spawn(*command, "--trials", request.config.getoption("--trials"), cwd=ROOT)
    faults = {
        "broker": (kafka.kill, kafka.start),
        "collector": (lambda n: cluster.collectors[n].kill(), cluster.start),
        "disk": (cluster.wipe, cluster.start),
    }

    def stored(*args):
        answer = rig.json("runs", "--limit", 0, *args)
        return answer["coverage"] is None and sum(
            run["launches"] + run["copies"] for run in answer["runs"]
        )

    def goes_on():
        before = wait_for(stored)
        wait_for(lambda: stored() > before or fleet.poll() is not None)

    for turn in range(request.config.getoption("--turns")):
        for name, (inject, repair) in faults.items():
            goes_on()
            assert fleet.poll() is None, f"it ended before {name} {turn}: {fleet.communicate()}"
            inject(turn % 3)
            try:
                goes_on()
            finally:
                repair(turn % 3)
    said, complaints = fleet.communicate()
    assert fleet.returncode == 0, complaints
    print(said)
    sent = int(re.search(r"(\d+) launches were sent", said)[1])
    assert said.count(", met; 0 other alerts") == 3, said
    cluster.settle()
    for n in range(3):  # Between them, these read each copy of each partition.
        assert stored(*cluster.via(n)) == sent
        assert {run["state"] for run in rig.json("runs", *cluster.via(n))["runs"]} == {"complete"}


def test_a_missing_partition_is_reported_and_can_be_restored(rig, kafka, api):
    cluster = Cluster(rig, kafka, "--metrics", "127.0.0.1:0", owners=["0,1", "2"])
    fill(rig, api, cluster.addresses[0], "before")
    rig.tlens("import", "--run", "real", RECORDINGS / "job/same-01")
    rig.tlens("backup", "--partition", 2, "2.backup", *cluster.via(1))
    assert "--partition" in rig.tlens("backup", "x", *cluster.via(1), code=2).stderr
    cluster.wipe(1)
    fill(rig, api, cluster.addresses[0], "during")

    assert sources(rig, "before") == 20
    for command in ("runs", "query", "status", "findings", "hosts", "regressions"):
        coverage = rig.json(command)["coverage"]
        assert (coverage["partitions_missing"], coverage["partial"]) == ([2], True)
    questions = ["runs", "query", "status", "findings", "hosts", "regressions", "top", "compiles"]
    questions += ["tree", "accesses", "show nothing", "ir nothing", "repro nothing"]
    for question in questions:
        said = rig.tlens(*question.split(), code=None).stderr
        assert said.count("no collector serves partition 2") == 1, question
    rig.tlens("findings", "--check", code=3)
    for words in (
        ["delete", "before"],
        ["export", "--run", "before", "--output", "x"],
        ["import", RECORDINGS / "job/same-02"],
        ["diff", "nowhere", "real"],
    ):
        assert "no collector serves partition 2" in rig.tlens(*words, code=2).stderr
    assert "partition 2" in rig.json("alerts")["outdated"]
    wait_for(lambda: "No collector serves partition 2 of 3" in rig.tlens("collectors").stderr)
    served = metrics(cluster.collectors[0])
    assert served["tlens_collector_partitions_missing"] == 1
    served = {n: it for n, it in served.items() if "partition" in n or "leading" in n}
    check_firing(rig, {name: f"{value:f}x20" for name, value in served.items()}, 1)
    check_firing(rig, {name: "5000x20" if "behind" in name else "1x20" for name in served}, 5)
    check_firing(rig, dict.fromkeys(served, "0x20"), 1)

    rig.tlens("restore", "--data", cluster.data(1) / "partition-2", "2.backup")
    cluster.start(1)
    assert (sources(rig, "before"), sources(rig, "during")) == (30, 30)
    assert rig.json("runs")["coverage"] is None
    assert rig.json("verify", *cluster.via(1))["records"] > 0


@pytest.mark.slow
def test_what_kafka_has_dropped_is_copied_from_a_peer(rig, kafka, api):
    cluster = Cluster(rig, kafka)
    fill(rig, api, cluster.addresses[0], "old")
    cluster.settle()
    kafka.forget(f"{cluster.topic}.batches", [0, 1, 2])
    cluster.wipe(0)
    fill(rig, api, cluster.addresses[1], "new")
    cluster.start(0)
    cluster.settle()
    assert cluster.collectors[0].log().count("copied partition") == 2

    cluster.wipe(1)
    cluster.collectors[2].kill()
    shutil.move(cluster.data(2), rig.dir / "whole")
    cluster.start(1)
    wait_for(lambda: "--skip-lost" in rig.tlens("collectors").stderr)
    assert rig.json("runs")["coverage"]["partitions_missing"] == [2]
    cluster.collectors[1].stop()
    cluster.start(1, "--skip-lost", 2)
    assert (sources(rig, "old"), sources(rig, "new")) == (20, 30)
    wait_for(lambda: "partition 2: it lacks 10 entries" in rig.tlens("collectors").stderr)

    (rig.dir / "whole").rename(cluster.data(2))
    cluster.start(2)
    cluster.settle()
    assert [sources(rig, "old", *cluster.via(n)) for n in range(3)] == [30, 30, 30]


@pytest.mark.plain_only
def test_a_damaged_partition_refills_from_kafka_or_a_peer(rig, kafka, api):
    cluster = Cluster(rig, kafka, owners=["all", "all"])
    fill(rig, api, cluster.addresses[0], "old")
    cluster.settle()
    collector, partition = cluster.collectors[0], cluster.data(0) / "partition-1"

    # At the start, from Kafka.
    collector.kill()
    max(partition.glob("db/*.log")).write_bytes(b"")
    cluster.start(0)
    wait_for(lambda: (partition / "damaged-1/db").exists())
    cluster.settle()

    # While it serves, from the other owner.
    kafka.forget(f"{cluster.topic}.batches", [1])
    rig.tlens("verify", *cluster.via(0))  # This leaves all in tables.
    for table in partition.glob("db/*.sst"):
        flip(table, 9)
    rig.tlens("verify", *cluster.via(0), code=1)
    wait_for(lambda: "copied partition 1" in cluster.collectors[0].log())
    fill(rig, api, cluster.addresses[0], "new")
    cluster.settle()
    rig.tlens("verify", *cluster.via(0))
    cluster.collectors[1].stop()
    cluster.collectors[0].stop()
    cluster.start(0)
    assert (partition / "damaged-2/db").exists()
    assert (sources(rig, "old"), sources(rig, "new")) == (30, 30)

    # With neither, it stays in place, although a killed owner is listed as live for a while.
    cluster.collectors[0].kill()
    (partition / "db/CURRENT").unlink()
    cluster.start(0)
    wait_for(lambda: "tlens repair" in rig.tlens("collectors").stderr)
    cluster.collectors[0].stop()
    assert not (partition / "damaged-3").exists()
    assert "belongs to a cluster" in rig.tlens("repair", "--data", cluster.data(0), code=2).stderr
    assert rig.json("repair", "--data", partition)["runs"] == []
    cluster.start(0)
    assert (sources(rig, "old"), sources(rig, "new")) == (30, 30)


@pytest.mark.slow
def test_a_backup_gives_a_new_cluster_the_mutes_alerts_and_tokens(rig, kafka):
    old = Cluster(rig, kafka, *QUICK, owners=["all"])
    regress(rig)
    [alert] = wait_for(lambda: rig.json("alerts")["alerts"])
    rig.tlens("alerts", "accept", alert["id"])
    rig.tlens("import", "--run", "checked", RECORDINGS / "sanitizer/racecheck.txt")
    [finding] = rig.json("findings")["findings"]
    rig.tlens("findings", "mute", finding["id"], "--reason", "known")
    rig.tlens("token", "add", "bob")
    rig.tlens("backup", "--partition", 0, "0.backup")
    old.wipe(0)

    old.topic += "-new"
    old.start(0)
    added = rig.json("restore", "0.backup", *old.via(0))
    assert (added["mutes"], added["tokens"]) == (1, 1)
    assert rig.json("restore", "0.backup", *old.via(0)) == {"mutes": 0, "alerts": 0, "tokens": 0}
    assert rig.tlens("token", "list").stdout == "bob read\n"
    states = {it["id"]: it["state"] for it in rig.json("alerts", "--all")["alerts"]}
    assert states[alert["id"]] == "accepted"
    rig.tlens("import", "--run", "checked", RECORDINGS / "sanitizer/racecheck.txt")
    assert rig.json("findings", "--all")["findings"][0]["mute"]["reason"] == "known"


@pytest.mark.slow
def test_a_recreated_topic_is_refused_even_after_it_has_grown(rig, kafka, api):
    old = Cluster(rig, kafka, owners=["all"])
    fill(rig, api, old.addresses[0], "first", 3)
    assert sources(rig, "first") == 3
    old.collectors[0].stop()
    kafka.remove(f"{old.topic}.batches")
    old.start(0)
    fill(rig, api, old.addresses[0], "second")
    old.collectors[0].stop()
    old.start(0)
    wait_for(lambda: rig.tlens("collectors").stderr.count("the topic was made anew") == 3)
    assert rig.json("runs")["coverage"]["partitions_missing"] == [0, 1, 2]

    old.collectors[0].stop()
    rig.collector(data=old.data(0) / "partition-0")
    assert sources(rig, "first") == 1
    assert "for reading only" in rig.tlens("delete", "first", code=2).stderr


@pytest.mark.slow
def test_a_stalled_collector_removes_no_runs_for_its_size_limit(rig, kafka, api):
    cluster = Cluster(rig, kafka, owners=["all", "all"])
    fill(rig, api, cluster.addresses[0], "r")
    cluster.settle()
    cluster.collectors[1].stop()
    limits = ["--data-max", "1", "--retention-interval", "50ms"]
    cluster.start(1, *limits, "--keep-free", "1000T")
    wait_for(lambda: rig.tlens("collectors").stderr.count("--keep-free") == 3)
    time.sleep(1)
    assert sources(rig, "r") == 30
    cluster.collectors[1].stop()
    cluster.start(1, *limits)
    wait_for(lambda: rig.json("runs")["runs"] == [])


@pytest.mark.slow
def test_every_owner_thins_a_run_that_is_too_large_for_one(rig, kafka):
    cluster = Cluster(rig, kafka, owners=["all", "all"])
    for rank in range(2):
        rig.write(f"in/{rank}.json", trace(long_series(), rank))
    rig.tlens("import", "--run", "r", "in")
    cluster.settle()
    launches = rig.launches()
    cluster.collectors[1].stop()
    size_bytes = sum(path.stat().st_size for path in cluster.data(1).rglob("*.sst"))
    cluster.start(1, "--data-max", size_bytes * 3 // 4, "--retention-interval", "100ms")
    for n in range(2):
        wait_for(lambda n=n: rig.run(*cluster.via(n))["coverage"]["thinned"])
        assert rig.launches(*cluster.via(n)) == launches


def test_pins_deletions_mutes_pauses_and_retention_are_shared(rig, kafka, api):
    cluster = Cluster(rig, kafka)
    for run in ("kept", "gone", "aged"):
        fill(rig, api, cluster.addresses[0], run)
    rig.tlens("pin", "kept", *cluster.via(0))
    assert "pinned" in rig.tlens("delete", "kept", *cluster.via(1), code=2).stderr
    rig.tlens("delete", "gone", *cluster.via(2))
    rig.tlens("import", "--run", "checked", RECORDINGS / "sanitizer/racecheck.txt")
    rig.tlens("pin", "checked")
    [finding] = rig.json("findings")["findings"]
    rig.tlens("findings", "mute", finding["id"], "--reason", "known", *cluster.via(1))
    live = batch(api, "kept").SerializeToString()
    list(answers(api, cluster.addresses[0], [live]))
    rig.tlens("pause", "--run", "kept", *cluster.via(1))

    cluster.wipe(0)
    cluster.start(0)
    for n in range(3):
        runs = {run["name"]: run["pinned"] for run in rig.json("runs", *cluster.via(n))["runs"]}
        assert runs == {"kept": True, "aged": False, "checked": True}
        [muted] = rig.json("findings", "--all", *cluster.via(n))["findings"]
        assert muted["mute"]["reason"] == "known"
        [answer] = answers(api, cluster.addresses[n], [batch(api, "kept").SerializeToString()])
        assert answer.pause.order.paused

    for n in range(3):
        cluster.collectors[n].stop()
        cluster.start(n, "--keep-runs", "1s", "--retention-interval", "100ms")
    wait_for(lambda: {run["name"] for run in rig.json("runs")["runs"]} == {"kept", "checked"})


def test_one_collector_sends_each_alert_and_another_takes_over(rig, kafka, hook):  # noqa: F811
    cluster = Cluster(rig, kafka, *QUICK, "--webhook", hook.url)
    regress(rig)
    wait_for(lambda: hook.bodies)
    [alert] = rig.json("alerts", *cluster.via(1))["alerts"]
    assert rig.json("alerts", *cluster.via(2))["alerts"] == [alert]

    first = cluster.leader()
    cluster.collectors[first].process.send_signal(signal.SIGSTOP)
    try:
        answer = rig.json("alerts", *cluster.via((first + 1) % 3))
    finally:
        cluster.collectors[first].kill()
    assert (answer["outdated"], answer["alerts"][0]["fired_ns"]) == ("", alert["fired_ns"])
    assert cluster.leader() != first
    [follower] = {0, 1, 2} - {first, cluster.leader()}
    rig.tlens("alerts", "accept", alert["id"], *cluster.via(follower))
    wait_for(lambda: len(hook.bodies) > 1)
    assert [body["state"] for body in hook.bodies] == ["firing", "accepted"], hook.bodies


def test_a_secure_cluster_shares_its_tokens(rig, kafka):
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    settings = f"""\ufeffsecurity.protocol=SASL_SSL\r\nsasl.mechanism = PLAIN\r
        sasl.username=tlens\r\nsasl.password="{PASSWORD}"\r\nssl.ca.location={kafka.ca}\r\n"""
    words = ["--kafka", kafka.secure, "--kafka-config", rig.write("kafka.conf", settings)]
    rig.env["TLENS_CREDENTIALS"] = "c/client"
    rig.env["TLENS_TOKEN"] = rig.tlens(
        "token", "--tls", "c/collector", "add", "root", "--role", "admin"
    ).stdout
    cluster = Cluster(
        rig, kafka, "--tls", "c/collector", *words, owners=["0", "1,2"], scheme="tls://"
    )
    spread(rig, ranks=4)

    bob = {"TLENS_TOKEN": rig.tlens("token", "add", "bob", *cluster.via(0)).stdout}
    assert rig.tlens("token", "list", *cluster.via(1)).stdout == "bob read\n"
    assert "revoke that first" in rig.tlens("token", "add", "bob", code=2).stderr
    assert rig.json("runs", *cluster.via(1), env=bob)["runs"][0]["launches"] == 4 * 40 * 51
    assert "role admin" in rig.tlens("token", "add", "eve", env=bob, code=2).stderr
    rig.tlens("token", "revoke", "bob", *cluster.via(1))
    wait_for(lambda: "revoked" in rig.tlens("runs", *cluster.via(0), env=bob, code=None).stderr)


def test_wrong_settings_are_refused_with_the_reason(rig, kafka):
    cluster = Cluster(rig, kafka, owners=["0"])
    cluster.collectors[0].stop()
    rig.collector().stop()
    kafka.create(f"{cluster.topic}-3.board", "cleanup.policy=compact")
    for words, reason in [
        (["--kafka-topic", f"{cluster.topic}-3"], "needs message.timestamp.type=LogAppendTime"),
        (["--partitions", "1-3"], "the cluster's are 0 to 2"),
        (["--partitions", "2-1"], "a list like 0-2,5"),
        (["--kafka-topic", f"{cluster.topic}-2"], f"it holds partition 0 of 3 of {cluster.topic}."),
        (["--data", "served"], "is marked 'tlens database 1'"),
        (["--kafka-config", rig.write("a", "acks=1")], "needs acks = all"),
        (["--kafka-config", rig.write("b", "\nsasl.passwd=x")], "b:2 takes librdkafka's settings"),
        (["--advertise", "0.0.0.0:1"], "name this machine with --advertise"),
    ]:
        said = rig.call(rig.bin / "tlens-collector", *cluster.words(0), *words, code=2).stderr
        assert reason in said


def test_a_collector_that_waits_for_kafka_can_be_stopped(rig):
    words = ["--kafka", f"127.0.0.1:{free_port()}", "--data", "d"]
    process = rig.spawn(rig.bin / "tlens-collector", *words)
    wait_for((rig.dir / "d/FORMAT").exists)
    process.terminate()
    assert process.wait() == -signal.SIGTERM
