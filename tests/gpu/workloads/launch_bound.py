"""launch_bound.py kernel|host: trains a small model, whose GPU mostly waits for the next launch.

The fault begins when a line comes on stdin, and the job ends when stdin is closed. It then prints
its mean step before and after.
"""

import gc
import json
import select
import sys
import time

import torch
import triton
import triton.language as tl

WIDTH = 2048


@triton.jit
def project_kernel(x, w, out, WIDTH: tl.constexpr):
    m = tl.program_id(1) * 128 + tl.arange(0, 128)
    n = tl.program_id(0) * 128 + tl.arange(0, 128)
    total = tl.zeros((128, 128), tl.float32)
    for start in range(0, WIDTH, 64):
        k = start + tl.arange(0, 64)
        total += tl.dot(
            tl.load(x + m[:, None] * WIDTH + k[None, :]),
            tl.load(w + k[:, None] * WIDTH + n[None, :]),
        )
    tl.store(out + m[:, None] * WIDTH + n[None, :], total)


def main() -> None:
    torch.backends.cuda.enable_cudnn_sdp(False)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, 0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    x = torch.randn(2, 64, 256, device="cuda", dtype=torch.bfloat16)
    a, w, out = (torch.randn(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    fault, times = "", {"": [], sys.argv[1]: []}
    while True:
        if select.select([sys.stdin], [], [], 0)[0]:
            if not sys.stdin.readline():
                break
            fault = sys.argv[1]
        started = time.perf_counter()
        for _ in range(8):
            project_kernel[(WIDTH // 128, WIDTH // 128)](
                a, w, out, WIDTH, num_warps=8, num_stages=1 if fault == "kernel" else 3
            )
        model(x).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if fault == "host" and len(times[fault]) % 5 == 0:
            gc.collect()
        times[fault].append(time.perf_counter() - started)
    print(
        json.dumps({"step_ms": [1e3 * sum(it[5:]) / max(1, len(it[5:])) for it in times.values()]})
    )


if __name__ == "__main__":
    main()
