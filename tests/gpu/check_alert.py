"""Times the alert for a fault that begins in mid-run.

    python tests/gpu/check_alert.py PATH/TO/tlens [ARCHIVE] [--case ragged|kernel|host]

In `ragged`, a kernel is rebuilt slower in a job whose sizes vary. The other two are a launch-bound
job that tlens times only rarely, as if it had already run for a day. Its kernel is rebuilt slower,
or it begins to collect garbage. Each needs the GPU to itself.
"""

import argparse
import json
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any

from device import WORKLOADS, Device

AFTER_S, WITHIN_S = 60, 60
DAY_S, RARE_S, WINDOW_S = 86400, 40 * 60, 10


def check_ragged(device: Device, archive: pathlib.Path | None) -> bool:
    words = [f"after={AFTER_S}", "seconds=140", "project_stages=2"]
    script = [sys.executable, WORKLOADS / "field/ragged.py", *words]
    job = device.start(device.tlens, "run", "--run", "midway", "--", *script)
    seen = {}
    while job.poll() is None:
        time.sleep(2)
        for alert in device.ask("alerts")["alerts"]:
            seen.setdefault(alert["id"], (time.time(), alert))
    fault = json.loads(job.stdout.read().splitlines()[-1])["began"] + AFTER_S
    if archive:
        device.call(device.tlens, "export", "--archive", "--run", "midway", "-o", archive.resolve())
    right = []
    for at, alert in seen.values():
        print(f"{at - fault:.0f} s after the fault: {alert['summary']} {alert['causes']}")
        right.append(0 < at - fault <= WITHIN_S and "num_stages" in " ".join(alert["causes"]))
    return right == [True]


def wait_for_rare_bursts(device: Device, job: Any) -> None:
    while job.poll() is None:
        time.sleep(1)
        for run in device.ask("status")["runs"]:
            if any(
                (it["progress"] or {}).get("interval_ns", 0) > RARE_S * 1e9 for it in run["sources"]
            ):
                return
    sys.exit("the job ended before its bursts became rare")


def names_fault(alerts: list[Any], fault: str) -> bool:
    if len(alerts) != 1 or not alerts[0]["causes"]:
        return False
    first = alerts[0]["causes"][0]
    if fault == "kernel":
        return "num_stages" in first
    return "garbage" in first and "in idle GPU time" not in first  # That lists it as a guess.


def check_second_day(device: Device, archive: pathlib.Path | None, fault: str) -> bool:
    """The job's fault begins with a line on its stdin, and the job ends when that is closed."""
    script = [sys.executable, WORKLOADS / "launch_bound.py", fault]
    command = [device.tlens, "run", "--run", "midway", "--", *script]
    job = device.start(*command, stdin=subprocess.PIPE, TLENS_SCHEDULE_AGE=DAY_S)
    wait_for_rare_bursts(device, job)
    time.sleep(WINDOW_S + 3 - time.time() % WINDOW_S)  # The last burst's window must be healthy.
    early = device.ask("alerts")["alerts"]
    print(file=job.stdin, flush=True)
    began, alerts = time.time(), []
    while not names_fault(alerts, fault) and time.time() < began + WITHIN_S + 5:
        time.sleep(1)
        alerts = device.ask("alerts")["alerts"]
    took_s = time.time() - began
    print(job.communicate()[0], end="")
    if archive:
        device.call(device.tlens, "export", "--archive", "--run", "midway", "-o", archive.resolve())
    for alert in early:
        print(f"before the fault: {alert['summary']}")
    for alert in alerts:
        print(f"{took_s:.0f} s after the fault: {alert['summary']} {alert['causes']}")
    return not early and took_s <= WITHIN_S and names_fault(alerts, fault)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tlens", type=pathlib.Path)
    parser.add_argument("archive", type=pathlib.Path, nargs="?")
    parser.add_argument("--case", choices=("ragged", "kernel", "host"), default="ragged")
    args = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        device = Device(args.tlens.resolve(), pathlib.Path(scratch))
        try:
            if args.case == "ragged":
                return 0 if check_ragged(device, args.archive) else 1
            return 0 if check_second_day(device, args.archive, args.case) else 1
        finally:
            device.call(device.tlens, "stop")


if __name__ == "__main__":
    sys.exit(main())
