"""Times the alert for a kernel that is rebuilt slower in mid-run, in a job whose sizes vary.

python tests/gpu/check_alert.py PATH/TO/tlens [ARCHIVE]
"""

import argparse
import json
import pathlib
import sys
import tempfile
import time

from device import WORKLOADS, Device

AFTER_S, WITHIN_S = 60, 60


def check(device: Device, archive: pathlib.Path | None) -> bool:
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tlens", type=pathlib.Path)
    parser.add_argument("archive", type=pathlib.Path, nargs="?")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        device = Device(args.tlens.resolve(), pathlib.Path(scratch))
        try:
            return 0 if check(device, args.archive) else 1
        finally:
            device.call(device.tlens, "stop")


if __name__ == "__main__":
    sys.exit(main())
