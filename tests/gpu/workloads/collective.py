"""Runs NCCL kernels on one GPU, by having a group of one rank exchange tensors with itself."""

import argparse
import contextlib
import pathlib

import torch
import torch.distributed as dist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=pathlib.Path)
    args = parser.parse_args()
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    sent = torch.ones(1 << 26, device="cuda")
    received = torch.empty_like(sent)

    def exchange(times: int) -> None:
        for _ in range(times):
            operations = [dist.P2POp(dist.isend, sent, 0), dist.P2POp(dist.irecv, received, 0)]
            for work in dist.batch_isend_irecv(operations):
                work.wait()
        torch.cuda.synchronize()

    exchange(5)
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    with profiler if args.record else contextlib.nullcontext():
        exchange(50)
    if args.record:
        profiler.export_chrome_trace(str(args.record / "collective.pt.trace.json"))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
