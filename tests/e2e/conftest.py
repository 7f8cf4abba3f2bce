import importlib
import pathlib
import subprocess
import sys
import types

import pytest

from rig import ROOT, Rig


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the build folder to test")
    parser.addoption("--tsan", help="a build folder whose capture library and fakes have TSan")
    parser.addoption("--faults", type=int, default=40, help="how many the chaos test strikes")
    parser.addoption("--seed", type=int, default=1, help="of the chaos test")
    parser.addoption("--turns", type=int, default=1, help="of strikes in the cluster's test")
    parser.addoption("--trials", type=int, default=6, help="of the fleet that runs meanwhile")


@pytest.fixture(scope="session")
def build(request):
    return pathlib.Path(request.config.getoption("--build")).resolve()


@pytest.fixture
def rig(build, request):
    tsan = request.config.getoption("--tsan")
    with Rig(build, tsan and pathlib.Path(tsan).resolve()) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The protocol as another project would get it: from the .proto files and stock gRPC."""
    out = tmp_path_factory.mktemp("api")
    protos = sorted((ROOT / "proto/tlens/v1").glob("*.proto"))
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}"]
    subprocess.run(
        [*protoc, f"--python_out={out}", f"--grpc_python_out={out}", *protos], check=True
    )
    sys.path.insert(0, str(out))
    names = {}
    for proto in protos:
        for ending in ("pb2", "pb2_grpc"):
            names |= vars(importlib.import_module(f"tlens.v1.{proto.stem}_{ending}"))
    return types.SimpleNamespace(**names)
