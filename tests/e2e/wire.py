"""Batches as another program would make and send them."""

import os

import grpc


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
    told = answers(api, rig.env["TLENS_SERVER"], batches, **fields)
    return [api.SendResponse.Outcome.Name(answer.outcome) for answer in told]
