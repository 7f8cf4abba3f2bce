"""Times `tlens import` against the parsers of HTA, TraceLens and TritonParse."""

import json
import logging
import pathlib
import time
from typing import Any

import grpc
from tritonparse.parse.trace_processor import parse_single_file

import input_files
import ragged_trace
from harness import Bench, agree, peak_mb, seconds
from hta_runner import idle_share, kernel_sums, load
from rig import Rig
from tracelens_runner import TraceLens, event_sums
from wire import compile_api

MAPPED_STAGES = ("ttir", "ttgir", "llir", "ptx")
CALLS_AT_ONCE = 64


def write_trace(bench: Bench, rig: Any, path: pathlib.Path, size_bytes: int, rank: int = 0) -> None:
    if bench.kind == "fixed":
        input_files.write_trace(path, size_bytes, rank)
    else:
        ragged_trace.write_trace(rig, path, size_bytes, rank)


def import_file(rig: Any, path: pathlib.Path) -> tuple[float, float]:
    """Returns the seconds taken, and the peak megabytes of the command plus the collector."""
    collector = rig.collector()
    began, memory_mb = time.perf_counter(), 0.0
    process = rig.start("import", path)
    while process.poll() is None:
        memory_mb = max(memory_mb, peak_mb(process.pid))
        time.sleep(0.005)
    spent = time.perf_counter() - began
    if process.returncode != 0:
        raise SystemExit(process.stderr.read())
    return spent, memory_mb + peak_mb(collector.process.pid)


def profiler_trace(bench: Bench) -> None:
    with Rig(bench.build) as rig:
        path = rig.dir / "trace/rank0.json"
        write_trace(bench, rig, path, bench.scaled(1e9))
        ours_s, memory_mb = import_file(rig, path)
        collector_mb = peak_mb(rig.daemons[-1].process.pid)
        why_s = seconds(lambda: rig.tlens("why"))
        memory_mb += peak_mb(rig.daemons[-1].process.pid) - collector_mb
        loaded, idle = [], []
        theirs_s = seconds(lambda: loaded.append(load(path.parent)))
        breakdown_s = seconds(lambda: idle.append(idle_share(loaded[0])))
        run = rig.run()
        ours_idle = 1 - run["busy_ns"] / run["observed_ns"]
        agree(f"the idle shares {ours_idle} and {idle[0]}", abs(ours_idle - idle[0]) < 0.01, True)
        rows = rig.json("query", "--limit", 0)["kernels"]
        ours = {row["name"]: (row["launches"], row["total_ns"]) for row in rows}
        agree("kernels' counts and sums", ours, kernel_sums(loaded[0]))
        bench.say(
            f"{path.stat().st_size / 1e6:,.0f} MB: tlens {ours_s:.2f} s, HTA {theirs_s:.1f} s"
        )
        bench.judge("importing a trace, times faster than HTA", theirs_s / ours_s, least=20)
        bench.say(f"`tlens why` takes {why_s:.2f} s more, and HTA's breakdown {breakdown_s:.1f} s")
        both = (theirs_s + breakdown_s) / (ours_s + why_s)
        bench.judge("importing it and `tlens why`, times faster than HTA", both, least=30)
        bench.judge("its megabytes, with the collector's", memory_mb, most=256)
        loaded.clear()  # TraceLens needs the memory.
        beside_tracelens(bench, path, ours_s + why_s, ours_idle, ours)


def beside_tracelens(
    bench: Bench, path: pathlib.Path, ours_s: float, ours_idle: float, ours: object
) -> None:
    if not bench.tracelens:
        bench.missed.append("TraceLens's breakdown was not measured, as it needs --tracelens")
        return
    peer, loaded, idle = TraceLens(bench.tracelens), [], []
    parse_s = seconds(lambda: loaded.append(peer.gpu_events(path)))
    breakdown_s = seconds(lambda: idle.append(peer.idle_share(loaded[0])))
    agree(f"the idle shares {ours_idle} and {idle[0]}", abs(ours_idle - idle[0]) < 0.01, True)
    agree("kernels' counts and sums", ours, event_sums(loaded[0]))
    bench.say(f"TraceLens takes {parse_s:.1f} s to parse it, and its breakdown {breakdown_s:.1f} s")
    both = (parse_s + breakdown_s) / ours_s
    bench.judge("importing it and `tlens why`, times faster than TraceLens", both, least=30)


def map_sources(rig: Any, api: Any) -> dict[tuple[str, str], Any]:
    """Fetches every stage, because tlens maps IR lines to source lines only on request."""
    with grpc.insecure_channel(
        rig.env["TLENS_SERVER"], [("grpc.max_receive_message_length", -1)]
    ) as channel:
        inspect = api.InspectStub(channel)
        builds = [item.compile.build for item in inspect.Compiles(api.CompilesRequest()).compiles]
        wanted = [(build, stage) for build in builds for stage in MAPPED_STAGES]
        mapped: dict[tuple[str, str], Any] = {}
        for first in range(0, len(wanted), CALLS_AT_ONCE):
            calls = {
                (build.name, stage): inspect.Stage.future(
                    api.StageRequest(build=build, stage=stage)
                )
                for build, stage in wanted[first : first + CALLS_AT_ONCE]
            }
            mapped |= {key: call.result() for key, call in calls.items()}
        return mapped


def share_agreed(mapped: dict[tuple[str, str], Any], folder: pathlib.Path) -> float:
    """Of the IR lines that both tools map to a source line, the share on which they agree."""
    both = same = 0
    names = set()
    for line in (line for path in folder.iterdir() for line in path.open()):
        if not (payload := json.loads(line).get("payload", {})).get("source_mappings"):
            continue
        names.add(name := payload["metadata"]["name"])
        for stage in MAPPED_STAGES:
            ours = mapped[name, stage].source_lines
            for number, theirs in payload["source_mappings"][stage].items():
                if (
                    ours[int(number) - 1]
                    and theirs["file"] == payload["python_source"]["file_path"]
                ):
                    both += 1
                    same += ours[int(number) - 1] == theirs["line"]
    agree("the kernels", {name for name, _ in mapped}, names)
    return same / both


def compile_log(bench: Bench) -> None:
    logging.getLogger("tritonparse").setLevel(logging.ERROR)
    with Rig(bench.build) as rig:
        path, api = rig.dir / "log.ndjson", compile_api(rig.dir)
        mapped: dict[tuple[str, str], Any] = {}
        input_files.write_log(path, bench.scaled(200e6))
        import_s, _ = import_file(rig, path)
        map_s = seconds(lambda: mapped.update(map_sources(rig, api)))
        (rig.dir / "parsed").mkdir()
        theirs_s = seconds(lambda: parse_single_file(str(path), str(rig.dir / "parsed")))
        share = share_agreed(mapped, rig.dir / "parsed")
        bench.say(f"{path.stat().st_size / 1e6:,.0f} MB: TritonParse {theirs_s:.1f} s")
    bench.say(f"tlens {import_s:.2f} s, and {map_s:.2f} s to fetch {len(mapped):,} mapped stages")
    bench.say(f"they give the same source line for {100 * share:.2f} % of the lines that both map")
    agree("over 1 % of mapped lines", share > 0.99, True)
    bench.judge(
        "importing a log, times faster than TritonParse", theirs_s / (import_s + map_s), least=10
    )
