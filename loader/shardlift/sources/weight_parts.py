"""Sorts a checkpoint's tensors, by name, into the groups that the GPU memory check tells apart."""

import re
from collections import Counter
from collections.abc import Mapping

from shardlift.contract.model import Task, WeightParts
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.sources.model_config import Config, text_config

_PARTS = {
    "unused": re.compile(r"^(talker|token2wav|code2wav)\.|rotary_emb\.|\.attn\.(masked_)?bias$"),
    "encoders": re.compile(r"vision|visual|audio_|image_|_projector|^(model\.)?(vpm|apm|vit)\."),
    "mtp": re.compile(r"(^|[._])(mtp|nextn)"),
    "doubtful": re.compile(r"e?ngram|(^|\.)ple[._]"),  # tables that vLLM can keep in host memory
    "experts": re.compile(r"\.experts\.|\.block_sparse_moe\.|\.moe\."),
    "unquantized": re.compile(r"embed|lm_head|norm|\bwte\b|\bwpe\b"),
}
_LAYER = re.compile(r"(?:^|\.)layers\.(\d{1,6})\.")


def weight_parts(sizes: Mapping[str, int], config: Config, layers: int, task: Task) -> WeightParts:
    """Returns the total bytes of each group, given each tensor's size in bytes."""
    tied = any(level.get("tie_word_embeddings") for level in (config, text_config(config)))
    totals: Counter[str] = Counter()
    for name, size in sizes.items():
        if "lm_head." in name and (tied or task in POOLING_TASKS):
            totals["unused"] += size
        elif part := _part(name, layers):
            totals[part] += size
    return WeightParts(**totals)


def _part(name: str, layers: int) -> str | None:
    part = next((part for part, pattern in _PARTS.items() if pattern.search(name)), None)
    layer = _LAYER.search(name)
    # Several families store their MTP layers as if the model went on past its last layer.
    past_the_end = layer and int(layer[1]) >= layers and "encoder" not in name
    return "mtp" if past_the_end and part not in ("unused", "encoders") else part
