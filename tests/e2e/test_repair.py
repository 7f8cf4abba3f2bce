"""`tlens repair`, and what the other commands say of a damaged database.

tests/unit/test_repair.c covers the kinds of damage.
"""

from rig import ROOT
from traces import series, trace


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] ^= 0xFF
    path.write_bytes(content)


def tables_of(rig, family):
    """RocksDB numbers its files as its threads get to them, but each names its column family."""
    named = f"name{family}".encode()
    return [path for path in rig.dir.glob("data/db/*.sst") if named in path.read_bytes()]


def test_a_damaged_log_keeps_the_collector_from_starting_until_it_is_repaired(rig):
    collector = rig.collector()
    for run in ("a", "b", "c"):
        rig.tlens("import", "--run", run, rig.write("t.json", trace(series(10, run))))
    assert "first stop the collector" in rig.tlens("repair", "--data", "served", code=2).stderr
    collector.kill()
    [log] = rig.dir.glob("served/db/*.log")
    flip(log, log.stat().st_size // 2)
    damaged = log.read_bytes()

    said = rig.call(rig.bin / "tlens-collector", "--data", "served", code=3).stderr
    assert "is damaged" in said and "`tlens repair`" in said
    del rig.env["TLENS_SERVER"]
    assert "`tlens repair`" in rig.json("verify", "--data", "served", code=1)["damage"]
    report = rig.json("repair", "--data", "served")
    assert (report["launches_lost"], report["count_unknown"]) == (0, False)
    assert report["copy"] == str(rig.dir / "served/damaged-1")
    assert (rig.dir / "served/damaged-1/db" / log.name).read_bytes() == damaged
    rig.collector()
    assert rig.launches() == {"a": 10, "b": 10, "c": 10}


def test_the_embedded_collector_s_tables_are_repaired_and_the_loss_is_named(rig):
    rig.tlens("import", "--run", "r", ROOT / "recordings/job/same-01")
    launches, run = rig.launches(), rig.run()
    assert "nothing was changed" in rig.tlens("repair").stdout
    [rollups] = tables_of(rig, "profiles")

    flip(rollups, 9)
    assert "`tlens repair`" in rig.tlens("query", code=2).stderr
    assert rollups.name in rig.json("verify", code=1)["damage"]
    assert "Launches lost: 0." in rig.tlens("repair").stdout
    assert rig.launches() == launches  # From the raw launches.

    rig.tlens("stop")
    for table in tables_of(rig, "profiles") + tables_of(rig, "launches"):
        table.unlink()
    [lost] = rig.json("repair")["runs"]
    sent = sum(source["launches_stored"] for source in run["sources"])
    assert (lost["name"], lost["launches_lost"], lost["launches_kept"]) == ("r", sent, 0)
    assert sum(gap["launches"] for gap in rig.run()["coverage"]["gaps"]) == sent
    rig.tlens("verify")
    rig.tlens("delete", "r")
    rig.tlens("import", "--run", "r", ROOT / "recordings/job/same-01")
    assert rig.launches() == launches
