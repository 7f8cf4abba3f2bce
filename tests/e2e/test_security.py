"""TLS, certificates, tokens and roles."""

import time
import urllib.request

import grpc
import pytest

from rig import wait_for
from traces import series, trace


def certs(rig, folder="c", *args):
    rig.tlens("certs", "--host", "127.0.0.1", *args, folder)


def token(rig, name, role):
    return rig.tlens("token", "--tls", "c/collector", "add", name, "--role", role).stdout.strip()


def serve(rig):
    rig.env |= {"TLENS_TLS": "c/collector", "TLENS_CREDENTIALS": str(rig.dir / "c/client")}
    return rig.collector("tls://127.0.0.1:0")


def refusal(rig, *args, **env):
    return rig.tlens(*args, env=env, code=2).stderr


def test_an_agent_with_a_certificate_writes_and_cannot_read(rig):
    certs(rig)
    reader = token(rig, "ada", "read")
    serve(rig)
    rig.agent(env={"TLENS_CREDENTIALS": "c/agent"})
    rig.tlens("run", *rig.job("gpu.launch('k', count=3)"))
    assert "the role read" in refusal(rig, "runs", TLENS_CREDENTIALS="c/agent")
    assert "put one in TLENS_TOKEN" in refusal(rig, "runs")
    assert "unknown or revoked" in refusal(rig, "runs", TLENS_TOKEN=reader[:-1])
    rig.write("c/client/token", f"\ufeff{reader}\r\n")
    assert rig.launches() == {"k": 3}
    assert reader[6:] not in (rig.dir / "c/collector/tokens").read_text()
    assert all(path.stat().st_mode & 0o077 == 0 for path in rig.dir.glob("c/*/tls.key"))


def test_a_collector_without_an_authority_takes_tokens_alone(rig):
    certs(rig)
    (rig.dir / "c/collector/ca.crt").unlink()
    reader = token(rig, "ada", "read")
    serve(rig)
    assert "wants a token" in refusal(rig, "runs", TLENS_CREDENTIALS="c/agent")
    assert rig.json("runs", env={"TLENS_TOKEN": reader})["runs"] == []


def test_every_call_of_the_protocol_needs_its_role(rig, api):
    certs(rig)
    tokens = {role: token(rig, role, role) for role in ("ingest", "read", "admin")} | {"none": "x"}
    address = serve(rig).address.removeprefix("tls://")
    messages = [value for value in vars(api).values() if hasattr(value, "DESCRIPTOR")]
    files = {getattr(message.DESCRIPTOR, "file", message.DESCRIPTOR) for message in messages}
    methods = [m for file in files for s in file.services_by_name.values() for m in s.methods]
    trust = grpc.ssl_channel_credentials((rig.dir / "c/client/ca.crt").read_bytes())
    allowed = {role: set() for role in tokens}
    with grpc.secure_channel(address, trust) as channel:
        for method in methods:
            call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
            for role, secret in tokens.items():
                answers = call(iter([b"\xff"]), metadata=[("authorization", f"Bearer {secret}")])
                try:
                    list(answers)
                except grpc.RpcError as error:
                    if error.code().name in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
                        continue
                allowed[role].add(method.name)
    every = {method.name for method in methods}
    for_admins = {"Pause", "SetMute", "Backup", "Verify", "Pin", "Delete", "Open"}
    assert allowed == {
        "none": set(),
        "ingest": {"Send"},
        "read": every - for_admins - {"Send"},
        "admin": every,
    }
    assert "the role admin" in refusal(
        rig, "alerts", "accept", "12345678", TLENS_TOKEN=tokens["read"]
    )


def test_a_revoked_token_stops_an_open_stream_and_its_batches_wait_for_the_next(rig):
    certs(rig)
    rig.write("c/client/token", token(rig, "node", "ingest"))
    reader = token(rig, "ci", "ingest,read")
    serve(rig)
    agent = rig.agent()
    rig.env["TLENS_TOKEN"] = reader
    job = rig.start("run", *rig.job("gpu.launch('before'); input(); gpu.launch('after')"))
    wait_for(rig.launches)
    rig.tlens("token", "--tls", "c/collector", "revoke", "node")
    wait_for(lambda: "revoked" in refusal(rig, "runs", TLENS_TOKEN=""))
    job.communicate("\n")
    wait_for(lambda: "cannot send" in agent.log())
    assert rig.launches() == {"before": 1}
    rig.write("c/client/token", token(rig, "node", "ingest"))
    rig.tlens("import", rig.write("t.json", trace(series(2))))
    wait_for(lambda: rig.launches() == {"before": 1, "after": 1, "k": 2})
    assert rig.tlens("token", "list").stdout == "ci ingest,read\nnode ingest\n"


def test_a_failed_handshake_is_explained_and_a_new_certificate_needs_no_restart(rig):
    rig.tlens("certs", "--host", "tlens.invalid", "c")
    certs(rig, "other")
    rig.env["TLENS_TOKEN"] = token(rig, "ada", "read")
    collector = serve(rig)
    assert "is for other names" in refusal(rig, "runs")
    certs(rig)
    rig.tlens("runs")
    assert "not from the authority" in refusal(rig, "runs", TLENS_CREDENTIALS="other/client")
    assert "No such file" in refusal(rig, "runs", TLENS_CREDENTIALS="absent")
    rig.write("other/agent/ca.crt", (rig.dir / "c/client/ca.crt").read_text())
    assert "role" not in refusal(rig, "runs", TLENS_CREDENTIALS="other/agent", TLENS_TOKEN="")

    rig.write("c/collector/tls.key", "")
    rig.tlens("runs")
    assert "still serving the certificate" in collector.log()
    certs(rig, "c", "--valid-for", "1ms")
    time.sleep(1.1)
    assert "tls.crt has expired" in refusal(rig, "runs", TLENS_CREDENTIALS="c/agent")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--listen", "tls://127.0.0.1:0"], "needs --tls DIR"),
        (["--listen", "127.0.0.1:0", "--tls", "."], "and there is none"),
        (["--listen", "tls://127.0.0.1:0", "--tls", "."], "needs both tls.crt and tls.key"),
        (["--listen", "tls://127.0.0.1:0", "--tls", "bad"], "tokens:2: expected a name"),
    ],
)
def test_a_collector_does_not_start_half_guarded(rig, args, words):
    rig.write("bad/tokens", "# people\r\nada reed 00\r\n")
    assert words in rig.call(rig.bin / "tlens-collector", *args, code=2).stderr


def test_the_page_of_a_guarded_collector_still_reaches_it(rig):
    certs(rig)
    rig.env |= {"TLENS_HTTP": "127.0.0.1:0", "TLENS_TOKEN": token(rig, "ada", "admin")}
    serve(rig)
    url = rig.tlens("ui", "--no-open").stdout.strip()
    with urllib.request.urlopen(f"{url}api/v1/Query/Runs", b"{}") as answer:
        assert b'"runs"' in answer.read()
