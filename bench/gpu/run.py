"""Measures what tlens costs a job on a real GPU, and checks that it does not disturb the job.

    python bench/gpu/run.py PATH/TO/tlens [--paired] [--seconds N] [PART ...]

docs/performance.md has the method. Parts that time things need the GPU and the host to themselves.
Most parts take two to four minutes, and some need TritonParse. If Python cannot write bytecode
beside its packages, set PYTHONPYCACHEPREFIX, or else `start` mostly measures compiling PyTorch.
"""

import argparse
import functools
import math
import pathlib
import sys
import tempfile
from collections.abc import Callable

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "tests/gpu"))

import footprint
import paired_time
import robustness
import step_time
from device import Device

PARTS: dict[str, Callable[[Device], bool]] = {
    **{name: functools.partial(step_time.measure, name) for name in step_time.WORKLOADS},
    "start": footprint.start_up,
    "memory": footprint.memory,
    "leak": footprint.leak,
    "profilers": robustness.profilers,
    "outside-tools": robustness.outside_tools,
    "hang": robustness.hang,
    "graph-scopes": robustness.graph_scopes,
    "graph-thread": robustness.graph_thread,
    "losses": robustness.losses,
    "sampling": robustness.sampling,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tlens", type=pathlib.Path)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=", ".join({**paired_time.WORKLOADS, **PARTS})
    )
    parser.add_argument(
        "--paired",
        action="store_true",
        help="compare only tlens with no tool, which is quicker and more exact",
    )
    parser.add_argument(
        "--batches", type=int, default=4, help="of pairs, at most, for each paired part"
    )
    parser.add_argument("--pairs", type=int, help="in a batch, in place of each part's own number")
    parser.add_argument(
        "--seconds",
        type=float,
        default=math.inf,
        help="after which each paired part ends the turns under way, and reports what it has",
    )
    args = parser.parse_intermixed_args()
    limits = paired_time.Limits(args.batches, args.pairs, args.seconds)
    paired = {
        name: functools.partial(paired_time.measure, name, limits) for name in paired_time.WORKLOADS
    }
    parts: dict[str, Callable[[Device], bool]] = {**paired} if args.paired else {**paired, **PARTS}
    if args.batches < 1 or (args.pairs is not None and args.pairs < 2):
        parser.error("an interval needs at least one batch of two pairs")
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    missed = []
    for part in args.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            device = Device(args.tlens.resolve(), pathlib.Path(scratch))
            try:
                missed += [] if parts[part](device) else [part]
            finally:
                device.call(device.tlens, "stop")
        print(f"{part}: {'MISSED' if part in missed else 'met'}\n", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
