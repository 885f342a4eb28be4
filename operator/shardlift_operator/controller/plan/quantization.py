"""Works out the bit width of weights and of the KV cache from vLLM's quantization settings.

Names are looked up whole, and widths are read only from fields that hold one. A digit elsewhere
means nothing: `e4m3` has eight bits, and so may a model whose config excludes layer 4.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from shardlift.contract.arguments import EngineArguments

FEWEST_BITS = 2
_USUAL_BITS = 8
"""The width that is assumed for settings that name no known width."""


def _all(bits: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), bits)


# The methods that quantize while loading, each with its bits for ordinary matrices and experts.
_ONLINE_BITS: dict[str, tuple[int | None, int | None]] = {
    **_all((8, 8), "fp8 fp8_per_tensor fp8_per_block fp8_per_channel mxfp8"),
    **_all((None, 8), "experts_int8 int8_per_channel_weight_only"),
    **_all((4, None), "mxfp4_hadamard32 nvfp4_weight_only"),
    "mxfp4": (4, 4),
    "nvfp4_per_token": (None, 4),
}
# vLLM's other methods and weight formats, ModelOpt's algorithms, and TorchAO's configs.
_WEIGHT_BITS: dict[str, int] = {
    **{name: matrices or experts or 0 for name, (matrices, experts) in _ONLINE_BITS.items()},
    **_all(8, "fp8_per_tensor_static fp8_per_channel_static fp8_per_block_static"),
    **_all(8, "int8_per_channel_static fbgemm_fp8 modelopt_mxfp8 modelopt_int8"),
    **_all(4, "int4_per_group_32 awq auto_awq awq_marlin modelopt_fp4 gpt_oss_mxfp4 w4afp8"),
    **_all(4, "nvfp4 w4a16_nvfp4 w4a8_awq int4_awq"),
    **_all(4, "int4weightonlyconfig float8dynamicactivationint4weightconfig"),
    **_all(4, "int8dynamicactivationint4weightconfig nvfp4inferenceconfig"),
}
# The bits of a cached key, and of a cached value.
_CACHE_BITS: dict[str, tuple[int, int]] = {
    **_all((16, 16), "float16 bfloat16"),
    **_all((8, 8), "fp8 fp8_e4m3 fp8_e5m2 fp8_inc fp8_ds_mla"),
    **_all((8, 8), "fp8_per_token_head int8_per_token_head"),
    **_all((4, 4), "nvfp4 nvfp4_4over6 nvfp4_ds_mla mxfp4_mla int4_per_token_head"),
    # Sliding-window layers stay at 8 bits, but theirs is the smaller share of a long request.
    **_all((4, 4), "nvfp4_swa_fp8 nvfp4_4over6_swa_fp8"),
    **_all((4, 4), "turboquant_4bit_nc ultraquant_4bit"),
    **_all((3, 4), "turboquant_k3v4_nc octave_k3v4"),
    **_all((3, 3), "turboquant_3bit_nc octave_k3v3 octave_k3v3_compact"),
    "turboquant_k8v4": (8, 4),
}
_OVERRIDES = ("quantization_config", "quantization_config_dict_json", "quantization_config_file")
_WIDTH_FIELDS = ("bits", "w_bit", "weight_bits", "num_bits")
_NAME_FIELDS = ("quant_algo", "quant_method", "_type")


@dataclass(frozen=True)
class WeightBits:
    """The bit width of weights after loading. None means that they stay as they are stored."""

    matrices: int | None
    experts: int | None
    is_estimate: bool


def has_own_config(arguments: EngineArguments) -> bool:
    """Whether the arguments hold a quantization config, rather than only a method's name."""
    overrides = arguments.json("--hf-overrides")
    return bool(arguments.json("--quantization-config")) or any(map(overrides.get, _OVERRIDES))


def weight_bits(arguments: EngineArguments) -> WeightBits:
    """Returns the widths to which vLLM quantizes an unquantized checkpoint while loading it."""
    method = arguments.value("--quantization")
    matrices, experts = _ONLINE_BITS.get(method or "", (None, None))
    if not has_own_config(arguments) and (not method or method in _ONLINE_BITS):
        return WeightBits(matrices, experts, is_estimate=False)
    if online := arguments.json("--quantization-config"):
        targets = _widest(map(_named_bits, _object(online.get("targets")).values()))
        matrices = _layer_bits(online.get("linear")) or targets or matrices
        experts = _layer_bits(online.get("moe")) or targets or experts
        return WeightBits(matrices, experts, is_estimate=True)
    overrides = arguments.json("--hf-overrides")
    stated = _widest(_config_bits(_object(overrides.get(key))) for key in _OVERRIDES)
    bits = stated or _named_bits(method) or _USUAL_BITS
    return WeightBits(bits, bits, is_estimate=True)


def cache_bits(dtype: str) -> float | None:
    """Returns the mean width of a key and a value for a --kv-cache-dtype, or None if unknown."""
    return sum(_CACHE_BITS[dtype]) / 2 if dtype in _CACHE_BITS else None


def _layer_bits(spec: object) -> int | None:
    """Returns the weight width in the `linear` or `moe` entry of --quantization-config."""
    name = spec.get("weight") if isinstance(spec, dict) else spec
    return (_named_bits(name) or _USUAL_BITS) if name else None


def _config_bits(config: Mapping[str, Any]) -> int | None:
    """Returns the width that a quantization_config states, at its top or for groups of layers."""
    groups = _object(config.get("config_groups")).values()
    levels = [
        config,
        _object(config.get("quantization")),
        *(_object(_object(group).get("weights")) for group in groups),
    ]
    widths = (level.get(field) for level in levels for field in _WIDTH_FIELDS)
    names = (level.get(field) for level in levels for field in _NAME_FIELDS)
    stated = (bits for bits in widths if type(bits) is int and FEWEST_BITS <= bits <= 16)
    return _widest(stated) or _widest(map(_named_bits, names))


def _named_bits(name: object) -> int | None:
    return _WEIGHT_BITS.get(name.lower()) if isinstance(name, str) else None


def _widest(widths: Iterable[int | None]) -> int | None:
    return max(filter(None, widths), default=None)


def _object(value: object) -> dict[str, Any]:
    """Returns `value` as a JSON object, parsing it if it is text. Anything else gives `{}`."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
