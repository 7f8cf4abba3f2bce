"""`tlens fleet` and its page, on recorded runs and on a live job whose GPU falls off the bus."""

import csv

import pytest
from playwright.sync_api import expect

from browser import HOSTILE
from rig import ROOT, Rig, wait_for
from traces import kernel, trace

pytestmark = pytest.mark.xdist_group("fleet")

LLAMA = ROOT / "recordings/llama/eager-cpu-events"
UUID = "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"
PARTS = ("compute", "communication", "idle", "start_up", "hang", "not_seen")


def run_on_a_sick_gpu(rig):
    rig.write(f"nvml/{UUID}", "1980 0 0 0 0")
    env = {"LD_LIBRARY_PATH": rig.build / "tests/nvml", "FAKE_NVML": rig.dir / "nvml"}
    rig.agent("--nvml-interval", "50ms", env=env)
    job = rig.job("gpu.launch('k', 100_000)\ninput()")
    live = rig.start("run", "--job", "live", *job, env={"TLENS_HOST": "gpu7"})

    def health():
        sources = [it for run in rig.json("status")["runs"] for it in run["sources"]]
        return [gpu for it in sources if it["progress"] for gpu in it["progress"]["gpus"]]

    wait_for(health)
    rig.write("new", "1980 0 0 0 79").rename(rig.dir / "nvml" / UUID)
    wait_for(lambda: health()[0]["xids"])
    live.communicate("\n")


@pytest.fixture(scope="module")
def site(build):
    with Rig(build) as rig:
        rig.collector(env={"TLENS_GPU_HOUR_PRICE": "3600", "TLENS_CURRENCY": "EUR"})
        for run in ("llama", "llama-again"):
            rig.tlens("import", "--job", "grace/llama", "--run", run, LLAMA)
        for version, duration in ((28, 600), (30, 900)):
            events = [kernel("ab"[i % 2], 1 + i * 1000, duration + i % 3) for i in range(200)]
            path = rig.write("t.json", trace(events, cupti_version=version))
            names = ["--job", HOSTILE, "--run", f"on-{version}", "--shift-to-now"]
            rig.tlens("import", *names, path)
        run_on_a_sick_gpu(rig)
        rig.url = rig.tlens("ui").stdout.strip()
        yield rig


def test_hours_wastes_and_kernels_agree_with_the_other_commands(site):
    fleet = site.json("fleet", "--job", "llama", "--by", "user")
    [row] = fleet["rows"]
    run = site.run("--run", "llama")
    assert (row["name"], row["runs"]) == ("grace", 1)
    assert any("llama-again of llama" in note for note in fleet["notes"])
    assert row["gpu_hours"] * 3600e9 == pytest.approx(run["observed_ns"])
    assert row["compute_gpu_hours"] * 3600e9 == pytest.approx(run["busy_ns"])
    assert sum(row[f"{part}_gpu_hours"] for part in PARTS) == pytest.approx(row["gpu_hours"])
    assert (row["cost"], fleet["currency"]) == (pytest.approx(run["observed_ns"] / 1e9), "EUR")

    wastes = site.json("why", "llama")["causes"]
    assert wastes and [it["waste"] for it in fleet["wastes"]] == wastes
    kernels = site.json("query", "--run", "llama", "--limit", "10")["kernels"]
    assert [it["name"] for it in fleet["kernels"]] == [it["name"] for it in kernels]
    operator = site.json("query", "--run", "llama", "--by", "operator")["operators"]["rows"][0]
    assert fleet["operators"][0]["name"] == operator["name"]
    assert fleet["operators"][0]["share_of_peak"] == pytest.approx(operator["share_of_peak"], 0.01)
    assert 0.1 < fleet["kernels"][0]["share_of_peak"] <= 1


def test_the_command_prints_tables_an_upgrade_and_a_sick_host(site):
    rows = csv.DictReader(site.tlens("fleet", "--by", "user", "--csv").stdout.splitlines())
    assert {row["name"] for row in rows} == {"grace", "ada", ""}
    table = site.tlens("fleet")
    assert "GPU-hours" in table.stdout and "cupti=30 (1 job)" in table.stderr
    upgrade = site.tlens("fleet", "--upgrade", "cupti=30").stdout
    assert "1 regressed" in upgrade and "tlens diff on-28 on-30" in upgrade
    assert "label:KEY" in site.tlens("fleet", "--by", "label", code=2).stderr

    assert f"gpu7 {UUID}: Xid 79 (it fell off the bus)" in site.tlens("hosts").stdout
    [alert] = [it for it in site.json("alerts")["alerts"] if it["kind"] == "gpu_health"]
    assert (alert["labels"]["host"], alert["jobs"]) == ("gpu7", ["live"])


def test_the_page_has_each_answer(page):
    page.open("view=fleet&days=0")
    expect(page.get_by_role("img", name="GPU-hours over time")).to_be_visible()
    expect(page.part("Who spent them")).to_contain_text(HOSTILE)
    page.get_by_label("Group by").select_option("user")
    expect(page.part("Who spent them").get_by_role("cell", name="ada")).to_be_visible()
    page.link("Wastes").click()
    expect(page.get_by_role("row", name="grace/llama").first).to_contain_text("EUR")
    page.link("Kernels").click()
    expect(page.part("The costliest operators")).to_contain_text("aten::mm")
    page.link("Upgrades").click()
    expect(page.get_by_role("row", name=HOSTILE)).to_contain_text("regressed")
    page.link("Hosts (1)").click()
    expect(page.get_by_role("row", name="gpu7")).to_contain_text("Xid 79")
