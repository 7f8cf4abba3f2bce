"""Loads and compares traces with Holistic Trace Analysis (HTA), for timing beside tlens."""

import logging
import os
import pathlib
import warnings
from typing import Any

from hta.analyzers.breakdown_analysis import BreakdownAnalysis
from hta.trace_diff import DeviceType, LabeledTrace, TraceDiff

os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"
logging.getLogger("hta").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", category=FutureWarning, module="hta")


def load(folder: pathlib.Path) -> Any:
    """Parses the traces, and does none of the further work of its analyses."""
    return LabeledTrace(folder.name, trace_dir=str(folder))


def kernel_sums(loaded: Any) -> dict[str, tuple[int, int]]:
    events, names = loaded.t.get_trace(0), loaded.s_tab
    kernels = events[events["cat"] == loaded.s_map["kernel"]]
    sums = (kernels["dur"] * 1000).round().groupby(kernels["name"]).agg(["count", "sum"])
    return {names[name]: (int(count), int(total)) for name, count, total in sums.itertuples()}


def idle_share(loaded: Any) -> float:
    """From its temporal breakdown, which is the least of what `tlens why` needs."""
    table = BreakdownAnalysis.get_temporal_breakdown(loaded.t, visualize=False)
    return float(table["idle_time_pctg"][0]) / 100


def compare(base: Any, run: Any) -> Any:
    """Compares the GPU events of all ranks and steps."""
    steps = base.iterations(), run.iterations()
    return TraceDiff.compare_traces(base, run, base.ranks(), run.ranks(), *steps, DeviceType.GPU)
