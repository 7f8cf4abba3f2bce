"""Test helpers that make batches and send them with stock gRPC, as another program would."""

import importlib
import os
import subprocess
import sys
import types

import grpc

from rig import ROOT


def compile_api(out):
    """The protocol as another project would get it: from the .proto files and stock gRPC."""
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


def batch(api, run="r", **fields):
    """The first of a new source and stream."""
    source = api.Source(**{"id": os.urandom(16), "run": run} | fields.pop("source", {}))
    return api.Batch(format=1, stream=os.urandom(16), number=1, source=source, **fields)


def answers(api, address, batches, **fields):
    """On a connection of its own. The batches are packed, and are taken as there is room."""
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        yield from api.IngestStub(channel).Send(api.SendRequest(batch=b, **fields) for b in batches)


def send(api, rig, batches, **fields):
    """Returns the outcomes' names."""
    replies = answers(api, rig.env["TLENS_SERVER"], batches, **fields)
    return [api.SendResponse.Outcome.Name(answer.outcome) for answer in replies]
