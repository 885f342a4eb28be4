"""Builds the config.json that is stored with the shards.

vLLM infers some settings from the checkpoint's tensors. Shards do not have those tensors, so the
config has to state the settings.
"""

from collections.abc import Mapping

from shardlift.artifact.header import TensorEntry
from shardlift.sources import facts
from shardlift.sources.model_config import NESTED_CONFIGS, Config


def complete_config(config: Config, tensors: Mapping[str, TensorEntry]) -> Config:
    """Returns the config with any missing dtype, and GPTQ's or AWQ's list of layers, filled in."""
    if tensors and not facts.stated_dtype(config):
        config = facts.with_dtype(config, facts.stored_dtype(config, tensors))
    quantization = config.get("quantization_config")
    if not tensors or not isinstance(quantization, dict):
        return config
    layers = {name.rpartition(".")[0] for name in tensors}
    quantized = {name.rpartition(".")[0] for name in tensors if not facts.is_float(tensors[name])}
    key, value = {
        "gptq": ("modules_in_block_to_quantize", quantized),
        "awq": ("modules_to_not_convert", layers - quantized),
    }.get(str(quantization.get("quant_method")).lower(), ("", set()))
    if not value or quantization.get(key):
        return config
    # transformers wants GPTQ's layers as a list of lists.
    listed = [sorted(value)] if value is quantized else sorted(value)
    return {**config, "quantization_config": quantization | {key: listed}}


def untie(config: Config) -> Config:
    """Returns the config with `tie_word_embeddings` off, in its nested configs too."""
    untied = {"tie_word_embeddings": False}
    nested = {
        key: untie(value)
        for key, value in config.items()
        if key in NESTED_CONFIGS and isinstance(value, dict)
    }
    return {**config, **nested, **untied}
