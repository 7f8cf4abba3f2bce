"""flood.py LAUNCHES: replays a graph of small kernels, and prints its memory after each tenth."""

import json
import sys

import torch

from workloads import memory_mb

NODES = 1000

x = torch.zeros(8, device="cuda")
x.neg_()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    for _ in range(NODES):
        x.neg_()
sizes = []
for _ in range(10):
    for _ in range(int(sys.argv[1]) // NODES // 10):
        graph.replay()
        torch.cuda.synchronize()
    sizes.append(memory_mb())
print(json.dumps(sizes))
