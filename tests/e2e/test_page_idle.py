"""The causes of idle time, in the page."""

import pytest
from playwright.sync_api import expect

from browser import HOSTILE
from rig import Rig
from test_import_idle import LOADER, loop
from traces import trace

pytestmark = pytest.mark.xdist_group("page_idle")


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        loads = [("python_function", f"train.py(52): {HOSTILE}"), ("user_annotation", LOADER)]
        events = loop(loads, loads, [("python_function", "Python GC")])
        rig.tlens("import", "--run", "starved", rig.write("starved.json", trace(events)))
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def test_idle_time_has_its_causes_lines_and_a_flame_graph_that_zooms(page):
    page.open("view=run&run=starved")
    page.link("Idle time").click()
    rows = page.part("Idle time by cause").locator("tbody tr")
    expect(rows.nth(0)).to_have_text(f"data loader49.9 %20.0 mstrain.py:52 in {HOSTILE}")
    expect(rows.nth(1)).to_contain_text("garbage collection25.0 %")
    flame = page.get_by_role("figure", name="Flame graph")
    flame.get_by_role("button", name="data loader", exact=True).click()
    expect(flame.get_by_role("button", name="Python GC")).to_have_count(0)
    expect(flame.get_by_role("button", name=f"{HOSTILE} (train.py:52)")).to_be_visible()
