"""Loads and compares traces with AMD's TraceLens, for timing beside tlens.

It comes from a checkout of github.com/AMD-AGI/TraceLens, last tried at 171dd74. The package of
that name on PyPI is another project.
"""

import gc
import importlib
import pathlib
import sys
from typing import Any

import pandas

from input_files import ON_GPU

NAME, DURATION = "Kernel name", "Kernel duration (µs)"


class TraceLens:
    def __init__(self, checkout: pathlib.Path) -> None:
        sys.path.append(str(checkout))
        self.api = importlib.import_module("TraceLens")
        self.reports = importlib.import_module("TraceLens.Reporting.compare_perf_reports_pytorch")

    def gpu_events(self, path: pathlib.Path) -> list[Any]:
        """Parses the trace, and skips the tree of CPU calls, which a breakdown does not need."""
        events = self.api.DataLoader.load_data(str(path))["traceEvents"]
        # The analyser fails without the numbers that the tree would have given the events.
        return [e | {"UID": number} for number, e in enumerate(events) if e.get("cat") in ON_GPU]

    def idle_share(self, events: list[Any]) -> float:
        """From the first table of its report, which is the least of what `tlens why` needs."""
        times = self.api.GPUEventAnalyser(events).compute_metrics()
        return float(times["idle_time"] / times["total_time"])

    def load(self, folder: pathlib.Path) -> list[Any]:
        ranks = [
            self.api.TreePerfAnalyzer.from_file(str(path), rebuild_tree=False)
            for path in sorted(folder.iterdir())
        ]
        gc.freeze()  # Or Python would walk these millions of objects while a peer is timed.
        return ranks

    def compare(self, base: list[Any], run: list[Any]) -> dict[str, tuple[int, int]]:
        """Returns the run's counts and sums from its comparison of kernels, without the files.

        It reads one rank at a time, so the ranks' tables are added up first. Its TraceDiff, which
        matches trees of calls, is much slower.
        """
        tables = [
            pandas.concat(rank.get_df_kernels(cpu_op_detail=False) for rank in ranks)
            .groupby(NAME, as_index=False)[DURATION]
            .agg(["count", "sum"])
            for ranks in (base, run)
        ]
        both = self.reports.build_df_dff(tables, ["base", "run"], [NAME], ["count", "sum"])
        rows = both[[NAME, "run::count", "run::sum"]].dropna().itertuples(index=False)
        return {name: (count, round(total_us * 1000)) for name, count, total_us in rows}


def event_sums(events: list[Any]) -> dict[str, tuple[int, int]]:
    sums: dict[str, tuple[int, int]] = {}
    for event in events:
        if event["cat"] == "kernel":
            count, total_ns = sums.get(event["name"], (0, 0))
            sums[event["name"]] = count + 1, total_ns + round(event["dur"] * 1000)
    return sums
