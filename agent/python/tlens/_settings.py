"""Reports a process's library versions, TF32 settings and rank, and starts the periodic tasks."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import platform
import re
import sys
from typing import Any

from . import _capture, _faults, _found_steps, _host, _operators, _patch, _safe_points, _timer

_sent: dict[str, str] = {}
os.register_at_fork(after_in_child=_sent.clear)


def _library_versions() -> dict[str, str]:
    """Asks the loaded libraries, which may differ from those that PyTorch was built with."""
    with open("/proc/self/maps", errors="replace") as maps:
        paths = set(re.findall(r"(/.*/lib(cublas|cudnn|nccl)\.so[.\d]*)$", maps.read(), re.M))
    found = {}
    for path, name in paths:
        parts = [ctypes.c_int() for _ in range(3)]
        with contextlib.suppress(OSError, AttributeError):
            library = ctypes.PyDLL(path, mode=os.RTLD_NOLOAD)
            if name == "nccl":
                library.ncclGetVersion(ctypes.byref(parts[0]))
                code = parts[0].value
                found[name] = f"{code // 10000}.{code // 100 % 100}.{code % 100}"
            else:
                for index, part in enumerate(parts):
                    library[f"{name}GetProperty"](index, ctypes.byref(part))
                found[name] = ".".join(str(part.value) for part in parts)
    return found


def _tf32(torch: Any) -> dict[str, bool]:
    """Since PyTorch 2.9, reading the older switches is an error once the newer have been set."""
    if hasattr(torch.backends.cudnn, "conv"):
        matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn.conv
        return {"matmul": matmul.fp32_precision == "tf32", "cudnn": cudnn.fp32_precision == "tf32"}
    return {
        "matmul": torch.backends.cuda.matmul.allow_tf32,
        "cudnn": torch.backends.cudnn.allow_tf32,
    }


def _send_facts(prefix: str, facts: dict[str, Any]) -> None:
    for name, value in facts.items():
        if value is not None and _sent.get(prefix + name) != str(value):
            _sent[prefix + name] = str(value)
            _capture.call["fact"](_capture.encode(prefix + name), _capture.encode(value))


def _place() -> str | None:
    """Launchers such as Lightning's and vLLM's tell a process its rank only through PyTorch."""
    distributed: Any = sys.modules.get("torch.distributed")
    # Another thread may be importing the module, or destroying the group.
    with contextlib.suppress(AttributeError, RuntimeError, ValueError):
        if distributed.is_initialized():
            return f"{distributed.get_rank()}/{distributed.get_world_size()}"
    return None


def report() -> None:
    """Sends the versions, settings and rank that are new or have changed since the last call."""
    versions = {
        name: getattr(sys.modules.get(name), "__version__", None) for name in ("torch", "triton")
    }
    if not _sent:
        _send_facts("version.", {"python": platform.python_version(), **_library_versions()})
    _send_facts("version.", versions)
    _send_facts("group.", {"place": _place()})
    if hasattr(torch := sys.modules.get("torch"), "backends") and torch is not None:
        _send_facts("version.", {"cuda": torch.version.cuda, "hip": torch.version.hip})
        _send_facts("setting.tf32.", {name: str(on).lower() for name, on in _tf32(torch).items()})


def _cuda_started() -> None:
    _capture.call["cuda_started"]()
    _operators.allow()
    report()
    _timer.every_second(report)
    _timer.every_second(_safe_points.offer_rest)
    atexit.register(_patch.safely, _faults.report)
    _host.torch_started_cuda()


def _at_exit() -> None:
    if _sent:
        report()
        _send_facts("version.", _library_versions())


def on_torch(torch: Any) -> None:
    torch.cuda._lazy_call(lambda: _patch.safely(_cuda_started))
    atexit.register(_patch.safely, _at_exit)
    _found_steps.follow_torch(torch._C)
