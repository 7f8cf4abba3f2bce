"""Captures CUDA graphs over and over, as PyTorch does and behind its back, and counts the failures.

The host's sampler asks the driver about the default stream meanwhile, which must spoil none.
"""

import json
import time

import torch
from cuda.bindings import runtime

SECONDS = 4
GLOBAL = runtime.cudaStreamCaptureMode.cudaStreamCaptureModeGlobal


def capture_with_torch(x: torch.Tensor, stream: torch.cuda.Stream) -> bool:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        x.add_(1)
        time.sleep(0.005)
        graph.capture_end()
    return True


def capture_unseen(x: torch.Tensor, stream: int) -> bool:
    runtime.cudaStreamBeginCapture(stream, GLOBAL)
    runtime.cudaMemsetAsync(x.data_ptr(), 0, 4, stream)
    time.sleep(0.005)
    error, graph = runtime.cudaStreamEndCapture(stream)
    if not error:
        runtime.cudaGraphDestroy(graph)
    return not error


def main() -> None:
    x, side = torch.zeros(8, device="cuda"), torch.cuda.Stream()
    _, blocking = runtime.cudaStreamCreate()
    results, until = [], time.monotonic() + SECONDS
    while time.monotonic() < until:
        results.append(capture_with_torch(x, side))
        results += [capture_unseen(x, stream) for stream in (side.cuda_stream, blocking)]
        x.add_(1).sum().item()
    print(json.dumps({"captures": len(results), "failed": results.count(False)}))


if __name__ == "__main__":
    main()
