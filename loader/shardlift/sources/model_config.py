"""Reads a model's config.json as vLLM does, allowing for any value to have the wrong type."""

from collections.abc import Mapping, Sequence
from typing import Any

from shardlift.contract.arguments import read_arguments

Config = Mapping[str, Any]

NESTED_CONFIGS = ("thinker_config", "text_config", "llm_config", "language_config")
_LARGEST_NUMBER = 1 << 40
_SPELLINGS = {
    "hidden_size": ("n_embd", "d_model", "dim"),
    # Whisper's num_hidden_layers counts its encoder, so the decoder's own name comes first.
    "num_hidden_layers": (
        "decoder_layers",
        "num_hidden_layers",
        "n_layer",
        "n_layers",
        "num_layers",
    ),
    "num_attention_heads": ("n_head", "n_heads", "num_heads", "decoder_attention_heads"),
    "num_key_value_heads": (
        "num_kv_heads",
        "n_head_kv",
        "multi_query_group_num",
        "num_attention_groups",
    ),
    "head_dim": ("attention_head_dim", "kv_channels"),
    "intermediate_size": ("n_inner", "ffn_dim", "ffn_hidden_size"),
    "num_nextn_predict_layers": ("mtp_num_hidden_layers", "num_mtp_layers", "num_mtp_modules"),
}
# A nested config is saved without the values that equal its class's defaults.
_SEVEN_BILLION = {"hidden_size": 4096, "num_hidden_layers": 32, "num_attention_heads": 32}
_DEFAULTS: dict[str, dict[str, int]] = {
    "llama": _SEVEN_BILLION,
    "mistral": _SEVEN_BILLION | {"num_key_value_heads": 8},
    "gemma": {"head_dim": 256},
    "gemma2": {"sliding_window_pattern": 2},
    "gemma3_text": {
        "num_attention_heads": 8,
        "num_key_value_heads": 4,
        "head_dim": 256,
        "max_position_embeddings": 131072,
        "sliding_window_pattern": 6,
    },
    "cohere2": {"sliding_window_pattern": 4},
    "gpt_oss": {"sliding_window_pattern": 2},
    "llama4_text": {"attention_chunk_size": 8192, "no_rope_layer_interval": 4},
    "qwen3_next": {"full_attention_interval": 4},
}
_LENGTH_KEYS = (
    "max_position_embeddings",
    "n_positions",
    "max_seq_len",
    "seq_length",
    "max_target_positions",
    "max_sequence_length",
    "max_seq_length",
    "seq_len",
)
_ROPE_KEYS = ("rope_scaling", "rope_parameters")
# With these RoPE types, the config's length already includes the scaling factor.
_SCALED_ROPES = ("su", "longrope", "llama3", "yarn", "deepseek_yarn", "deepseek_llama_scaling")


def text_config(config: Config) -> Config:
    """Returns the language model's own part of a config, with its model type's defaults."""
    for key in NESTED_CONFIGS:
        if isinstance(config.get(key), dict):
            config = config[key]
    return {**_DEFAULTS.get(str(config.get("model_type")), {}), **config}


def number(config: Config, key: str) -> int:
    """Returns a positive integer setting, under any of its spellings, or 0 if the config has none.

    A value that differs by layer counts as its largest.
    """
    others = _SPELLINGS.get(key, ())
    for spelling in others if key in others else (key, *others):
        value = config.get(spelling)
        values = value if isinstance(value, list) else [value]
        if found := [each for each in values if type(each) is int and 0 < each < _LARGEST_NUMBER]:
            return max(found)
    return 0


def overridden(config: Config, engine_args: Sequence[str]) -> Config:
    """Returns the config with --hf-overrides applied."""
    return _updated(config, read_arguments(engine_args).json("--hf-overrides"), merge_all=False)


def _updated(config: Config, changes: Config, *, merge_all: bool) -> Config:
    """Returns the config with `changes` applied.

    At the top level only nested configs are merged, and other values are replaced. Inside a nested
    config, every object is merged.
    """
    updated = dict(config)
    for key, value in changes.items():
        if key in _ROPE_KEYS:  # two names of one setting
            key = next((name for name in _ROPE_KEYS if config.get(name)), key)
        nested = isinstance(value, dict) and isinstance(config.get(key), dict)
        merges = nested and (merge_all or key in (*NESTED_CONFIGS, "vision_config", "audio_config"))
        updated[key] = _updated(config[key], value, merge_all=True) if merges else value
    return updated


def lengths(text: Config, sentence_config: Config) -> tuple[int | None, int | None]:
    """Returns vLLM's default context length for the model, and the longest that it accepts."""
    ropes = _ropes(text)
    stated = number(text, "model_max_length")
    derived = stated or min(filter(None, (number(text, key) for key in _LENGTH_KEYS)), default=0)
    factors = [rope.get("factor") for rope in ropes if _rope_type(rope) not in _SCALED_ROPES]
    scales = [each for each in factors if isinstance(each, int | float) and 0 < each < 1 << 20]
    if scales and "gemma3" not in str(text.get("model_type")):
        derived = int(derived * scales[-1])
    derived = number(sentence_config, "max_seq_length") or derived
    is_long = any(_rope_type(rope) in ("longrope", "su") for rope in ropes)
    default = (is_long and number(text, "original_max_position_embeddings")) or derived
    return default or None, max(derived, stated) or None


def _ropes(text: Config) -> list[Config]:
    """Returns the config's RoPE parameters: one set, or one for each type of layer."""
    rope = text.get("rope_scaling") or text.get("rope_parameters")
    if not isinstance(rope, dict):
        return []
    return [each for each in rope.values() if isinstance(each, dict)] or [rope]


def _rope_type(rope: Config) -> object:
    return rope.get("rope_type") or rope.get("type")
