"""Two ranks on one GPU, as in field/ranks.py, with the kinds of call that DDP and FSDP2 lack."""

import os
import time

RANK = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"host-{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402


def main():
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    ones = torch.ones(256, device="cuda")
    dist.send(ones[:100], 1) if RANK == 0 else dist.recv(ones[:100], 0)
    dist.all_to_all_single(torch.empty_like(ones), ones)
    dist.broadcast(ones[:10].to(torch.uint8), 0)
    dist.all_reduce(ones[:3])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ones.fill_(1)
        time.sleep(7)  # tlens asks the GPU about the calls above, which must not spoil the capture.
        dist.all_reduce(ones[:50])
    for _ in range(3):
        graph.replay()
    assert ones[0].item() == 2


if __name__ == "__main__":
    main()
    dist.destroy_process_group()
