"""Runs tlens and the workloads in a scratch folder, for the checks and benchmarks on a GPU."""

import argparse
import dataclasses
import json
import os
import pathlib
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

WORKLOADS = pathlib.Path(__file__).resolve().parent / "workloads"


@dataclasses.dataclass
class Device:
    tlens: pathlib.Path
    scratch: pathlib.Path

    def _environment(self, variables: dict[str, object]) -> dict[str, str]:
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TLENS_") or name == "TLENS_CUPTI"
        }
        env["TLENS_DATA"] = str(self.scratch / "data")
        return env | {name: str(value) for name, value in variables.items()}

    def start(
        self, *command: object, stdin: Any = None, stderr: Any = None, **variables: object
    ) -> Any:
        """Starts a command with a pipe for its stdout, and `variables` in its environment."""
        words, env = [str(word) for word in command], self._environment(variables)
        streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
        return subprocess.Popen(words, cwd=self.scratch, env=env, text=True, **streams)

    def call(
        self, *command: object, cwd: pathlib.Path = WORKLOADS, **variables: object
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, and exits if it fails."""
        words, env = [str(word) for word in command], self._environment(variables)
        done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr[-4000:]}")
        return done

    def ask(self, command: str, *args: object) -> Any:
        """Runs a tlens command with --json, and returns the parsed result."""
        return json.loads(self.call(self.tlens, command, "--json", *args, cwd=self.scratch).stdout)

    def build_floor(self) -> None:
        """Builds cupti_floor.c against PyTorch's CUPTI, since a process can load only one."""
        roots = [pathlib.Path(folder, "nvidia") for folder in site.getsitepackages()]
        roots.append(pathlib.Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")))

        def find(pattern: str) -> pathlib.Path:
            return next(path for root in roots for path in sorted(root.rglob(pattern)))

        cupti = find("libcupti.so.1[23]")
        folders = [find("cupti.h").parent, find("cuda.h").parent]
        folders.append(find("crt/host_defines.h").parent.parent)
        flags = ["-O2", "-shared", "-fPIC", *(f"-I{folder}" for folder in folders)]
        flags += [f"-Wl,-rpath,{cupti.parent}", "-o", str(self.scratch / "floor.so")]
        self.call("cc", "cupti_floor.c", cupti, *flags)


Stage = Callable[[Device, pathlib.Path, list[str]], bool | None]


def record_and_score(about: str | None, jobs: list[str], record: Stage, score: Stage) -> int:
    """The main function of a check that keeps its runs in a folder. Returns its exit status."""
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("tlens", type=pathlib.Path)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("jobs", nargs="*", default=jobs)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for stage in (record, score):
        with tempfile.TemporaryDirectory() as scratch:
            device = Device(args.tlens.resolve(), pathlib.Path(scratch))
            try:
                right = stage(device, args.folder.resolve(), args.jobs)
            finally:
                device.call(device.tlens, "stop")
    return 0 if right else 1
