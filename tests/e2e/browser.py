"""The fixtures of the page's tests, which conftest.py gives to every file.

Files that are marked `xdist_group("page")` share one `site`. A file that needs other data defines
a `site` of its own, and `page` then opens that one.
"""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rig import ROOT, TIMEOUT_S, Rig, wait_for
from traces import kernel, series, trace

RECORDINGS = ROOT / "recordings"
HOSTILE = "<img src=x onerror=alert(1)>"
CHECKED = """
import os
from kernels_to_check import *
from kernels_to_draw import run_to_draw
run_faulty()
matmul.fn[(1, 1)](floats(16, 16), floats(16, 16), floats(16, 16), 16, 16, BLOCK=16)
copy[(1,)](floats(2, 4, 8), floats(2, 4, 8), 40, BLOCK=64)
if os.environ["TLENS_TOOL"] != "profile":
    run_to_draw()
"""
# A canvas is drawn up to a frame after the text around it.
TWO_FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture(scope="session")
def site(build):
    """A collector with real recordings, whose page is at `url`. Tests may add runs to it."""
    with Rig(build) as rig:

        def store(job, run, path, *more):
            rig.tlens("import", "--job", job, "--run", run, "--shift-to-now", *more, path)

        for night in (1, 2, 3):
            store("block", f"night-{night}", RECORDINGS / f"job/same-0{night}")
        store("block", "night-4", RECORDINGS / "job/matmul-stages", "--label", "commit=3f2a9c1")
        store("llama", "llama", RECORDINGS / "llama/eager-cpu-events")
        store("tuned", "tuned", RECORDINGS / "tritonparse/raw")
        store("proton", "proton", RECORDINGS / "proton/matmul.hatchet")
        store("proton", "proton", rig.write("names-the-gpu.json", trace(series(1))))
        for rank in range(8):
            slow = 1.3 if rank == 5 else 1
            names = enumerate([HOSTILE, "gemm", "norm"] * 100)
            events = [kernel(name, 1 + at * 100, (20 + at % 3) * slow) for at, name in names]
            rig.write(f"ranks/{rank}.json", trace(events, rank))
        store(HOSTILE, "ranks", rig.dir / "ranks", "--label", f"note={HOSTILE}")
        rig.install_python(triton="3.6.0")
        for tool in ("bounds", "trace", "profile"):
            command = ["--tool", tool, "--run", tool, "python", rig.write("check.py", CHECKED)]
            rig.tlens("sanitize", *command, env={"PYTHONPATH": ROOT / "tests/e2e"})
        rig.tlens("stop")
        nvdisasm = ROOT / ".deps/triton-3.6.0/triton/backends/nvidia/bin/nvdisasm"
        rig.url = rig.tlens("ui", env={"TRITON_NVDISASM_PATH": nvdisasm}).stdout.strip()
        yield rig


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))


def wait_until_drawn(page, loading):
    """Until nothing more loads. A section that arrives late moves all below it, so a test calls
    this before it measures a position or points at one."""

    def is_still():
        fetched, was_loading = len(page.fetched), bool(loading)
        page.evaluate(TWO_FRAMES)
        return not was_loading and len(page.fetched) == fetched

    # An answer may lead to another request, which starts up to a frame after it is drawn.
    wait_for(lambda: is_still() and is_still())


@pytest.fixture
def page(site, chromium):
    """A test fails for anything in the console, and for a request to anywhere but loopback."""
    with chromium.new_context(viewport={"width": 1400, "height": 800}) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.said, page.fetched = [], []
        page.open = lambda query="": page.goto(f"{site.url}?{query}")
        page.link = lambda name: page.get_by_role("link", name=name).first
        page.part = lambda name: page.get_by_role("region", name=name, exact=True)
        loading = set()
        page.wait_until_drawn = lambda: wait_until_drawn(page, loading)
        page.on("request", lambda request: loading.add(request))
        for event in ("requestfinished", "requestfailed"):
            page.on(event, lambda request: loading.discard(request))
        # A request that was cut off by leaving the document has neither event.
        page.on("domcontentloaded", lambda _: loading.clear())
        page.on("console", lambda message: page.said.append(message.text))
        page.on("pageerror", page.said.append)
        page.on("dialog", page.said.append)
        page.on("request", lambda request: page.fetched.append(request.url))
        yield page
        assert page.said == [], page.said
        assert all(re.match(r"(blob:)?http://127\.0\.0\.1:", url) for url in page.fetched)
