"""Imports the modules that vLLM's later processes need, so that they inherit them as forks.

Private vLLM names, tried on 0.33.0 and 0.36.0: the modules that are listed here.
"""

import contextlib
import importlib
import os
from collections.abc import Callable, Sequence
from functools import partial

from shardlift.plugin.fast_start.command import ServeCommand
from shardlift.plugin.fast_start.fork_server import cuda_has_started
from shardlift.plugin.fast_start.frontend import ROUTES
from shardlift.plugin.fast_start.speed_up import DoesNotApply

Step = Callable[[], object]

_WORKERS = {"cpu": "vllm.v1.worker.cpu_worker", "cuda": "vllm.v1.worker.gpu_worker"}
_LATER_MODULES = (
    "uvicorn",
    "shardlift.plugin.middleware.app",
    "shardlift.plugin.worker",
    "vllm.model_executor.layers.quantization.online.base",
    *ROUTES,
)


def import_worker() -> None:
    from vllm.platforms import current_platform

    if (worker := _WORKERS.get(current_platform.device_type)) is None:
        raise DoesNotApply(f"the device is {current_platform.device_type or 'unknown'}")
    importlib.import_module(worker)
    # or the API server and the core would each import it
    importlib.import_module("vllm.v1.engine.async_llm")


def preload_for_pool(command: ServeCommand) -> None:
    """Builds the parser and imports the modules that every engine of a pool's pod will need.

    Steps that would initialize CUDA are skipped.
    """
    steps: list[Step] = [command.build_parser]
    steps += [partial(importlib.import_module, module) for module in _LATER_MODULES]
    for step in _steps_without_cuda(steps) if _has_cuda() else steps:
        _try(step)


def _has_cuda() -> bool:
    try:
        from vllm.platforms import current_platform
    except ImportError:
        return False
    return bool(current_platform.is_cuda())


def _steps_without_cuda(steps: Sequence[Step]) -> list[Step]:
    """Returns the steps that do not initialize CUDA.

    Initializing CUDA cannot be undone, so the steps are first tried in forks.
    """
    safe, ahead = list[Step](), list(steps)
    while ahead and not cuda_has_started():
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                for step in safe:
                    _try(step)
                for step in ahead:
                    _try(step)
                    if cuda_has_started():
                        break
                    os.write(writer, b".")
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            passed = len(pipe.read())
        os.waitpid(pid, 0)
        safe, ahead = safe + ahead[:passed], ahead[passed + 1 :]
    return safe


def _try(step: Step) -> None:
    with contextlib.suppress(Exception):  # an engine that needs this step will report the error
        step()
