"""Tests the deployment files, each with its own tool.

They are Slurm's prolog, the systemd units, the Compose file, and the Prometheus rules and
dashboard.
"""

import json
import os
import re
import shutil

import pytest
import yaml

from rig import ROOT, tool, wait_for
from test_monitoring import metrics

DEPLOY = ROOT / "deploy"
SRUN = {
    "SLURM_JOB_ID": 7,
    "SLURM_STEP_ID": 0,
    "SLURM_JOB_NAME": "pretrain",
    "SLURM_JOB_USER": "ada",
}


def prolog(rig, **env):
    env = {"PATH": f"{rig.bin}:{rig.env['PATH']}", "SLURM_GPUS_ON_NODE": 8} | env
    lines = rig.call(DEPLOY / "slurm/task-prolog.sh", env=env).stdout.splitlines()
    return dict(re.fullmatch(r"export (\w+)=(.*)", line).groups() for line in lines)


def test_the_task_prolog_traces_gpu_tasks_and_never_fails_one(rig):
    rig.collector()
    assert prolog(rig, TLENS_AGENT="absent.sock") == {}
    rig.agent()
    for reason in ({"TLENS_OFF": 1}, {"SLURM_GPUS_ON_NODE": ""}, {"TLENS_BUDGET": "much"}):
        assert prolog(rig, **reason) == {}
    for rank in range(2):
        env = SRUN | {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2, "PYTHONPATH": "/their code"}
        added = prolog(rig, **env)
        assert added["PYTHONPATH"].endswith(":/their code")
        rig.call(*rig.job("gpu.launch('k')"), env=env | added)
    inherited = added | {"TLENS_OFF": 1, "NVTX_INJECTION64_PATH": "/their/tool.so"}
    lines = rig.call(DEPLOY / "slurm/task-prolog.sh", env=inherited).stdout.splitlines()
    assert sorted(lines) == [
        f"unset {name}"
        for name in ("CUDA_INJECTION64_PATH", "NCCL_PROFILER_PLUGIN", "TLENS_CAPTURE")
    ]
    wait_for(lambda: rig.launches() == {"k": 2})
    assert (rig.run()["job"], len(rig.run()["sources"])) == ("ada/pretrain", 2)


def test_eight_tasks_that_start_at_once_share_embedded_daemons_and_a_run(rig):
    job = rig.job("gpu.launch('k', count=5)")
    env = SRUN | {"SLURM_STEP_NUM_TASKS": 8}
    tasks = [rig.start("run", *job, env=env | {"SLURM_PROCID": rank}) for rank in range(8)]
    assert all("stored run" in task.communicate()[1] for task in tasks)
    assert sorted(it["source"]["rank"] for it in rig.run()["sources"]) == list(range(8))
    assert rig.launches() == {"k": 40}
    for name in ("agent", "collector"):
        assert (rig.embedded_home() / f"{name}.log").read_text().count("listening on") == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
@pytest.mark.parametrize("shared", [True, False])
def test_two_users_share_an_agent_only_if_it_is_shared(rig, shared):
    rig.dir.chmod(0o755)
    rig.collector()
    rig.env["TLENS_AGENT"] = rig.dir / "run/agent.sock"
    rig.daemon("agent", "--spool", "spool", f"--shared={shared}")
    for uid, user in ((20001, "ada"), (20002, "bo")):
        # The interpreter may lie where they cannot read, so each becomes its user once it is up.
        start = f"import gpu, os; gpu.cupti(); os.setuid({uid}); gpu.init(); gpu.launch('k')"
        library = shutil.copy(rig.build / "lib/tlens/libtlens_capture.so", rig.dir)
        env = {"USER": user, "CUDA_INJECTION64_PATH": library}
        done = rig.call("python", rig.write("train.py", start), env=env)
        assert ("were not stored" in done.stderr) != shared
    wait_for(lambda: rig.launches() == ({"k": 2} if shared else {}))
    jobs = sorted(run["job"] for run in rig.json("runs")["runs"])
    assert jobs == ["ada/train", "bo/train"] * shared


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", ["agent", "collector"])
def test_a_unit_is_valid_and_hardened_and_its_command_runs(rig, name):
    text = (DEPLOY / f"systemd/tlens-{name}.service").read_text().replace("/usr/bin", str(rig.bin))
    unit = rig.write(f"tlens-{name}.service", text)
    assert rig.call("systemd-analyze", "verify", "--man=no", unit).stderr == ""
    rig.call("systemd-analyze", "security", "--offline=yes", "--threshold=25", unit)

    conf = (DEPLOY / f"systemd/{name}.conf").read_text().replace(":7411", ":0")
    rig.write(f"etc/tlens/{name}.conf", conf)
    command = re.search(r"ExecStart=(.*)", text)[1].replace("=/", f"={rig.dir}/").split()
    assert "reloaded" in rig.daemon(name, *command[1:]).reload()


def test_the_compose_file_is_valid_and_its_commands_run(rig):
    flags = ["-f", DEPLOY / "docker/compose.yaml", "config", "--format", "json"]
    services = json.loads(rig.call(tool("docker-compose"), *flags).stdout)["services"]
    rig.tlens("certs", "--host", "127.0.0.1", "etc/tlens")
    reader = rig.tlens("token", "--tls", "etc/tlens/collector", "add", "ada").stdout.strip()

    def start(name, address):
        words = [word.replace("=/", "=./") for word in services[name]["command"][1:]]
        env = {key: f".{path}" for key, path in services[name].get("environment", {}).items()}
        return rig.daemon(name, *(re.sub(r"tls://.*", address, word) for word in words), env=env)

    address = start("collector", "tls://127.0.0.1:0").address
    rig.tlens("run", "--agent", start("agent", address).address, *rig.job("gpu.launch('k')"))
    rig.env |= {
        "TLENS_SERVER": address,
        "TLENS_CREDENTIALS": "etc/tlens/client",
        "TLENS_TOKEN": reader,
    }
    assert rig.launches() == {"k": 1}


def check_firing(rig, values, count):
    """After twenty minutes of these series, this many of our rules fire."""
    asked = {"expr": 'count(ALERTS{alertstate="firing"}) or vector(0)', "eval_time": "20m"}
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": it} for name, it in values.items()],
        "promql_expr_test": [asked | {"exp_samples": [{"labels": "{}", "value": count}]}],
    }
    rules = [str(DEPLOY / "monitoring/rules.yaml")]
    rig.write("test.yaml", json.dumps({"rule_files": rules, "tests": [test]}))
    rig.call(ROOT / ".deps/promtool", "test", "rules", "test.yaml")


def test_rules_and_panels_are_valid_and_ask_for_metrics_that_exist(rig):
    rig.env |= dict.fromkeys(("TLENS_COLLECTOR_METRICS", "TLENS_AGENT_METRICS"), "127.0.0.1:0")
    rig.tlens("certs", "--host", "127.0.0.1", "c")
    rig.env["TLENS_CREDENTIALS"] = "c/agent"
    daemons = [rig.collector(), rig.agent()]
    rig.tlens("run", *rig.job("gpu.launch('k')"))
    served = {name: value for daemon in daemons for name, value in metrics(daemon).items()}

    path = DEPLOY / "monitoring/rules.yaml"
    group, _ = yaml.safe_load(path.read_text())["groups"]
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    asked = [target["expr"] for panel in panels for target in panel["targets"]]
    records = [{"record": f"panel{i}", "expr": expr} for i, expr in enumerate(asked)]
    rig.write("panels.yaml", json.dumps({"groups": [{"name": "panels", "rules": records}]}))
    rig.call(ROOT / ".deps/promtool", "check", "rules", path, "panels.yaml")
    example = DEPLOY / "monitoring/prometheus.yaml"
    rig.call(ROOT / ".deps/promtool", "check", "config", "--syntax-only", example)
    up = f'up{{job="{yaml.safe_load(example.read_text())["scrape_configs"][0]["job_name"]}"}}'
    asked += [rule["expr"] for rule in group["rules"]]
    names = set(re.findall(r"(?:tlens|process)_\w+", " ".join(asked)))
    # A job's metrics need a live run. test_job_metrics.py asks a real Prometheus for those.
    names = {name for name in names if not re.match("tlens_(job|run|team)", name)}
    assert names <= {name.split("{")[0] for name in served}

    def troubled(name):
        return "0+1x20" if "_total" in name else "3x20" if "shedding" in name else "1x20"

    check_firing(rig, {name: f"{value:f}x20" for name, value in served.items()} | {up: "1x20"}, 0)
    check_firing(rig, {name: troubled(name) for name in served} | {up: "0x20"}, len(group["rules"]))
