"""The web page in Debian's Chromium, on real recordings."""

import base64
import os
import re

import pytest
from playwright.sync_api import expect

from browser import HOSTILE, RECORDINGS
from rig import slow, wait_for
from traces import series, trace

pytestmark = pytest.mark.xdist_group("page")

VIEWS = {
    "home": ("", "1.43× slower"),
    "search": ("view=search&q=_kernel", "scale_kernel"),
    "run": ("view=run&run=llama", "GPU idle"),
    "tiles": ("view=run&run=llama&tiles=1", "nvjet"),
    "ranks": ("view=run&run=ranks&tab=ranks", "1.30×"),
    "scopes": ("view=run&run=llama&tab=scopes", "backward"),
    "compiles": ("view=run&run=tuned&tab=compiles", "builds compiled"),
    "timeline": ("view=run&run=llama&tab=timeline&until=3000000", "3.00 ms of"),
    "coverage": ("view=run&run=proton&tab=coverage", "only totals"),
    "kernel": ("view=kernel&run=night-4&kernel=matmul_kernel", "1.43× slower"),
    "tuning": ("view=kernel&run=tuned&kernel=scale_kernel", "winner"),
    "roofline": ("view=kernel&run=proton", "FLOP for each byte"),
    "ir": ("view=ir&run=night-4&kernel=matmul&line=16", "ld.global"),
    "diff": ("view=diff&run=night-4", "num_stages 3 → 1"),
    "ir-diff": ("view=file_diff&run_a=night-3&run_b=night-4&kernel_b=matmul", "async_copy"),
    "findings": ("view=findings", "out of bounds in scatter"),
    "finding": ("view=findings&id={finding}", "addptr"),
    "memory": ("view=memory&run=trace", "28 out of bounds"),
    "dot": ("view=memory&run=trace&kernel=matmul&op=2", "the right operand"),
    "slices": ("view=memory&run=trace&kernel=copy&launch=2", "float32[2, 4, 8]"),
    "import": ("view=import", "Drop files"),
}


@pytest.mark.parametrize("scheme", ["light", slow("dark")])
def test_each_view_is_a_link(site, page, scheme):
    """With TLENS_SCREENSHOTS set to a folder, they are saved there."""
    page.emulate_media(color_scheme=scheme)
    [finding] = site.json("findings", "--kernel", "scatter")["findings"]
    for name, (query, text) in VIEWS.items():
        page.open(query.format(finding=finding["id"]))
        expect(page.locator("main").get_by_text(text).locator("visible=true").first).to_be_visible()
        expect(page.get_by_role("status")).to_have_count(0)
        expect(page.get_by_role("alert")).to_have_count(0)
        if folder := os.environ.get("TLENS_SCREENSHOTS"):
            page.wait_for_load_state("networkidle")
            page.screenshot(
                path=f"{folder}/{name}-{scheme}.png", full_page=name in ("tuning", "roofline")
            )
    expect(page.locator("html")).to_have_attribute("data-theme", scheme)
    expect(page.locator("footer")).to_contain_text(re.compile(r"tlens \d.* commit .* built 20"))


def test_from_an_alert_to_the_line_of_ir_in_three_clicks(page):
    page.open("job=block")
    page.part("Open alerts").get_by_role("link", name="matmul_kernel has taken 1.43×").click()
    expect(page.locator(".waterfall")).to_contain_text(re.compile(r"matmul_kernel\+5\.9\d ms\+\d"))
    page.link("IR diff").click()
    page.locator(".added", has_text="tt.load").get_by_role("link").first.click()
    expect(page.part("Python").locator(".marked")).to_contain_text("lhs = tl.load(")
    expect(page.part("TTGIR").locator(".marked", has_text="tt.load")).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".removed").first).to_be_visible()


def test_the_diff_has_the_figures_causes_and_rows_of_the_command(site, page):
    for run in ("same-1", "odd-vocabulary", "longer-texts"):
        site.tlens("import", "--run", run, RECORDINGS / f"field/finetune/{run}.tlens")
    head, facts, table = site.tlens("diff", "same-1", "odd-vocabulary").stdout.split("\n\n")
    page.open("view=diff&base=same-1&run=odd-vocabulary")
    verdict, kernels = page.part("Verdict"), page.part("Kernels")
    expect(verdict.locator("h2, li")).to_have_text(head.splitlines())
    intervals = re.findall(r"\S+× \(\S+ to \S+\)", facts)
    assert len(intervals) == 3
    for interval in intervals:
        expect(verdict).to_contain_text(interval)
    _, *rows, others = table.splitlines()
    costs = [re.search(r"\+\S+ ms", row)[0] for row in rows]
    expect(kernels.locator("tbody tr")).to_contain_text(costs)
    expect(kernels.locator("tbody tr")).to_have_count(len(rows))
    expect(kernels).to_contain_text(others.split(" --all")[0])
    page.get_by_label("Every cause and kernel").click()
    expect(kernels).to_contain_text("nvjet")

    page.open("view=diff&base=same-1&run=longer-texts")
    expect(verdict).to_contain_text("unchanged: ")
    expect(kernels).to_contain_text("No kernel stands out")


def test_a_source_line_leads_to_its_ptx_and_back(site, page):
    page.open("view=ir&run=night-4&kernel=matmul")
    python, ptx = page.part("Python"), page.part("PTX")
    python.get_by_text("tl.dot").click()
    [listing] = site.json("ir", "matmul", "--run", "night-4", "--stage", "ptx")["listings"]
    expect(ptx).to_contain_text(f"{listing['stage']['source_lines'].count(18)} lines marked")
    ptx.get_by_role("button", name="Find").click()
    page.keyboard.type("st.global")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    for _ in range(2):
        expect(python.locator(".marked")).to_contain_text("tl.store(")
        page.reload()
    python.get_by_role("button", name="Copy").click()
    assert "def matmul_kernel" in page.evaluate("navigator.clipboard.readText()")
    python.locator(".cm-foldGutter span:visible").last.click()
    expect(python.get_by_text("tl.dot")).to_have_count(0)


def test_sass_comes_from_the_binary_and_a_reproducer_is_saved(site, page):
    site.call("tar", "-xf", RECORDINGS / "cache/nvidia.tar.xz", "--one-top-level=cache")
    site.tlens("import", "--run", "cache", "cache")
    page.open("view=ir&run=cache&kernel=matmul&stages=ptx,sass&line=18")
    expect(page.part("SASS").locator(".marked").first).to_be_visible()
    page.open("view=kernel&run=night-4&kernel=matmul")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save a reproducer").click()
    printed = site.tlens("repro", "matmul", "--run", "night-4", "--output", "-").stdout
    assert download.value.path().read_text() == printed


def test_the_diff_of_moved_source_is_empty_only_when_normalised(site, page):
    site.tlens("import", "--run", "moved", RECORDINGS / "job/moved-source")
    page.open("view=file_diff&run_a=night-1&run_b=moved&kernel_b=matmul&mode=all")
    for stage in ("Python", "TTIR", "TTGIR", "PTX"):
        expect(page.part(stage)).to_contain_text("No line differs")
    page.get_by_label("Normalise").click()
    expect(page.part("TTGIR").locator(".added mark").first).to_be_visible()
    page.get_by_label("Stage").select_option("python")
    page.get_by_label("Kernel A").select_option("add_kernel")
    expect(page.locator(".removed").first).to_be_visible()


def test_a_name_that_is_markup_stays_text(page):
    for query in ("", "view=run&run=ranks", "view=run&run=ranks&tab=ranks", "view=search&q=<img"):
        page.open(query)
        expect(page.link(HOSTILE)).to_be_visible()
    page.link(HOSTILE).click()
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    policy = page.open().headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self'; style-src 'self'" in policy


def test_the_heat_map_and_the_timeline_tell_what_is_under_the_pointer(page):
    page.open("view=run&run=ranks&tab=ranks")
    heat = page.get_by_role("img", name="Heat map")
    page.wait_until_drawn()
    heat.hover(position={"x": heat.bounding_box()["width"] * 5.5 / 8, "y": 10})
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile(r"rank 5.*1\.30×", re.DOTALL))
    page.link("Timeline").click()
    page.get_by_role("button", name="Zoom in").click()
    expect(page).to_have_url(re.compile(r"since=7480500&until=22441500"))
    page.open("view=run&run=ranks&tab=timeline&since=100000&until=121000")
    expect(page.get_by_label("Lanes")).to_contain_text("Steps")
    page.wait_until_drawn()
    page.get_by_role("img", name="Timeline").hover(position={"x": 200, "y": 80})
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile(r"gemm\s21.0 µs"))


def test_the_keyboard_finds_a_kernel_and_steps_through_memory(page):
    page.open()
    expect(page.link("night-4")).to_be_visible()
    page.keyboard.type("/layernorm_kernel", delay=20)
    expect(page.part("Kernels").get_by_role("link")).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="layernorm_kernel", exact=True)).to_be_visible()
    page.open("view=kernel&kernel=layernorm")
    expect(page.locator("main")).to_contain_text("No such kernel")
    page.open("view=memory&kernel=racy_sum&block=0,0,0")
    expect(page).to_have_url(re.compile("run=trace"))
    expect(page.get_by_label("Operations")).not_to_contain_text("raced")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("Operations")).to_contain_text("1 raced on")
    page.keyboard.press("ArrowDown")
    expect(page.locator("[aria-current=step]")).to_contain_text("atomic")


def test_a_finding_is_marked_in_its_source_and_can_be_muted(site, page):
    page.open("view=findings")
    page.link("out of bounds in unmasked").click()
    expect(page.locator("[aria-current=location]")).to_contain_text("tl.load(x + at)")
    page.get_by_label("Reason").fill(HOSTILE)
    page.get_by_role("button", name="Mute").click()
    expect(page.part("History")).to_contain_text(HOSTILE)
    assert site.json("findings")["muted"] == 1
    page.get_by_role("button", name="Unmute").click()
    expect(page.get_by_label("Reason")).to_be_visible()
    page.open("view=findings&run=bounds")
    expect(page.locator("main")).to_contain_text("The tool bounds does not look for races")


def test_dropped_files_become_one_run_and_a_large_one_fits(site, page):
    paths = sorted((RECORDINGS / "job/same-05").iterdir())
    files = [[path.name, base64.b64encode(path.read_bytes()).decode()] for path in paths]
    page.open()
    page.evaluate(
        """(files) => {
            const dataTransfer = new DataTransfer();
            for (const [name, text] of files)
                dataTransfer.items.add(new File([Uint8Array.fromBase64(text)], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        files,
    )
    expect(page.get_by_text("done")).to_have_count(1)
    run = site.run("--run", page.locator("tbody a").first.inner_text())
    assert (run["launches"], run["compiles"]) == (600, 5)

    large = site.write("large.json", trace(series(7)).replace(b"\n", b" " * (15 << 20)))
    page.get_by_label("Files").set_input_files([large, site.write("notes.txt", "a note")])
    expect(page.locator("tbody")).to_contain_text("notes.txt: not imported")
    assert (large.stat().st_size > 100e6, site.launches("--job", "large")) == (True, {"k": 7})


def test_empty_and_broken_states_say_what_to_do(rig, page):
    url = rig.tlens("ui").stdout.strip()
    for query, advice in (
        ("", "tlens run -- python train.py"),
        ("view=run&run=absent", "no such run"),
        ("view=kernel&kernel=absent", "to search"),
        ("view=ir", "TritonParse log"),
        ("view=diff", "Choose a run"),
        ("view=file_diff", "Choose a run"),
        ("view=findings", "tlens sanitize"),
        ("view=findings&id=ffffffff", "no such finding"),
        ("view=memory", "--tool trace"),
        ("view=constructor", "names no view"),
    ):
        page.goto(f"{url}?{query}")
        expect(page.locator("main")).to_contain_text(advice)
    rig.tlens("stop")
    page.link("Findings").click()
    expect(page.get_by_role("alert")).to_contain_text("Run `tlens ui`")
    rig.tlens("ui")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator("main")).to_contain_text("tlens sanitize")
    page.said[:] = [text for text in page.said if "ERR_CONNECTION" not in text]


def test_a_live_run_is_profiled_with_a_button(rig, chromium):
    job = rig.job("gpu.launch('k'); input()")
    process = rig.start("run", "--run", "live", *job, env={"TLENS_FLUSH_INTERVAL": "50ms"})
    wait_for(rig.launches)
    with chromium.new_context() as context:
        page = context.new_page()
        page.goto(f"{rig.tlens('ui').stdout.strip()}?view=run&run=live")
        page.get_by_role("button", name="Profile now").click()
        expect(page.get_by_text("Profiled 1 of 1 source.")).to_be_visible()
    process.communicate("\n")
    assert [it["action"] for it in rig.json("audit")["entries"]] == ["profile"]
