"""The page's Home, search, lists and imports, in Chromium."""

import re
import time

import pytest
from playwright.sync_api import expect

from browser import HOSTILE, RECORDINGS
from rig import Rig, wait_for
from traces import kernel, series, trace

pytestmark = pytest.mark.xdist_group("page-home")

LONG = "long" * 30
ADD = "void at::native::each<4, at::native::AddFunctor<c10::Half>, std::array<char*, 3ul> >(int)"
COPY = "Memcpy HtoD (Pageable -> Device)"


def loop(*launches):
    """Forty steps of the given (name, microseconds, options)."""
    events, now = [], 1
    for name, dur, options in launches * 40:
        events.append(kernel(name, now, dur, **options))
        now += dur + 1
    return events


def fused(small, large):
    """Two of Inductor's kernels that differ in their numbers, and in their grids."""
    return loop(
        (f"triton_poi_fused_add_{small}", 20, {"grid": 8}),
        (f"triton_poi_fused_add_{large}", 90, {"grid": 64}),
    )


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:

        def store(job, run, days_ago, events, *more, gpu="H200"):
            base = time.time_ns() - int(days_ago * 86400e9)
            gpus = [{"id": 0, "name": gpu}]
            content = trace(events, baseTimeNanoseconds=base, deviceProperties=gpus)
            rig.tlens("import", "--job", job, "--run", run, *more, rig.write("t.json", content))

        for run, days_ago, dur in (("week-1", 20, 100), ("week-2", 10, 100), ("week-3", 2, 150)):
            events = loop(("gemm", dur, {}), ("norm", 48, {}))
            store("weekly", run, days_ago, events, "--label", f"commit=c{days_ago}")
        store("train", "old-numbers", 3.3, fused(0, 1))
        store("train", "other-gpu", 3.2, fused(0, 1), gpu="H100")
        store("bob/train", "other-user", 3.1, fused(0, 1))
        store("train", "new-numbers", 3, fused(1, 0))
        copy = {"cat": "gpu_memcpy", "bytes": 4096}
        events = loop(
            (COPY, 5, copy), (ADD, 300, {}), ("Memset (Device)", 2, copy), (LONG, 400, {})
        )
        events += [kernel(f"gemm_{i:02}", 10**5 + 100 * i, 90 - i) for i in range(70)]
        store(LONG, LONG, 0.1, events, "--label", f"note={LONG}", gpu=LONG)
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def rows(part):
    return part.locator("tbody tr")


def test_home_agrees_with_its_alerts_which_can_be_muted_and_accepted(site, page):
    page.open()
    alerts = page.part("Open alerts")
    expect(alerts).to_contain_text("gemm has taken 1.50×")
    # The runs that it is slower than are over a week old.
    expect(page.part("Costliest changes")).to_contain_text("weekly takes more GPU time")
    expect(rows(page.part("Runs")).filter(has_text="1 alert")).to_contain_text(["week-3"])
    page.get_by_label("Time").select_option("1")
    expect(page.part("Costliest changes")).to_contain_text("See the 1 open alert about speed")
    page.get_by_label("Job", exact=True).select_option(LONG)
    expect(alerts).to_contain_text("Nothing is firing for this job.1 alert is firing for other")
    page.link("1 alert is firing").click()

    def decide(action, reason):
        page.get_by_role("button", name=f"{action}…").click()
        page.get_by_label("Reason").fill(reason)
        page.get_by_label("Your name").fill("grace")
        page.get_by_role("button", name=action, exact=True).click()

    decide("Mute", HOSTILE)
    expect(alerts).to_contain_text(re.compile(f"Muted until .* by grace: {re.escape(HOSTILE)}"))
    [alert] = site.json("alerts")["alerts"]
    assert (alert["mute"]["user"], alert["mute"]["reason"]) == ("grace", HOSTILE)
    assert alert["muted_until_ns"] - alert["mute"]["at_ns"] == 86400 * 10**9
    page.get_by_role("button", name="Unmute").click()
    decide("Accept", "a larger model")
    expect(alerts).to_contain_text("Nothing is firing.")
    assert re.search(
        "Accepted by grace at .*: a larger model", site.tlens("alerts", "--all").stdout
    )
    page.get_by_label("Also resolved and accepted").click()
    page.get_by_role("button", name="Take back").click()
    expect(page.get_by_role("button", name="Accept…")).to_be_visible()
    site.tlens("alerts", "mute", alert["id"], "--reason", "known")
    page.reload()
    expect(page.part("Alerts")).to_contain_text("by ada: known")
    assert ',"ada","known",' in site.tlens("alerts", "--csv").stdout


def test_home_filters_its_jobs_and_runs_and_says_when_a_list_is_cut(site, page):
    page.open("limit=2&jobs=2&days=30")
    jobs, runs = page.part("Jobs"), page.part("Runs")
    expect(runs).to_contain_text(re.compile(r"These are 2 of \d+ runs"))
    expect(jobs).to_contain_text(re.compile(r"These are 2 of \d+ rows"))
    weekly = rows(jobs).filter(has_text="weekly")
    expect(weekly).to_contain_text("200 µs1.33×week-3")
    expect(weekly.get_by_role("img")).to_have_text("Step time, from 150 µs to 200 µs")
    runs.get_by_role("button", name="Show more").click()
    expect(rows(runs)).to_have_count(8)
    page.get_by_label("GPU", exact=True).select_option("H100")
    expect(rows(runs)).to_have_text([re.compile("other-gpu")])
    expect(rows(jobs)).to_have_text([re.compile("trainH100")])
    assert site.run("--gpu", "h100")["name"] == "other-gpu"
    assert "H100" in site.tlens("runs", "--gpu", "H101").stderr.split("H101")[-1]
    page.get_by_label("Labels").fill("commit=c10")
    page.keyboard.press("Enter")
    expect(runs).to_contain_text("No run fits these filters")
    page.get_by_label("GPU", exact=True).select_option("")
    expect(rows(runs)).to_have_text([re.compile("week-2")])


def test_the_chart_across_runs_follows_one_kernel_of_one_job_on_one_gpu(page):
    page.open("view=kernel&run=new-numbers&kernel=triton_poi_fused_add_1")
    across = page.part("Across runs")
    expect(across.get_by_role("figure", name="Times in 2 runs")).to_be_visible()
    expect(across).to_contain_text("named triton_poi_fused_add_0. Left out: 1 run with another GPU")
    page.wait_until_drawn()
    across.locator(".u-over").hover(position={"x": 100, "y": 50})
    expect(across.locator(".u-value")).to_have_text(["old-numbers", "20.0 µs", "20.0 µs"])
    across.locator(".u-over").click(position={"x": 100, "y": 50})
    expect(page).to_have_url(re.compile("run=old-numbers&kernel=triton_poi_fused_add_0"))


def test_what_is_displayed_can_be_searched_for_and_copies_have_a_view(site, page):
    page.open(f"view=run&run={LONG}&limit=1")
    expect(page.part("Copies and memsets")).to_contain_text("These are 1 of 2 kinds")
    page.get_by_label("Class").select_option("matmul")
    expect(page.locator("main")).to_contain_text("These are 1 of 70 kernels")
    page.get_by_label("Class").select_option("")
    displayed = "each<4, AddFunctor<Half>, array<char*, 3ul> >"
    page.get_by_label("Filter kernels").fill(displayed)
    expect(rows(page).get_by_role("link")).to_have_text([displayed])
    for text, part, found in (
        (displayed, "Kernels", displayed),
        ("each<AddFunctor, Half>", "Kernels", displayed),
        ("commit=c10", "Runs", "week-2weeklycommit=c10"),
        ("memcpy htod", "Kernels", COPY),
    ):
        page.get_by_label("Search").fill("no such thing")
        expect(page.locator("main")).to_contain_text("Nothing fits")
        page.get_by_label("Search").fill(text)
        expect(rows(page.part(part))).to_contain_text([found])
        expect(rows(page.part(part))).to_have_count(1)
    page.link(COPY).click()
    expect(rows(page.part("Sites")).first).to_contain_text("4.00 KiB")
    expect(page.locator(".figures")).to_contain_text("Share of copy time71.4 %")
    assert "71.4 % of copy time" in site.tlens("show", COPY).stdout
    page.get_by_label("Search").fill("gemm_")
    expect(page.locator("main")).to_contain_text("These are 50 of 70 kernels")
    page.get_by_role("button", name="Show more").click()
    expect(rows(page.part("Kernels"))).to_have_count(70)


def test_back_keeps_the_place_and_long_names_fit(page):
    def assert_fits():
        expect(rows(page).first).to_be_visible()
        expect(page.get_by_role("status")).to_have_count(0)
        too_wide = "(all) => all.filter((it) => it.scrollWidth > it.clientWidth).length"
        wait_for(lambda: page.locator("html, .rows").evaluate_all(too_wide) == 0)

    for query in ("", f"view=search&q={LONG}", f"view=run&run={LONG}"):
        page.open(query)
        assert_fits()
    page.get_by_role("button", name="Show more").click()
    link = page.link("gemm_60")
    link.evaluate("(it) => it.addEventListener('click', () => (window.place = scrollY))")
    link.click()
    place = page.evaluate("place")
    assert place > 500
    expect(page.part("Sites")).to_be_visible()
    assert_fits()
    wait_for(lambda: page.evaluate("scrollY") == 0)
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()
    # A part that arrives late shifts the view until the page puts it back, before the next frame.
    wait_for(lambda: page.evaluate("scrollY") == place)


def drop(page, *paths):
    """As from a file manager, which a script in the page cannot imitate for a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 600, "y": 20, "data": data})


@pytest.mark.slow
def test_dropped_files_and_folders_are_stored_once_under_a_fit_name(rig, page):
    log, profile = sorted((RECORDINGS / "job/same-05").iterdir())
    rig.call("tar", "-xf", RECORDINGS / "cache/nvidia.tar.xz", "--one-top-level=nightly/cache")
    rig.write("nightly/trace.json", trace(series(3)))
    other, notes = rig.write("other.json", trace(series(4))), rig.write("notes.txt", "a note")
    (rig.dir / "empty").mkdir()
    url = rig.tlens("ui", env={"TMPDIR": rig.dir / "empty"}).stdout.strip()
    page.goto(url)
    expect(page.part("Runs")).to_contain_text("No run is stored")
    for count, (paths, outcome) in enumerate(
        (
            ([log, profile], r"donejob-\w{8}$"),
            ([profile], "already storedjob-"),
            ([log], "already storedjob-"),
            ([rig.dir / "nightly"], "^nightlydonenightly-"),
            ([other, notes, profile], "partly donejob-.*notes.txt: not imported"),
            ([rig.dir / "nightly", other], "failed.*already in run"),
            ([rig.dir / "empty"], "failedThere is no file in it"),
        )
    ):
        drop(page, *paths)
        expect(rows(page)).to_have_count(count + 1)
        expect(rows(page).first).to_contain_text(re.compile(outcome))
    assert "400" in page.said.pop()
    page.get_by_label("Choose a folder").set_input_files(rig.dir / "nightly")
    expect(rows(page).first).to_contain_text("nightlyalready storednightly-")
    stored = {run["job"]: (run["launches"], run["compiles"]) for run in rig.json("runs")["runs"]}
    assert len(rig.json("runs")["runs"]) == 2
    assert (stored["job"], stored["nightly"][0]) == ((604, 5), 3)
    assert stored["nightly"][1] == len(list(rig.dir.glob("nightly/cache/**/*.cubin"))) > 0
    wait_for(lambda: not any((rig.dir / "empty").iterdir()))
    assert rig.json("import", log)["job"] == "tritonparse"

    # A refusal comes before the body is sent, and shows even if it comes before the first frame.
    page.goto(f"{url}?view=import&run=no good")
    page.fetched.clear()
    drop(page, other)
    expect(rows(page)).to_contain_text([re.compile("failed.*letters, digits")])
    assert not any("/import?" in it for it in page.fetched)
    assert "400" in page.said.pop()
    page.goto(url)
    expect(page.part("Jobs")).to_be_visible()
    page.route("**/import?*", lambda route: route.fulfill(status=413, body="<h1>Too large</h1>"))
    page.evaluate("requestAnimationFrame = () => 0")
    drop(page, other)
    expect(rows(page)).to_contain_text([re.compile("failed.*status 413, as too large")])
    assert "413" in page.said.pop()
