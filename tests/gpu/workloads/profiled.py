"""Launches 100 kernels, then 1000 under torch.profiler or Proton, and prints how many that saw."""

import json
import sys

import torch

x = torch.zeros(8, device="cuda")


def launch(count):
    for _ in range(count):
        x.add_(1)
    torch.cuda.synchronize()


def counted(node):
    return node["metrics"].get("count", 0) + sum(map(counted, node["children"]))


launch(100)
if sys.argv[1] == "torch":
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        launch(1000)
    print(sum("elementwise" in event.name for event in profile.events()))
else:
    import triton.profiler as proton

    proton.start(sys.argv[2])
    launch(1000)
    proton.finalize()
    with open(f"{sys.argv[2]}.hatchet") as file:
        print(counted(json.load(file)[0]))
