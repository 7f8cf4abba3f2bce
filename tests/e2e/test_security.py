"""TLS, certificates, tokens and roles."""

import json
import os
import shutil
import socket
import ssl
import time
import urllib.error
import urllib.request

import grpc
import pytest
from playwright.sync_api import expect

from rig import wait_for
from traces import series, trace

ROLES = ("ingest", "read", "ingest,read", "admin")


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
    for_admins = {"Pause", "SetMute", "Backup", "Verify", "Pin", "Delete", "Open", "Tokens"}
    for_admins |= {"RestoreShared", "Audit", "Burst"}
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
    assert "rejects the tls.crt" in refusal(rig, "runs", TLENS_CREDENTIALS="other/agent")
    assert "an unknown authority" in refusal(rig, "runs", TLENS_CREDENTIALS="")

    rig.write("c/collector/tls.key", "")
    rig.tlens("runs")
    assert "still serving the certificate" in collector.log()
    certs(rig, "c", "--valid-for", "4s")
    wait_for(lambda: "its certificate has expired" in rig.tlens("runs", code=None).stderr)
    assert "tls.crt has expired" in refusal(rig, "runs", TLENS_CREDENTIALS="c/agent")


def test_an_address_of_the_wrong_kind_is_explained(rig):
    address = rig.collector().address
    assert "does not speak TLS" in refusal(rig, "runs", TLENS_SERVER=f"tls://{address}")
    certs(rig)
    rig.env |= {"TLENS_TLS": "c/collector", "TLENS_CREDENTIALS": "c/client"}
    secure = rig.daemon("collector", "--listen", "tls://127.0.0.1:0", "--http", "tls://127.0.0.1:0")
    page = secure.log().split("https://")[1].split("/")[0]
    assert "serves HTTPS" in refusal(rig, "runs", TLENS_SERVER=f"tls://{page}")
    plain = secure.address.removeprefix("tls://")
    assert "if it listens on tls://" in refusal(rig, "runs", TLENS_SERVER=plain)


def test_an_agent_cannot_write_as_another(rig, api):
    certs(rig, "c", "--node", "gpu1")
    rig.env["TLENS_TOKEN"] = token(rig, "ada", "read")
    tokens = {name: token(rig, name, "ingest") for name in ("node:gpu2", "one", "other")}
    address = serve(rig).address.removeprefix("tls://")
    agent = rig.agent(env={"TLENS_CREDENTIALS": "c/nodes/gpu1", "TLENS_TOKEN": ""})
    for host in ("GPU1.cluster", "gpu12"):
        done = rig.tlens("run", "--run", "r", *rig.job("gpu.launch('k')"), env={"TLENS_HOST": host})
        assert ("stored run" in done.stderr) == (host != "gpu12")
    for said in (agent.log(), done.stderr):
        assert "node:gpu1 may not write for the host gpu12" in said
    [theirs] = rig.run()["sources"]
    assert (theirs["source"]["host"], theirs["sender"]) == ("GPU1.cluster", "node:gpu1")

    def send(name, source_id, host, stream, run="r"):
        source = api.Source(id=source_id, run=run, host=host)
        batch = api.Batch(format=1, stream=stream * 16, number=1, source=source, end="FAILED")
        request = api.SendRequest(batch=batch.SerializeToString())
        trust = grpc.ssl_channel_credentials((rig.dir / "c/client/ca.crt").read_bytes())
        with grpc.secure_channel(address, trust) as channel:
            login = [("authorization", f"Bearer {tokens[name]}")]
            [answer] = api.IngestStub(channel).Send(iter([request]), metadata=login)
        return answer.reason or api.SendResponse.Outcome.Name(answer.outcome)

    their_id = bytes.fromhex(theirs["source"]["id"])
    assert "may not write for the host" in send("node:gpu2", b"n" * 16, "gpu1", b"a")
    assert "alone may add" in send("node:gpu2", their_id, "gpu2", b"a")
    assert "alone may add" in send("one", their_id, "gpu1", b"a")
    assert send("one", b"n" * 16, "any", b"a") == "STORED"
    assert "alone may add" in send("other", b"n" * 16, "any", b"b")
    assert send("other", b"m" * 16, "any", b"a") == "DUPLICATE"
    assert theirs in rig.run()["sources"]
    assert len(rig.run()["sources"]) == 2

    importer = {"TLENS_TOKEN": token(rig, "ci", "ingest,read")}
    tokens["root"] = token(rig, "root", "admin")
    wait_for(
        lambda: rig.tlens("runs", env={"TLENS_TOKEN": tokens["root"]}, code=None).returncode == 0
    )
    rig.tlens("import", "--run", "file", rig.write("t.json", trace(series(2))), env=importer)
    file_id = bytes.fromhex(rig.run("--run", "file")["sources"][0]["source"]["id"])
    assert "alone may add" in send("one", file_id, "", b"c", "file")
    assert send("root", b"r" * 16, "gpu2", b"d") == send("root", their_id, "x", b"e") == "STORED"
    assert "alone may add" in send("node:gpu2", b"r" * 16, "gpu2", b"f")
    rig.tlens("export", "--run", "r", "--archive", "--output", "r.tlens")
    for name in ("bo", "cy"):
        env = {"TLENS_TOKEN": token(rig, name, "ingest,read")}
        wait_for(lambda env=env: rig.tlens("runs", env=env, code=None).returncode == 0)
        rig.tlens("import", "--run", "copy", "r.tlens", env=env)


def test_a_job_goes_on_when_its_agent_is_given_credentials(rig):
    certs(rig, "c", "--node", "gpu1")
    rig.env |= {"TLENS_CREDENTIALS": "c/nodes/gpu1", "TLENS_HOST": "gpu1"}
    both = rig.daemon(
        "collector",
        "--listen",
        "127.0.0.1:0",
        "--listen",
        "tls://127.0.0.1:0",
        "--tls",
        "c/collector",
    )
    rig.env["TLENS_SERVER"] = both.address
    agent = rig.agent()
    job = rig.start("run", *rig.job("gpu.launch('before'); input(); gpu.launch('after')"))
    wait_for(rig.launches)
    agent.stop()
    rig.agent("--collector", both.log().split(" and ")[1].split()[0])
    job.communicate("\n")
    wait_for(lambda: rig.launches() == {"before": 1, "after": 1})
    assert rig.run()["sources"][0]["sender"] == "node:gpu1"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--listen", "tls://127.0.0.1:0"], "needs --tls DIR"),
        (["--listen", "127.0.0.1:0", "--http", "tls://127.0.0.1:0"], "needs --tls DIR"),
        (["--listen", "127.0.0.1:0", "--tls", "."], "and there is none"),
        (["--listen", "tls://127.0.0.1:0", "--tls", "."], "needs both tls.crt and tls.key"),
        (["--listen", "tls://127.0.0.1:0", "--tls", "bad"], "tokens:2: expected a name"),
    ],
)
def test_a_collector_does_not_start_with_half_of_its_security_settings(rig, args, words):
    rig.write("bad/tokens", "# people\r\nada reed 00\r\n")
    assert words in rig.call(rig.bin / "tlens-collector", *args, code=2).stderr


def post(rig, url, secret=None, body=b"{}"):
    trust = ssl.create_default_context(cafile=rig.dir / "c/client/ca.crt")
    request = urllib.request.Request(
        url, body, {"Authorization": f"Bearer {secret}"} if secret else {}
    )
    try:
        with urllib.request.urlopen(request, context=trust) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


@pytest.mark.parametrize("scheme", ["tls://", ""])
def test_the_pages_api_needs_the_same_roles(rig, scheme):
    certs(rig)
    tokens = [None, "x", *(token(rig, r.replace(",", "-"), r) for r in ROLES)]
    rig.env |= {"TLENS_HTTP": f"{scheme}127.0.0.1:0", "TLENS_TOKEN": tokens[-1]}
    serve(rig)
    url = rig.tlens("ui", "--no-open").stdout.strip()
    assert url.startswith("https://" if scheme else "http://")

    def statuses(call, body=b"{}"):
        return [post(rig, f"{url}api/v1/{call}", secret, body)[0] for secret in tokens]

    large = trace(series(20_000))
    assert statuses("import?run=r", large) == [401, 401, 403, 403, 200, 200]
    assert statuses("import/check") == [401, 401, 403, 403, 200, 200]
    assert statuses("Query/Runs") == statuses("Page/Open") == [401, 401, 403, 200, 200, 200]
    assert statuses("Alerts/Review") == [401, 401, 403, 200, 200, 200]
    assert statuses("repro?kernel=absent") == [401, 401, 403, 400, 400, 400]
    for call, body in ("Findings/SetMute", b"{}"), ("Alerts/Review", b'{"action": "accept"}'):
        assert statuses(call, body) == [401, 401, 403, 403, 403, 400]
    [run] = json.loads(post(rig, f"{url}api/v1/Query/Runs", tokens[3])[1])["runs"]
    assert run["launches"] == 20_000


def test_an_alert_records_the_token_that_muted_or_accepted_it(rig):
    certs(rig)
    grace, linus = token(rig, "grace", "admin"), token(rig, "linus", "admin")
    rig.env |= {"TLENS_HTTP": "127.0.0.1:0", "TLENS_TOKEN": grace}
    serve(rig)
    log = "k.cu:3: void fill(): block: [0,0,0], thread: [1,0,0] Assertion `no` failed.\n"
    rig.tlens("import", rig.write("job.log", log))
    [alert] = rig.json("alerts")["alerts"]
    rig.tlens("alerts", "mute", alert["id"])
    body = json.dumps({"action": "accept", "id": alert["id"], "user": "another"}).encode()
    url = rig.tlens("ui", "--no-open").stdout.strip()
    [alert] = json.loads(post(rig, f"{url}api/v1/Alerts/Review", linus, body)[1])["alerts"]
    assert (alert["mute"]["user"], alert["acceptance"]["user"]) == ("grace", "linus")


@pytest.mark.parametrize("late", ["in a trailer", "made meanwhile"])
def test_a_token_that_comes_after_the_head_imports_nothing(rig, late):
    certs(rig)
    secret = token(rig, "ada", "ingest,read")
    tokens = rig.dir / "c/collector/tokens"
    line = f"Authorization: Bearer {secret}\r\n"
    listed, head, trailer = tokens.read_text(), *(("", line) if "trailer" in late else (line, ""))
    tokens.write_text("")
    rig.env |= {"TLENS_HTTP": "127.0.0.1:0", "TLENS_TOKEN": secret}
    port = int(serve(rig).log().split("http://127.0.0.1:")[1].split("/")[0])
    private = rig.write("private.json", trace(series(2)))
    with socket.create_connection(("127.0.0.1", port)) as page:
        page.sendall(f"POST /api/v1/import?kernel={private} HTTP/1.1\r\n{head}".encode())
        page.sendall(b"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n")
        refusal(rig, "runs")
        tokens.write_text(listed)
        wait_for(lambda: rig.tlens("runs", code=None).returncode == 0)
        page.sendall(f"0\r\n{trailer}Last: one\r\n\r\n".encode())
        assert page.recv(12) == (b"HTTP/1.1 401" if trailer else b"HTTP/1.1 403")
    assert rig.launches() == {}


def test_https_takes_a_new_certificate_and_guards_the_metrics(rig):
    certs(rig)
    reader = token(rig, "prometheus", "read")
    rig.env["TLENS_COLLECTOR_METRICS"] = "tls://127.0.0.1:0"
    url = serve(rig).log().split("metrics are at ")[1].split("/metrics")[0]
    assert post(rig, f"{url}/metrics", body=None)[0] == 401
    assert post(rig, f"{url}/readyz", body=None) == (200, "ok\n")
    shutil.rmtree(rig.dir / "c/authority")
    certs(rig)
    time.sleep(1.1)
    assert "tlens_collector_senders 0" in post(rig, f"{url}/metrics", reader, None)[1]


def test_a_browser_logs_in_and_out_and_a_revoked_token_ends_its_visit(rig, chromium):
    certs(rig)
    secret = token(rig, "ada", "ingest,read")
    rig.env["TLENS_HTTP"] = "tls://127.0.0.1:0"
    url = serve(rig).log().split("the page is at ")[1].split()[0]
    with chromium.new_context(ignore_https_errors=True) as context:
        page = context.new_page()

        def log_in(text):
            page.get_by_label("Token").fill(text)
            page.get_by_role("button", name="Log in").click()

        page.goto(f"{url}?view=import")
        log_in("wrong")
        expect(page.locator("main")).to_contain_text("unknown or revoked")
        log_in(f" {secret} ")
        page.get_by_label("Choose files").set_input_files(rig.write("t.json", trace(series(7))))
        wait_for(lambda: page.title() and rig.json("runs", env={"TLENS_TOKEN": secret})["runs"])
        page.get_by_role("button", name="Log out").click()
        log_in(secret)
        expect(page.locator("footer")).to_contain_text("built")
        rig.tlens("token", "--tls", "c/collector", "revoke", "ada")
        wait_for(lambda: post(rig, f"{url}api/v1/Query/Runs", secret)[0] == 401)
        page.get_by_role("link", name="Home").click()
        expect(page.locator("main")).to_contain_text("unknown or revoked")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write for another user")
def test_what_root_writes_for_a_service_stays_open_to_it(rig):
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    folder = rig.dir / "c/collector"
    for path in (folder, *folder.iterdir()):
        os.chown(path, 20001, 20002)
    (folder / "tls.key").chmod(0o640)
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    for words in ("add ada", "add eve", "revoke eve"):
        rig.tlens("token", "--tls", folder, *words.split())
    for name, mode in (("tokens", 0o600), ("tls.crt", 0o600), ("tls.key", 0o640)):
        info = (folder / name).stat()
        assert (info.st_uid, info.st_gid, info.st_mode & 0o777) == (20001, 20002, mode)
