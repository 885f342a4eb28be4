"""Asks a rank's layers what they will keep in the KV cache."""

import logging
from collections import Counter
from typing import Any

from shardlift.contract.model import CacheLayers

log = logging.getLogger(__name__)


def describe_cache(config: Any) -> tuple[CacheLayers, ...] | None:
    """Returns the rank's layers, grouped by how they use the KV cache.

    Returns None if any layer cannot report that without its device. Only an estimate is known then.
    """
    try:
        layers = config.compilation_config.static_forward_context.values()
        kinds = Counter(_describe(spec) for layer in layers if (spec := _spec(layer, config)))
    except Exception as error:
        log.warning("vLLM's layers did not report their KV cache: %r", error)
        return None
    return tuple(kind.model_copy(update={"count": count}) for kind, count in kinds.items())


def _spec(layer: Any, config: Any) -> Any:
    if getattr(layer, "kv_sharing_target_layer_name", None):
        return None
    return layer.get_kv_cache_spec(config) if hasattr(layer, "get_kv_cache_spec") else None


def _describe(spec: Any) -> CacheLayers:
    if hasattr(spec, "shapes"):  # a recurrent layer
        return CacheLayers(count=1, state_bytes=spec.page_size_bytes)
    window = getattr(spec, "sliding_window", None) or getattr(spec, "attention_chunk_size", None)
    return CacheLayers(
        count=1,
        token_bytes=spec.page_size_bytes // spec.block_size,
        element_bytes=spec.dtype.itemsize,
        window=window,
    )
