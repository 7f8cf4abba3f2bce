"""What is shipped: an installation, the .debs, the bundle and the wheel."""

import re
import subprocess
import sys

import pytest

from rig import ROOT, slow, wait_for

pytestmark = pytest.mark.plain_only  # A sanitized build is never shipped.


def assert_works(rig, root):
    rig.bin = root / "bin"
    rig.tlens("run", *rig.job("gpu.launch('k', count=3)"))
    assert rig.launches() == {"k": 3}
    assert "usage: gate.sh" in rig.call(root / "share/tlens/gate.sh", code=1).stderr


def test_an_installation_works(rig):
    rig.call("cmake", "--install", rig.build, "--prefix", "usr")
    assert_works(rig, rig.dir / "usr")


def test_the_debs_install_with_man_pages_and_completion(rig):
    rig.call(ROOT / "deploy/packages/debs.sh", rig.build, rig.dir)
    debs = sorted(rig.dir.glob("*.deb"))
    assert [deb.name.split("_")[0] for deb in debs] == ["tlens-agent", "tlens-collector", "tlens"]
    for deb in debs:
        rig.call("dpkg-deb", "--extract", deb, "root")
    assert "librocksdb" in rig.call("dpkg-deb", "--field", debs[-1], "Depends").stdout
    usr = rig.dir / "root/usr"
    assert_works(rig, usr)
    assert (rig.dir / "root/lib/systemd/system/tlens-agent.service").exists()

    manual = (usr / "share/man/man1/tlens.1").read_text()
    assert ".SS tlens query\n" in manual
    assert ".TP\n.B \\-\\-kernel TEXT\n" in manual

    def complete(*words):
        script = f"""source {usr}/share/bash-completion/completions/{words[0]}; PATH={usr}/bin:$PATH
            COMP_WORDS=("$@") COMP_CWORD={len(words) - 1}
            _tlens_complete; echo ${{COMPREPLY[@]}}"""
        return rig.call("bash", "-c", script, "-", *words).stdout.split()

    assert complete("tlens", "ru") == ["run", "runs"]
    assert complete("tlens", "query", "--ker") == ["--kernel"]
    assert complete("tlens-agent", "--spo") == ["--spool", "--spool-max"]
    assert complete("tlens", "run", "--", "python", "--") == []


def test_the_bundle_works_from_anywhere_with_its_own_libraries(rig):
    tarball = rig.call(ROOT / "scripts/bundle.sh", rig.build, rig.dir).stdout.strip()
    root = rig.dir / "some where"
    root.mkdir()
    rig.call("tar", "-xf", tarball, "-C", root, "--strip-components=1")
    assert_works(rig, root)
    needs = rig.call("ldd", root / "bin/tlens-collector").stdout
    outside = set(re.findall(r"lib(\S+?)\.so\S* => (?!/tmp/)", needs))
    assert "rocksdb" in needs
    assert list(root.glob("share/doc/tlens/bundled/librocksdb*"))  # Its licence.
    assert outside <= {"c", "m", "gcc_s", "stdc++", "resolv", "pthread", "dl", "rt"}


def test_the_capture_library_needs_only_libc_and_exports_only_its_entries(rig):
    library = rig.build / "lib/tlens/libtlens_capture.so"
    headers = subprocess.check_output(["objdump", "-p", library], text=True)
    assert re.findall(r"NEEDED +(\S+)", headers) in (
        ["libc.so.6"],
        ["libc.so.6", "ld-linux-x86-64.so.2"],
        ["libc.so.6", "ld-linux-aarch64.so.1"],
    )
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 34
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert {re.sub(r"tlens_.*|Nvtx2|_v\d", "", name) for name in exported.split()} == {
        "InitializeInjection",
        "ncclProfiler",
        "",
    }


def test_the_benchmark_reads_back_what_it_sent(rig):
    rig.collector()
    rig.agent()
    play = [
        rig.build / "bench/generate",
        "--launches",
        100_000,
        "--ranks",
        3,
        ROOT / "recordings/llama/two-ranks",
    ]
    rig.call(*play, "--start", 10**18, "--send", rig.env["TLENS_AGENT"])
    check = ["--check", rig.env["TLENS_SERVER"]]
    rig.call(*play, "--start", 10**18, *check)
    assert "differs" in rig.call(*play, "--start", 10**18 + 1, *check, code=2).stderr


@pytest.mark.parametrize("origin", ["wheel", slow("git")])
def test_the_hooks_are_a_package_that_starts_by_itself(rig, origin):
    if origin == "git":
        if not (ROOT / ".git").exists():
            pytest.skip("this is no checkout")
        package = f"git+file://{ROOT}#subdirectory=agent/python"
    else:
        build = ["-m", "hatchling", "build", "-t", "wheel", "-d", rig.dir]
        rig.call(sys.executable, *build, cwd=ROOT / "agent/python")
        [package] = rig.dir.glob("tlens-*.whl")
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    rig.call(sys.executable, "-m", "pip", "install", *offline, "--target", "site", package)
    rig.collector()
    rig.agent()
    job = rig.triton_job("""
        @triton.jit
        def fill(x):
            tl.store(x, 1)

        fill[(1,)](Tensor(1))
    """)
    start = f"import runpy, site; site.addsitedir('site'); runpy.run_path('{job[1]}')"
    rig.call(
        "python",
        "-c",
        start,
        env={"CUDA_INJECTION64_PATH": rig.build / "lib/tlens/libtlens_capture.so"},
    )
    wait_for(rig.launches)
    assert rig.json("query", "--by", "build")["kernels"][0]["link"] == "exact"
