"""The Python hooks, which record a job's compiles, arguments, scopes and steps; and a client.

They need only the standard library. Every Python under `tlens run` imports this module, so to keep
start-up fast the rest is imported only when the job imports PyTorch, Triton or JAX, or connects.
"""

from __future__ import annotations

import os
import sys

from . import _imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, SupportsFloat

    from .client import Client

__all__ = ["connect", "install", "print_ir", "step"]

# A module of the job's, and our function that patches it as soon as it has been imported.
_HOOKS = {
    "cupy": "_host.on_other_graphs",
    "jax": "_host.on_jax",
    "jax._src.api": "_found_steps.on_jax_api",
    "jax._src.array": "_found_steps.on_jax_array",
    "jax._src.profiler": "_profilers.on_jax",
    "tensorrt": "_host.on_other_graphs",
    "tilelens.clients.sanitizer.sanitizer": "_tilelens.on_sanitizer",
    "tilelens.core.trace": "_tilelens.on_trace",
    "torch": "_settings.on_torch",
    "torch._dynamo.trace_rules": "_patch.on_dynamo",
    "torch._inductor.codegen.triton": "_origins.on_codegen",
    "torch._inductor.codegen.wrapper": "_origins.on_wrapper",
    "torch._inductor.runtime.benchmarking": "_inductor.on_benchmarking",
    "torch._inductor.runtime.triton_heuristics": "_inductor.on_heuristics",
    "torch._inductor.select_algorithm": "_inductor.on_select_algorithm",
    "torch.accelerator": "_safe_points.on_accelerator",
    "torch.accelerator.graphs": "_safe_points.on_accelerator_graphs",
    "torch.autograd.profiler": "_profilers.on_torch_profiler",
    "torch.compiler": "_scopes.on_compiler",
    "torch.cuda": "_safe_points.on_cuda",
    "torch.distributed.elastic.agent.server.api": "_torchrun.on_agent",
    "torch.profiler._cupti.monitor": "_profilers.on_torch_monitor",
    "torch.profiler._cupti_monitor": "_profilers.on_torch_monitor",
    "torch.profiler._cuspy.core": "_profilers.on_torch_monitor",
    "torch.utils.data._utils.signal_handling": "_host.on_loader_signals",
    "transformers.generation.utils": "_found_steps.on_generation",
    "triton.compiler.compiler": "_compiles.on_compiler",
    "triton.profiler.profile": "_profilers.on_proton",
    "triton.profiler.scope": "_scopes.on_proton_scope",
    "triton.runtime.autotuner": "_triton.on_autotuner",
    "triton.runtime.cache": "_compiles.on_cache",
    "triton.runtime.jit": "_triton.on_jit",
    "warp": "_host.on_other_graphs",
}
if os.environ.get("TLENS_NO_OPERATORS", "") in ("", "0"):
    _HOOKS["torch._inductor.utils"] = "_origins.on_utils"
    _HOOKS["torch._subclasses.fake_tensor"] = "_operators.on_fake_tensor"
    _HOOKS["torch.autograd.profiler_legacy"] = "_operators.on_legacy_profiler"
    _HOOKS["torch.fx.experimental.symbolic_shapes"] = "_operators.on_symbolic_shapes"
    _HOOKS["torch.optim.optimizer"] = "_operators.on_optimizer"
if os.environ.get("TLENS_TOOL"):
    _HOOKS["torch"] = "_sanitize.on_torch"
    _HOOKS["triton"] = "_sanitize.on_triton"
    _HOOKS["triton.runtime.interpreter"] = "_sanitize.on_interpreter"


def _hook(module: Any) -> None:
    from . import _patch

    _patch.apply(_HOOKS[module.__name__], module)


def _export_command() -> None:
    """Lets multiprocessing's children be named after this process; see agent/naming.c."""
    words = getattr(sys, "orig_argv", ())  # From Python 3.10.
    if words and not any(word.startswith("from multiprocessing.") for word in words):
        # Cut where the capture library cuts this process's own command line.
        os.environb[b"TLENS_PYTHON_COMMAND"] = os.fsencode("\x1f".join(words))[:2047]


def install() -> None:
    """Starts the hooks. `tlens run` does this; otherwise call it before importing Triton."""
    if "SLURM_JOB_ID" in os.environ:
        _export_command()
    _imports.watch(set(_HOOKS), _hook)


def step(work: SupportsFloat | None = None, unit: str | None = None) -> None:
    """Call at the end of each step of the job's loop. It does nothing unless tlens is capturing.

    `work` is how much that step did, and `unit` names what is counted, such as "tokens".
    """
    from . import _safe_points

    _safe_points.step(work, unit)


def print_ir(*stages: str, target: str | None = None) -> Callable[[Any], Any]:
    """A decorator that goes above `@triton.jit`, and prints these stages of each new build.

    Without a GPU, the kernel is compiled for `target`, by default "cuda:90", and is not run.
    """
    from . import _offline

    if not all(isinstance(stage, str) for stage in stages):
        raise TypeError('print_ir takes the names of stages: write @tlens.print_ir("ttgir")')
    return lambda kernel: _offline.print_when_called(kernel, stages or ("ttgir",), target)


def connect(
    server: str | None = None,
    *,
    data: str | os.PathLike[str] | None = None,
    team: str | None = None,
    token: str | None = None,
    credentials: str | os.PathLike[str] | None = None,
) -> Client:
    """Returns a client of the collector that the `tlens` command would use. It calls nothing yet.

    `server` is an address as for --server, or the URL of the collector's page. With a URL, this
    machine needs no `tlens` command. The others stand for TLENS_DATA, TLENS_TEAM, TLENS_TOKEN and
    TLENS_CREDENTIALS, which is the folder with ca.crt.
    """
    from . import _transports, client

    return client.Client(_transports.choose(server, data, team, token, credentials))
