import re
import subprocess

import pytest

from rig import ROOT


@pytest.fixture
def plain(rig):
    if rig.sanitized:
        pytest.skip("a sanitized build is never shipped")
    return rig


def assert_works(rig, root):
    rig.bin = root / "bin"
    rig.tlens("run", *rig.job("gpu.launch('k', count=3)"))
    assert rig.launches() == {"k": 3}


def test_an_installation_works(plain):
    plain.call("cmake", "--install", plain.build, "--prefix", "usr")
    assert_works(plain, plain.dir / "usr")


def test_the_bundle_works_from_anywhere_with_its_own_libraries(plain):
    tarball = plain.call(ROOT / "scripts/bundle.sh", plain.build, plain.dir).stdout.strip()
    root = plain.dir / "some where"
    root.mkdir()
    plain.call("tar", "-xf", tarball, "-C", root, "--strip-components=1")
    assert_works(plain, root)
    needs = plain.call("ldd", root / "bin/tlens-collector").stdout
    outside = set(re.findall(r"lib(\S+?)\.so\S* => (?!/tmp/)", needs))
    assert "rocksdb" in needs
    assert outside <= {"c", "m", "gcc_s", "stdc++", "resolv", "pthread", "dl", "rt"}


def test_the_capture_library_needs_only_libc_and_exports_one_name(plain):
    library = plain.build / "lib/tlens/libtlens_capture.so"
    headers = subprocess.check_output(["objdump", "-p", library], text=True)
    assert re.findall(r"NEEDED +(\S+)", headers) == ["libc.so.6"]
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 34
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert exported.split() == ["InitializeInjection"]


def test_the_benchmark_reads_back_what_it_sent(rig):
    done = rig.call(rig.build / "bench/ingest", "--launches", 300_000, ROOT / "recordings/job")
    assert done.stdout.startswith("300,000 launches from 24 sources, all read back unchanged")
