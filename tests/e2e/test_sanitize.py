"""`tlens sanitize`, with the real TileLens and Triton."""

import json
import textwrap

import pytest

from rig import ROOT, slow

KERNELS = (ROOT / "tests/e2e/kernels_to_check.py").read_text()
HEAD = "import torch, triton, triton.language as tl\nfrom kernels import *\n"
ALL = "run_faulty(); run_correct()"


def script(rig, body, triton="3.6.0", kernels=KERNELS):
    rig.install_python(triton=triton)
    rig.write("kernels.py", kernels)
    return ["python", rig.write("train.py", HEAD + textwrap.dedent(body))]


def sanitize(rig, run, body, *options, code=0, **how):
    return rig.tlens("sanitize", "--run", run, *options, "--", *script(rig, body, **how), code=code)


def line_of(kernel):
    lines = KERNELS.splitlines()
    return 1 + next(at for at, text in enumerate(lines) if text.endswith(f"# fault: {kernel}"))


def findings(rig, *args):
    found = rig.json("findings", *args)["findings"]
    assert len({f["kernel"] for f in found}) == len(found)
    return {f["kernel"]: f for f in found}


def unchecked(rig, *args):
    return {
        c["kernel"]: c["why_not"] for c in rig.json("findings", *args)["checks"] if c["why_not"]
    }


@pytest.mark.parametrize("triton", ["3.6.0", "3.9.0"])
@pytest.mark.parametrize(
    ("tool", "kind", "faulty"),
    [
        ("bounds", "out_of_bounds", {"unmasked", "scatter"}),
        ("race", "race", {"racy_sum"}),
        ("profile", "wasteful_mask", {"copy"}),
    ],
)
@pytest.mark.plain_only
def test_each_planted_fault_is_one_finding_on_its_line(rig, tool, kind, faulty, triton):
    sanitize(rig, "r", ALL, "--tool", tool, "--check", triton=triton, code=1)
    found = findings(rig)
    assert {name: (f["kind"], f["line"]) for name, f in found.items()} == {
        name: (kind, line_of(name)) for name in faulty
    }
    assert unchecked(rig) == {}
    rig.tlens("findings", "--kernel", "matmul", "--check")
    if tool == "bounds":
        load, store = found["unmasked"], found["scatter"]
        assert (load["operation"], load["count"], store["operation"]) == ("load", 28, "store")
        assert (store["tensor"]["name"], store["tensor"]["shape"]) == ("y", [16])
        assert store["expression"].split()[:5] == ["addptr", "y", "load", "addptr", "index"]
        called = [frame["function"] for frame in load["stack"]["frames"]]
        assert called == ["<module>", "run_faulty", "unmasked"]
        assert (
            f">   {load['line']}      value = tl.load" in rig.tlens("findings", load["id"]).stdout
        )


@pytest.mark.plain_only
def test_an_access_is_held_to_the_view_that_its_pointer_came_from(rig):
    body = """
    @triton.jit
    def through_table(table, y):
        tl.store(y, tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + 3))

    whole = floats(8, 16)
    atomic_sum[(2,)](whole[:, :8], floats(1), BLOCK=8)  # Block 1 reads between the rows.
    unmasked[(1,)](whole[0], whole[1], 16, BLOCK=32)  # It runs on into the other argument.
    last_one_sums[(2,)](floats(2), floats(2), zeros(0), floats(1), BLOCKS=2)
    copy[(1,)](whole.T, whole.T.flip(0), 128, BLOCK=128)
    out = floats(1)
    through_table[(1,)](torch.tensor([whole.data_ptr()]), out)
    assert out[0] == whole[0, 3]
    """
    sanitize(rig, "r", body)
    assert {name: (f["operation"], f["count"]) for name, f in findings(rig).items()} == {
        "atomic_sum": ("load", 8),
        "unmasked": ("load", 16),
        "last_one_sums": ("atomic", 2),
    }
    in_storage = {name for name, f in findings(rig).items() if "in the storage" in f["message"]}
    assert in_storage == {"atomic_sum", "unmasked"}


@pytest.mark.parametrize("triton", ["3.6.0", slow("3.9.0")])
@pytest.mark.plain_only
def test_a_kernel_means_what_it_does_to_the_compiler(rig, triton):
    body = """
    from triton.language import load
    from triton.language.extra.libdevice import rsqrt

    @triton.jit
    def fill(x, n):
        at = tl.arange(0, 16)
        tl.store(x + at, 1.0, mask=at < n and not at < 0)
        load(x + min(at, 9) + max(0, tl.program_id(0) - 1).to(tl.int64))
        for i in range(2):
            tl.store(x + (i.to(tl.int64) - 1) // 2, 1.0)

    @triton.jit
    def either(x, n):
        tl.store(x + tl.arange(0, 16), 1.0, mask=tl.arange(0, 16) < n or n > 0)

    @triton.jit(debug=True)
    def asserts(n):
        assert tl.arange(0, 16) < n, "too far"

    @triton.jit
    def halves(x, y, scale, negate):
        at = tl.arange(0, 4)
        value = tl.load(x + at) * 2 + 1
        tl.atomic_add(y + at % 2, -value if negate else value)
        tl.store(y + 2, value.sum(0) * rsqrt(scale.sqrt()) + tl.argmax(-value, 0))

    @triton.jit
    def idle(n, wide: tl.int64):
        if tl.load(n) > wide << 31:
            tl.store(n + 1, 0)

    def with_closure(count):
        @triton.jit
        def outer(x):
            tl.extra.cuda.gdc_wait()
            fill(x, count)
        return outer

    with_closure(tl.constexpr(10))[(1,)](floats(10))
    either[(1,)](floats(10), 10)
    asserts[(1,)](13)
    y = zeros(3, torch.bfloat16)
    halves[(1,)](torch.arange(4).bfloat16(), y, 16.0, True)
    assert y.tolist() == [-6, -10, 8]
    idle[(1100,)](zeros(1), 3)
    copy[lambda meta: (meta["x"].numel(),)](floats(0), floats(0), 0, BLOCK=8)
    built = unmasked[(1,)](floats(8), floats(8), 8, 8)
    assert built.n_regs
    built[(2, 1, 1)](floats(8), floats(8), 8, 8)
    """
    sanitize(rig, "r", body, triton=triton)
    assert {name: (f["kind"], f["count"]) for name, f in findings(rig).items()} == {
        "either": ("out_of_bounds", 6),
        "asserts": ("assertion", 3),
        "unmasked": ("out_of_bounds", 8),
    }
    assert unchecked(rig) == {}


def notes(rig):
    return [check["note"] for check in rig.json("findings")["checks"] if check["note"]]


@pytest.mark.parametrize("triton", ["3.6.0", slow("3.9.0")])
@pytest.mark.plain_only
def test_static_asserts_wrapped_tensors_dtypes_assembly_and_comparisons(rig, triton):
    body = """
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 16, 8)], key=[])
    @triton.jit
    def pruned(x, N: tl.constexpr, BLOCK: tl.constexpr):
        tl.store(x + tl.arange(0, BLOCK), 1.0)
        tl.static_assert(BLOCK <= N, "too large")

    @triton.jit
    def reinterpreted(x, y, n):
        tl.store(y + tl.arange(0, 16), tl.load(x + tl.arange(0, 16), mask=tl.arange(0, 16) < n))

    @triton.jit
    def described(source, target):
        target.store([0, 0], source.load([16, 0]))

    @triton.jit
    def convert(value, KIND: tl.constexpr):
        return value.to(KIND)

    @triton.jit
    def typed(x, y, KIND: tl.constexpr, OTHER: tl.constexpr, plain):
        POINTED: tl.constexpr = y.dtype.element_ty
        tl.static_assert(KIND.is_floating() and OTHER.value == plain)
        kind = plain
        total = tl.zeros((4,), KIND) + convert(tl.load(x + tl.arange(0, 4)), kind)
        if KIND == tl.bfloat16:
            total *= KIND.primitive_bitwidth
        tl.store(y.to(tl.pointer_type(POINTED)) + tl.arange(0, 4), total.to(POINTED))

    @triton.jit
    def assembly(x):
        text: tl.constexpr = (
            "{.reg .pred p; setp.gt.f32 p, $1, 1.5; @p ex2.approx.ftz.f32 $0, $1;"
            "@!p fma.rn.f32 $0, $1, 0f40400000, -1.0;}"
        )
        at = x + tl.arange(0, 2)
        tl.store(at, tl.inline_asm_elementwise(text, "=r,r", [tl.load(at)], tl.float32, True, 1))

    pruned[(1,)](floats(16), 16)
    assert pruned.best_config.kwargs == {"BLOCK": 16}
    try:
        pruned.fn[(1,)](floats(16), 16, 32)
        exit("it ran")
    except triton.CompilationError as error:
        assert "too large" in str(error)

    x, y = floats(15).to(torch.float8_e5m2), floats(16)
    for n in (15, 16):
        reinterpreted[(1,)](triton.reinterpret(x.view(torch.int8), tl.float8e5), y, n)
    torch.testing.assert_close(y[:15], x.float())

    x, y = floats(32, 16), floats(16, 16)
    wrapped = triton.reinterpret(x.view(torch.int32), tl.float32)
    for source in (x, wrapped):
        tiles = (TensorDescriptor.from_tensor(it, [16, 16]) for it in (source, y.zero_()))
        described[(1,)](*tiles)
        torch.testing.assert_close(y, x[16:])
    too_long = TensorDescriptor(triton.reinterpret(x[:20], tl.float32), [32, 16], [16, 1], [16, 16])
    described[(1,)](too_long, TensorDescriptor.from_tensor(y, [16, 16]))

    y = floats(4)
    typed[(1,)](torch.arange(4.0), y, tl.bfloat16, tl.float16, tl.constexpr(tl.float16))
    assert torch.allclose(y, 16 * torch.arange(4.0))
    y = torch.tensor([1.0, 3.0])
    assembly[(1,)](y)
    assert y.tolist() == [2, 8]
    assert not torch.allclose(y, -y)

    torch.testing.assert_close(y, y + 1)
    triton.testing.assert_close(y, y + 1)
    assert y.allclose(y + 1)
    """
    said = sanitize(rig, "r", body, triton=triton).stderr
    assert unchecked(rig) == {}
    assert {name: (f["tensor"]["name"], f["count"]) for name, f in findings(rig).items()} == {
        "reinterpreted": ("x", 1),
        "described": ("source", 12 * 16),
    }
    last = len((rig.dir / "train.py").read_text().splitlines())
    assert [note.split(",")[0] for note in notes(rig)] == [
        "The tool bounds does not look for races; --tool race does.",
        f"assert_close failed at train.py:{last - 2}",
        f"assert_close failed at train.py:{last - 1}",
        f"allclose failed at train.py:{last}",
    ]
    assert all(note in said for note in notes(rig))


@pytest.mark.parametrize("triton", ["3.6.0", slow("3.9.0")])
@pytest.mark.plain_only
@pytest.mark.slow
def test_races_within_a_block_need_two_warps_and_no_barrier(rig, triton):
    body = """
    @triton.jit
    def patch_one(x, y, label, BARRIER: tl.constexpr):
        for start in range(0, 2048, 1024):
            at = start + tl.arange(0, 1024)
            tl.store(x + at, tl.load(x + at) * 2)
        if BARRIER:
            tl.debug_barrier()
        tl.store(y, tl.load(x + label))

    @triton.jit
    def shift(x, REDUCE: tl.constexpr):
        at = tl.arange(0, 128)
        value = tl.load(x + at + 1)
        if REDUCE:
            value -= tl.sum(value)
        tl.store(
            x + at,
            value,
        )

    @triton.jit
    def append(count, x, WIDTH: tl.constexpr):
        used = tl.load(count)
        tl.store(x + used + tl.arange(0, WIDTH), 1.0)
        tl.store(count, used + WIDTH)

    @triton.jit
    def recur(x, steps, BARRIER: tl.constexpr):
        at = tl.arange(0, 128)
        for i in range(min(steps, 8)):
            tl.store(x + 128 * (i + 1) + at, tl.load(x + 128 * i + 127 - at) + 1)
            if BARRIER:
                tl.debug_barrier()

    @triton.jit
    def same(x, y):
        tl.store(y, tl.load(x))

    patch_one[(1,)](floats(2048), floats(1), 1500, not RACY)
    patch_one[(1,)](floats(2048), floats(1), 3, False)  # The first warp wrote that one.
    shift[(1,)](floats(129), not RACY)
    built = shift[(1,)](floats(129), False, num_warps=1)
    built[(1, 1, 1)](floats(129), False)
    append[(1,)](zeros(1), floats(256), 256 if RACY else 16)
    recur[(1,)](floats(512), 3, not RACY)
    scatter[(1,)](floats(8) if RACY else torch.ones(8), torch.arange(8) // 2, floats(4), BLOCK=8)
    same[(4,)](floats(1), floats(1))
    unmasked[(1,)](floats(8 - RACY), floats(8), 8, BLOCK=8)
    """
    body = textwrap.dedent(body)
    race = ["--tool", "bounds,race", "--check"]
    said = sanitize(rig, "right", f"RACY = False{body}", *race, triton=triton).stderr
    assert "0 findings in 7 kernels" in said
    assert "not checked on shared memory" in said
    assert "Blocks of same write the same value" in said
    sanitize(rig, "racy", f"RACY = True{body}", *race, triton=triton, code=1)
    lines = (rig.dir / "train.py").read_text().splitlines()
    found = findings(rig)
    assert found.pop("unmasked")["kind"] == "out_of_bounds"
    assert found.keys() == {"patch_one", "shift", "append", "recur", "scatter"}
    assert "warp 3 writes x + 1500, which warp 0 reads" in found["patch_one"]["message"]
    assert "warp 1 writes x + 32, which warp 0 reads" in found["shift"]["message"]
    assert "lanes 0 and 1" in found.pop("scatter")["message"]
    assert all("tl.store(" in lines[it["line"] - 1] for it in found.values())


@pytest.mark.plain_only
@pytest.mark.slow
def test_a_lock_that_orders_nothing_is_a_race_and_concurrent_blocks_can_wait_for_later_ones(rig):
    backwards = "relay[(4,)](floats(4), zeros(4), 1)"
    sanitize(rig, "serial", f"run_split_k('relaxed'); {backwards}", "--tool", "race")
    assert {name: f["line"] for name, f in findings(rig).items()} == {"split_k": line_of("split_k")}
    assert "--concurrent-blocks" in unchecked(rig)["relay"]
    together = ["--tool", "race", "--concurrent-blocks", 4, "--check"]
    sanitize(rig, "together", f"run_correct(); {backwards}", *together)


@pytest.mark.plain_only
def test_pytest_modules_and_training_code_run_unchanged(rig):
    body = """
    class Copy(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())

        @staticmethod
        def backward(_, grad):
            assert grad.is_cuda
            out = torch.empty(grad.shape, device="cuda")
            unmasked[(1,)](grad.contiguous(), out, 4, BLOCK=8)
            return out

    def test_training():
        model = torch.compile(torch.nn.Linear(4, 4).to("cuda"))
        optimizer = torch.optim.AdamW(model.parameters())
        x = torch.randn(4, device="cuda:0", generator=torch.Generator("cuda"))
        for _ in range(3):
            Copy.apply(model(x)).sum().backward()
            optimizer.step()
        torch.cuda.synchronize()

    def test_an_operator_in_a_thread_under_a_graph():
        from concurrent.futures import ThreadPoolExecutor

        def fill(x):
            assert x.is_cuda
            return x + torch.ones(2, device=torch.cuda.current_device())

        library = torch.library.Library("ours", "DEF")
        library.define("fill(Tensor x) -> Tensor")
        library.impl("fill", fill, "CUDA")
        library.impl("fill", lambda x: x, "CPU")
        [batch] = torch.utils.data.DataLoader(torch.zeros(2), batch_size=2, num_workers=1)
        with torch.cuda.graph(torch.cuda.CUDAGraph()), torch.cuda.nvtx.range("step"):
            done = ThreadPoolExecutor().submit(lambda: torch.ops.ours.fill(batch.to(0)))
        assert done.result().tolist() == [1, 1]
        triton.testing.do_bench(torch.cuda.reset_peak_memory_stats, 25, 100)
    """
    python, path = script(rig, body)
    rig.tlens("sanitize", "--", python, "-m", "pytest", path, env={"TRITON_INTERPRET": 1})
    assert findings(rig)["unmasked"]["count"] == 12


@pytest.mark.plain_only
def test_what_cannot_be_interpreted_is_named_and_never_clean(rig):
    body = """
    from triton.language.extra import libdevice

    @triton.jit
    def library(x):
        tl.store(x, libdevice.j0(tl.load(x)))

    @triton.jit
    def assembly(x):
        tl.inline_asm_elementwise("", "=r,r", [tl.load(x)], tl.float32, True, 1)

    @triton.jit
    def specialized(n):
        tl.static_assert(isinstance(n, tl.constexpr) or isinstance(n, int))

    specialized[(1,)](1)
    library[(1,)](floats(1))
    assembly[(1,)](floats(1))
    copy[(1,)](floats(8), floats(8), 8, BLOCK=8)
    """
    assert "Not checked: library" in sanitize(rig, "r", body, "--check", code=3).stderr
    assert unchecked(rig).keys() == {"library", "assembly", "specialized"}
    assert "libdevice.j0" in unchecked(rig)["library"]
    rig.tlens("findings", "--kernel", "copy", "--check")
    rig.tlens("findings", "--kernel", "copy", "--kind", "race", "--check", code=3)
    rig.tlens("sanitize", "--check", "true", code=3)
    assert "Triton 3.6" in sanitize(rig, "old", ALL, triton="3.3.1", code=1).stderr


@pytest.mark.plain_only
@pytest.mark.slow
def test_fake_tensors_and_a_command_that_crashes(rig):
    body = """
    @triton.jit
    def branch(x, n):
        if tl.program_id(0) >= n:
            tl.store(x + tl.program_id(0) - n, 1.0)

    @triton.jit
    def guarded(x, n):
        if tl.program_id(0) < n:
            tl.store(x + tl.program_id(0), 1.0)

    run_faulty()
    branch[(4,)](floats(1), 2)
    guarded[(4,)](floats(2), 2)
    atomic_sum[(1,)](floats(8), floats(0), BLOCK=8)
    import os; os.kill(os.getpid(), 9)
    """
    assert "signal 9" in sanitize(rig, "r", body, "--fake-tensors", code=-9).stderr
    assert findings(rig).keys() == {"unmasked", "scatter", "branch", "atomic_sum"}


@pytest.mark.plain_only
@pytest.mark.slow
def test_a_finding_is_fixed_only_by_its_own_tool_on_its_own_kernel(rig):
    launch = "unmasked[(4,)](floats(100), floats(100), 100, BLOCK=32)"
    fixed = KERNELS.replace("tl.load(x + at)  #", "tl.load(x + at, mask=at < n)  #")

    def states():
        return [f["state"] for f in rig.json("findings", "--all")["findings"]]

    def against_first(run):
        return [f["state"] for f in rig.json("diff", "first", run)["findings"]]

    sanitize(rig, "first", launch)
    sanitize(rig, "moved", launch, kernels=f"\n\n{KERNELS}")
    assert (states(), against_first("moved")) == (["open"], ["open"])
    sanitize(rig, "other-tool", launch, "--tool", "race", kernels=fixed)
    sanitize(rig, "other-kernel", "run_split_k('acq_rel')", kernels=fixed)
    sanitize(rig, "failed", f"{launch}; exit(7)", kernels=fixed, code=7)
    for run in ("other-tool", "other-kernel", "failed"):
        assert against_first(run) == ["not_checked"]
    sanitize(rig, "branch", launch, "--label", "branch=fix", kernels=fixed)
    assert (states(), against_first("branch")) == (["open"], ["fixed"])
    sanitize(rig, "fixed", launch, kernels=fixed)
    assert (states(), findings(rig)) == (["fixed"], {})
    rig.tlens("findings", "--check")
    rig.tlens("findings", "--run", "first", "--check", code=1)
    assert "fixed: " in rig.tlens("diff", "first", "fixed", "--check").stdout
    rig.tlens("diff", "first", "other-kernel", "--check", code=3)
    assert "new: " in rig.tlens("diff", "fixed", "first", "--check", code=1).stdout
    sanitize(rig, "back", launch)
    assert [(f["state"], f["clean_run"]) for f in findings(rig).values()] == [("new", "fixed")]


@pytest.mark.plain_only
@pytest.mark.slow
def test_a_script_that_traces_by_itself(rig):
    body = """
    import tilelens
    from tilelens.clients import Sanitizer
    traced = tilelens.trace(Sanitizer(abort_on_error=False))(scatter)
    index = torch.arange(16)
    traced[(2,)](torch.ones(16), index, torch.ones(16), BLOCK=8)
    index[5] = 19
    traced[(2,)](torch.ones(16), index, torch.ones(16), BLOCK=8)
    tilelens.trace("sanitizer")(unmasked)[(1,)](torch.ones(4), torch.ones(4), 4, BLOCK=8)
    """
    rig.tlens("run", "--run", "plain", *script(rig, body), code=1)
    assert findings(rig)["unmasked"]["line"] == line_of("unmasked")
    assert "passed over" in unchecked(rig)["scatter"]
    sanitize(rig, "checked", body, code=1)
    assert findings(rig, "--run", "checked").keys() == {"unmasked", "scatter"}


@pytest.mark.plain_only
def test_advice_on_loops_and_on_buffer_loads_for_amd(rig):
    body = """
    @triton.jit
    def rows(x, n, STEPS: tl.constexpr):
        for i in range(STEPS):
            tl.store(x + i, 0.0)
        for i in range(n):
            tl.store(x + i, 0.0)
        for i in tl.static_range(STEPS):
            tl.store(x + i, 0.0)

    rows[(1,)](floats(4), 4, 4)
    matmul.fn[(1, 1)](floats(16, 16), floats(16, 16), floats(16, 16), 16, 16, BLOCK=16)
    copy[(1,)](floats(64), floats(64), 64, BLOCK=64)
    import multiprocessing
    launch = lambda: unmasked[(1,)](floats(64), floats(64), 2, BLOCK=64)
    multiprocessing.get_context("fork").Process(target=launch).start()
    """
    sanitize(rig, "r", body, "--tool", "profile", "--target", "hip:gfx942")
    assert {name: (f["kind"], f["line"]) for name, f in findings(rig).items()} == {
        "rows": ("loop_not_unrolled", 6),
        "matmul": ("no_buffer_load", line_of("matmul")),
        "unmasked": ("wasteful_mask", line_of("unmasked") + 1),
    }
    assert rig.json("alerts")["alerts"] == []


@pytest.mark.slow
def test_bytes_are_scaled_to_the_grid_and_feed_a_timed_runs_roofline(rig):
    launch = "copy[(1000,)](torch.ones(64_000), torch.ones(64_000), 64_000, BLOCK={})"
    sanitize(rig, "counted", launch.format(64), "--tool", "profile")
    [counted] = rig.json("accesses")["launches"]
    assert (counted["blocks"], counted["loaded_bytes"]) == (64, 256_000)
    for block, expected in ((64, [512_000]), (128, [])):
        job = rig.triton_job(f"import torch\nfrom kernels import copy\n{launch.format(block)}")
        rig.tlens("run", *job)
        assert [it["work"]["bytes"] for it in rig.json("show", "copy")["roofline"]] == expected


def test_a_trace_has_each_lane_stays_within_its_limit_and_travels_in_an_archive(rig):
    body = """
    x = torch.tensor([1.5, float("-inf"), 3.0])
    unmasked[(1,)](x, floats(3), 3, BLOCK=4)
    matmul.fn[(1, 1)](torch.ones(16, 16), torch.ones(16, 16), floats(16, 16), 16, 16, BLOCK=16)
    for values, dtype in (([1.5, -0.25], torch.float8_e4m3fn), ([0.1, 1e-300], torch.float64),
                          ([2**31 - 1, -1999], torch.int32), ([1.5, 3], torch.bfloat16)):
        x = torch.tensor(values, dtype=dtype)
        unmasked[(1,)](x, torch.empty_like(x), 2, BLOCK=2)
    copy[(200,)](floats(204_800), floats(204_800), 204_800, BLOCK=1024)
    """
    sanitize(rig, "r", body, "--tool", "trace")
    rig.tlens("export", "--archive", "--run", "r", "--output", "r.tlens")
    rig.tlens("import", "--data", "other", "r.tlens")
    load, store = rig.json("accesses", "--data", "other", "--launch", 1)["trace"]["operations"]
    assert (load["offsets"], load["outside"], store["masked"]) == ([0, 4, 8, 12], [3], [3])
    assert load["values"] == [1.5, "-Infinity", 3, 0]
    dot = rig.json("accesses", "matmul", "--launch", 1)["trace"]["operations"][2]
    assert [set(matrix["values"]) for matrix in dot["matrices"]] == [{1}, {1}, {16}]
    traces = [rig.json("accesses", "unmasked", "--launch", n)["trace"] for n in (2, 3, 4, 5)]
    values = [[1.5, -0.25], [0.1, 1e-300], [2**31 - 1, -1999], [1.5, 3]]
    assert [it["operations"][0]["values"] for it in traces] == values
    assert [it["contents"][1]["values"] for it in traces] == values
    [large] = rig.json("accesses", "copy")["launches"]
    assert (large["trace_is_cut"], large["blocks"], large["stored_bytes"]) == (True, 122, 819_200)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--tool", "leaks"], "memcheck"),
        (["--tool", "race", "--fake-tensors"], "bounds"),
        (["--target", "h100"], "cuda:90"),
        (["--concurrent-blocks", 0], "1 to"),
        (["--tool", "memcheck"], "PATH"),
        (["--server", "127.0.0.1:1"], "127.0.0.1:1"),
    ],
)
def test_what_is_wrong_is_said_before_the_command_runs(rig, options, advice):
    env = {"PATH": rig.dir}
    assert advice in rig.tlens("sanitize", *options, "/bin/touch", "ran", env=env, code=2).stderr
    assert not (rig.dir / "ran").exists()


def test_the_commands_end_and_signals_are_never_missed(rig):
    for _ in range(20):
        rig.tlens("sanitize", "sh", "-c", "exit 5", code=5)
    process = rig.start("sanitize", "sh", "-c", "echo started; exec sleep 600")
    assert process.stdout.readline() == "started\n"
    process.terminate()
    assert "signal 15" in process.communicate()[1]


def test_compute_sanitizer_is_wrapped_and_its_kernels_are_known_by_their_builds(rig):
    """Its stand-in runs the job, and writes what the real one wrote for such a fault."""
    tool = """#!/bin/sh
    echo "$2 $PYTORCH_NO_CUDA_MEMORY_CACHING"; log=$4; shift 8
    if [ "$1" = --padding ]; then echo padded; shift 2; fi
    "$@"; cp said.txt "$log"
    """
    rig.write("compute-sanitizer", tool).chmod(0o755)
    job = rig.triton_job("""
        @triton.jit
        def gather_kernel(x):
            tl.store(x, 1.0)
        gather_kernel[(1,)](Tensor(8))
    """)
    clean = "========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n"
    faulty = (ROOT / "recordings/sanitizer/memcheck-triton.txt").read_text()
    for name, said, state in (
        ("memcheck", faulty, "new"),
        ("initcheck", clean, "new"),
        ("memcheck", clean.splitlines()[0], "new"),
        ("memcheck", clean, "fixed"),
    ):
        rig.write("said.txt", said)
        printed = rig.tlens("sanitize", "--tool", name, *job).stdout.split()
        assert printed == [name, "1", *["padded"] * (name == "memcheck")]
        assert findings(rig, "--all")["gather_kernel"]["state"] == state
    assert json.loads(rig.tlens("findings", "--sarif").stdout)["runs"][0]["results"] == []


def test_a_trace_cannot_gate(rig):
    done = rig.tlens("sanitize", "--tool", "trace", "--check", "--", "true", code=2)
    assert "looks for no fault" in done.stderr
