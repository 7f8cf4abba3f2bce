"""Compiles kernels for a GPU that is not there. As a program: TARGET SCRIPT [ARGUMENTS...]."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import runpy
import sys
import traceback
from typing import Any

from . import _values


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

        return (name, None, 0, 0, 1 << 20)[: 4 if __version__.startswith("3.3") else 5]

    def unload_module(self, module: Any) -> None:
        pass


def _ensure_driver(target: str | None) -> None:
    from triton.runtime import driver

    try:
        driver.active.get_current_target()
    except RuntimeError:
        driver.set_active(Driver(target or "cuda:90"))


def print_when_called(kernel: Any, stages: tuple[str, ...], target: str | None) -> Any:
    function = kernel
    while not _values.is_jit_function(function):
        if not hasattr(function, "fn"):
            raise TypeError("@tlens.print_ir goes above @triton.jit")
        function = function.fn
    printed = set()

    def run(*args: Any, **kwargs: Any) -> Any:
        _ensure_driver(target)
        built = type(function).run(function, *args, **kwargs)
        if built is not None and built.hash not in printed:
            printed.add(built.hash)
            texts = {stage: text for stage, text in built.asm.items() if isinstance(text, str)}
            for stage in stages:
                absent = f"// There is no {stage}; this build has {', '.join(texts)}."
                print(f"// {built.name}: {stage}\n{texts.get(stage, absent)}")
        return built

    function.run = run
    return kernel


def _pretend_cuda(torch: Any, driver: Driver) -> Any:
    """Returns a mode under which tensors that ask for a GPU are made on the CPU."""

    def on_cpu(value: Any) -> Any:
        is_device = isinstance(value, (str, torch.device))
        return "cpu" if is_device and re.fullmatch(r"cuda(:\d+)?", str(value)) else value

    answers = {
        torch.Tensor.is_cuda.__get__: True,
        torch.Tensor.device.__get__: torch.device("cuda", 0),
        torch.allclose: True,  # No kernel runs, so a script's checks of results would stop it.
    }

    def dispatch(mode: Any, function: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in answers:
            return answers[function]
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is not torch.device:
            args, kwargs = map(on_cpu, args), {k: on_cpu(v) for k, v in (kwargs or {}).items()}
        return function(*args, **(kwargs or {}))

    capability = divmod(driver.target.arch, 10) if driver.target.backend == "cuda" else (9, 4)
    sizes = {"multi_processor_count": 132, "major": capability[0], "minor": capability[1]}
    results = {"is_available": True, "device_count": 1, "current_device": 0}
    results |= dict.fromkeys(("synchronize", "set_device", "empty_cache", "manual_seed_all"), 0)
    for name, result in {
        **results,
        "get_device_capability": capability,
        "get_device_properties": type("Properties", (), sizes),
        "device": contextlib.nullcontext(),
    }.items():
        setattr(torch.cuda, name, functools.partial(lambda result, *_, **__: result, result))
    torch.testing.assert_close = lambda *_, **__: None
    return type("Mode", (torch.overrides.TorchFunctionMode,), {"__torch_function__": dispatch})()


def main(target: str, script: str, *arguments: str) -> int:
    try:
        import triton.testing

        driver = Driver(target)
    except (ImportError, ValueError) as error:
        print(f"tlens: {error} (in {sys.executable}; --python names another)", file=sys.stderr)
        return 2
    triton.runtime.driver.set_active(driver)
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = driver.get_benchmarker()
    sys.argv, sys.path[0] = [script, *arguments], os.path.dirname(os.path.abspath(script))
    sys.stdout = sys.stderr  # The IR is the result.
    with contextlib.ExitStack() as modes:
        with contextlib.suppress(ImportError):
            modes.enter_context(_pretend_cuda(__import__("torch"), driver))
        try:
            runpy.run_path(script, run_name="__main__")
        except Exception:
            traceback.print_exc()
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
