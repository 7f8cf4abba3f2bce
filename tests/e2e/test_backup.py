"""`tlens backup`, `restore` and `verify`"""

import random

import grpc
import pytest

from rig import ROOT, wait_for
from test_security import certs, serve, token
from traces import series, trace


def fill(rig):
    rig.tlens("import", "--run", "r", ROOT / "recordings/job/same-01")


def answers(rig, *args):
    return [rig.json(command, "--run", "r", *args) for command in ("query", "compiles")]


@pytest.mark.parametrize("name", ["t.backup", "t.backup.gz"])
def test_a_backup_made_during_ingest_restores_to_the_same_answers(rig, name):
    rig.collector()
    rig.agent()
    fill(rig)
    busy = "import select\nwhile not select.select([0], [], [], 0.001)[0]: gpu.launch('live')"
    job = rig.start("run", "--run", "live", *rig.job(busy))
    before = wait_for(lambda: rig.launches().get("live"))
    made, expected = rig.json("backup", name), answers(rig)
    job.communicate("\n")
    assert (rig.dir / name).stat().st_mode & 0o077 == 0
    assert not (rig.dir / "served/checkpoint").exists()
    assert rig.json("verify", name) == made == rig.json("restore", "--data", "new", name)
    assert made["files"] > 0

    rig.collector(data="new")
    assert answers(rig) == expected
    assert rig.launches()["live"] >= before
    assert rig.json("verify")["records"] > 0


def test_a_backup_holds_mutes_and_tokens_and_no_key(rig):
    certs(rig)
    rig.env["TLENS_TOKEN"] = token(rig, "ada", "admin")
    collector = serve(rig)
    rig.tlens("import", "--run", "checked", ROOT / "recordings/sanitizer/racecheck.txt")
    [finding] = rig.json("findings")["findings"]
    rig.tlens("findings", "mute", finding["id"], "--reason", "known")
    rig.tlens("backup", "b")
    assert b"PRIVATE KEY" not in (rig.dir / "b").read_bytes()
    collector.stop()

    assert "--tls DIR restores" in rig.tlens("restore", "--data", "plain", "b").stderr
    assert not list(rig.dir.glob("plain/**/tokens"))
    rig.tlens("token", "revoke", "ada")
    token(rig, "bob", "read")
    restore = ["restore", "--data", "new", "--tls", "c/collector", "b"]
    assert "holds other tokens" in rig.tlens(*restore, code=2).stderr
    (rig.dir / "c/collector/tokens").unlink()
    rig.tlens(*restore)
    assert (rig.dir / "c/collector/tokens").stat().st_mode & 0o077 == 0
    address = rig.collector("tls://127.0.0.1:0", data="new").address
    assert rig.json("findings", "--all")["findings"][0]["mute"]["reason"] == "known"
    assert "single collector's" in rig.tlens("restore", "--server", address, "b", code=2).stderr


def test_a_damaged_or_foreign_backup_restores_nothing(rig):
    fill(rig)
    rig.tlens("backup", "good")
    good, dice = (rig.dir / "good").read_bytes(), random.Random(1)
    for at in [len(good) - 1, *dice.sample(range(15, len(good)), 5)]:
        for bad in (good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]):
            rig.write("bad", bad)
            assert "after byte" in rig.json("verify", "bad", code=1)["damage"]
            said = rig.tlens("restore", "--data", "new", "bad", code=2).stderr
            assert "nothing was restored" in said
            assert not any(path.is_dir() for path in rig.dir.glob("new/*"))
    for content, words in [("tlens backup 2\n", "upgrade tlens"), ("{}", "is no file that")]:
        assert words in rig.tlens("verify", rig.write("other", content), code=2).stderr
    assert "holds a database" in rig.tlens("restore", "good", code=2).stderr
    with (rig.dir / "good").open() as piped:
        rig.tlens("restore", "--data", "new", "-", stdin=piped)


def test_a_changed_byte_is_found_behind_the_cache_and_replaces_no_backup(rig):
    rig.collector()
    fill(rig)
    rig.tlens("backup", "good")
    (rig.dir / "latest").symlink_to("good")
    rig.tlens("backup", "latest")
    answers(rig)
    # Each backup flushes another small table, and RocksDB may merge those away at any moment.
    tables = sorted(rig.dir.glob("served/db/*.sst"), key=lambda table: table.stat().st_size)
    for table in tables[-3:]:
        whole = table.read_bytes()
        table.write_bytes(whole[:9] + bytes([whole[9] ^ 1]) + whole[10:])
        assert table.name in rig.json("verify", code=1)["damage"]
        assert "is damaged" in rig.tlens("backup", "latest", code=2).stderr
        table.write_bytes(whole)
    assert (rig.dir / "latest").is_symlink()
    assert rig.json("verify", "good")["files"] > 4


def test_backups_take_turns_and_one_that_is_given_up_leaves_nothing(rig, api):
    rig.collector()
    rig.tlens("import", rig.write("t.json", trace(series(10))))
    given_up = []

    def requests():
        yield api.BackupRequest()
        wait_for(lambda: given_up)

    with grpc.insecure_channel(rig.env["TLENS_SERVER"]) as channel:
        parts = api.AdminStub(channel).Backup(requests())
        assert next(parts).file
        assert "another backup is under way" in rig.tlens("backup", "b", code=2).stderr
        given_up.append(parts.cancel())
    assert not list(rig.dir.glob("b*"))
    wait_for(lambda: not (rig.dir / "served/checkpoint").exists())
    assert "No space left" in rig.tlens("backup", "/dev/full", code=2).stderr


def test_a_folder_that_is_not_the_one_verified_is_pointed_out(rig):
    rig.collector()
    assert "--data is ignored" in rig.tlens("verify", "--data", "other").stderr
    assert rig.tlens("verify").stderr == ""
