"""Tests `tlens env`, `tlens doctor`, how steps are found, and reports of GPUs' health."""

import json
import re
import shlex
import subprocess

import pytest

from rig import ROOT, wait_for

UUIDS = ["GPU-00010203-0405-0607-0809-0a0b0c0d0e0f", "GPU-20212223-2425-2627-2829-2a2b2c2d2e2f"]


def libraries(rig, *fakes):
    return {"LD_LIBRARY_PATH": ":".join(str(rig.build / "tests" / fake) for fake in fakes)}


def test_env_does_what_run_does_and_text_stays_text(rig):
    note = "it's $(touch planted) `x`"
    words = shlex.join([str(rig.bin / "tlens"), "env", "--run", "r", "--label", f"note={note}"])
    job = shlex.join(map(str, rig.job("gpu.launch('k'); print(os.environ['PYTHONPATH'])")))
    done = rig.call("sh", "-c", f'eval "$({words})"; eval "$({words})"; {job}')
    assert done.stdout.count("lib/tlens/python") == 1
    wait_for(lambda: rig.launches("--run", "r") == {"k": 1})
    assert rig.run()["labels"] == {"note": note}
    assert not (rig.dir / "planted").exists()


def test_env_speaks_slurm_and_kubernetes(rig):
    flags = ["--agent", "/run/a.sock", "--job", "a b's $(X)", "--every-launch", "--format"]
    slurm = rig.tlens("env", *flags, "slurm").stdout.splitlines()
    assert {"export TLENS_JOB=a b's $(X)", "export TLENS_BUDGET=100"} < set(slurm)
    pod = rig.tlens("env", *flags, "pod", env={"PYTHONPATH": "/home/mine"}).stdout
    assert "- {name: TLENS_JOB, value: 'a b''s $$(X)'}\n" in pod
    assert "/home/mine" not in pod
    assert "needs --agent" in rig.tlens("env", "--format", "pod", code=2).stderr
    assert "not sh, slurm or pod" in rig.tlens("env", "--format", "fish", code=2).stderr


def test_env_leaves_another_injection_in_place(rig):
    done = rig.tlens("env", "--agent", "a.sock", env={"CUDA_INJECTION64_PATH": "/opt/other.so"})
    assert "export CUDA_INJECTION64_PATH='/opt/other.so'\n" in done.stdout
    assert "names another tool" in done.stderr


def checks(rig, *args, **options):
    return {c["part"]: c for c in rig.json("doctor", *args, **options)["checks"]}


def test_doctor_passes_a_healthy_machine_and_stores_nothing(rig):
    rig.install_python("driver", "cupti", triton="3.6.0")
    env = libraries(rig, "driver", "nvml") | {"FAKE_NVML": rig.dir, "FAKE_CUPTI_VERSION": 130501}
    found = checks(rig, "--check", env=env)
    assert {check["outcome"] for check in found.values()} == {"ok"}
    assert list(found) == [
        "driver",
        "NVML",
        "CUPTI",
        "Python",
        "PyTorch",
        "Triton",
        "collector",
        "agent",
    ]
    assert (found["driver"]["found"], found["Triton"]["found"]) == ("CUDA 13.0, 2 GPUs", "3.6.0")
    assert rig.json("runs")["runs"] == []


@pytest.mark.parametrize("python", ["python", "absent-python"])
def test_doctor_names_the_faults_of_the_cupti_that_it_finds(rig, python):
    env = libraries(rig, "driver", "cupti") | {"FAKE_CUPTI_VERSION": 130300}
    found = rig.json("doctor", "--python", python, env=env)["checks"]
    assert {(c["outcome"], c["fix"]) for c in found if c["part"] == "CUPTI bug"} == {
        ("warning", "use CUPTI 13.4 Update 1 or later"),
        ("warning", "use CUPTI 13.5 or later"),
    }


def test_doctor_does_not_call_cupti_without_a_driver(rig):
    """CUPTI 13.2 crashes if it is asked for its version then."""
    names = re.findall(r"X\((cupti\w+)\)", (ROOT / "capture/cupti/api.h").read_text())
    source = rig.write("c.c", "".join(f"void {n}(void) {{ __builtin_trap(); }}" for n in names))
    subprocess.run(["cc", "-shared", "-fPIC", "-o", rig.dir / "c.so", source], check=True)
    rig.install_python()
    found = checks(rig, env={"TLENS_CUPTI": rig.dir / "c.so"})
    assert (found["CUPTI"]["outcome"], found["Python"]["outcome"]) == ("ok", "ok")


def test_doctor_says_how_to_fix_each_part(rig):
    rig.install_python("driver")
    rig.write("triton.py", "raise OSError('half installed')")
    env = {"TLENS_SERVER": f"unix:{rig.dir}/none.sock", "TLENS_AGENT": rig.dir / "absent.sock"}
    env |= {"CUDA_HOME": "/absent", "CUDA_INJECTION64_PATH": "/opt/other.so"}
    found = checks(rig, "--check", env=env, code=1)
    failed = {part for part, check in found.items() if check["outcome"] == "failed"}
    assert failed == {"injection", "driver", "CUPTI", "Triton", "collector", "agent"}
    assert all(found[part]["fix"] for part in failed)
    assert "half installed" in found["Triton"]["found"]
    shown = rig.tlens("doctor", "--python", "absent-python", env=env).stdout
    assert "no Python could be run" in shown


def test_steps_are_found_from_launches_and_lead_a_diff(rig):
    job = rig.job("""
        for step in range(200):
            gpu.launch("embed", 100_000)
            for layer in range(12):
                for name in ("norm", "rope", "silu", "add", "scale", "cast"):
                    gpu.launch(name, int(sys.argv[1]) if name == "silu" else 49_000)
                gpu.launch(f"nvjet_{step % 4}", 99_000)
            gpu.launch("adam", 99_000, idle_ns=1_199_000)
            if step % 20 == 0:
                gpu.launch("log", 1)
    """)
    for run, silu_ns in (("a", 49_000), ("b", 99_000)):
        rig.tlens("run", "--run", run, *job, silu_ns)
    pace = rig.run("--run", "a")["pace"]
    assert (pace["marked"], pace["step_ns"]) == (False, pytest.approx(6_200_000, rel=0.01))
    assert pace["idle_share"] == pytest.approx(0.207, abs=0.01)
    lines = rig.tlens("diff", "a", "b").stdout.splitlines()
    assert " → 6.80 ms a step" in lines[0]
    assert any(line.startswith("time:") and "GPU idle 20." in line for line in lines)
    assert "a step, GPU idle" in rig.tlens("runs", "--run", "b").stdout


def test_a_slow_rank_comes_with_its_gpus_reason(rig):
    rig.write(f"nvml/{UUIDS[0]}", "1980 0 0 0 0")
    rig.write(f"nvml/{UUIDS[1]}", "1400 0x20 5 0 0")
    rig.collector()
    env = libraries(rig, "nvml") | {"FAKE_NVML": rig.dir / "nvml"}
    rig.agent("--nvml-interval", "50ms", env=env)
    job = rig.job("""
        rank = int(os.environ["RANK"])
        for _ in range(300):
            for name in "abc":
                gpu.launch(name, 140_000 if rank else 100_000, gpu=2 * rank)
        input()
    """)
    ranks = [rig.start("run", "--run", "r", *job, env={"RANK": n}) for n in range(2)]

    def troubles():
        return [s["troubles"] for run in rig.json("status")["runs"] for s in run["sources"]]

    wait_for(lambda: [len(found) for found in troubles()] == [0, 1])
    rig.write("new", "1400 0x20 7 1 63").rename(rig.dir / "nvml" / UUIDS[1])
    wait_for(lambda: len(troubles()[1]) == 3)
    for rank in ranks:
        rank.communicate("\n")
    [straggler] = rig.json("regressions")["stragglers"]
    assert straggler["cause"].split("; ") == [
        "its kernels take 1.40× as long as its peers'",
        "its GPU runs at 1400 MHz and 88 °C, its peers' at 1980, held back by heat",
        "ECC errors: 2 corrected, 1 uncorrected",
        "Xid 63 (memory was remapped)",
    ]


def test_a_mig_device_has_its_gpus_health_and_failed_readings_count_for_nothing(rig):
    rig.write(f"nvml/MIG{UUIDS[0].removeprefix('GPU')}", "3")
    rig.write("nvml/parent", "100 0x20 500 0 31 999 4")
    rig.collector()
    env = libraries(rig, "nvml") | {"FAKE_NVML": rig.dir / "nvml"}
    agent = rig.agent("--nvml-interval", "50ms", env=env)
    process = rig.start("run", *rig.job("gpu.launch('k'); input()"))

    def troubles():
        return [
            t for run in rig.json("status")["runs"] for s in run["sources"] for t in s["troubles"]
        ]

    wait_for(lambda: "NVML cannot read its clock: Unknown Error" in agent.log())
    rig.write("new", "1400 0x200 500 0 63 0 3").rename(rig.dir / "nvml/parent")
    wait_for(lambda: len(troubles()) >= 2)
    assert troubles() == [
        "its GPU runs at 1400 MHz and 88 °C, and can do 1980, held back by a limit of the board",
        "Xid 63 (memory was remapped)",
    ]
    process.communicate("\n")
    assert agent.log().count("NVML cannot") == 1


def test_without_nvml_the_agent_says_so_once_and_goes_on(rig):
    rig.collector()
    agent = rig.agent()
    process = rig.start("run", *rig.job("gpu.launch('k'); input()"))
    wait_for(lambda: "NVML" in agent.log())
    process.communicate("\n")
    assert (agent.log().count("NVML"), rig.launches()) == (1, {"k": 1})


def test_status_and_top_say_when_there_is_nothing(rig):
    for command in ("status", "top"):
        assert "No run was found" in rig.tlens(command).stderr
    assert json.loads(rig.tlens("status", "--json").stdout)["runs"] == []


def test_the_layers_of_two_steps_are_not_taken_for_steps(rig):
    job = rig.job("""
        for step in range(2):
            gpu.launch("loss", 900_000)
            for layer in range(12):
                gpu.launch("norm", 50_000)
                gpu.launch("silu", 50_000)
    """)
    rig.tlens("run", "--run", "r", *job)
    assert rig.run("--run", "r")["pace"]["step_ns"] == 0
