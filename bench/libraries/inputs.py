"""Helpers for fla_calls.py and liger_calls.py: random input tensors, and a backward pass."""

from typing import Any

import torch


def floats(*shape: int) -> Any:
    return (torch.randn(shape, device="cuda") / 8).requires_grad_()


def backward(result: Any) -> None:
    output = result[0] if isinstance(result, tuple) else result
    output.backward(torch.randn_like(output))
