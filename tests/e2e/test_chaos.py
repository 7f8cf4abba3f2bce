"""Injects seeded random faults into real daemons and jobs, and checks that they recover.

For a long run: pytest -s --faults 1000 --seed 7
"""

import collections
import errno
import random
import shutil
import time

import pytest

from faults import FULL, LOW, ROOMY, Link, Machine, damage
from rig import wait_for

# Launches until its input ends, then says how many. The GPU's clock is as wrong as it is told.
JOB = """
    import select
    count = 0
    while not select.select([sys.stdin], [], [], 0.02)[0]:
        ahead_s = int.from_bytes(open(sys.argv[1], "rb").read(8), "little", signed=True)
        for i in range(10):
            start_ns = time.time_ns() + ahead_s * 10**9
            gpu.launch(f"k{i}", 1000 + count % 777, 10, start_ns=start_ns)
            count += 10
    print(count)
"""
DAY_S = 86_400


class Host:
    """A machine whose daemon is started again after it was killed, once its disk works."""

    def __init__(self, rig, name, *args):
        self.rig, self.args = rig, args
        self.machine = Machine(rig, name)
        self.disk, self.read_error, self.daemon = ROOMY, 0, None

    def set_disk(self, state):
        self.disk = state
        self.machine.set_disk(state)

    def set_read_error(self, code):
        self.read_error = code
        self.machine.set_read_error(code)

    def kill(self):
        if self.daemon is not None:
            assert self.daemon.process.poll() is None, self.daemon.log()
            self.daemon.kill()
            self.rig.forget(self.daemon)
        self.daemon = None

    def revive(self):
        if self.daemon is None and self.disk != FULL and not self.read_error:
            self.daemon = self.rig.daemon(*self.args, env=self.machine.env)


class Server(Host):
    def __init__(self, rig, *flags):
        super().__init__(rig, "server", "collector", "--data", "served", *flags)
        self.revive()
        self.whole_since = time.monotonic()

    def damage_database(self, rng):
        """Damages a byte of the stopped collector's database, and repairs it."""
        self.kill()
        files = [self.rig.dir.glob(f"served/db/{kind}") for kind in ("*.log", "*.sst", "MANIFEST*")]
        damage(rng.choice(sorted(path for kind in files for path in kind)), rng)
        report = self.rig.json("repair", "--data", "served")
        if copy := report.get("copy"):
            print(*report["damage"])
            shutil.rmtree(copy)
            self.whole_since = time.monotonic()


class Node(Host):
    def __init__(self, rig, name, collector):
        self.link = Link(collector)
        socket = rig.dir / f"{name}.sock"
        flags = ["--socket", socket, "--spool", rig.dir / name, "--spool-max", "1MiB"]
        flags += ["--collector", self.link.address, "--flush-interval", "300ms"]
        super().__init__(rig, name, "agent", *flags)
        self.revive()
        job = [*rig.job(JOB, f"{name}.py"), self.machine.path]
        self.job = rig.start("run", "--every-launch", "--agent", socket, "--run", name, *job)
        self.name, self.damaged = name, set()

    def damage_spool(self, rng):
        """Holds batches back until one is in the spool, and damages it. Returns what ends that."""
        self.link.stall("up")
        time.sleep(0.35)
        if batches := sorted(self.rig.dir.glob(f"{self.name}/*.batch")):
            damage(path := rng.choice(batches), rng)
            self.damaged.add(path.stem)
        self.link.cut()
        return self.link.stall


def inject_fault(rng, server, node):
    """Starts a fault. Returns its name and what ends it."""
    host, side = rng.choice([(server, "collector"), (node, "agent")])
    kind = rng.choice(["kill", "kill", "cut", "stall", "disk", "clock", "read", "damage"])
    if kind == "kill":
        host.kill()
        return f"kill {side}", host.revive
    if kind == "disk":
        state = rng.choice([LOW, FULL]) if host is server else FULL
        host.set_disk(state)
        name = f"{'full' if state == FULL else 'low'} disk at {side}"
        return name, lambda: (host.set_disk(ROOMY), host.revive())
    if kind == "read":
        host.set_read_error(rng.choice([errno.EIO, errno.ENOMEM]))
        node.link.cut()  # The agent then has to read its unanswered batches again.
        return f"failing reads at {side}", lambda: (host.set_read_error(0), host.revive())
    if kind == "damage" and host is server:
        server.damage_database(rng)
        return "damaged database", server.revive
    if kind == "damage":
        return "damaged spool", node.damage_spool(rng)
    if kind == "clock":
        host.machine.set_clock(rng.choice([-DAY_S, -60, 60, DAY_S]))
        return f"wrong clock at {side}", lambda: host.machine.set_clock(0)
    if kind == "cut":
        node.link.cut()
        return "cut", node.link.stall
    node.link.stall(*rng.choice([["up"], ["down"], ["up", "down"]]))
    return "stall", node.link.stall


def test_what_was_sent_is_stored_or_counted_as_lost_exactly(rig, request):
    rng = random.Random(request.config.getoption("--seed"))
    first = rig.collector()
    first.stop()
    server = Server(rig, "--listen", first.address)
    nodes = [Node(rig, name, first.address) for name in ("a", "b")]
    for node in nodes:
        request.addfinalizer(node.link.close)
    wait_for(lambda: sum(run["launches"] > 0 for run in rig.json("runs")["runs"]) == len(nodes))

    injected, endings, began = collections.Counter(), [], time.monotonic()
    for _ in range(request.config.getoption("--faults")):
        name, ending = inject_fault(rng, server, rng.choice(nodes))
        injected[name] += 1
        endings.append(ending)
        time.sleep(rng.uniform(0, 0.3))
        while endings and rng.random() < 0.7:
            endings.pop(rng.randrange(len(endings)))()
            time.sleep(rng.uniform(0, 0.3))
    for ending in endings:
        ending()

    print(dict(injected))
    # So small a database has few tables, and damage to one of them can cost all that it held.
    share_since_damage = min(
        1, (time.monotonic() - server.whole_since) / (time.monotonic() - began)
    )
    for node in nodes:
        sent = int(node.job.communicate("")[0])
        wait_for(lambda node=node: not list(rig.dir.glob(f"{node.name}/*.batch")))
        wait_for(lambda node=node: rig.run("--run", node.name)["state"] != "running")
        run, lost = rig.run("--run", node.name), collections.Counter()
        for gap in run["coverage"]["gaps"]:
            lost[gap["reason"]] += gap["launches"]
        stored = sum(rig.launches("--run", node.name).values())
        print(f"{node.name}: sent {sent}, stored {stored}, lost {dict(lost)}")
        assert sent == stored + lost.total()
        assert stored == run["launches"] > sent * share_since_damage / 4
        assert {path.stem for path in rig.dir.glob(f"{node.name}/*.aside")} <= node.damaged
    rig.tlens("verify")


@pytest.mark.parametrize("state", [LOW, FULL])
def test_a_collector_recovers_by_itself_when_room_returns(rig, state):
    keep_free = "512MiB" if state == LOW else "0"
    server = Server(rig, "--listen", "127.0.0.1:0", "--keep-free", keep_free)
    rig.env["TLENS_SERVER"] = server.daemon.address
    rig.agent()
    rig.tlens("run", *rig.job("gpu.launch('before')"))
    server.set_disk(state)
    assert "waits in the agent's spool" in rig.tlens("run", *rig.job("gpu.launch('during')")).stderr
    assert rig.launches() == {"before": 1}
    server.set_disk(ROOMY)
    wait_for(lambda: not rig.spooled())
    server.kill()
    server.revive()
    assert rig.launches("--server", server.daemon.address) == {"before": 1, "during": 1}
