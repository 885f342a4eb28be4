"""Makes vLLM inspect a model class in a fork, instead of in a new interpreter.

vLLM uses another process only to keep CUDA out of its own, and a fork does that faster.

Private vLLM names, tried on 0.33.0 and 0.36.0: `registry._run_in_subprocess`.
"""

import multiprocessing
from collections.abc import Callable
from typing import Any

from shardlift.plugin.fast_start.speed_up import require_parameters


def inspect_in_forks() -> None:
    from vllm.model_executor.models import registry

    in_new_interpreter = registry._run_in_subprocess
    require_parameters(in_new_interpreter, "fn")

    def in_fork(fn: Callable[[], Any]) -> Any:
        context = multiprocessing.get_context("fork")
        reader, writer = context.Pipe(duplex=False)
        child = context.Process(target=lambda: writer.send(fn()))
        child.start()
        writer.close()
        try:
            return reader.recv()
        except EOFError:
            return in_new_interpreter(fn)
        finally:
            reader.close()
            child.join()

    registry._run_in_subprocess = in_fork
