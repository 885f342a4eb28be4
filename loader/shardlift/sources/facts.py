"""Derives `ModelFacts` (dtype, sizes, valid degrees) from a config and a tensor list. No I/O."""

import math
import re
from collections.abc import Mapping

from shardlift.artifact.header import TORCH_NAMES, TensorEntry
from shardlift.contract.model import Degree, ModelFacts, ModelSettings, WeightParts
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.errors import ShardliftError
from shardlift.sources.cache_facts import cache_bits, cache_facts, head_size, kv_heads
from shardlift.sources.model_config import (
    NESTED_CONFIGS,
    Config,
    lengths,
    number,
    overridden,
    text_config,
)
from shardlift.sources.tensors import BROKEN_CHECKPOINT
from shardlift.sources.weight_parts import weight_parts

_LARGEST_DEGREE = 128
_VOCABULARY_PADDING = 64
_FLOATS = {"float16": 2, "bfloat16": 2, "float32": 4}
_DTYPE_ALIASES = {"half": "float16", "float": "float32"}
_OVERFLOW_IN_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4", "shieldgemma2")


def is_float(tensor: TensorEntry) -> bool:
    """Whether a tensor has a dtype that models compute in, as opposed to a quantized one."""
    return TORCH_NAMES.get(tensor.dtype) in _FLOATS


def stated_dtype(config: Config) -> str | None:
    stated = (level.get(key) for level in _levels(config) for key in ("dtype", "torch_dtype"))
    return next((dtype for dtype in stated if isinstance(dtype, str) and dtype in _FLOATS), None)


def with_dtype(config: Config, dtype: str) -> Config:
    """Returns the config with `dtype` set at the top level, and wherever else one is stated."""

    nested = (*NESTED_CONFIGS, "vision_config")

    def restate(level: Config) -> Config:
        return {
            key: restate(value) if key in nested and isinstance(value, dict) else value
            for key, value in level.items()
        } | dict.fromkeys(level.keys() & {"dtype", "torch_dtype"}, dtype)

    return {**restate(config), "dtype": dtype}


def stored_dtype(config: Config, tensors: Mapping[str, TensorEntry]) -> str:
    """Returns the dtype that the config states, or else that of the largest float tensor."""
    floats = [tensor for tensor in tensors.values() if is_float(tensor)]
    largest = max(floats, key=lambda tensor: tensor.size, default=None)
    return stated_dtype(config) or (TORCH_NAMES[largest.dtype] if largest else "float32")


def serving_dtype(settings: ModelSettings, stored: str, model_type: str = "") -> str:
    """Returns the dtype that vLLM would serve in: `auto` keeps a 16-bit type and halves float32."""
    if settings.dtype == "auto":
        if model_type in _OVERFLOW_IN_FLOAT16:
            return "bfloat16"
        halved = "float16" if settings.task in POOLING_TASKS else "bfloat16"
        return halved if stored == "float32" else stored
    dtype = _DTYPE_ALIASES.get(settings.dtype, settings.dtype)
    if dtype not in _FLOATS:
        raise ShardliftError(
            f"{settings.dtype} is not a dtype that vLLM serves. Use auto, {', '.join(_FLOATS)}.",
            "InvalidArguments",
        )
    if dtype == "float16" and model_type in _OVERFLOW_IN_FLOAT16:
        raise ShardliftError(
            f"a {model_type} model overflows in float16, so vLLM refuses it. Use auto or bfloat16.",
            "InvalidArguments",
        )
    return dtype


def quantization_config(config: Config) -> Config:
    found = (level.get("quantization_config") for level in _levels(config))
    return next((value for value in found if isinstance(value, dict)), {})


def describe_model(
    config: Config,
    tensors: Mapping[str, TensorEntry],
    settings: ModelSettings,
    *,
    identity: str,
    source_bytes: int,
    sentence_config: Config | None = None,
) -> ModelFacts:
    """Returns the facts about a model when it is served with these settings.

    `tensors` is empty for formats that cannot be listed without reading them whole.
    `sentence_config` is sentence_bert_config.json, whose length vLLM prefers to the config's.
    """
    config = overridden(config, settings.layout_args)
    text = text_config(config)
    stored = stored_dtype(config, tensors)
    dtype = serving_dtype(settings, stored, str(config.get("model_type")))
    layers = number(text, "num_hidden_layers") or _count_layers(tensors)
    quantization = quantization_config(config)
    method = quantization.get("quant_method")
    if sizes := {name: _cast_size(tensor, dtype) for name, tensor in tensors.items()}:
        weight_bytes = sum(sizes.values())
        parts = weight_parts(sizes, config, layers, settings.task)
    else:
        weight_bytes = int(source_bytes * (1 if method else _FLOATS[dtype] / _FLOATS[stored]))
        # The files may hold a wider dtype than the config states.
        parts = WeightParts(doubtful=weight_bytes // 2)
    max_length, length_limit = lengths(text, sentence_config or {})
    return ModelFacts(
        identity=identity,
        architecture=_architecture(config),
        dtype=dtype,
        quantization=str(method)[:64] if method else None,
        weight_bytes=weight_bytes,
        weight_parts=parts,
        source_bytes=source_bytes,
        layers=layers,
        mtp_layers=number(text, "num_nextn_predict_layers")
        or (int(parts.mtp > 0) if sizes else None),
        has_experts=_has_experts(text, parts) if sizes else None,
        hidden_size=number(text, "hidden_size"),
        attention_heads=number(text, "num_attention_heads"),
        kv_heads=kv_heads(text),
        head_size=head_size(text),
        cache_bits=cache_bits(quantization),
        max_length=max_length,
        length_limit=length_limit,
        tensor_degrees=_tensor_degrees(config, settings),
        **cache_facts(text, layers, _FLOATS[dtype]),
    )


def check_degree(facts: ModelFacts, degree: Degree) -> None:
    if degree.tensor not in facts.tensor_degrees:
        raise ShardliftError(
            f"{facts.architecture} with {facts.attention_heads} attention heads and "
            f"{facts.kv_heads} KV heads cannot be split by TP degree {degree.tensor}. "
            f"Use one of {', '.join(map(str, facts.tensor_degrees))}.",
            "InvalidDegree",
        )
    if not 1 <= degree.pipeline <= facts.layers:
        raise ShardliftError(
            f"{facts.architecture} has {facts.layers} layers, which cannot fill "
            f"{degree.pipeline} pipeline stages. Use from 1 to {facts.layers}.",
            "InvalidDegree",
        )


def _levels(config: Config) -> tuple[Config, Config]:
    return config, text_config(config)


def _architecture(config: Config) -> str:
    names = config.get("architectures")
    candidates = [*(names if isinstance(names, list) else ()), config.get("model_type")]
    name = next((name for name in candidates if isinstance(name, str)), None)
    if name is None:
        raise ShardliftError(
            "config.json names no architecture or model type. Use the config that "
            "save_pretrained writes.",
            BROKEN_CHECKPOINT,
        )
    return name[:128]


def _count_layers(tensors: Mapping[str, TensorEntry]) -> int:
    found = (re.search(r"\.(?:layers?|h|blocks)\.(\d{1,6})\.", name) for name in tensors)
    return 1 + max((int(match[1]) for match in found if match), default=0)


def _has_experts(text: Config, parts: WeightParts) -> bool:
    named = (value for key, value in text.items() if "expert" in key or "moe" in key)
    return parts.experts > 0 or any(named)


def _cast_size(tensor: TensorEntry, dtype: str) -> int:
    return math.prod(tensor.shape) * _FLOATS[dtype] if is_float(tensor) else tensor.size


def _tensor_degrees(config: Config, settings: ModelSettings) -> tuple[int, ...]:
    """Returns the tensor-parallel degrees allowed by the rules that all architectures share.

    vLLM checks any other rule when it builds a rank.
    """
    text = text_config(config)
    quantization = quantization_config(config)
    grouped = quantization.get("quant_method") in ("awq", "gptq")
    group = number(quantization, "group_size") if grouped else 0
    heads, inner = number(text, "num_attention_heads"), number(text, "intermediate_size")
    expert = number(text, "moe_intermediate_size")
    if expert or number(text, "num_local_experts"):
        whole_experts = "--enable-expert-parallel" in settings.layout_args
        inner, group = 0 if whole_experts else expert or inner, 0
    vocabulary = -(-number(text, "vocab_size") // _VOCABULARY_PADDING) * _VOCABULARY_PADDING
    groups = inner // group if group and inner % group == 0 else 0
    divided = math.gcd(heads or number(text, "hidden_size"), inner, groups, vocabulary)
    cached = 1 if number(text, "kv_lora_rank") else kv_heads(text) or 1
    return tuple(
        degree
        for degree in range(1, _LARGEST_DEGREE + 1)
        if divided % degree == 0 and (cached % degree == 0 or degree % cached == 0)
    )
