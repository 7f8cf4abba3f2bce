"""Tests how the web page shows operators, and where a run wastes time."""

import pytest
from playwright.sync_api import expect

from browser import HOSTILE
from rig import Rig
from test_operators import LLAMA, steps
from traces import trace

pytestmark = pytest.mark.xdist_group("page_operators")


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        rig.tlens("import", "--run", "llama", LLAMA)
        for run, events in (("few-norms", steps()), ("many-norms", steps(norms=2))):
            text = trace(events).replace(b"aten::gelu", f"x::{HOSTILE}".encode())
            rig.tlens("import", "--job", "norms", "--run", run, rig.write(f"{run}.json", text))
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def test_a_run_says_what_it_loses_and_its_flame_graph_zooms(page):
    page.open("view=run&run=llama&tab=operators")
    loses = page.part("What this run loses")
    expect(loses).to_contain_text("while the GPU waits for launches")
    expect(loses).to_contain_text("MFU")
    flame = page.get_by_role("figure", name="Flame graph")
    flame.get_by_role("button", name="optimizer", exact=True).click()
    expect(flame.get_by_role("button", name="aten::mm", exact=True)).to_have_count(0)
    expect(flame.get_by_role("button", name="aten::_fused_adamw_")).to_be_visible()
    page.get_by_label("Group").select_option("phase")
    expect(page.part("Operators").locator("tbody tr")).to_have_count(3)
    page.get_by_role("button", name="Copy Parquet export command").click()
    assert page.evaluate("navigator.clipboard.readText()") == "tlens export --parquet --run=llama"


def test_a_diff_marks_the_operator_that_changed(page):
    page.open("view=diff&run=many-norms&base=few-norms")
    section = page.part("Operators")
    expect(section.locator("tbody tr")).to_have_text(
        ["aten::native_layer_normforwardbf16 [4096, 4096]2.00× as much+900 µs2 % → 2 %"]
    )
    expect(section.get_by_role("button", name=f"x::{HOSTILE}")).to_be_visible()
