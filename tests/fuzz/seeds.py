"""The seed inputs of each fuzz target: excerpts from recordings/, and hand-made ones."""

import gzip
import json
import pathlib
import struct
import sys
import tarfile

import zstandard

sys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / "e2e"))
import profiler_files

RECORDINGS = pathlib.Path(__file__).resolve().parents[2] / "recordings"
FORMATS = pathlib.Path(__file__).resolve().parents[1] / "formats/1.tar.xz"
NOW_NS = 1_773_489_600 * 10**9


def parts(*items):
    return b"~~~~".join(item.encode() if isinstance(item, str) else item for item in items)


def recorded(pattern):
    path = min(RECORDINGS.glob(pattern))
    with {".gz": gzip.open, ".zst": zstandard.open}.get(path.suffix, open)(path, "rb") as file:
        return file.read()


def cut(value):
    """Shrinks a JSON value to the first few items of each list, and the start of each string."""
    if isinstance(value, dict):
        return {key: cut(item) for key, item in value.items()}
    if isinstance(value, list):
        return [cut(item) for item in value[:4]]
    return value[:500] if isinstance(value, str) else value


def one_of_each(events, key):
    return list({event.get(key): cut(event) for event in events}.values())


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def chrome_traces():
    for pattern in ("job/same-01/*.json.zst", "llama/compiled-cpu-events/*.json.zst"):
        trace = json.loads(recorded(pattern))
        events = one_of_each(trace["traceEvents"], "cat")
        yield json.dumps(cut(trace) | {"traceEvents": events}).encode()
    linked = {"correlation": 1, "External id": 2, "Input Dims": [[2], []], "grid": [1, 2, 3]}
    linked |= {"Input type": ["float", "Scalar"], "Concrete Inputs": ["", "1"]}
    events = [
        {"ph": "X", "cat": cat, "name": "_Z1kPf", "tid": 1, "ts": 5 + at, "dur": 9, "args": linked}
        for at, cat in enumerate(("user_annotation", "cpu_op", "cuda_runtime", "kernel"))
    ]
    small = json.dumps(events)
    mtia = small.replace('"kernel"', '"mtia_ccp_events"').replace("cuda_", "mtia_")
    yield from (mtia.encode(), mtia.replace("_Z1kPf", "dma_request").encode())
    yield from (small.encode(), small.encode("utf-16"), small.replace("9", "nan", 1).encode())
    yield from (gzip.compress(small.encode(), mtime=0), zstandard.compress(small.encode()))
    yield json.dumps(cut(json.loads(recorded("proton/*.chrome_trace").splitlines()[0]))).encode()
    yield json.dumps(cut(json.loads(recorded("proton/*.hatchet")))).encode()


def nsys_exports():
    graph = "INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (5, 9, 0, 7, 1, 70 << 24, 3);"
    rank = "INSERT INTO MPI_RANKS VALUES (70 << 24, 1)"
    yield profiler_files.nsys(steps=1, pids=(70, 71), then=graph + rank)
    yield profiler_files.nsys(steps=2)
    yield gzip.compress(profiler_files.nsys(steps=1), mtime=0)


def rocprof_results():
    process = profiler_files.rocprof_process(steps=1)
    yield profiler_files.rocprof(process, process, sort_keys=True)
    dispatch = process.pop("buffer_records")["kernel_dispatch"][0]
    process["callback_records"] = {"counter_collection": [{"dispatch_data": dispatch}]}
    yield profiler_files.rocprof(process)


def xla_profiles():
    planes = profiler_files.xla_planes(steps=2)
    yield from (profiler_files.xplane(planes), profiler_files.xla_trace(planes))
    yield profiler_files.xplane(planes) + profiler_files.message((3, "a warning"))


def tritonparse_events():
    for pattern in ("tritonparse/raw/*", "tritonparse/parsed/*mapped*"):
        events = [json.loads(line) for line in recorded(pattern).splitlines()]
        for event in one_of_each(events, "event_type"):
            event.get("payload", {}).pop("source_mappings", None)
            yield json.dumps(event).encode() + b"\n"


def hook_reports():
    stack = {"frames": [{"file": "job.py", "line": 3, "function": "f"}]}
    build = {"name": "k", "parameters": [{"name": "N", "value": "1"}], "options": {"a": "1"}}
    events = {
        "compile": {"outcome": "cached", "build": build, "stack": stack},
        "finding": {"kind": "race", "kernel": "void k<1>()", "ranks": [1], "stack": stack},
        "check": {"tool": "bounds"},
        "replay": {"kernel": "k", "call": {"grid": [1], "key": "ff"}, "trace": {"sha256": "00"}},
        "autotune": {"kernel": "k", "candidates": [{"config": "a", "won": True}]},
        "origin": {"file": "k.py", "operations": ["mm"], "lines": stack},
    }
    trace = {"operations": [{"kind": "load", "offsets": [-4], "values": [1.5, "NaN"]}]}
    ttir = "tt.func public @k(%x: i32) {\n}\n"
    for name, event in events.items():
        report = {"event": {"start_ns": NOW_NS, name: event}, "files": {"ttir": len(ttir)}}
        report["metadata"] = {"hash": "a1", "trace": trace}
        yield f"{json.dumps(report)}\n{ttir}".encode()


def logs():
    yield from tritonparse_events()
    yield b"".join(hook_reports())
    stack = [{"filename": "autotuner.py", "name": "_bench"}]
    launch = {"event_type": "launch", "name": "k", "compilation_metadata": {"hash": "a1"}}
    timed = {"event_type": "autotune", "kernel_name": "k", "configs_timings": {"a": [0.5]}}
    yield "\n".join(map(json.dumps, (launch | {"stack": stack}, timed, launch))).encode()
    for path in sorted(RECORDINGS.glob("sanitizer/*")):
        yield path.read_bytes()[:3000]
        yield b"".join(b"[rank1]: " + line for line in path.read_bytes().splitlines(True)[:12])


def hangs():
    log = (RECORDINGS / "hang/job.log").read_bytes()
    lines = [line[:330] for line in log.splitlines() if not line.startswith((b"frame", b"W1"))]
    yield b"\n".join(lines)
    yield parts("", "", *((RECORDINGS / f"hang/rank_{rank}").read_bytes() for rank in (2, 3)))
    yield parts(lines[2], "[rank1]: Traceback (most recent call last):\n[rank1]: OSError: x")

    def dump(*calls):
        entries = [
            {"process_group": [group, ""], "collective_seq_id": 1, "profiling_name": f"nccl:{name}"}
            | {"state": "scheduled", "input_sizes": [[2]]}
            for group, name in calls
        ]
        config = {name: {"ranks": "[0, 1, 2]"} for name in "01"}
        return json.dumps({"pg_config": config, "entries": entries})

    batch = [("1", "send 0->1"), ("1", "recv 0<-2"), ("1", "coalesced")]
    yield parts(dump(*batch), dump(("1", "recv 1<-0")), dump(("0", "broadcast")))
    yield parts(dump(("0", "all_reduce")), dump(("1", "all_reduce")), dump(("0", "barrier")))
    # A packed RankState, with one unfinished send to rank 1 in a group of ranks 0 to 2.
    yield bytes.fromhex("1001 2211 0a0131 1a020002 2a08 0a0473656e64 4001")


def json_values():
    for report in hook_reports():
        whole = json.loads(report.splitlines()[0])
        yield from (json.dumps(it).encode() for it in (whole["event"], whole["metadata"]["trace"]))
    yield rb'[1.5e-3, -0, "17", true, null, "\u00b5\ud83d\ude00\n", {"a": NaN}, -Infinity]'


def cache_entries():
    for archive in sorted(RECORDINGS.glob("cache/*")):
        with tarfile.open(archive) as tar:
            paths = {pathlib.PurePath(it.name): it for it in tar if it.isfile()}
            entry = min(path for path in paths if path.suffix == ".ttgir" and "matmul" in path.name)
            yield {
                path.suffix[1:]: tar.extractfile(member).read()
                for path, member in paths.items()
                if path.with_suffix(".ttgir") == entry
            }


def some_lines(text):
    """The start, the end, and a few of the lines that the readers look for."""
    lines = text.splitlines(True)
    words = (b"load", b"store", b"global", b".loc", b".file", b"!DI", b"callsite", b"vgpr_count")
    found = [line for word in words for line in [it for it in lines if word in it][:2]]
    return b"".join(line[:300] for line in (*lines[:12], *found, *lines[-5:]))


def cubin():
    """A minimal ELF file with an .nv.info section. A real cubin is too large to mutate well."""
    names, info = b"\0.nv.info\0", struct.pack("<BBHII", 4, 0x2F, 8, 1, 96)
    head = struct.pack("<4s36xQ12xHH", b"\x7fELF", 64, 2, 0)
    sections = struct.pack("<I20xQQ24x", 0, 192, len(names))
    sections += struct.pack("<I20xQQ24x", 1, 192 + len(names), len(info))
    return head + sections + names + info


PYTHON = "@triton.jit\n  def k(x, n='a', # c\n    B: tl.constexpr = (1, 2)):\n    pass\n"


def stages():
    for entry in cache_entries():
        assembly = "ptx" if "ptx" in entry else "amdgcn"
        for name, other in (("ttir", "source"), ("ttgir", assembly), (assembly, "llir")):
            yield parts(name, some_lines(entry[name]), some_lines(entry[other]))
        yield parts("llir", some_lines(entry["llir"]))
    yield from (parts("python", PYTHON, PYTHON.upper()), parts("cubin", cubin()))


def caches():
    for entry in cache_entries():
        ttir, amdgcn = (some_lines(entry.get(name, b""))[:1500] for name in ("ttir", "amdgcn"))
        yield parts(entry["json"], ttir, "", PYTHON, amdgcn, cubin())


def npy(kind, shape, items, by_columns=False):
    header = f"{{'descr': '{kind}', 'fortran_order': {by_columns}, 'shape': {shape}, }}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + items


def tvzs():
    def record(kind, **fields):
        return {"type": f"data:{kind}", "fields": fields}

    a, b, c = ({"key": key} for key in "abc")
    path = [record("Frame", filename="k.py", lineno=3, func_name="m.k", line_of_code="x")]
    tensor = record("Tensor", ptr=64, dtype="torch.float16", shape=[2, 2], _stride=[2, 1], data=c)
    tensor["fields"] |= {"_element_size": 2, "_contiguous": True}
    records = [
        record("Grid", idx={"items": [0]}),
        record("Load", ptr=64, offsets=a, masks=b, call_path=path),
        record("Transfer", src_ptr=64, dst_ptr=9, src_offsets=a, dst_offsets=a),
        record("Dot", input_data=c, other_data=a),
        record("Grid", idx=[0]),
        record("LoadStoreBytes", type="load", total_bytes_true=8),
        record("OutOfBoundsRecord", tensor=tensor, user_code_tracebacks=path),
    ]
    launch = record("Launch", grid=[2], tensors=[tensor], records=records)
    yield parts(
        json.dumps({"version": 1, "launches": [launch]}),
        npy("<i4", (2, 2), struct.pack("<4i", 0, 2, -2, 8), by_columns=True),
        npy("|b1", (4,), b"\1\1\0\1"),
        npy("<f2", (2, 2), struct.pack("<4e", 1, -2, 0, float("inf"))),
    )


def frames():
    """As capture/ipc/frame.h lays them out."""

    sample = struct.pack("<I2BHHI", 10**9, 1, 2, 1, 0, 7) + b"/job/a.py\0main\0x.item()\0"
    again = struct.pack("<I2BHH", 10**9, 0, 1, 1, 0) + b"\0"

    def frame(kind, layout="", *numbers, text=b""):
        return bytes([kind]) + struct.pack("=" + layout, *numbers) + text

    def launch(code, at):
        times = (NOW_NS + at, NOW_NS + at + 900, 0)
        return frame(4, "3Q9IHBB", *times, *[2] * 6, code, 7, 0, 1, 1, 0)

    site = b'{"module": "Net.head", "file": "m.py", "line": 3, "settings": {"stride": [2]}}\0'
    xla = b"Thunk:#name=jit(f)/transpose(jvp(mlp))/dot_general,hlo_op=gemm.1#"
    said = [
        frame(2, "I128s44s", 0, b"H200", b"GPU-1"),
        frame(30, "2Q4I16s16s8s", 9, 64, 7, 2, 0, 1, b"Float", b"Ring", b"LL"),
        frame(
            31, "4I5Q2I48s4QIHBB16s", 1, 1, 1, 0, 9, 1, 1, 64, 0, 2, 0, b"", *[1] * 5, 0, 7, 1, b""
        ),
        frame(3, "4I2Q", 0, 32, 0, 1, 5, 6, text=b"_Z1kPf"),
        frame(3, "4I2Q", 2, 0, 0, 0, 0, 0, text=b"Memset"),
        frame(7, "4Q", 0, 100, 16, 8, text=b"step"),
        frame(8, text=b"version.triton=3.6\0setting.TF32=1\0"),
        frame(11, "Q", 2),
        *(launch(at % 2, 1000 * at) for at in range(3)),
        frame(12, "2Qd", NOW_NS + 10**4, NOW_NS + 10**10, 2.5),
        frame(13, "3Q", NOW_NS, 2, 5000),
        frame(14, "5Qd3I2H", NOW_NS, 0, NOW_NS, 1, 10**9, 0.01, 0, 0, 0, 2, 1),
        frame(36, "19Q", NOW_NS, 2 * 10**9, len(sample), *[3] * 16, text=sample + again),
        frame(37, text=sample),
        frame(15, "2Q", NOW_NS, NOW_NS + 1500),
        frame(
            16, "3Q2I", 1, 2, 900, 0, 1, text=b"aten::mm\t[[8, 4], [4, 2]]\0MmBackward0\0" + site
        ),
        frame(16, "3Q2I", 1, 2, 900, 0, 0, text=xla + b"\0\0\n- m.py:3:1[loss] dot_general\n\0"),
        frame(17, "3Q", NOW_NS, NOW_NS + 1500, 0),
        frame(5, "3Q", 1, NOW_NS, NOW_NS + 1, text=b"no CUPTI"),
        frame(6, "B", 1),
    ]
    for facts in (
        "TLENS_RUN=r TLENS_JOB=j TLENS_LABELS=a=1,b=\\, RANK=1 WORLD_SIZE=2 process.pid=7",
        "SLURM_JOB_ID=5 SLURM_JOB_NAME=j SLURM_PROCID=1 SLURM_STEP_ID=0 SLURM_JOB_USER=u",
        "KUBERNETES_SERVICE_HOST=k JOB_NAME=j POD_NAME=j-0-x POD_NAMESPACE=n JOB_UID=1",
        "process.host=h process.argument=python process.argument=-m process.argument=train",
    ):
        hello = frame(1, "16sQ", b"s" * 16, NOW_NS, text=facts.replace(" ", "\0").encode() + b"\0")
        yield parts(hello, *said)
    yield parts(hello, *said[:8], frame(255, "B", 2), *said[8:])
    for report in hook_reports():
        yield parts(hello, frame(9, text=report[:20]), frame(10, text=report[20:]))
    yield struct.pack("=IHH3Q", 0x736E6C74, 1, 6, 1, 0, 0) + b"\0"


def codecs():
    form = bytes(8) + varints(3, 0, 7, 128)
    yield b"\0" + parts(
        form * 2, b"\0\0\3", b"\1\xff\2", b"\0\0\0", b"\4\5\6", b"\1\1\1", "ab", "c"
    )
    yield b"\1" + varints(0, NOW_NS, 5000, 1, 6000, 300, 0, 7000, 5100, 2, 1, 2**63)
    rollup = varints(4, 3, 400, 100, 100, 100, 2, 99, 1)
    profile = varints(2, 900, 400) + bytes(8) + varints(len(rollup)) + rollup
    yield b"\2" + parts(profile, profile)
    many = varints(4, 2**63, 400, 100, 0, 100, 2**63)
    yield b"\2" + parts(*[b"\0" + bytes(8) + varints(len(many)) + many] * 2)
    yield b"\3" + parts(varints(1, 5, 9, 0), varints(7, 8, 2**64 - 1, 0))
    packed = zstandard.compress(form)
    yield from (b"\4" + packed, b"\4" + varints(0, len(packed)) + packed)


def texts():
    yield b"""\xef\xbb\xbf# note\r\n[ Agent ] ; here\r\nSpool_Max = 1.5 GiB\nflush = "1d12h" # c
since = 2026-03-14T09:30:00.25+02:00\ncollector = tls://[::1]:7411\nlabels = a=1,b=x\\,y
listen =\xc2\xa0unix:/run/a\nclass = matmul\n[job llama-ft]\nthreshold = 5 %\nalerts = off\n"""
    yield b"# tokens\nci ingest,read " + b"0f" * 32 + b"\n"
    yield b"ada admin@a-1,read@*,operator " + b"0f" * 32 + b" 2030-01-31T12:00:00Z\n"
    yield b"[team]\noperator = a\ndata-max = 1GiB\n[team a]\nread = x, b c\ningest-max = 9\n"
    yield b'{"id":"00000000000000ff","at_ns":1,"user":"ada","action":"add-token"}\n'
    yield b"0A:1b # lost\nroles = read@a,ingest@*,admin@b\nrun = r@a\n"
    events = json.loads(recorded("llama/eager-cpu-events/*.json.zst"))["traceEvents"]
    names = sorted({event["name"] for event in events if event.get("cat") == "kernel"})
    names = [name for name in names if len(name) < 300]
    for at in range(0, len(names), 6):
        yield "\n".join(names[at : at + 2]).encode()


def requests():
    head = "GET /api?x=1&name=a%20b+%ff HTTP/1.1\r\nHost: h\r\nAccept-Encoding: gzip\r\n\r\n"
    yield parts(head[:9], head[9:50], head[50:], head.replace("GET", "HEAD"))
    yield parts(head.replace("a%20b", "a" * 1100))
    yield parts("POST /upload HTTP/1.1\r\nContent-Length: 4\r\n\r\nab", "cd")
    yield parts(
        "POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nA: b\r\n\r\n"
    )


def saved():
    source = b"\x0a\x10" + b"s" * 16 + b"\x12\x01r\x22\x06\x0a\x01k\x12\x01v"
    batch = b"\x08\x01\x22" + varints(len(source)) + source
    yield parts(batch, batch, batch.replace(b"s", b"t"))
    yield parts(b"\x0a\x07CURRENT\x12\x02ab", b"\x0a\x07CURRENT", b"\x12\x01a")
    yield from (b"tlens archive 1\n" + bytes(8), b"tlens backup 1\n" + bytes(16))


def stored(folder):
    """The names and contents of the files in one folder of the recorded formats."""
    with tarfile.open(FORMATS) as tar:
        files = [it for it in tar if it.isfile() and it.name.startswith(f"{folder}/")]
        return {pathlib.PurePath(it.name).name: tar.extractfile(it).read() for it in files}


def sample_batches():
    return stored("stream").values()


def field(number, value):
    """One field in protobuf's encoding."""
    if isinstance(value, int):
        return varints(number << 3, value)
    return varints(number << 3 | 2, len(value)) + value


def api_requests():
    """A request ignores the fields that it lacks, so each method is given the same ones."""
    where = {"run": "first", "job": "train", "rank": 1, "since_ns": 1, "until_ns": 2**62}
    plain = {"run": "second", "bases": ["first"], "kernel": "fill", "text": "f", "stage": "ptx"}
    plain |= {"filter": {"run": "first"}, "with_builds": True, "with_sources": True, "all": True}
    narrow = {"run": "second", "earlier": True, "filter": where, "step_ns": 1000, "limit": 2}
    narrow |= {"by": ["time", "rank", "site", "scope"], "sort": "p99", "class": "matmul"}
    narrow |= {"threshold": 0.5, "ir": "ttir", "with_pace": True, "with_percentiles": True}
    narrow |= {"source": 1, "since_ns": 5, "allow": ["gemm"], "like": {"labels": {"a": "b"}}}
    methods = """Query/Runs Query/Kernels Query/Launches Inspect/Show Inspect/Compiles Inspect/Tree
        Inspect/Stage Inspect/Archive Findings/List Findings/Accesses Views/Search Views/Heat
        Views/Timeline Views/Jobs Views/Trend Judge/Diff Judge/Regressions Judge/Hosts
        Judge/Why Judge/Status Judge/Collectives"""
    for method in methods.split():
        yield from ((method, json.dumps(request)) for request in (plain, narrow))
    yield "Query/Kernels", json.dumps({"by": ["operator", "line", "shape"], "kernel": "mm"})
    yield "Inspect/Tree", json.dumps({"by": "module"})
    side = {"build": {"name": "fill"}, "text": "MOV R1, R2;"}
    yield "Inspect/Compare", json.dumps({"stage": "sass", "before": side, "after": side})
    yield "Judge/Pair", json.dumps(side | {"run": "first", "other_run": "second"})


def queries():
    yield from (parts(method, request) for method, request in api_requests())
    yield parts("Query/Launches", "", field(1, b"first") + field(2, bytes(24)))
    yield parts("Inspect/Archive", "", field(1, b"first") + field(2, bytes(24)))


def routes():
    for method, request in list(api_requests())[::5]:
        yield parts(f"POST /api/v1/{method}", "Sec-Fetch-Site: same-origin\r\n", request)
    yield parts("POST /api/v1/Alerts/Review", "", '{"action": "mute", "id": "1", "mute_ns": 5}')
    yield parts("POST /api/v1/Findings/SetMute", "", '{"mute": {"id": "1", "reason": "r"}}')
    yield parts("POST /api/v1/Page/Open", "Origin: http://localhost\r\n")
    yield parts("POST /api/v1/import?name=a.json&run=r&job=j", "", "[]")
    yield parts(
        "POST /api/v1/import",
        "Content-Type: multipart/form-data; boundary=b\r\n",
        '--b\r\nContent-Disposition: form-data; filename="d/a.json"\r\n\r\n[]\r\n--b--\r\n',
    )
    yield parts("POST /api/v1/repro?run=first&kernel=fill", "Authorization: Bearer x\r\n")
    yield from (parts("GET /?view=run", "Accept-Encoding: gzip\r\n"), parts("HEAD /app.css"))
    yield parts("GET /api/v1/sass", "Host: [::1]:80\r\n")


def spools():
    name, batch = min(stored("spool").items(), key=lambda it: (it[0] == "FORMAT", len(it[1])))
    yield parts("FORMAT", "tlens spool 1\n", name, batch, f"{7:020}.batch", batch[:20])
    yield parts(f"{3:020}.aside", "x", f"{4:020}.batch.tmp", "x", f"{2**64 - 1}.batch", batch[:9])


def watched_files():
    log = b"".join(hook_reports())
    trace = list(chrome_traces())[2]
    record = field(1, field(2, b"a.log") + field(3, b"r") + field(6, 9))
    record += field(2, field(1, field(1, b"s" * 16) + field(2, b"r")))
    yield parts("", "wa.log", log[:300], "aa.log", log[300:], "ma.log", "a.log.1", "wa.log", log)
    yield parts(record, "wt.json", trace[:-99], "at.json", trace[-99:], "wt.json.gz", trace)
    yield parts(record, "wc.txt", recorded("sanitizer/memcheck*")[:2000])


def kafka_records():
    batch = field(1, 1) + field(2, min(sample_batches(), key=len)) + field(5, b"node")
    commands = [field(1, 1) + field(8, field(1, b"first") + field(2, kind)) for kind in range(4)]
    yield from (parts("", batch, "", command) for command in commands)
    collector = field(2, b"127.0.0.1:1") + field(3, b"0.1.0") + field(4, NOW_NS)
    member = field(1, collector) + field(2, b"00")
    yield parts("member/1", member, "member/2", member, "member/1", "", "layout/0", field(1, 4))
    yield parts("alert/1", field(2, field(2, 1)), "alert/1", "", "mute/1", field(2, b"why"))
    yield parts("token/1", field(1, b"ci"), "token/1", "", "pause/1", field(1, b""))


# The batches that the first five make of their seeds are the seeds of "batch".
SEEDS = {
    "trace": chrome_traces,
    "log": logs,
    "cache": caches,
    "tvz": tvzs,
    "frames": frames,
    "batch": list,
    "nsys": nsys_exports,
    "rocprof": rocprof_results,
    "xla": xla_profiles,
    "saved": saved,
    "codecs": codecs,
    "ir": stages,
    "json": json_values,
    "text": texts,
    "http": requests,
    "query": queries,
    "routes": routes,
    "spool": spools,
    "dir_watcher": watched_files,
    "entries": kafka_records,
    "hang": hangs,
}
