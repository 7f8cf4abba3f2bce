"""Tests verdicts on sampled runs, by sending minutes of made-up frames to a real agent."""

import itertools
import os
import random
import socket
import struct
import time

import pytest

from rig import ROOT, wait_for

HELLO, CODE, LAUNCHES, BYE, BASIS, UNSEEN, PROGRESS, FOUND = 1, 3, 4, 6, 11, 12, 14, 45
ALL_SAMPLED = 2
SECOND = 10**9
STEP_NS = SECOND // 20
NAMES = ["forward", "backward", "evaluate", "score"]
TRAIN, EVALUATE = [(0, 2000), (1, 4000)] * 20, [(0, 2000)] * 20 + [(2, 5000), (3, 3000)] * 10


class Source:
    def __init__(self, rig, run, rank=0):
        self.run, self.socket, self.seen = run, socket.socket(socket.AF_UNIX), 0
        self.socket.connect(rig.env["TLENS_AGENT"])
        self.now_ns = rig.began_ns + rig.runs_made.setdefault(run, len(rig.runs_made)) * 20 * SECOND
        hello = os.urandom(16) + struct.pack("Q", self.now_ns)
        self.send(HELLO, hello + f"TLENS_RUN={run}\0TLENS_JOB=j\0RANK={rank}\0".encode())
        for name in NAMES:
            self.send(CODE, bytes(32) + name.encode())

    def send(self, kind, payload):
        head = struct.pack("IHHQQQ", 0x736E6C74, 1, kind, len(payload), self.seen, 0)
        self.socket.sendall(head + payload)

    def step(self, kernels):
        starts = itertools.count(self.now_ns, STEP_NS // len(kernels))
        launches = [
            struct.pack("QQQ10I", start, start + ns, 0, 1, 1, 1, 32, 1, 1, code, 0, 0, 0)
            for (code, ns), start in zip(kernels, starts, strict=False)
        ]
        self.seen += len(launches)
        self.send(LAUNCHES, b"".join(launches))
        self.now_ns += STEP_NS

    def skip(self, seconds, pace):
        end_ns = self.now_ns + int(seconds * SECOND)
        self.send(UNSEEN, struct.pack("QQd", self.now_ns, end_ns, seconds * 2 * pace))
        self.now_ns = end_ns

    def end(self, rig):
        self.send(BYE, b"\0")
        self.socket.close()
        wait_for(lambda: "complete" in rig.tlens("runs", "--run", self.run).stdout)


def record(rig, run, phases, pace=lambda second: 1):
    """A burst of half a second in each 20, for each phase."""
    source = Source(rig, run)
    for cycle, kernels in enumerate(phases):
        source.send(BASIS, struct.pack("Q", ALL_SAMPLED))
        for _ in range(10):
            source.step(kernels)
        for half in range(39):
            source.skip(0.5, pace(20 * cycle + half / 2))
    source.end(rig)


@pytest.fixture
def served(rig):
    rig.collector()
    rig.agent()
    rig.runs_made = {}
    rig.began_ns = (time.time_ns() // (20 * SECOND) - 45) * 20 * SECOND
    return rig


@pytest.mark.parametrize("cycles", [3, 5, 40])
def test_bursts_that_fall_in_an_evaluation_cry_no_wolf(served, cycles):
    draw = random.Random(cycles)
    for run in range(6):
        record(
            served, f"r{run}", [EVALUATE if draw.random() < 0.25 else TRAIN for _ in range(cycles)]
        )
    verdicts = {served.json("diff", f"r{a}", f"r{a + 1}")["verdict"] for a in range(5)}
    assert verdicts <= {"unchanged", "not_comparable"}
    assert served.json("regressions")["regressions"] == []


def test_added_work_shows_where_the_bursts_agree(served):
    record(served, "base", [TRAIN] * 5)
    record(served, "more", [[*TRAIN, *[(3, 3000)] * 4]] * 5)
    diff = served.json("diff", "base", "more")
    assert (diff["verdict"], diff["costs"][0]["kind"]) == ("regressed", "new_kernels")
    assert diff["gpu_ratio"] == pytest.approx(1.1, rel=0.001)


def test_stalls_between_bursts_count_and_one_checkpoint_does_not(served):
    record(served, "base", [TRAIN] * 6)
    record(served, "stalls", [TRAIN] * 6, lambda second: second % 5 < 3.5)
    record(served, "saves", [TRAIN] * 6, lambda second: not 42 < second < 48)
    stalls = served.json("diff", "base", "stalls")
    assert stalls["verdict"] == "regressed"
    assert stalls["pace"]["step_ns"] == pytest.approx(stalls["base_pace"]["step_ns"] / 0.7, rel=0.1)
    assert served.json("diff", "base", "saves")["verdict"] == "unchanged"


def test_estimates_fall_in_their_own_windows_and_at_real_sites(served):
    record(served, "r", [TRAIN] * 3)
    rows = served.json("query", "--kernel", "backward", "--by", "time", "--step", "10s")["kernels"]
    assert [row["launches"] for row in rows] == pytest.approx([4000] * 6, abs=2)
    sites = served.json("query", "--kernel", "forward", "--by", "site")["kernels"]
    assert [site["previous_kernel"] for site in sites] == ["backward", ""]
    assert sites[1]["launches"] - sites[1]["estimated"] == 1
    assert "~" in served.tlens("tree").stdout
    assert "only its bursts" in served.tlens("export", "--run", "r").stderr


def test_a_phase_that_every_burst_missed_is_not_new_in_a_run_without_sampling(served):
    record(served, "sampled", [TRAIN] * 5)
    source = Source(served, "whole")
    for step in range(2000):
        source.step(EVALUATE if step % 100 >= 80 else TRAIN)
    source.end(served)
    diff = served.json("diff", "sampled", "whole")
    assert (diff["verdict"], diff["costs"]) == ("not_comparable", [])
    assert "too few or too uneven" in diff["causes"][0]


def test_stalls_show_against_a_run_without_sampling(served):
    source = Source(served, "whole")
    for _ in range(2000):
        source.step(TRAIN)
    source.end(served)
    record(served, "stalls", [TRAIN] * 5, lambda second: second % 5 < 3)
    assert served.json("diff", "whole", "stalls")["verdict"] == "regressed"


def test_a_straggler_is_alerted_when_bursts_are_minutes_apart(served):
    for rank in range(3):
        source = Source(served, "r", rank)
        for _ in range(4):
            source.send(BASIS, struct.pack("Q", ALL_SAMPLED))
            for _ in range(10):
                source.step([(code, ns * (3 if rank == 1 else 2)) for code, ns in TRAIN])
            for seconds in (9.5, 50, 50, 50):
                source.skip(seconds, 1)
        progress = (source.now_ns, 0, 0, 0, 160 * SECOND, 0.1, 0, 0, 0, ALL_SAMPLED, 0)
        source.send(PROGRESS, struct.pack("5Qd3I2H", *progress))
        source.end(served)
    wait_for(lambda: served.run()["coverage"]["ranks"] == 3 and served.run()["state"] == "complete")
    [alert] = served.json("alerts")["alerts"]
    assert alert["causes"] == [
        "In run r, rank 1 lags because its kernels take 1.50× as long as its peers'."
    ]


def change_pace(rig, run, kernels, paces, tokens=100, rank=0):
    """One routine burst, five minutes without any, and then these paces.

    As the capture library does, it notices after six seconds, and then has two bursts. The
    function that it returns sends the next 22 seconds, in which nothing is timed.
    """
    source = Source(rig, run, rank)
    source.now_ns = start_ns = rig.began_ns

    def go_on(seconds, pace, tokens):
        for _ in range(seconds):
            source.skip(1, pace)
            steps = round(20 * pace)
            source.send(FOUND, struct.pack("4Q", source.now_ns - 1, steps, SECOND, steps * tokens))

    def burst(kernels, pace):
        source.send(BASIS, struct.pack("Q", ALL_SAMPLED))
        for _ in range(10):
            source.step(kernels)
        source.skip(0.5, pace)

    for seconds in (19, 279):
        burst(TRAIN, 1)
        go_on(seconds, 1, 100)
    began_ns = source.now_ns
    go_on(6, paces[0], tokens)
    change = (start_ns, began_ns, source.now_ns, 0)
    for seconds, pace in zip((5, 1), paces, strict=True):
        burst(kernels, pace)
        go_on(seconds, pace, tokens)
    progress = (source.now_ns, 0, 0, 0, 2560 * SECOND, 0.1, 0, 0, 0, ALL_SAMPLED, 0, *change, 0)
    source.send(PROGRESS, struct.pack("5Qd3I2H5Q", *progress))
    return lambda: go_on(22, paces[1], tokens)


def test_a_change_of_pace_is_judged_by_its_one_burst(served):
    slow = [(code, ns * (1 + code)) for code, ns in TRAIN]
    sources = [
        change_pace(served, "host", TRAIN, (0.5, 0.5)),
        change_pace(served, "kernel", slow, (0.9, 0.9)),
        change_pace(served, "passes", TRAIN, (0.5, 1)),
        change_pace(served, "longer", TRAIN, (0.5, 0.5), tokens=200),
        *(
            change_pace(served, "ranks", slow if n == 1 else TRAIN, (0.5, 0.5), rank=n)
            for n in range(3)
        ),
    ]

    def alerts_after(seconds):
        def ends():
            return [
                it["end_ns"]
                for run in served.json("runs", "--sources")["runs"]
                for it in run["sources"]
            ]

        wait_for(lambda: sum(end > served.began_ns + seconds * SECOND for end in ends()) == 7)
        alerts = served.json("alerts")["alerts"]
        return {it["runs"][0]: it for it in alerts if it["kind"] in ("slowdown", "straggler")}

    assert alerts_after(313.5) == {}
    for go_on in sources:
        go_on()
    by_run = alerts_after(335.5)
    assert {run: it["kind"] for run, it in by_run.items()} == {
        "host": "slowdown",
        "kernel": "slowdown",
        "ranks": "straggler",
    }
    assert by_run["host"]["ratio"] == pytest.approx(2, rel=0.05)
    assert "idle GPU time" in by_run["host"]["causes"][0]
    assert "backward has taken 2.00× as long" in by_run["kernel"]["summary"]
    assert "rank 1 lags" in by_run["ranks"]["causes"][0]
    [found] = served.json("regressions", "--run", "host")["regressions"]
    assert (found["kind"], found["start_ns"]) == ("within_run", served.began_ns + 300 * SECOND)


@pytest.mark.plain_only
@pytest.mark.parametrize(
    ("job", "event", "trials", "outcome"),
    [
        ("serve", "chance", 10, " 0 raised a false alert"),
        ("finetune", "doubles", 2, " 2 were found within a minute"),
    ],
)
def test_one_burst_is_judged_with_the_noise_of_those_before(rig, job, event, trials, outcome):
    flags = ["--job", job, "--event", event, "--trials", trials]
    assert outcome in rig.call(rig.build / "bench/pace_changes", *flags, cwd=ROOT).stdout
