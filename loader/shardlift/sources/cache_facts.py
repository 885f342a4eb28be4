"""Works out the size and kind of a model's KV cache from its config alone. No I/O.

Each model family has its own way to say which layers have full attention, which attend to a window
or a chunk, and which keep a recurrent state instead. A type of layer that is not known here counts
as full attention, which needs the most cache.

The parameter `text` is always the language model's part of the config.
"""

import math
from collections import Counter
from typing import Any, Literal

from shardlift.contract.model import Heads
from shardlift.sources.model_config import Config, number

Kind = Literal["full", "sliding", "recurrent", "hybrid", "none"]
"""What a layer caches. A hybrid layer has both full attention and a recurrent state."""

_MOST_LAYERS = 4096
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("sliding_attention", "chunked_attention", "local_attention"), "sliding"),
    **dict.fromkeys(("linear_attention", "mamba", "conv", "recurrent", "M"), "recurrent"),
    **dict.fromkeys(("moe", "mlp", "E", "-"), "none"),
    "hybrid": "hybrid",
}
_STATE_BYTES = 4  # most families keep the recurrent state in float32
_INDEX_SCALE_BYTES = 4


def kv_heads(text: Config) -> int:
    if text.get("multi_query") and not text.get("new_decoder_architecture"):
        return 1
    return number(text, "num_key_value_heads") or number(text, "num_attention_heads")


def head_size(text: Config) -> int:
    heads = max(number(text, "num_attention_heads"), 1)
    return number(text, "head_dim") or number(text, "hidden_size") // heads


def cache_bits(quantization: Config) -> int | None:
    """Returns the bits of each cached value, or None if the checkpoint does not quantize them.

    If a checkpoint has scales for its KV cache, vLLM quantizes the cache without being asked to.
    """
    inner = quantization.get("quantization")
    settings = {**quantization, **(inner if isinstance(inner, dict) else {})}
    if isinstance(scheme := settings.get("kv_cache_scheme"), dict):
        return 4 if scheme.get("num_bits") == 4 else 8
    return {"FP8": 8, "NVFP4": 4}.get(str(settings.get("kv_cache_quant_algo")).upper())


def cache_facts(text: Config, layers: int, value_bytes: int) -> dict[str, Any]:
    """Returns the fields of ModelFacts that describe the cache."""
    if isinstance(text.get("compress_ratios"), list):
        return _compressed_attention(text, layers)
    kinds = _layer_kinds(text, min(layers, _MOST_LAYERS))
    # The last layers of some models read the cache of earlier ones.
    counts = Counter(kinds[: max(len(kinds) - number(text, "num_kv_shared_layers"), 0)])
    full, rank = counts["full"] + counts["hybrid"], number(text, "kv_lora_rank")
    usual = Heads(count=kv_heads(text), values=2 * head_size(text))
    full_heads, sliding_heads = _heads(text)
    recurrent, has_encoder = counts["recurrent"] + counts["hybrid"], "decoder_layers" in text
    return {
        "latent_size": rank + number(text, "qk_rope_head_dim") if rank else None,
        "full_attention_layers": None if full == layers else full,
        "sliding_layers": counts["sliding"],
        "sliding_window": (_window(text) or None) if counts["sliding"] else None,
        "full_heads": None if rank or full_heads == usual else full_heads,
        "sliding_heads": None if rank or sliding_heads == usual else sliding_heads,
        "index_bytes": _bounded(_index_bytes(text) * _indexed_layers(text, full)),
        "state_bytes": _bounded(_state_bytes(text, value_bytes) * recurrent),
        "encoder_tokens": _bounded(number(text, "max_source_positions") * has_encoder),
    }


def _bounded(size: int) -> int | None:
    """Returns `size` capped to an int64, or None for 0.

    The Kubernetes API server stores no larger number, and a config may hold any.
    """
    return min(size, (1 << 63) - 1) or None


def _window(text: Config) -> int:
    sliding = number(text, "sliding_window") if text.get("use_sliding_window", True) else 0
    return sliding or number(text, "attention_chunk_size")


def _layer_kinds(text: Config, layers: int) -> list[Kind]:
    for key in ("layer_types", "layers_block_type", "hybrid_override_pattern"):
        if isinstance(names := text.get(key), list | str) and names:
            return [_KINDS.get(str(name), "full") for name in names[:layers]]
    if isinstance(blocks := text.get("block_configs"), list) and blocks:
        return ["none" if _lacks_attention(block) else "full" for block in blocks[:layers]]
    if (attending := _attending_layers(text, layers)) is not None:
        return ["full" if layer in attending else "recurrent" for layer in range(layers)]
    if _window(text):
        unbounded = _unbounded_layers(text, layers)
        return ["full" if layer in unbounded else "sliding" for layer in range(layers)]
    return ["hybrid" if number(text, "mamba_d_state") else "full"] * layers


def _lacks_attention(block: object) -> bool:
    attention = block.get("attention") if isinstance(block, dict) else None
    return isinstance(attention, dict) and bool(
        attention.get("no_op") or attention.get("replace_with_linear")
    )


def _attending_layers(text: Config, layers: int) -> list[object] | None:
    """Returns the attention layers of a model whose other layers are recurrent, or else None."""
    if interval := number(text, "full_attention_interval") or number(text, "layer_group_size"):
        return [*range(interval - 1, layers, interval)]
    if period := number(text, "attn_layer_period"):
        return [*range(number(text, "attn_layer_offset"), layers, period)]
    if isinstance(flags := text.get("attn_type_list"), list):
        return _positions(flags, 1)
    for key in ("attn_layer_indices", "full_attn_idxs"):
        if isinstance(indexes := text.get(key), list):
            return indexes[:layers]
    linear = text.get("linear_attn_config")
    if isinstance(linear, dict) and isinstance(ordinals := linear.get("full_attn_layers"), list):
        return [ordinal - 1 for ordinal in ordinals[:layers] if isinstance(ordinal, int)]
    return [] if number(text, "state_size") and not number(text, "num_attention_heads") else None


def _unbounded_layers(text: Config, layers: int) -> list[object]:
    """The layers that attend to everything, in a model whose other layers have a window."""
    for key in ("no_rope_layers", "hybrid_layer_pattern"):
        if isinstance(flags := text.get(key), list) and flags:
            return _positions(flags, 0)
    if isinstance(pattern := text.get("sliding_window_pattern"), str) and pattern:
        return [layer for layer in range(layers) if pattern[layer % len(pattern)] == "G"]
    if period := number(text, "sliding_window_pattern") or number(text, "no_rope_layer_interval"):
        return [*range(period - 1, layers, period)]
    return [*range(min(number(text, "max_window_layers"), layers))]


def _positions(flags: list[object], wanted: int) -> list[object]:
    return [layer for layer, flag in enumerate(flags[:_MOST_LAYERS]) if flag == wanted]


def _heads(text: Config) -> tuple[Heads, Heads]:
    """Returns the KV heads of the full-attention layers, and those of the sliding-window layers."""
    count, size = kv_heads(text), head_size(text)
    values = size + (number(text, "v_head_dim") or size)
    global_count = number(text, "num_global_key_value_heads") if text.get("attention_k_eq_v") else 0
    full = Heads(count=global_count or count, values=2 * number(text, "global_head_dim") or values)
    sliding = Heads(
        count=number(text, "swa_num_key_value_heads") or count,
        values=number(text, "swa_head_dim") + number(text, "swa_v_head_dim") or values,
    )
    return full, sliding


def _index_bytes(text: Config) -> int:
    """Returns the size of the second, FP8 key by which sparse attention picks its tokens."""
    size = number(text, "index_head_dim")
    return size + _INDEX_SCALE_BYTES if size else 0


def _indexed_layers(text: Config, layers: int) -> int:
    kinds = text.get("indexer_types")
    return layers - min(kinds.count("shared"), layers) if isinstance(kinds, list) else layers


def _state_bytes(text: Config, value_bytes: int) -> int:
    """Returns the size of one recurrent layer's state, without its small convolution state."""
    linear = text.get("linear_attn_config")
    if isinstance(linear, dict):
        return number(linear, "num_heads") * number(linear, "head_dim") ** 2 * _STATE_BYTES
    keys = ("linear_num_value_heads", "linear_key_head_dim", "linear_value_head_dim")
    if values := math.prod(number(text, key) for key in keys):
        return values * _STATE_BYTES
    expansion = number(text, "mamba_expand") or number(text, "expand")
    channels = number(text, "mamba_num_heads") * number(text, "mamba_head_dim")
    channels = channels or number(text, "mamba_d_ssm") or expansion * number(text, "hidden_size")
    if size := number(text, "ssm_state_size"):
        return channels * size * _STATE_BYTES
    return channels * (number(text, "mamba_d_state") or number(text, "state_size")) * value_bytes


def _compressed_attention(text: Config, layers: int) -> dict[str, Any]:
    """Returns the cache's fields for a model with `compress_ratios`.

    Every layer of such a model keeps a window, and most also keep one entry for every few earlier
    tokens.
    """
    ratios = [each for each in text["compress_ratios"][:layers] if type(each) is int and each > 0]
    full = math.ceil(sum(1 / ratio for ratio in ratios))
    return {
        "latent_size": head_size(text),
        "full_attention_layers": full,
        "sliding_layers": layers,
        "sliding_window": _window(text) or None,
        "index_bytes": _bounded(_index_bytes(text) * full),
    }
