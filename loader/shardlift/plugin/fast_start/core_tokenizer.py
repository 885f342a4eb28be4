"""Makes vLLM's core load its tokenizer while the workers load the model, instead of afterwards.

Private vLLM names, tried on 0.33.0 and 0.36.0: `MultiprocExecutor._init_executor`,
`WorkerProc.wait_for_ready`, `cached_tokenizer_from_config`.
"""

import contextlib
from typing import Any

from shardlift.plugin.fast_start.speed_up import require_parameters


def read_while_workers_load() -> None:
    from vllm.tokenizers import cached_tokenizer_from_config
    from vllm.v1.executor.multiproc_executor import MultiprocExecutor, WorkerProc

    start_workers, wait = MultiprocExecutor._init_executor, WorkerProc.wait_for_ready
    require_parameters(cached_tokenizer_from_config, "model_config")
    models: list[Any] = []

    def note_model(executor: Any) -> None:
        models.append(executor.vllm_config.model_config)
        start_workers(executor)

    def read_and_wait(*arguments: Any, **options: Any) -> Any:
        with contextlib.suppress(Exception):  # vLLM reports any error when it loads the tokenizer
            cached_tokenizer_from_config(model_config=models.pop())
        return wait(*arguments, **options)

    MultiprocExecutor._init_executor = note_model
    WorkerProc.wait_for_ready = staticmethod(read_and_wait)
