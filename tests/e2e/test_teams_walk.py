"""Tests that teams are kept apart, by calling every collector method as one of the teams.

The teams use the same names for everything. The methods come from the collector's own table, and
one that has no case here fails the test.
"""

import hashlib
import http.client
import json
import re
import ssl
import time

import grpc
import zstandard

from rig import ROOT, TIMEOUT_S
from traces import host_range, kernel, trace

TEAMS = ("default", "vision", "speech")
REFUSED = "PERMISSION_DENIED"
# So that no alert fires on half a run, or resolves, between two answers that are compared.
STILL_ALERTS = ["--alert-interval", "1h", "--resolve-after", "1h"]


def table_of_methods():
    """Each row's "SERVICE/METHOD", and its path in gRPC."""
    headers = (ROOT / "proto/messages.h").read_text() + (ROOT / "collector/methods.h").read_text()
    paths = dict(re.findall(r'#define (TL_METHOD_\w+) "(.*)"', headers))
    rows = re.findall(r"\.name = (\w+)", (ROOT / "collector/methods.c").read_text())
    return {paths[row].rsplit(".", 1)[1]: paths[row] for row in rows}


def routes_that_run_tlens():
    table = (ROOT / "collector/http/subprocess.c").read_text().split("KINDS[] = ")[1].split(";")[0]
    return set(re.findall(r'\{"(\w+)",', table))


def mark(team):
    """It is in the names of the team's kernels, hosts, labels and GPUs, and of one run and job."""
    return f"of-{team}"


def secret(team):
    """It is wherever the team's source is."""
    return f"SOURCE_{team}"


def text_of(team, stage):
    return f"@triton.jit\ndef k(x):\n    tl.load(x)  # {secret(team)} {stage}\n".encode()


def stage_of(name, content):
    return {"name": name, "sha256": hashlib.sha256(content).digest(), "size_bytes": len(content)}


def blob_of(content):
    return {"sha256": hashlib.sha256(content).digest(), "zstd": zstandard.compress(content)}


def build_of(team):
    stages = [stage_of(name, text_of(team, name)) for name in ("python", "ttir")]
    named = {"name": "k", "target": "cuda:90", "file": f"/{mark(team)}.py", "line": 1}
    return {"id": 0xABCDEF12 << 32, "triton_hash": 7, "stages": stages, **named}


def as_json(message):
    """The message in the JSON API's spelling."""

    def one(field, value):
        if field.type == field.TYPE_MESSAGE:
            return as_json(value)
        if field.type == field.TYPE_ENUM:
            return field.enum_type.values_by_number[value].name.lower()
        if field.type == field.TYPE_FIXED64:
            return f"{value:016x}"
        return value.hex() if isinstance(value, bytes) else value

    def whole(field, value):
        if field.name == "labels":
            return {label.key: label.value for label in value}
        return [one(field, item) for item in value] if field.is_repeated else one(field, value)

    return {field.name: whole(field, value) for field, value in message.ListFields()}


def prepare(rig):
    """Makes certificates, and returns tokens: an admin's for each team, `root` and `operator`."""
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    rig.env["TLENS_CREDENTIALS"] = str(rig.dir / "c/client")
    roles = {team: f"admin@{team}" for team in TEAMS} | {"root": "admin", "operator": "operator"}
    add = ["token", "--tls", "c/collector", "add"]
    return {who: rig.tlens(*add, who, "--role", it).stdout.strip() for who, it in roles.items()}


class Collector:
    """One collector with TLS, as a client sees it."""

    def __init__(self, rig, api, tokens, daemon):
        self.rig, self.api, self.tokens, self.daemon = rig, api, tokens, daemon
        ca = rig.dir / "c/client/ca.crt"
        trust = grpc.ssl_channel_credentials(ca.read_bytes())
        self.channel = grpc.secure_channel(daemon.address.removeprefix("tls://"), trust)
        self.url = re.search(r"the page is at (\S+)", daemon.log())[1]
        context = ssl.create_default_context(cafile=ca)
        self.page = http.client.HTTPSConnection(self.url.split("/")[2], context=context)
        self.posted_s = time.monotonic()
        self.paths = table_of_methods()
        # In a cluster each read asks Kafka and a peer, so only two cases of each method are tried.
        self.is_slow = self.raw("root", "Cluster/Collectors", b"")[0] == "OK"
        self.hour_ago_ns = (int(time.time()) - 3600) * 10**9

    def method(self, name):
        pool = self.api.Batch.DESCRIPTOR.file.pool
        return pool.FindMethodByName("tlens.v1." + name.replace("/", "."))

    def request(self, name, fields):
        return getattr(self.api, self.method(name).input_type.name)(**fields)

    def raw(self, who, name, packed, headers=()):
        """The status, and the answer's bytes or the refusal's."""
        metadata = [("authorization", f"Bearer {self.tokens.get(who, who)}"), *headers]
        call = self.channel.unary_unary(self.paths[name])
        try:
            return "OK", call(packed, metadata=metadata, timeout=TIMEOUT_S)
        except grpc.RpcError as error:
            return error.code().name, error.details().encode()

    def grpc(self, who, name, fields, headers=()):
        return self.raw(who, name, self.request(name, fields).SerializeToString(), headers)

    def ask(self, who, name, /, **fields):
        status, answer = self.grpc(who, name, fields)
        assert status == "OK", answer
        return getattr(self.api, self.method(name).output_type.name).FromString(answer)

    def post(self, who, route, body=b"", headers=()):
        login = {"Authorization": f"Bearer {self.tokens.get(who, who)}"}
        if time.monotonic() > self.posted_s + 10:  # The collector closes an idle connection.
            self.page.close()
        self.posted_s = time.monotonic()
        self.page.request("POST", f"/api/v1/{route}", body, login | dict(headers))
        answer = self.page.getresponse()
        return answer.status, answer.read()

    def http(self, who, name, fields, headers=()):
        body = json.dumps(as_json(self.request(name, fields))).encode()
        return self.post(who, name, body, headers)

    def tlens(self, who, *args, **options):
        env = {"TLENS_TOKEN": self.tokens.get(who, who), "TLENS_SERVER": self.daemon.address}
        return self.rig.tlens(*args, env=env | options.pop("env", {}), **options)

    def json(self, who, *args, **options):
        return json.loads(self.tlens(who, *args, "--json", **options).stdout)

    def send(self, who, batch):
        return self.ask(who, "Ingest/Send", batch=self.api.Batch(**batch).SerializeToString())

    def events(self, team, run, job):
        """A batch of builds, findings and traces. Every team's has the same ids."""
        source = secret(team)
        stack = {"frames": [{"file": f"/{mark(team)}.py", "line": 3, "text": source}]}
        listings = [{"file": "k.py", "first_line": 1, "lines": [source]}]
        accesses = self.api.AccessTrace(listings=listings).SerializeToString()
        finding = {"kind": "assertion", "kernel": "k", "file": "k.py", "line": 3, "count": 1}
        events = [
            {"compile": {"build": build_of(team), "stack": stack}},
            {"compile": {"outcome": "FAILED", "build": {"name": "bad"}, "error": source}},
            {"finding": finding | {"message": source, "stack": stack, "expression": source}},
            {"replay": {"kernel": "k", "call": {}, "trace": stage_of("trace", accesses)}},
        ]
        files = [text_of(team, "python"), text_of(team, "ttir"), accesses]
        named = {"run": run, "job": job, "host": "node", "started_ns": self.hour_ago_ns}
        return {
            "format": 1,
            "stream": b"s" * 16,
            "number": 1,
            "source": {"id": b"i" * 16, **named},
            "end": "FINISHED",
            "events": [event | {"start_ns": self.hour_ago_ns} for event in events],
            "blobs": [blob_of(content) for content in files],
        }

    def trace(self, team, rank, slow=1, ago_s=0):
        events = []
        for step in range(40):
            at = step * 1000
            events.append(host_range(f"scope-{mark(team)}", at, 900, "gpu_user_annotation"))
            events.append(kernel("k", at + 1, (100 + TEAMS.index(team) + step % 3) * slow))
            events.append(kernel(f"kernel-{mark(team)}", at + 500, 50))
        gpus = [{"id": 0, "name": f"gpu-{mark(team)}"}]
        head = {"baseTimeNanoseconds": self.hour_ago_ns - ago_s * 10**9, "deviceProperties": gpus}
        head["cupti_version"] = slow
        return trace(events, rank, host_name=f"host-{mark(team)}-{rank}", **head)

    def fill(self, team):
        """Runs that every team has, of which the last is slower, and one that only this one has."""
        runs = [("old", "train", 1), ("base", "train", 1), ("new", "train", 2)]
        for n, (run, job, slow) in enumerate([*runs, (f"run-{mark(team)}", mark(team), 1)]):
            for rank in range(4):
                self.rig.write(f"in/{rank}.json", self.trace(team, rank, slow, 900 - 200 * n))
            names = ["--run", run, "--job", job, "--label", f"note={mark(team)}"]
            self.tlens(team, "import", *names, "in")
            assert self.send(team, self.events(team, run, job)).outcome == 0
        self.ask(team, "Admin/Pin", run="old", pinned=True)


def reading_cases(victim):
    """For each method that reads, requests that try to get at the victim's data."""
    own, build = f"run-{mark(victim)}", build_of(victim)
    runs = ["new", own, own[:-1], f"new@{victim}", f"{own}@{victim}"]
    label = {"key": "note", "value": mark(victim)[:-1]}
    filters = [{}, {"job": "train"}, {"job": f"train@{victim}"}, {"job": mark(victim)[:-1]}]
    filters += [{"host": f"host-{mark(victim)}-"}, {"gpu": "gpu-of-"}, {"labels": [label]}]
    filtered = [{"filter": it} for it in filters + [{"run": run} for run in runs]]
    by_run = [{"run": run} for run in runs]
    names = [{"kernel": it} for it in ("k", "kernel-of", f"kernal-{mark(victim)}")]

    def each(cases, **more):
        return [case | more for case in cases]

    return {
        "Query/Runs": each(filtered, with_sources=True, with_pace=True),
        "Query/Kernels": [
            *filtered,
            *names,
            {"by": ["host"]},
            {"by": ["build"]},
            {"class": "other"},
        ],
        "Query/Launches": by_run,
        "Views/Jobs": filtered,
        "Views/Trend": each(by_run, kernel="k"),
        "Views/Search": [{"text": it} for it in ("", "of-", "abcdef12", mark(victim))],
        "Views/Heat": by_run,
        "Views/Timeline": by_run,
        "Inspect/Tree": filtered,
        "Inspect/Archive": by_run,
        "Export/Tables": [{"filter": {"run": run}} for run in runs],
        "Export/Steps": [{"filter": {"run": run}, "source": b"i" * 16} for run in runs],
        "Export/Rates": [{"filter": {"run": run}} for run in runs],
        "Inspect/Show": [*each(filtered, kernel="k", with_jobs=True), *names, {"build": "abcdef"}],
        "Inspect/Compiles": filtered,
        "Inspect/Stage": [{"build": build, "stage": "python"}],
        "Inspect/Compare": [
            {"stage": "ttir", "before": {"build": build}, "after": {"build": {}}, "verbatim": True}
        ],
        "Findings/List": each(filtered, all=True),
        "Findings/Accesses": each(filtered, launch=1),
        "Judge/Diff": [
            *each(by_run, like={}, earlier=True, ir="ttir"),
            *({"run": "new", "bases": [run], "ir": "ttir"} for run in runs),
        ],
        "Judge/Pair": [{"run": "new", "build": build, "other_run": run} for run in runs],
        "Judge/Why": filtered,
        "Judge/Collectives": filtered,
        "Judge/Regressions": filtered,
        "Judge/Hosts": filtered,
        "Judge/Status": filtered,
        "Fleet/Usage": [*filtered, {"by": "host"}, {"by": "team"}],
        "Fleet/Upgrade": each(filtered, library="cupti", version="2"),
        "Teams/List": [{}],
        "Teams/Audit": [{}],
        "Alerts/Review": [
            {"all": True},
            {"all": True, "rights": {"roles": "admin"}},
            {"job": mark(victim)},
        ],
    }


def changing_cases(collector, victim):
    """For each method that writes, requests that try to change the victim's data."""
    own = f"run-{mark(victim)}"
    runs = [f"new@{victim}", f"{own}@{victim}", own, "new"]
    finding = collector.ask(victim, "Findings/List").findings[0].id
    alerts = [f"{it.id:016x}" for it in collector.ask(victim, "Alerts/Review").alerts]
    assert alerts
    # A further batch of the victim's own stream, which would rename its job and spoil its source.
    more = collector.events(victim, "new", "renamed") | {"number": 2, "blobs": []}
    more["source"] |= {"started_ns": 1}
    planted = blob_of(text_of(victim, "python")) | {"zstd": zstandard.compress(bytes(512 << 10))}
    batches = [more, more | {"team": victim}, more | {"number": 3, "blobs": [planted]}]
    batches.append(more | {"source": more["source"] | {"run": f"new@{victim}"}})
    return {
        "Ingest/Send": [{"batch": collector.api.Batch(**it).SerializeToString()} for it in batches],
        "Ingest/Burst": [{"run": run} for run in runs],
        "Ingest/Pause": [{"run": run, "paused": True} for run in runs],
        "Findings/SetMute": [
            {"mute": {"id": finding, "reason": "mine", "team": team}} for team in ("", victim)
        ],
        "Alerts/Review": [
            {"action": action, "id": it, "mute_ns": 10**15, "rights": {"roles": "admin"}}
            for action in ("MUTE", "ACCEPT")
            for it in alerts
        ],
        "Admin/Pin": [{"run": run, "pinned": True} for run in [*runs[:3], "base"]],
        "Admin/Delete": [{"run": run} for run in runs],
    }


# These reach all teams' data at once, so no team's admin may call them.
FOR_ALL_TEAMS = {
    "Admin/Backup",
    "Admin/Verify",
    "Admin/Tokens",
    "Admin/RestoreShared",
    "Page/Open",
    "Peer/Read",
    "Peer/Alerts",
}
WITHOUT_TEAMS_DATA = {"Cluster/Collectors", "Health/Check"}


def headers_that_claim(victim):
    return [[("tlens-team", victim)], [("tlens-roles", "admin"), ("tlens-user-bin", b"root")]]


def read_all(collector, who, victim, headers=()):
    """Every answer that `who` gets when it asks for the victim's data, by method and request."""
    answers = {}
    text_headers = [it for it in headers if isinstance(it[1], str)]
    for name, cases in reading_cases(victim).items():
        ends = sorted({0, len(cases) - 1})
        for n in ends[:1] if headers else ends if collector.is_slow else range(len(cases)):
            answers[name, n, "grpc"] = collector.grpc(who, name, cases[n], headers)
        for n in [] if collector.is_slow else ends:
            answers[name, n, "http"] = collector.http(who, name, cases[n], text_headers)
    for route in ("repro", "sass"):
        for run in ("new", f"new@{victim}"):
            query = f"{route}?run={run}&kernel=k"
            answers[route, run, "http"] = collector.post(who, query, headers=text_headers)
    return {key: without_clocks(collector, key, *answer) for key, answer in answers.items()}


def without_clocks(collector, key, status, answer):
    """Leaves out the time of the answer, and the count that state_of's own batch adds to."""
    if status == 200:
        return status, re.sub(rb'"(now_ns|ingested_bytes)": ?\d+', b"", answer)
    if status != "OK" or key[0] not in ("Judge/Status", "Teams/List"):
        return status, answer
    message = getattr(collector.api, collector.method(key[0]).output_type.name).FromString(answer)
    for team in getattr(message, "teams", []):
        team.ingested_bytes = 0
    if key[0] == "Judge/Status":
        message.now_ns = 0
    return status, message.SerializeToString()


def state_of(collector, team):
    """All that the team can see of itself, and whether its agents are given commands."""
    again = collector.send(team, collector.events(team, "new", "train"))
    return read_all(collector, team, team) | {it: again.HasField(it) for it in ("pause", "burst")}


def holds(answers, text):
    """The methods with the text in an answer."""
    spellings = (text.encode(), text.encode().hex().encode())
    return {key[0] for key, (_, it) in answers.items() if any(word in it for word in spellings)}


def check_isolation(collectors, intruder, victim):
    """The collectors must be empty. The first is filled, and the last is asked."""
    first, last = collectors[0], collectors[-1]
    last.hour_ago_ns = first.hour_ago_ns
    first.fill(intruder)
    alone = read_all(last, intruder, victim)
    first.fill(victim)

    # Reading: not one byte of any answer depends on whether the victim's data is there.
    assert read_all(last, intruder, victim) == alone
    assert holds(alone, secret(victim)) == set()
    chosen, claimed = (read_all(last, intruder, victim, it) for it in headers_that_claim(victim))
    assert {status for status, _ in chosen.values()} == {REFUSED, 403}
    assert claimed == {key: alone[key] for key in claimed}

    # The same requests do reach that data, for the victim, so each could have shown a leak.
    before = state_of(last, victim)
    reached = {
        key[0] for key in alone if before[key][0] in ("OK", 200) and before[key] != alone[key]
    }
    assert reached == {*reading_cases(victim), "repro"}

    # An operator gets the figures, and none of the source.
    by_root, by_operator = (read_all(last, who, victim) for who in ("root", "operator"))
    assert {"Query/Kernels", "Query/Runs", "Judge/Hosts"} <= holds(by_operator, mark(victim))
    with_source = {"Inspect/Stage", "Inspect/Compare", "Inspect/Compiles", "Inspect/Archive"}
    with_source |= {"Findings/List", "Findings/Accesses", "Alerts/Review", "repro"}
    assert with_source <= holds(by_root, secret(victim))
    assert holds(by_operator, secret(victim)) == set()

    # Writing: nothing that the victim can see changes.
    changes = changing_cases(last, victim)
    done = set()
    for who in ("operator", intruder):
        for headers in headers_that_claim(victim):
            for name, cases in changes.items():
                for case in cases:
                    status, _ = last.grpc(who, name, case, headers)
                    if not last.is_slow:
                        last.http(who, name, case, headers[:1])
                    done |= {(who, name)} if status == "OK" else set()
        for run in ("base", f"base@{victim}"):
            upload = last.trace(intruder, 9)
            last.post(who, f"import?name=t.json&run={run}&reuse-run=yes", upload)
        for name in FOR_ALL_TEAMS:
            status, _ = last.raw(who, name, b"", headers_that_claim(victim)[1])
            is_peers = name.startswith("Peer/") and first is last
            assert status == ("UNIMPLEMENTED" if is_peers else REFUSED), name
            assert name == "Page/Open" or last.post(who, name)[0] == 403
    assert state_of(last, victim) == before
    # The same requests did change the intruder's own data.
    assert done == {(intruder, name) for name in changes if name != "Alerts/Review"}
    own = {run.name: run for run in last.ask(intruder, "Query/Runs", with_sources=True).runs}
    assert own["base"].pinned and any(it.source.rank == 9 for it in own["base"].sources)
    last.ask(
        intruder,
        "Alerts/Review",
        action="MUTE",
        id=f"{last.ask(intruder, 'Alerts/Review').alerts[0].id:016x}",
    )
    logged = last.ask(intruder, "Teams/Audit").entries
    assert {it.action for it in logged} == {
        "pause",
        "profile",
        "mute-finding",
        "mute-alert",
        "pin",
        "delete",
    }
    assert {(it.user, it.team) for it in logged} == {(intruder, intruder)}

    for name in WITHOUT_TEAMS_DATA:
        assert mark(victim).encode() not in last.raw(intruder, name, b"")[1]
    walked = {*reading_cases(victim), *changes, *FOR_ALL_TEAMS, *WITHOUT_TEAMS_DATA}
    assert walked == set(table_of_methods())
    assert routes_that_run_tlens() == {"import", "repro", "sass"}
