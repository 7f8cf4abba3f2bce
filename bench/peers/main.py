"""Compares tlens with other tools on the same data. docs/performance.md has the method.

python bench/peers/main.py BUILD [--scale FRACTION] [--kind fixed|ragged] [--tracelens CHECKOUT]
                           [PART...]

It stops if two answers disagree, and exits 1 if a target is missed.
"""

import argparse
import pathlib
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "tests/e2e"))

import diffs
import imports
import ingest
import nsight
import queries
import shares
from harness import Bench

KINDS = ("fixed", "ragged")
PARTS = {
    "ingest": ingest.stores,
    "agent": ingest.serves_a_node,
    "trace": imports.profiler_trace,
    "nsight": nsight.beside_sql,
    "log": imports.compile_log,
    "query": queries.beside_duckdb,
    "growth": queries.beside_itself,
    "cluster": shares.beside_one_collector,
    "diff": diffs.beside_peers,
    "ranks": diffs.beside_itself,
}
ONLY_FIXED = {"log"}  # The ragged jobs compile next to nothing.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the data, for a quick try")
    parser.add_argument("--kind", choices=KINDS, help="of jobs; by default both")
    parser.add_argument(
        "--tracelens", type=pathlib.Path, metavar="CHECKOUT", help="of github.com/AMD-AGI/TraceLens"
    )
    args = parser.parse_intermixed_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if args.tracelens and not (args.tracelens / "TraceLens/__init__.py").is_file():
        parser.error(f"{args.tracelens} is not a checkout of github.com/AMD-AGI/TraceLens")
    bench = Bench(args.build.resolve(), args.scale, tracelens=args.tracelens)
    for part in args.parts or PARTS:
        for kind in [args.kind] if args.kind else KINDS:
            if kind == "fixed" or part not in ONLY_FIXED:
                print(f"\n{part}, {kind}", flush=True)
                bench.kind = kind
                PARTS[part](bench)
    print(f"\nmissed: {'; '.join(bench.missed) or 'none'}")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
