"""The page's timeline: what it draws of idle time, and its lanes."""

import re

import pytest
from playwright.sync_api import expect

from rig import ROOT, Rig, wait_for
from test_http import ask
from traces import call, host_range, kernel, trace

# The share of a lane's pixels that have a kernel's colour, which the grid's lines do not.
PAINTED = """(label) => {
    const canvas = document.querySelector("canvas"), lane = label.getBoundingClientRect();
    const top = lane.y - canvas.getBoundingClientRect().y;
    const { data } = canvas.getContext("2d").getImageData(0, top, canvas.width, lane.height);
    let painted = 0;
    for (let at = 0; at < data.length; at += 4) {
        const parts = [...data.subarray(at, at + 3)];
        if (Math.max(...parts) - Math.min(...parts) > 20) painted += data[at + 3] / 255;
    }
    return painted / (data.length / 4);
}"""
STEP_US = 1000
LAUNCHES = [
    ("forward", "embed"),
    *[("forward", name) for name in ("gemm", "norm") * 3],
    *[("backward", name) for name in ("gemm", "norm_backward") * 3],
    ("Optimizer.step#AdamW.step", "multi_tensor_apply_kernel<FusedAdamMathFunctor>"),
]


def training(rank):
    """Six steps. Launches start 50 µs apart and take 20 µs, but 40 µs on rank 2."""
    events = []
    for step in range(6):
        start = 100 + step * STEP_US + rank * 10
        for scope in dict(LAUNCHES):
            own = [at for at, it in enumerate(LAUNCHES) if it[0] == scope]
            events.append(host_range(scope, start + 50 * own[0] - 10, 50 * len(own) - 5))
        for at, (_, name) in enumerate(LAUNCHES):
            number, dur = 1 + step * 100 + at, 40 if rank == 2 else 20
            events.append(call(number, start + 50 * at - 8))
            events.append(kernel(name, start + 50 * at, dur, correlation=number))
    return trace(events, rank)


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        events = [kernel("often", 1 + 100 * at, 53) for at in range(8000)]
        events[4000] = kernel("once", 1 + 100 * 4000, 90)
        rig.tlens("import", "--run", "idle", rig.write("idle.json", trace(events)))
        both = [kernel("a", 1, 60), kernel("b", 21, 20, stream=8), kernel("b", 81, 20, stream=8)]
        rig.tlens("import", "--run", "streams", rig.write("streams.json", trace(both)))
        loop = [kernel("ab"[at % 2], 1 + 10 * at, 5) for at in range(44_000)]
        rig.tlens("import", "--run", "long", rig.write("long.json", trace(loop)))
        rig.tlens("import", "--run", "sampled", ROOT / "recordings/field/serve/same-1.tlens")
        for rank in range(3):
            rig.write(f"ranks/{rank}.json", training(rank))
        rig.tlens("import", "--run", "ranks", rig.dir / "ranks")
        rig.url = rig.tlens("ui", "--no-open").stdout.splitlines()[0]
        yield rig


def lane(page, label):
    return page.get_by_label("Lanes").get_by_role("listitem").filter(has_text=label)


def point_at(page, label, share, pattern):
    """Points until the tooltip matches, as a lane may still be waiting for its answer."""

    def matches():
        box, frame = lane(page, label).bounding_box(), page.locator("canvas").bounding_box()
        x, y = frame["x"] + share * frame["width"], box["y"] + box["height"] / 2
        page.mouse.move(x, y + 1)
        page.mouse.move(x, y)
        return re.search(pattern, "".join(page.get_by_role("tooltip").all_inner_texts()))

    wait_for(matches)


def test_idle_time_shows_at_every_scale_and_the_longest_launch_is_the_longest(page):
    for until in (2_000_000, 100_000_000, ""):
        page.open(f"view=run&run=idle&tab=timeline&until={until}")
        expect(lane(page, "stream 7")).to_contain_text("47.0 % idle")
        page.wait_until_drawn()
        assert lane(page, "stream").evaluate(PAINTED) == pytest.approx(0.53, abs=0.03)

    longest = page.part("Longest launches in view")
    expect(longest.locator("tbody tr")).to_have_text(
        [re.compile("once90.0 µs400 ms190.0 µs"), re.compile("often53.0 µs0 ns7,999424 ms")]
    )
    point_at(page, "stream", 0.25, r"longest:\soften\s53.0 µs")
    longest.get_by_role("link", name="90.0 µs").click()
    expect(page.get_by_text("270 µs of")).to_be_visible()
    point_at(page, "stream", 0.5, r"once\s90.0 µs")


def test_overlapping_streams_count_once_in_their_gpu(page):
    page.open("view=run&run=streams&tab=timeline")
    expect(lane(page, "idle")).to_have_text(
        [re.compile(it) for it in ("all streams 20.0 %", "stream 7 40.0 %", "stream 8 60.0 %")]
    )


def test_time_between_bursts_is_not_called_idle(site, page):
    answer = ask(site.url, "api/v1/Views/Timeline", {"run": "sampled"})[1]
    [gpu] = answer["gpus"]
    since, until = gpu["unobserved_ns"][-2:]
    assert max(gpu["ends_ns"]) <= since
    assert gpu["observed_ns"] <= answer["length_ns"] - (until - since)
    page.open("view=run&run=sampled&tab=timeline")
    middle = (since + until) / 2 / answer["length_ns"]
    point_at(page, "stream", middle, "Not observed")


def test_a_long_run_has_steps_wherever_one_looks(page):
    page.open("view=run&run=long&tab=timeline")
    expect(page.get_by_text("too many steps to draw, so they end at 400 ms")).to_be_visible()
    page.open("view=run&run=long&tab=timeline&since=430000000&until=430100000")
    point_at(page, "Steps", 0.5, r"^step\s20.0 µs, at 430 ms")


def test_steps_scopes_and_ranks_have_lanes(site, page):
    asked = {"run": "ranks", "content": "steps"}
    [steps] = ask(site.url, "api/v1/Views/Timeline", asked)[1]["lanes"]
    assert steps["starts_ns"] == [step * STEP_US * 1000 for step in range(6)]

    page.open("view=run&run=ranks&tab=timeline&since=1000000&until=3000000")
    expect(lane(page, "rank 2")).to_contain_text("44.0 % idle")
    expect(lane(page, "rank 0")).to_contain_text("72.0 % idle")
    point_at(page, "Steps", 0.75, r"step 3\s1.00 ms.*\s14 la")
    point_at(page, "Scopes", 0.25, r"backward\s270 µs, at 1.35")
    page.link("rank 2").click()
    expect(page).to_have_url(re.compile("since=980000&until=2980000&source=2"))
    expect(lane(page, "stream 7")).to_contain_text("44.0 % idle")
