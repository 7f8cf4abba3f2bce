"""Operators: from a live job on the fake GPU, and from torch.profiler's traces."""

import json
import os
import pathlib
import re

import pytest

from rig import ROOT
from traces import call, host_range, kernel, read_events, trace

LLAMA = ROOT / "recordings/llama/eager-cpu-events"
JOB = """
    import torch, torch.utils.checkpoint
    from torch_gpu import is_traced

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.up = torch.nn.Linear(64, 128, bias=False)
            self.down = torch.nn.Linear(128, 64, bias=False)
        def forward(self, x):
            return x + self.down(self.up(x).relu())  # block

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList([Block(), Block()])
            self.head = torch.nn.Linear(64, 1001, bias=False)
        def forward(self, x):
            x = self.layers[0](x)
            x = torch.utils.checkpoint.checkpoint(self.layers[1], x, use_reentrant=False)
            return self.head(x)  # head

    net, x, traced = Net(), torch.randn(32, 64, requires_grad=True), []
    optimizer = torch.optim.SGD(net.parameters(), lr=1e-6)
    while sum(traced) < 3 or sum(traced[-30:]):
        traced.append(is_traced())
        net(x).sum().backward()
        optimizer.step()
        time.sleep(0.01)
    print(sum(traced))

    gpu.launch("a kernel that no trace has seen", 10**8)
    while not is_traced():
        optimizer.step()
        time.sleep(0.01)
    if os.fork() == 0:
        os._exit(is_traced())
    print(os.wait()[1])
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        net(x)
    print(is_traced(), "aten::linear" in [event.name for event in profile.events()])
"""


def operators(rig, by, *args):
    return rig.json("query", "--by", by, *args)["operators"]


def live_job(rig, body):
    """TLENS_TEST_CUDA_VENV may name an environment with a CUDA build of PyTorch, whose real NVTX
    mode then runs. That needs no GPU. PyTorch gets its own CUPTI, and tlens the fake one."""
    python = None
    if venv := os.environ.get("TLENS_TEST_CUDA_VENV"):
        real, fake = next(pathlib.Path(venv).rglob("libcupti.so.13")), rig.build / "tests/cupti"
        variables = f"LD_PRELOAD={real} TLENS_CUPTI={fake}/libcupti.so.13"
        python = rig.write("cuda-python", f'#!/bin/sh\n{variables} exec {venv}/bin/python "$@"\n')
        python.chmod(0o755)
    rig.install_python("driver", "cupti", triton="3.6.0", python=python)
    return rig.job(body)


@pytest.mark.plain_only
def test_a_live_job_has_its_modules_lines_and_phases_and_its_profiler_still_works(rig):
    job = live_job(rig, JOB)
    done = rig.tlens("run", "--run", "r", *job)
    assert done.stdout.split() == ["3", "0", "False", "True"]
    assert "will be missing" not in done.stderr and "RecordFunction" not in done.stderr

    lines = job[1].read_text().splitlines()
    block, head = (
        1 + next(i for i, s in enumerate(lines) if s.endswith(m)) for m in ("# block", "# head")
    )
    rows = operators(rig, "operator,module,line,phase")["rows"]
    assert {(r["module"], r["phase"], r["line"]) for r in rows} == {
        *(
            (f"Net.layers.*.{name}", phase, block)
            for name in ("up", "down")
            for phase in ("forward", "backward")
        ),
        ("Net.layers.*.up", "recompute", block),
        ("Net.head", "forward", head),
        ("Net.head", "backward", head),
    }
    [forward] = [r for r in rows if (r["module"], r["phase"]) == ("Net.head", "forward")]
    assert (forward["name"], forward["shape"]) == ("aten::mm", "bf16 [32, 64] × [64, 1001]")
    assert (rows[-1]["flops_per_s"], forward["flops_per_s"]) == pytest.approx((16e9, 4e9))

    wastes = {waste["kind"]: waste for waste in rig.json("why")["causes"]}
    assert f"aten::mm in head (train.py:{head}), bf16 " in wastes["unaligned"]["text"]
    assert wastes["unaligned"]["remedy"] == "1001 is not a multiple of 8; pad it to 1024."
    assert "`tlens why r` says what to try" in done.stderr
    assert rig.json("show", "align1")["operators"][0]["module"] == "Net.head"
    assert "layers.*" in rig.tlens("tree", "--by", "module").stdout

    rig.tlens("export", "--archive", "--run", "r")
    rig.collector()
    rig.tlens("import", "--withhold-source", "r.tlens")
    bare = operators(rig, "operator,module,line,shape")["rows"]
    assert {(r["name"], r["module"], r["file"], r["function"]) for r in bare} == {
        ("aten::mm", "", "", "")
    }
    assert forward["shape"] in [r["shape"] for r in bare]


XLA = """
    import ctypes, tlens
    from tlens import _capture, _operators, _safe_points
    nvtx = ctypes.CDLL("libnvtx.so")
    nvtx.register_xla.restype = ctypes.c_void_p
    def operation(name, lines):
        handle = ctypes.c_void_p(nvtx.register_xla(f"Thunk:#{name}#".encode()))
        nvtx.register_xla(lines.encode())
        return handle
    inner = "\\n-- /x/site-packages/flax/linear.py:9:1[__call__] dot_general\\n"
    product = operation("name=jit(step)/transpose(jvp(Mlp))/dense/dot_general,hlo_op=gemm.3",
                        "\\n- /job/model.py:21:4[loss]" + inner)
    fusion = operation("hlo_op=loop_add_fusion.2", "\\n- /job/model.py:30:0[&lt;lambda&gt;] add\\n")
    def run(handle, name, duration_ns):
        nvtx.push_xla(handle)
        gpu.launch(name, duration_ns, start_ns=time.time_ns())
        nvtx.pop_xla()

    _capture.attach()
    _operators.allow()
    nvtx.push_xla_text(b"XlaCompile:#module=step#")
    gpu.launch("a trial of the autotuner", 10**7, start_ns=time.time_ns())
    nvtx.pop_xla()
    gpu.cupti().fake_capture(True)
    run(fusion, "loop_add_fusion_2", 100_000)
    gpu.cupti().fake_end_capture_as_child()
    for _ in range(120):
        run(product, "gemm_fusion_dot", 300_000)
        gpu.cupti().fake_replay(ctypes.c_uint64(1))
        tlens.step()
        time.sleep(0.01)
"""


def test_xlas_operations_are_named_also_in_a_child_graph_unless_turned_off(rig):
    rig.tlens("run", "--run", "on", *rig.job(XLA))
    table = operators(rig, "operator", "--run", "on")
    assert table["share_attributed"] == 1
    assert [
        [r[key] for key in ("name", "module", "phase", "file", "line")] for r in table["rows"]
    ] == [
        ["dot_general", "step.Mlp.dense", "backward", "/job/model.py", 21],
        ["loop_add_fusion", "", "forward", "/job/model.py", 30],
    ]
    assert [row["share"] for row in table["rows"]] == pytest.approx([0.75, 0.25])

    rig.tlens(
        "run", "--no-operators", "--run", "off", *rig.job(XLA.replace("range(120)", "range(40)"))
    )
    assert "--no-operators" in rig.tlens("query", "--by", "line", "--run", "off").stderr


@pytest.mark.quick
def test_a_traces_operators_have_the_times_that_its_own_ids_give(rig):
    rig.tlens("import", "--run", "r", LLAMA)
    [path] = LLAMA.iterdir()
    events = read_events(path)
    names = {e["args"]["External id"]: e["name"] for e in events if e.get("cat") == "cpu_op"}
    expected = {}
    for event in events:
        if event.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset"):
            name = names[event["args"]["External id"]]
            expected[name] = expected.get(name, 0) + int(event["dur"] * 1000)
    assert {r["name"]: r["total_ns"] for r in operators(rig, "operator")["rows"]} == pytest.approx(
        expected, abs=1
    )
    phases = [row["phase"] for row in operators(rig, "phase")["rows"]]
    assert phases == ["backward", "forward", "optimizer"]

    found = rig.json("query", "--kernel", "matmul")
    assert found["kernels"] == []
    assert {row["name"] for row in found["operators"]["rows"]} == {"aten::mm", "aten::bmm"}
    assert "Operators that match 'matmul'" in rig.tlens("query", "--kernel", "matmul").stdout
    assert rig.tlens("query", "--by", "module", "--csv").stdout.startswith(
        "name,caller,phase,module"
    )
    assert (
        "cannot group operators by 'rank'" in rig.tlens("query", "--by", "line,rank", code=2).stderr
    )


WORK = """
    import json, torch
    from torch.nn import functional as F
    from torch.utils.flop_counter import FlopCounterMode, sdpa_backward_flop_count, sdpa_flop_count

    def new(*shape):
        return torch.randn(*shape, requires_grad=True)

    def run():
        F.linear(new(3, 5, 8), new(7, 8), new(7)).sum().backward()
        (new(2, 3, 4) @ new(2, 4, 6)).sum().backward()
        F.conv2d(new(2, 6, 11, 9), new(5, 6, 3, 3), stride=2, padding=1).sum().backward()
        F.conv1d(torch.randn(2, 3, 20), new(4, 3, 3), dilation=2).sum().backward()

    with FlopCounterMode(display=False) as counter:
        run()
    counted = counter.get_flop_counts()["Global"]
    counts = {str(op).replace(".", "::"): flops for op, flops in counted.items()}
    q, k, v = [2, 4, 16, 8], [2, 4, 32, 8], [2, 4, 32, 8]
    attention = "aten::_scaled_dot_product_flash_attention"
    counts[attention] = sdpa_flop_count(q, k, v)
    counts[f"{attention}_backward"] = sdpa_backward_flop_count(q, q, k, v)
    with torch.profiler.profile(record_shapes=True) as profile:
        run()
    profile.export_chrome_trace("cpu.json")
    print(json.dumps(counts))
"""


def launched_by(ops):
    """Gives each (name, args, kernel's name, microseconds) a launch, one after another."""
    events, at = [], 100
    for number, (name, args, launched, duration) in enumerate(ops, 1):
        ids = {"External id": number}
        events += [host_range(name, at, 9, "cpu_op", **args | ids), call(number, at + 2)]
        events.append(kernel(launched, at + 8, duration, correlation=number, **ids))
        at += duration + 10
    return events


def inputs(*shapes):
    return {"Input Dims": shapes, "Input type": ["c10::BFloat16"] * len(shapes)}


@pytest.mark.plain_only
def test_flops_are_those_of_pytorchs_counter(rig):
    rig.install_python(triton="3.6.0")
    job = rig.write("work.py", re.sub(r"(?m)^    ", "", WORK))
    expected = json.loads(rig.call("python", job).stdout)
    recorded = json.loads((rig.dir / "cpu.json").read_text())["traceEvents"]
    ops = [(e["name"], e["args"], "gemm", 1000) for e in recorded if e.get("name") in expected]
    q, k = [2, 4, 16, 8], [2, 4, 32, 8]
    ops.append(("aten::_scaled_dot_product_flash_attention", inputs(q, k, k), "flash_fwd", 1000))
    ops.append(
        (
            "aten::_scaled_dot_product_flash_attention_backward",
            inputs(q, q, k, k),
            "flash_bwd",
            1000,
        )
    )
    rig.tlens("import", rig.write("t.json", trace(launched_by(ops))))
    rows = operators(rig, "operator")["rows"]
    assert len(expected) == 7
    assert {r["name"]: r["flops_per_s"] * r["total_ns"] / 1e9 for r in rows} == pytest.approx(
        expected
    )


def steps(prefix="", mm=4000, norms=1):
    """Forty steps of five operators."""
    x = [4096, 4096]
    step = [("aten::mm", inputs(x, x), f"{prefix}gemm", mm)]
    step += [("aten::native_layer_norm", inputs(x), f"{prefix}layer_norm_kernel", 900)] * norms
    step += [
        (f"aten::{op}", inputs(x), f"{prefix}{op}_elementwise", 300)
        for op in ("add", "mul", "gelu")
    ]
    return launched_by(step * 40)


@pytest.mark.quick
def test_a_diff_pairs_operators_across_new_kernels_and_other_gpus(rig):
    def diff(name, events, **fields):
        rig.tlens(
            "import",
            "--job",
            "j",
            "--run",
            name,
            rig.write(f"{name}.json", trace(events, **fields)),
        )
        found = rig.json("diff", "base", name)
        return found, {(row["in_run"] or row["in_base"])["name"]: row for row in found["operators"]}

    diff("base", steps())
    found, rows = diff("renamed", steps("v2_"))
    assert found["verdict"] == "unchanged"
    assert {row["paired_by"] for row in found["kernels"]} == {"operator"}
    assert {row["verdict"] for row in rows.values()} == {"same"}

    found, rows = diff("slower", steps("v2_", mm=6000))
    assert found["verdict"] == "regressed"
    assert "aten::mm, bf16 [4096, 4096] × [4096, 4096]" in found["causes"][0]
    assert (rows["aten::mm"]["verdict"], rows["aten::mm"]["ratio"]) == (
        "slower",
        pytest.approx(1.5),
    )

    found, rows = diff("more", steps(norms=2))
    norm = rows["aten::native_layer_norm"]
    assert (norm["verdict"], norm["ratio"], norm["work_ratio"]) == (
        "more",
        pytest.approx(1),
        pytest.approx(2),
    )
    assert "aten::native_layer_norm, bf16 [4096, 4096]: 2.0× as much of it" in found["causes"][0]

    found, rows = diff("a100", steps(mm=8000), deviceProperties=[{"id": 0, "name": "A100"}])
    peaks = [rows["aten::mm"][side]["share_of_peak"] for side in ("in_base", "in_run")]
    assert found["verdict"] == "not_comparable"
    assert peaks == pytest.approx([2 * 4096**3 / 4e-3 / 989e12, 2 * 4096**3 / 8e-3 / 312e12])
    assert "3 % → 6 %" in rig.tlens("diff", "base", "a100").stdout


@pytest.mark.parametrize(
    ("run", "kind"),
    [
        ("finetune/odd-vocabulary", "unaligned"),
        ("convnet/channels-first", "layout"),
        ("convnet/pageable", "pageable"),
        ("jax_mlp/highest", "precision"),
        ("finetune/starved", "idle"),
    ],
)
def test_why_finds_a_real_runs_fault_first_and_not_in_its_base(rig, run, kind):
    for name, path in (("run", run), ("base", f"{run.split('/')[0]}/same-1")):
        rig.tlens("import", "--run", name, ROOT / f"recordings/field/{path}.tlens")
    wastes = rig.json("why", "run")["causes"]
    assert wastes[0]["kind"] == kind
    assert min(waste["cost_share"] for waste in wastes) >= 0.01
    in_base = [
        waste["cost_share"] for waste in rig.json("why", "base")["causes"] if waste["kind"] == kind
    ]
    assert sum(in_base) < (wastes[0]["cost_share"] / 3 if kind == "idle" else 0.01)


@pytest.mark.quick
def test_a_trace_with_stacks_gives_modules_also_to_the_backward_pass(rig):
    def op(name, ts, dur, sequence=None, node=False):
        numbers = {"Sequence number": sequence, "Fwd thread id": int(node)}
        return host_range(name, ts, dur, "cpu_op", **(numbers if sequence else {}))

    def module(name, ts, dur):
        return host_range(f"nn.Module: {name}", ts, dur, "python_function")

    events = [module("Net_0", 10, 90), module("Linear_3", 20, 40), op("aten::linear", 21, 30, 7)]
    events += [op("aten::mm", 22, 20, 7), call(1, 25)]
    events += [op("autograd::engine::evaluate_function: MmBackward0", 200, 200, 7, node=True)]
    events += [op("MmBackward0", 201, 190, 7, node=True), op("aten::mm", 300, 20), call(2, 305)]
    events += [module("Block_1", 210, 50), op("aten::relu", 220, 20, 1), call(3, 225), call(4, 500)]
    events += [kernel("k", 500 + 100 * n, 10 * n, correlation=n) for n in (1, 2, 3, 4)]
    rig.tlens("import", rig.write("t.json", trace(events)))
    table = operators(rig, "operator,phase")
    assert table["share_attributed"] == pytest.approx(0.6)
    assert [(r["name"], r["caller"], r["phase"], r["module"]) for r in table["rows"]] == [
        ("aten::relu", "MmBackward0", "recompute", "Block"),
        ("aten::mm", "MmBackward0", "backward", "Net.Linear"),
        ("aten::mm", "aten::linear", "forward", "Net.Linear"),
    ]


@pytest.mark.quick
def test_why_finds_attention_by_hand_and_what_fusing_it_would_save(rig):
    q, k, scores = [64, 1024, 64], [64, 64, 1024], [8, 8, 1024, 1024]
    step = [
        ("aten::bmm", inputs(q, k), "gemm", 200),
        ("aten::mul", inputs(scores), "elementwise", 300),
    ]
    step += [
        ("aten::_softmax", inputs(scores), "softmax", 500),
        ("aten::bmm", inputs([64, 1024, 1024], q), "gemm", 200),
    ]
    step += [("aten::mm", inputs([4096, 4096], [4096, 4096]), "gemm", 2000)]
    rig.tlens("import", "--run", "r", rig.write("t.json", trace(launched_by(step * 30))))
    waste = rig.json("why")["causes"][0]
    assert (waste["kind"], waste["saving_ns"]) == ("attention", pytest.approx(30 * 800_000))
    assert "scaled_dot_product_attention" in rig.tlens("why", "r").stdout
