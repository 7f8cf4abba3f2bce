"""Reports events that may end a step, such as GPU waits, in jobs that do not call tlens.step().

The capture library chooses which of them end a step; see capture/policy/step_finder.h. An
optimizer's step is seen in _scopes, and a synchronize of the whole GPU in _safe_points.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, Callable

from . import _capture, _safe_points, _scopes


def follow_torch(native: Any) -> None:
    """`native` is torch._C. A method that this PyTorch lacks is passed over."""
    _capture.call["init_torch_steps"](_safe_points.offer, native._has_torch_function_unary)
    tensor = getattr(native, "TensorBase", None) or native._TensorBase
    owners = dict.fromkeys((b"item", b"tolist", b"float", b"cpu"), tensor)
    owners[b"event"] = getattr(native, "_CudaEventBase", None)
    owners[b"stream"] = getattr(native, "_CudaStreamBase", None)
    owners[b"embedding"] = type(native._VariableFunctions)
    for name, owner in owners.items():
        if isinstance(owner, type):
            _capture.call["follow_torch_method"](owner, name)


def on_generation(module: Any) -> None:
    """Each way of decoding calls this method after each pass, outside a compiled forward.

    A job may compile `generate` itself, so the wrapper must be one that torch.compile can trace.
    """
    original = getattr(module.GenerationMixin, "_update_model_kwargs_for_generation", None)
    if original is None:
        return

    @functools.wraps(original)
    def updated(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        if not _scopes._is_compiling():
            _safe_points.passed(_capture.GENERATE, 0)
        return result

    module.GenerationMixin._update_model_kwargs_for_generation = updated


def _as_jax_wait(original: Callable[..., Any], module: Any) -> Callable[..., Any]:
    inside = os.path.dirname(os.path.dirname(module.__file__)) + os.sep, __file__

    # A method that is written in C++ has no usable __qualname__.
    @functools.wraps(original, assigned=("__module__", "__name__", "__doc__"))
    def waited(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code.co_filename.startswith(inside):
            frame = frame.f_back
        if frame is not None:
            _safe_points.passed(_capture.JAX, id(frame.f_code) + frame.f_lasti)
        return result

    return waited


def on_jax_api(api: Any) -> None:
    api.block_until_ready = _as_jax_wait(api.block_until_ready, api)


def on_jax_array(module: Any) -> None:
    """Every way of reading an array on the host, such as float(), goes through `_value`."""
    array = module.ArrayImpl
    array.block_until_ready = _as_jax_wait(array.block_until_ready, module)
    array._value = property(_as_jax_wait(array._value.fget, module))
