"""Several ranks with real NCCL on one GPU, under DDP or FSDP2, with a late or an absent rank.

Each rank claims another host, so NCCL uses sockets on loopback. They share the GPU in time slices,
so times mean little. Order, sizes, groups and hangs are real.

    torchrun --master-addr 127.0.0.1 --nproc-per-node 4 ranks.py [name=value ...]
"""

import dataclasses
import datetime
import os
import pathlib
import time

os.environ.update(
    NCCL_HOSTID=f"host-{os.environ['RANK']}",
    NCCL_SOCKET_IFNAME="lo",
    NCCL_IB_DISABLE="1",
    GLOO_SOCKET_IFNAME="lo",
    SHARE_GPU="1",
)

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

from harness import Common, settings


@dataclasses.dataclass
class Settings(Common):
    steps: int = 12
    sharded: bool = False
    late_rank: int = -1  # It sleeps before each step.
    absent_rank: int = -1  # It leaves out the last step's reduction in its pair.
    odd_rank: int = -1  # It ends with a broadcast, where the others reduce.
    timeout_s: int = 40
    dumps: str = ""  # A folder for what each rank's flight recorder holds at the end.


def main():
    s = settings(Settings)
    torch.cuda.set_device(0)
    timeout = datetime.timedelta(seconds=s.timeout_s)
    dist.init_process_group("nccl", timeout=timeout)
    rank, size = dist.get_rank(), dist.get_world_size()
    pair = [dist.new_group([at, at + 1], timeout=timeout) for at in range(0, size, 2)][rank // 2]
    model = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(4))).cuda()
    if s.sharded:
        mesh = init_device_mesh("cuda", (size,))
        for part in (*model, model):
            fully_shard(part, mesh=mesh)
    else:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    start = time.perf_counter()
    for step in range(s.steps):
        if rank == s.late_rank:
            time.sleep(0.2)  # late
        loss = model(torch.randn(4096, 1024, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if rank == s.absent_rank and step == s.steps - 1:
            time.sleep(s.timeout_s + 30)  # absent
        dist.all_reduce(loss.detach(), group=pair)
        loss.item()
    if s.odd_rank >= 0:
        weights = torch.ones(1 << 20, device="cuda")
        dist.broadcast(weights, 0) if rank == s.odd_rank else dist.all_reduce(weights)
        weights.sum().item()
        dist.all_reduce(loss.detach(), group=pair)
        loss.item()
    print(f"rank {rank}: {1e3 * (time.perf_counter() - start) / s.steps:.0f} ms a step", flush=True)
    if s.dumps:
        dump = torch._C._distributed_c10d._dump_nccl_trace_json()
        pathlib.Path(s.dumps, f"rank_{rank}.json").write_bytes(dump)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
