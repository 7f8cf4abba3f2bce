"""The page's code panes and IR diff, and the links that lead to them."""

import functools
import http.server
import json
import re
import threading

import pytest
import zstandard
from playwright.sync_api import expect

from browser import RECORDINGS
from rig import Rig

pytestmark = pytest.mark.xdist_group("panes")

MATMUL = "view=ir&run=night-3&kernel=matmul_kernel"
# For each stage: a text in the matmul, what a later build has there, and the words that differ.
PLANTED = {
    "ttir": ("tt.splat %K", "tt.splat %N", ["%N"]),
    "ttgir": ("%cols, %c128_i32", "%cols, %c64_i32", ["%c64_i32"]),
    "ptx": ("%tid.x", "%tid.y", ["tid.y"]),
    "python": ("    tl.store(", "        tl.store(", ["        "]),
}


def log_of(folder):
    return next(RECORDINGS.glob(f"{folder}/*.ndjson.zst"))


def planted_log():
    with zstandard.open(log_of("job/same-01"), "rt") as file:
        events = [json.loads(line) for line in file]
    for event in events:
        payload = event.get("payload", {})
        if payload.get("metadata", {}).get("name") != "matmul_kernel":
            continue
        payload["metadata"]["hash"] = "ab" * 32
        for stage, (was, now, _) in PLANTED.items():
            texts, key = payload["file_content"], f"matmul_kernel.{stage}"
            texts, key = (payload["python_source"], "code") if stage == "python" else (texts, key)
            assert was in texts[key]
            texts[key] = texts[key].replace(was, now, 1)
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.fixture(scope="module")
def site(build):
    """night-2 lacks builds, so night-3's changes are explained from night-1."""
    with Rig(build) as rig:
        trace = "job.pt.trace.json.zst"
        planted = [rig.write("planted.ndjson", planted_log()), RECORDINGS / "job/same-03" / trace]
        for job, run, *paths in (
            ("block", "night-1", RECORDINGS / "job/same-01"),
            ("block", "night-2", RECORDINGS / "job/same-02" / trace),
            ("block", "night-3", RECORDINGS / "job/matmul-stages"),
            ("other", "planted", *planted),
            ("tuned", "tuned", RECORDINGS / "tritonparse/raw"),
        ):
            rig.tlens("import", "--job", job, "--run", run, "--shift-to-now", *paths)
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def clipboard(page):
    page.keyboard.press("Control+c")
    return page.evaluate("navigator.clipboard.readText()")


def drag(page, start, end):
    """From the left of one element to the right of another."""
    page.wait_until_drawn()
    first, last = start.bounding_box(), end.bounding_box()
    page.mouse.move(first["x"] + 1, first["y"] + 8)
    page.mouse.down()
    page.mouse.move(last["x"] + last["width"] - 2, last["y"] + last["height"] - 8, steps=3)
    page.mouse.up()


@pytest.mark.slow
def test_normalising_hides_no_real_change(site, page):
    page.open("view=file_diff&run_a=night-1&run_b=planted&kernel_b=matmul&mode=all")
    for stage, (was, now, words) in PLANTED.items():
        part = page.part("Python" if stage == "python" else stage.upper())
        expect(part.locator(".added")).to_have_count(1)
        expect(part.locator(".added mark")).to_have_text(words)
        text = site.tlens("diff", "night-1", "planted", "--all", "--ir", stage).stdout
        [removed], [added] = (re.findall(rf"^ *{mark}\s.*", text, re.M) for mark in ("-", r"\+"))
        assert was in removed
        assert now in added
    expect(page.part("LLIR")).to_contain_text("No line differs")

    ptx = page.part("PTX")
    expect(ptx.locator(".added .keyword")).to_have_text("mov.u32")
    before = ptx.locator(".diff > div").first.locator("code")
    before.nth(6).scroll_into_view_if_needed()
    drag(page, before.nth(2), before.nth(4))
    assert clipboard(page).splitlines() == before.all_text_contents()[2:5]
    ptx.get_by_role("button", name="lines the same").first.click()
    expect(ptx).to_contain_text(".version")

    page.get_by_role("button", name="Swap sides").click()
    expect(ptx.locator(".added mark")).to_have_text("tid.x")
    expect(page.get_by_label("Run A")).to_have_value("planted")
    expect(page.get_by_label("Run B")).to_have_value("night-1")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.part("Python").locator(".marked")).to_contain_text("tl.store")
    expect(page.link("night-1")).to_be_visible()


def test_links_from_a_diff_and_from_search_stay_with_their_run(page):
    page.open("view=diff&base=previous&run=night-3")
    expect(page.part("Verdict")).to_contain_text("against night-1, night-2")
    page.link("IR diff").click()
    expect(page.locator(".added").first).to_be_visible()
    expect(page.get_by_label("Run A")).to_have_value("night-1")
    page.open("view=diff&base=1d..now&run=night-3")
    expect(page.part("Verdict")).to_contain_text("against night-1, night-2")
    page.open("view=diff&run=night-3")
    page.link("Pair builds by hand").click()
    expect(page.get_by_label("Run A")).to_have_value("night-1")

    page.open("view=search&q=matmul_kernel")
    page.link("matmul_kernel").click()
    expect(page.locator("tbody tr")).to_contain_text(["planted", "night-3"])
    page.link("block").click()
    expect(page.part("Builds")).to_contain_text("num_stages=1")


def test_a_renumbered_kernel_is_paired_as_in_a_diff(site, page):
    for run, folder in (("first", "llama/compiled-1"), ("second", "llama/compiled-renumbered")):
        site.tlens("import", "--job", "llama", "--run", run, RECORDINGS / folder)
    site.tlens("import", "--run", "untimed", log_of("llama/compiled-1"))
    rows = site.json("diff", "first", "second", "--all")["kernels"]
    names = {row["base_name"] for row in rows}
    renamed = [
        row for row in rows if row["base_name"] not in ("", row["name"]) and row["changed"] is False
    ]
    row = max(renamed, key=lambda row: row["name"] in names)
    for base in ("first", "untimed"):
        page.open(f"view=file_diff&run_a={base}&run_b=second&kernel_b={row['name']}&ir=ptx")
        expect(page.get_by_label("Kernel A")).to_have_value(row["base_name"])
        expect(page.part("PTX")).to_contain_text("No line differs")


def test_panes_keep_their_labels_folds_and_stages(page):
    page.open(f"{MATMUL}&stages=python,ttgir")
    python, ttgir = page.part("Python"), page.part("TTGIR")
    python.get_by_text("for", exact=True).click()
    loop = ttgir.locator(".marked", has_text="scf.for")
    expect(loop).to_have_count(1)
    loop.get_by_text("scf.for").click()
    page.keyboard.press("Control+Shift+BracketLeft")
    expect(ttgir.locator(".cm-foldPlaceholder")).to_have_count(1)
    python.get_by_text("tl.dot").click()
    expect(loop).to_have_count(1)

    python.get_by_label("Stage").select_option("ttgir")
    expect(page.locator(".pane").first).to_have_attribute("aria-label", "TTGIR")
    expect(python.get_by_label("Stage")).to_have_value("python")
    expect(ttgir.get_by_label("Stage")).to_have_value("ttgir")
    expect(loop).to_be_in_viewport()
    page.reload()
    expect(ttgir.locator(".cm-foldPlaceholder")).to_have_count(1)

    drag(page, python.get_by_text("def", exact=True), python.get_by_text("for", exact=True))
    assert re.fullmatch(r"def matmul_kernel\(.*\n    for", clipboard(page), re.DOTALL)
    for _ in range(2):
        page.get_by_role("button", name="Add a pane").click()
    titles = ["TTGIR", "Python", "TTIR", "LLIR"]
    page.open("view=ir&run=night-1&kernel=softmax")
    expect(page.get_by_label("Stage").locator("option:checked")).to_have_text(titles)


def test_panes_scroll_together_without_jumping_back(page):
    page.open(f"{MATMUL}&stages=ttgir,ptx&sync=1")
    ttgir, ptx = (page.part(name).locator(".cm-scroller") for name in ("TTGIR", "PTX"))
    expect(ptx.get_by_text(".version")).to_be_in_viewport()
    ttgir.hover()
    tops = [0]
    for _ in range(6):
        page.mouse.wheel(0, 120)
        expect(ptx).not_to_have_js_property("scrollTop", tops[-1])
        tops.append(ptx.evaluate("it => it.scrollTop"))
    assert tops == sorted(tops)
    expect(ttgir).to_have_js_property("scrollTop", 720)
    ptx.hover()
    page.mouse.wheel(0, -100000)
    expect(ttgir).to_have_js_property("scrollTop", 0)


def test_a_logs_sass_maps_to_its_source(site, page):
    compiles = site.json("compiles", "--run", "tuned")["compiles"]
    [shortest] = [it["compile"]["build"] for it in compiles if "BLOCK=256 " in it["config"]]
    page.set_viewport_size({"width": 1400, "height": 1400})
    page.open(f"view=ir&run=tuned&build={shortest['id']}&stages=python,ptx,sass")
    page.part("Python").get_by_text("tl.store").click()
    expect(page.part("SASS").locator(".marked", has_text="ULDC").first).to_be_visible()
    page.part("PTX").get_by_text("ld.global").first.click()
    for stage, load, mask in (("PTX", "ld.global", "setp"), ("SASS", "LDG.E", "ISETP")):
        expect(page.part(stage).locator(".exact", has_text=load)).to_be_visible()
        expect(page.part(stage).locator(".marked:not(.exact)", has_text=mask)).to_have_count(1)
    assert "LDG.E" in site.tlens("ir", "scale_kernel", "--stage", "sass", "--line", "25").stdout


class Shared(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def log_message(self, *_):
        self.server.paths.append(self.path)


@pytest.mark.slow
def test_tritonparses_links_work_and_fetch_nothing_unasked(site, page):
    def hash_of(build):
        return build["triton_hash"] + "0" * 48

    def builds(kernel, run):
        return [it["build"] for it in site.json("show", kernel, "--run", run)["builds"]]

    last = builds("scale_kernel", "tuned")[-1]
    for view in ("ir_code_view", "ir_code_comparison"):
        page.open(f"view={view}&kernel_hash={hash_of(last)}&kernel_hash_b={'f' * 64}")
        expect(page.get_by_label("Build")).to_have_value(last["id"])
    page.open(f"kernel_hash={hash_of(last)}")
    expect(page.locator(".card[open] > summary")).to_contain_text(last["id"][:8])
    page.open(f"kernel_hash={'f' * 64}")
    expect(page.get_by_role("alert")).to_contain_text("Import the log")
    [pipelined] = builds("matmul", "night-1")
    page.open(f"view=ir_analysis&kernel_hash={hash_of(pipelined)}")
    expect(page.get_by_label("Prologue").get_by_role("link", name="async_copy")).to_have_count(4)
    text = site.tlens("show", "matmul", "--run", "night-1").stdout
    assert re.search(r"prologue +16 +ttg.async_copy", text)

    handler = functools.partial(Shared, directory=RECORDINGS / "job")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        logs = [log_of(f"job/{run}") for run in ("same-01", "matmul-stages")]
        a, b = (f"http://127.0.0.1:{server.server_port}/{it.parent.name}/{it.name}" for it in logs)
        files = f"view=file_diff&json_url={a}&json_b_url={b}"
        [changed] = builds("matmul", "night-3")
        hashes = f"kernel_hash_a={hash_of(pipelined)}&kernel_hash_b={hash_of(changed)}"
        options = "mode=single&ir=llir&context=0&wrap=off&only_changed=1&ignore_ws=0&word_level=0"
        page.open(f"{files}&{hashes}&{options}")
        expect(page.get_by_text(b)).to_be_visible()
        assert server.paths == []
        page.get_by_role("button", name="Fetch and import").click()
        expect(page.part("LLIR").locator(".added").first).to_be_visible()
        expect(page.get_by_label("Wrap")).not_to_be_checked()
        expect(page.locator(".diff mark")).to_have_count(0)
        assert len(server.paths) == 2

        page.open(files)
        page.get_by_role("button", name="Fetch and import").click()
        page.get_by_label("Kernel B").select_option("matmul_kernel")
        expect(page.get_by_label("Build A")).to_have_value(pipelined["id"])
        expect(page.get_by_label("Build B")).to_have_value(changed["id"])

        page.open("view=file_diff")
        page.get_by_label("Files A").set_input_files(logs[1])
        page.get_by_label("URL B").fill(a)
        page.get_by_label("URL B").press("Enter")
        page.get_by_label("Kernel B").select_option("matmul_kernel")
        expect(page.get_by_label("Build A")).to_have_value(changed["id"])

        page.open(f"json_url={a}&kernel_hash={hash_of(changed)}")
        page.get_by_role("button", name="Fetch and import").click()
        expect(page.get_by_role("alert")).to_contain_text("which holds the link's file")
        server.shutdown()
