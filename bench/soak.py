"""Soak test: whether the daemons' memory, descriptors and disk level off under steady load.

python bench/soak.py BUILD [MINUTES]

Jobs whose sizes vary come and go on the fake GPU, an agent sends over TLS, alerts are evaluated,
and people query, import, scrape and reload. Retention removes old launches and runs.
"""

import collections
import concurrent.futures
import os
import pathlib
import re
import ssl
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable
from typing import Any

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "tests/e2e"))

from rig import ROOT, Rig

PARTS = 5
# The disk fills and empties in waves, as the log is flushed and tables are rewritten.
GROWTH_MAX = {"memory": 1.05, "descriptors": 1.15, "disk": 1.25}
LONGEST_S: dict[str, float] = collections.defaultdict(float)
JOB = """
    import random
    end = time.time() + float(sys.argv[1])
    while time.time() < end:
        rows, start_ns = random.randrange(200, 2000), time.time_ns()
        for i in range(400):
            size = rows if i % 4 else 1000
            duration_ns = int(20 * size * random.gauss(1, 0.02))
            gpu.launch(f"k{i}", duration_ns, 5, start_ns=start_ns, grid=size * (1 + i % 3))
            start_ns += 5 * (duration_ns + 1000)
        time.sleep(0.2)
"""


def tasks(rig: Any, collector: Any, agent: Any, token: str) -> dict[str, Callable[[int], None]]:
    job = rig.job(JOB)
    trust = ssl.create_default_context(cafile=rig.dir / "c/client/ca.crt")
    urls = re.findall(r"(?:page is|metrics are) at (\S+)", collector.log() + agent.log())

    def run_jobs(name: str, ranks: int, seconds: float) -> None:
        command = [rig.bin / "tlens", "run", "--every-launch", "--run", name, *job, seconds]
        for process in [rig.spawn(*command, env={"RANK": rank}) for rank in range(ranks)]:
            said = process.communicate()[1]
            rig.processes.remove(process)
            assert process.returncode == 0 and "stored run" in said, said

    def ask(number: int) -> None:
        for command in ("query", "runs", "status", "regressions", "alerts", "findings"):
            began = time.monotonic()
            rig.tlens(command)
            LONGEST_S[command] = max(LONGEST_S[command], round(time.monotonic() - began, 1))
        for url in (*urls, next(url for url in urls if url.endswith("/")) + "api/v1/Query/Runs"):
            body = b"{}" if "/api/" in url else None
            request = urllib.request.Request(url, body, {"Authorization": f"Bearer {token}"})
            urllib.request.urlopen(request, context=trust).read()
        if number % 10 == 0:
            rig.tlens("import", "--run", f"file-{number}", ROOT / "recordings/job/same-01")
            collector.reload()
            agent.reload()
        time.sleep(2)

    return {
        "long runs": lambda number: run_jobs(f"long-{number}", 4, 45),
        "short runs": lambda number: run_jobs(f"short-{number}", 1, 2),
        "rounds of questions": ask,
    }


def levels_off(name: str, samples: list[float]) -> bool:
    """Compares the last part of the samples with the middle one; the first parts are warm-up."""
    size = len(samples) // PARTS
    medians = [statistics.median(samples[i * size : (i + 1) * size]) for i in range(PARTS)]
    print(f"{name}: {[round(it) for it in medians]}")
    return medians[-1] <= GROWTH_MAX[name.split()[-1]] * medians[PARTS // 2]


def disk_mb(folder: pathlib.Path) -> float:
    """Files come and go meanwhile, which du only mentions."""
    said = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout
    return int(said.split()[0]) * 1024 / 1e6


def soak(rig: Any, minutes: float) -> bool:
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    token = rig.tlens("token", "--tls", "c/collector", "add", "a", "--role", "admin").stdout.strip()
    rig.env |= {"TLENS_TLS": "c/collector", "TLENS_CREDENTIALS": "c/client", "TLENS_TOKEN": token}
    rig.env |= {"TLENS_HTTP": "tls://127.0.0.1:0", "TLENS_COLLECTOR_METRICS": "tls://127.0.0.1:0"}
    rig.env |= {"TLENS_KEEP_RAW": "2m", "TLENS_KEEP_RUNS": "5m", "TLENS_RETENTION_INTERVAL": "30s"}
    collector = rig.collector("tls://127.0.0.1:0")
    flags = ["--metrics", "127.0.0.1:0", "--flush-interval", "1s"]
    agent = rig.agent(*flags, env={"TLENS_CREDENTIALS": "c/agent", "TLENS_TOKEN": ""})
    end = time.monotonic() + 60 * minutes
    done: collections.Counter[str] = collections.Counter()
    samples: dict[str, list[float]] = collections.defaultdict(list)

    def repeat(name: str, task: Callable[[int], None]) -> None:
        while time.monotonic() < end:
            task(done[name])
            done[name] += 1

    with concurrent.futures.ThreadPoolExecutor() as pool:
        loops = [pool.submit(repeat, *it) for it in tasks(rig, collector, agent, token).items()]
        while time.monotonic() < end:
            for name, daemon in (("collector", collector), ("agent", agent)):
                files = len(os.listdir(f"/proc/{daemon.process.pid}/fd"))
                samples[f"the {name}'s descriptors"].append(files)
                samples[f"MB of the {name}'s memory"].append(daemon.memory_mb("VmRSS"))
            samples["MB of the database's disk"].append(disk_mb(rig.dir / "served"))
            time.sleep(1)
    flat = [levels_off(name, series) for name, series in samples.items()]
    print(f"the longest that each command took: {dict(LONGEST_S)}")
    for loop in loops:  # Only now, so that a failure does not cost the figures.
        loop.result()
    last = rig.run("--run", f"long-{done['long runs'] - 1}")
    print(f"{dict(done)}; the last long run had {last['launches'] // 45:,} launches a second")
    return all(flat)


def main(build: str, minutes: str = "60") -> int:
    with Rig(pathlib.Path(build).resolve()) as rig:
        return 0 if soak(rig, float(minutes)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
