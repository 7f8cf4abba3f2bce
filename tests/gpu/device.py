"""What the checks on a real GPU share."""

import dataclasses
import json
import os
import pathlib
import subprocess
import sys
from typing import Any

WORKLOADS = pathlib.Path(__file__).resolve().parent / "workloads"


@dataclasses.dataclass
class Device:
    tlens: pathlib.Path
    scratch: pathlib.Path

    def call(
        self, *command: object, cwd: pathlib.Path = WORKLOADS, **variables: object
    ) -> subprocess.CompletedProcess[str]:
        env = {name: value for name, value in os.environ.items() if not name.startswith("TLENS_")}
        env["TLENS_DATA"] = str(self.scratch / "data")
        env |= {name: str(value) for name, value in variables.items()}
        words = [str(word) for word in command]
        done = subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} exited with {done.returncode}:\n{done.stderr[-4000:]}")
        return done

    def ask(self, command: str, *args: object) -> Any:
        return json.loads(self.call(self.tlens, command, "--json", *args, cwd=self.scratch).stdout)
