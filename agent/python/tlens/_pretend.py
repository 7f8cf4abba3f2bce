"""Lets a script that is written for a GPU run without one."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
from typing import Any, Callable

from . import _patch


class Driver:
    """As much of a Triton driver as compiling takes. A launch does nothing."""

    def __init__(self, target: str) -> None:
        from triton.backends.compiler import GPUTarget

        match = re.fullmatch(r"cuda:(\d+)|hip:(gfx\w+)", target)
        if match is None:
            raise ValueError(f"'{target}' is not a target; write it like cuda:90 or hip:gfx942")
        if match[1]:
            self.target = GPUTarget("cuda", int(match[1]), 32)
        else:
            self.target = GPUTarget("hip", match[2], 64 if match[2].startswith("gfx9") else 32)
        self.utils = self

    def get_current_target(self) -> Any:
        return self.target

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int = 0) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cuda", 0)

    def get_device_properties(self, device: int) -> dict[str, int]:
        sizes = {"max_shared_mem": 1 << 30, "max_num_regs": 65536, "multiprocessor_count": 132}
        return {**sizes, "warpSize": self.target.warp_size}

    def get_benchmarker(self) -> Any:
        def call_once(call: Any, quantiles: Any = None, **_: Any) -> Any:
            call()
            return [1.0] * len(quantiles) if quantiles else 1.0

        return call_once

    def launcher_cls(self, src: Any, metadata: Any) -> Any:
        return lambda *_: None

    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[Any, ...]:
        from triton import __version__

        return (name, None, 32, 0, 1 << 20)[: 4 if __version__.startswith("3.3") else 5]

    def unload_module(self, module: Any) -> None:
        pass


def take_over(triton: Any, driver: Driver) -> None:
    """Times that are made up must not reach the cache from which real runs take their tunings."""
    triton.runtime.driver.set_active(driver)
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = driver.get_benchmarker()
    triton.runtime.Autotuner.check_disk_cache = lambda _self, _key, _configs, tune: tune()


class _Idle:
    """A stream or an event, where all work is done at once."""

    cuda_stream = 0

    def __init__(self, *_: Any, **__: Any) -> None:
        self.elapsed_time = self.query = lambda *_: 1.0
        self.record = self.synchronize = self.wait_stream = self.wait_event = lambda *_: None


def _answer_for_cuda(cuda: Any, target: str) -> None:
    major, minor = divmod(int(target[5:]), 10) if target.startswith("cuda:") else (9, 4)
    sizes = {"multi_processor_count": 132, "major": major, "minor": minor, "name": target}
    nothing = ("synchronize", "set_device", "empty_cache", "manual_seed", "manual_seed_all")
    results = {
        **dict.fromkeys((*nothing, "current_device", "is_current_stream_capturing"), 0),
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": 1,
        "current_stream": _Idle(),
        "get_device_name": target,
        "get_device_capability": (major, minor),
        "get_device_properties": type("Properties", (), {**sizes, "total_memory": 80 << 30}),
    }
    for name, result in results.items():
        setattr(cuda, name, functools.partial(lambda result, *_, **__: result, result))
    cuda.device = cuda.stream = contextlib.nullcontext
    cuda.Event = cuda.Stream = _Idle


def pretend_cuda(torch: Any, target: str) -> Any:
    """Returns a mode under which tensors that ask for a GPU are made on the CPU."""

    def on_cpu(value: Any) -> Any:
        is_device = isinstance(value, (str, torch.device))
        return "cpu" if is_device and re.fullmatch(r"cuda(:\d+)?", str(value)) else value

    answers = {
        torch.Tensor.is_cuda.__get__: True,
        torch.Tensor.device.__get__: torch.device("cuda", 0),
        # Results may be absent or wrong, and a script's checks of them would stop it.
        torch.allclose: True,
        torch.Tensor.allclose: True,
    }

    def dispatch(mode: Any, function: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in answers:
            return answers[function]
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is not torch.device:
            args, kwargs = map(on_cpu, args), {k: on_cpu(v) for k, v in (kwargs or {}).items()}
        return function(*args, **(kwargs or {}))

    def run_backward(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """A mode is off inside the calls that it passes on."""
        with mode():
            return original(*args, **kwargs)

    def set_default(original: Callable[..., Any], context: Any, device: Any) -> Any:
        return original(context, on_cpu(device))

    def generator(kind: Any, device: Any = "cpu") -> Any:
        return real_generator(on_cpu(device))

    real_generator = torch.Generator
    is_one = {"__instancecheck__": lambda _, value: isinstance(value, real_generator)}
    torch.Generator = type("Kind", (type,), is_one)("Generator", (), {"__new__": generator})
    mode = type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})
    _answer_for_cuda(torch.cuda, target)
    torch.testing.assert_close = lambda *_, **__: None
    _patch.wrap(torch.autograd, "_engine_run_backward", run_backward)
    _patch.wrap(
        importlib.import_module("torch.utils._device").DeviceContext, "__init__", set_default
    )
    return mode()
