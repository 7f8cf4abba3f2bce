"""The test rig: it runs real tlens processes in a scratch folder, and cleans up after them."""

import functools
import itertools
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
TIMEOUT_S = int(os.environ.get("TLENS_TEST_TIMEOUT_S", 120))
POLLED = {"alerts", "collectors", "diff", "findings", "query", "regressions", "runs", "status"}
TRITONS = sorted(path.name.removeprefix("triton-") for path in ROOT.glob(".deps/triton-*"))


def wait_for(condition):
    """Asks less often as time passes, since most conditions start a process."""
    began = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - began
        assert waited_s < TIMEOUT_S, "the condition never held"
        time.sleep(min(0.01 + waited_s / 4, 0.5))
    return value


def slow(*values):
    """A case of a parametrized test that only `./dev test --all` runs."""
    return pytest.param(*values, marks=pytest.mark.slow)


def tool(name):
    """One that ./dev takes from conda-forge."""
    path = ROOT / ".deps/tools/bin" / name
    return path if path.exists() else pytest.skip(f"{name} needs micromamba")


@functools.cache
def sanitizer_runtime(name):
    return subprocess.check_output(["cc", f"-print-file-name=lib{name}.so"], text=True).strip()


class Daemon:
    """An agent or collector that was started by hand."""

    def __init__(self, rig, name, args, env):
        self.path = rig.dir / f"{name}-{next(rig.numbers)}.log"
        with self.path.open("w") as log:
            self.process = rig.spawn(rig.bin / f"tlens-{name}", *args, env=env, stderr=log)
        wait_for(lambda: "listening on" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.address = re.search(r"listening on ([^ ,]+)", self.log())[1]

    def log(self):
        return self.path.read_text()

    def memory_mb(self, field="VmHWM"):
        """The most that it has held, or with VmRSS what it holds."""
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1000

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reload(self):
        """Returns what it logged."""
        before = len(self.log())
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: " the settings" in self.log()[before:])
        return self.log()[before:]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT_S) == 0, self.log()


class Rig:
    optimized_bin = None  # Set if there is an optimized build beside the sanitized one.

    def __init__(self, build, tsan=None):
        self.build, self.bin, self.tsan = build, build / "bin", tsan
        # A Unix socket's path must be short, so this does not use pytest's folders.
        self.dir = pathlib.Path(tempfile.mkdtemp(prefix="tlens-", dir="/tmp"))
        self.processes, self.daemons, self.numbers = [], [], itertools.count()
        self.sanitized = "TLENS_SANITIZE:STRING=address" in (build / "CMakeCache.txt").read_text()
        self.env = {
            "PATH": f"{self.dir}:{os.environ['PATH']}",
            "HOME": str(self.dir),
            "USER": "ada",
            "TZ": "UTC",
            "LANG": "C.UTF-8",
            "TLENS_DATA": str(self.dir / "data"),
            "ASAN_OPTIONS": f"log_path={self.dir}/sanitizer:malloc_context_size=6"
            ":quarantine_size_mb=32",
            "UBSAN_OPTIONS": f"log_path={self.dir}/sanitizer:print_stacktrace=1",
            "TSAN_OPTIONS": f"log_path={self.dir}/sanitizer:die_after_fork=0:atexit_sleep_ms=0"
            f":suppressions={ROOT}/tests/tsan.supp",
        }
        self.install_python("driver", "cupti")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call(self.client(), "stop", code=None)
        for daemon in reversed(self.daemons):
            if daemon.process.poll() is None:
                daemon.process.terminate()
                daemon.process.wait(TIMEOUT_S)
        for process in self.processes:
            process.kill()
            process.communicate()
        if home := self.embedded_home():
            shutil.rmtree(home)
        reports = [path.read_text() for path in self.dir.glob("sanitizer.*")]
        shutil.rmtree(self.dir)
        assert not reports, reports[0]

    def install_python(self, *fakes, triton=None, python=None):
        """Makes `python` a job's Python, on a machine with these of the fake libraries.

        With a version of Triton, it also has PyTorch and TritonParse.
        """
        python = python or (ROOT / ".deps/torch/bin/python" if triton else sys.executable)
        paths = f"{ROOT}/tests/fakes" + (f":{ROOT}/.deps/triton-{triton}" if triton else "")
        folders = ":".join(str((self.tsan or self.build) / "tests" / fake) for fake in fakes)
        lines = ["#!/bin/sh", f"export LD_LIBRARY_PATH='{folders}' TRITON_DEFAULT_FP_FUSION=1"]
        lines.append(f'export PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}{paths}"')
        if self.sanitized:
            # ASan slows Python several times, so it is loaded only where a library of ours is.
            preload = sanitizer_runtime("asan") + (":libstdc++.so.6" if triton else "")
            options = "$ASAN_OPTIONS:detect_leaks=0:malloc_context_size=0"
            when = "" if fakes else '[ -z "$CUDA_INJECTION64_PATH" ] || '
            lines.append(f"{when}export LD_PRELOAD={preload} ASAN_OPTIONS={options}")
        start = f"'{python}'"
        if self.tsan:
            library = self.tsan / "lib/tlens/libtlens_capture.so"
            lines.append(f"export TLENS_CAPTURE='{library}' CUDA_INJECTION64_PATH='{library}'")
            start = f"setarch -R env LD_PRELOAD={sanitizer_runtime('tsan')} {start}"
        lines.append(f'exec {start} "$@"')
        self.write("python", "\n".join(lines) + "\n").chmod(0o755)

    def triton_job(self, body, triton="3.6.0", name="train.py"):
        """Like `job`, with real Triton."""
        self.install_python("driver", "cupti", triton=triton)
        head = "import triton, triton.language as tl\nfrom triton_gpu import Tensor"
        # Triton 3.6 takes seconds to import torch, if it can. Later ones only look in sys.modules.
        if triton == "3.6.0" and not re.search("torch|tritonparse", body):
            head += "; sys.modules['torch'] = None"
        return self.job(f"{head}\n{textwrap.dedent(body)}", name)

    def write(self, name, content):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def job(self, body, name="train.py"):
        """The command of a job that has started CUDA on the fake GPU."""
        head = "import gpu, os, sys, time\ngpu.init()\n"
        return ["python", self.write(name, head + textwrap.dedent(body))]

    def spawn(self, *command, env=None, **options):
        variables = {name: str(value) for name, value in (self.env | (env or {})).items()}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        words = [str(word) for word in command]
        process = subprocess.Popen(
            words, env=variables, text=True, **{"cwd": self.dir} | streams | options
        )
        self.processes.append(process)
        return process

    def call(self, *command, code=0, **options):
        process = self.spawn(*command, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT_S)
        self.processes.remove(process)
        assert code is None or process.returncode == code, stderr
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def tlens(self, *args, **options):
        return self.call(self.bin / "tlens", *args, **options)

    def start(self, *args, **options):
        return self.spawn(self.bin / "tlens", *args, **options)

    def json(self, command, *args, **options):
        program = self.client() if command in POLLED else self.bin / "tlens"
        return json.loads(self.call(program, command, "--json", *args, **options).stdout)

    def client(self):
        """The command for a call that only passes a request on. ASan triples its time to start,
        so this is the optimized one, unless it would start an optimized collector too."""
        if self.sanitized and self.optimized_bin and self.has_collector():
            return self.optimized_bin / "tlens"
        return self.bin / "tlens"

    def has_collector(self):
        pid_file = (home := self.embedded_home()) and home / "collector.pid"
        return "TLENS_SERVER" in self.env or (
            pid_file and pid_file.exists() and pid_file.read_text()
        )

    def launches(self, *args):
        return {row["name"]: row["launches"] for row in self.json("query", *args)["kernels"]}

    def run(self, *args):
        """The one run that there is, with its sources."""
        [run] = self.json("runs", "--sources", *args)["runs"]
        return run

    def daemon(self, name, *args, env=None):
        self.daemons.append(Daemon(self, name, args, env))
        return self.daemons[-1]

    def forget(self, daemon):
        """One that has ended."""
        daemon.process.communicate()
        self.daemons.remove(daemon)
        self.processes.remove(daemon.process)

    def collector(self, address="127.0.0.1:0", data="served", env=None):
        """Commands use it from now on, and agents send to it."""
        daemon = self.daemon("collector", "--listen", address, "--data", self.dir / data, env=env)
        self.env["TLENS_SERVER"] = daemon.address
        return daemon

    def agent(self, *args, env=None):
        """Jobs use it from now on."""
        self.env["TLENS_AGENT"] = str(self.dir / "agent.sock")
        quick = ["--flush-interval", "50ms", "--drain-timeout", "1s"]
        return self.daemon("agent", "--spool", self.dir / "spool", *quick, *args, env=env)

    def spooled(self):
        return sorted(self.dir.glob("spool/*.batch"))

    def embedded_home(self):
        for log in pathlib.Path(f"/tmp/tlens-{os.geteuid()}").glob("*/collector.log"):
            try:
                if f"{self.dir}/" in log.read_text():
                    return log.parent
            except FileNotFoundError:  # Another test's.
                continue
        return None

    def embedded_pid(self, name):
        """None unless it is running."""
        words = (self.embedded_home() / f"{name}.pid").read_text().split()
        return int(words[-1]) if words else None
