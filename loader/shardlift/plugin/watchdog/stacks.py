"""Reads from a thread's Python stack whether it is doing work that may take long. No I/O.

CPU time alone proves nothing, since a stuck GPU call or collective spins. It counts only where
the stack shows a compiler, or a model's forward pass on a CPU.

Private names, tried on vLLM 0.33.0 with torch 2.13: the modules and functions below. Of the GPU's
compilers, only Triton has been tried.
"""

import re
from collections.abc import Sequence

from shardlift.contract.heartbeats import Work

Stack = Sequence[str]
"""A thread's stack, as `module:function` for each frame, the innermost first."""

# Modules that only run compiled code are left out, since they are also on the stack of a stuck
# kernel.
_COMPILING = re.compile(
    r"torch\._dynamo\.convert_frame:|torch\._inductor\.(codecache|async_compile):"
    r"|torch\._inductor\.compile_fx:compile_fx|torch\.utils\.cpp_extension:"
    r"|triton\.compiler\.compiler:compile$|triton\.runtime\.autotuner:_bench$"
    r"|flashinfer\.jit\.|cutlass\.base_dsl\.compiler:|tilelang\.engine\.|numba\.core\.compiler:"
    r"|importlib\._bootstrap:_find_and_load$"
)
_LOADING = re.compile(
    r"vllm\.lora\.worker_manager:_load_adapter$"
    r"|vllm\.v1\.worker\.\w+:(add_lora|sleep|wake_up|profile|reload_weights|update_weights)$"
)
_FORWARD = re.compile(r".*:forward$")
_MODEL_CODE = re.compile(r"(torch|vllm|transformers|transformers_modules)\.|<eval_with_key>")
_COLLECTIVE = re.compile(r"(torch|vllm)\.distributed\.")


def work_in(stack: Stack, *, uses_cpu: bool, computes_on_cpu: bool) -> Work | None:
    """Returns the kind of work that the stack shows, or None if it shows none.

    `uses_cpu` says that the process has had CPU time since its last sample, and `computes_on_cpu`
    that the model runs on a CPU.
    """

    def shows(pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.match, stack))

    if shows(_LOADING):  # loading counts without CPU use, as it may wait for a disk
        return "Loading"
    if not uses_cpu:
        return None
    if shows(_COMPILING):
        return "Compiling"
    if computes_on_cpu and shows(_FORWARD) and not shows(_COLLECTIVE):
        return "Computing" if _MODEL_CODE.match(stack[0]) else None
    return None
