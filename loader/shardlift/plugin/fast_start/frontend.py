"""Moves the API server's set-up into the time that it would spend waiting for the engine.

vLLM copies its tokenizer before it starts the engine, and imports its routes and reads the chat
template after the engine is ready. This module runs all of that on a thread while the engine
starts. The thread begins at the point where vLLM begins its own multimodal warm-up.

Private vLLM names, tried on 0.33.0 and 0.36.0: `EngineCoreClient.make_async_mp_client`,
`BaseRenderer.start_mm_warmup_in_background` and `warmup`, and on 0.33.0
`renderers.hf.maybe_make_thread_pool`.
"""

import contextlib
import importlib
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from shardlift.plugin.fast_start.speed_up import require_parameters

_MAKE_POOL = "maybe_make_thread_pool"
ROUTES = (
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
    "vllm.entrypoints.serve.instrumentator.metrics",
    "vllm.entrypoints.serve.lora.api_router",
    "vllm.entrypoints.serve.profile.api_router",
    "vllm.entrypoints.serve.tokenize.api_router",
    "vllm.entrypoints.generate.structured_decisions.api_router",
    "vllm.entrypoints.openai.decisions.api_router",
    "vllm.entrypoints.openai.models.api_router",
    "vllm.entrypoints.openai.chat_completion.api_router",
    "vllm.entrypoints.openai.completion.api_router",
    "vllm.entrypoints.openai.responses.api_router",
    "vllm.entrypoints.anthropic.api_router",
    "vllm.entrypoints.generate.generative_scoring.api_router",
    "vllm.entrypoints.scale_out.derender.api_router",
    "vllm.entrypoints.scale_out.render.api_router",
    "vllm.entrypoints.scale_out.token_in_token_out.api_router",
)
"""The modules that the API server would import only after the engine is ready."""


def prepare_beside_engine() -> None:
    from vllm.renderers import BaseRenderer, ChatParams, hf
    from vllm.v1.engine.async_llm import EngineCoreClient

    make_client, make_pool = EngineCoreClient.make_async_mp_client, getattr(hf, _MAKE_POOL, None)
    require_parameters(make_client, "renderer")
    require_parameters(BaseRenderer.start_mm_warmup_in_background)
    require_parameters(BaseRenderer.warmup, "chat_params")
    chat = ChatParams()
    postponed: list[Callable[[], object]] = []

    def make_client_and_prepare(*arguments: Any, renderer: Any = None, **options: Any) -> Any:
        if renderer is None:
            _finish(postponed)
            return make_client(*arguments, **options)
        if make_pool:
            setattr(hf, _MAKE_POOL, make_pool)
        with ThreadPoolExecutor(1) as thread:
            jobs: list[Future[None]] = []
            warm_up_media = renderer.start_mm_warmup_in_background

            def begin() -> None:
                if renderer.model_config.is_multimodal_model:  # its warm-up uses the same tokenizer
                    _finish(postponed)
                    warm_up_media()
                else:
                    jobs.append(thread.submit(_prepare, renderer, chat, postponed))

            renderer.start_mm_warmup_in_background = begin
            client = make_client(*arguments, renderer=renderer, **options)
            for job in jobs:
                job.result()
        _finish(postponed)
        return client

    if make_pool:
        setattr(hf, _MAKE_POOL, lambda *given: postponed.append(partial(make_pool, *given)))
    EngineCoreClient.make_async_mp_client = staticmethod(make_client_and_prepare)


def _finish(postponed: list[Callable[[], object]]) -> None:
    while postponed:
        postponed.pop()()


def _prepare(renderer: Any, chat: Any, postponed: list[Callable[[], object]]) -> None:
    _finish(postponed)
    for module in ROUTES:
        with contextlib.suppress(ImportError):  # vLLM reports the error if it needs this module
            importlib.import_module(module)
    renderer.warmup(chat)
