"""Keeps vLLM from answering with an adapter that the request did not name.

vLLM sends a chat request for the base model to any adapter that is named after one of the request's
content types, such as `text`, `image` or `audio`. That feature is meant for --default-mm-loras, and
this module limits it to those adapters. Otherwise an API key that allows only the base model could
reach such an adapter.

Private vLLM names, tried on 0.33.0: `BaseServing._get_message_types`, and the app's `state.args`.
"""

from typing import Any

from shardlift.plugin.middleware.asgi import Message


def limit_default_adapters(scope: Message) -> None:
    try:
        defaults = set(scope["app"].state.args.default_mm_loras or ())
        from vllm.entrypoints.serve.engine.serving import BaseServing

        kinds_in = BaseServing._get_message_types
    except (AttributeError, ImportError, KeyError):
        return

    def kinds_with_a_default(serving: Any, request: Any) -> set[str]:
        return defaults.intersection(kinds_in(serving, request))

    BaseServing._get_message_types = kinds_with_a_default
