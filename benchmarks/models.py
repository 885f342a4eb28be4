"""Made-up bfloat16 checkpoints, with the values of SmolLM2's weights and its tokenizer."""

import json
import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.weights import RealWeights
from sandbox import paths
from shardlift.artifact.header import write_header

_Shapes = Mapping[str, tuple[int, ...]]


def made_up_llama(folder: Path, layers: int) -> Path:
    """Writes a model in the shape of Llama-3.2-1B. It has 2.1 GB with 16 layers."""
    config = _config(2048, 8192, layers, heads=32, kv_heads=8)
    return _write(folder, config, _feed_forward("mlp", config))


def many_experts(folder: Path) -> Path:
    """A Qwen3 mixture with as many tensors as a model of a trillion parameters: 140,000."""
    config = _config(128, 16, 61, heads=8, kv_heads=8) | {
        "architectures": ["Qwen3MoeForCausalLM"],
        "model_type": "qwen3_moe",
        "head_dim": 16,
        "num_experts": 768,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 16,
    }
    rest: dict[str, tuple[int, ...]] = {
        "mlp.gate": (768, 128),
        "self_attn.q_norm": (16,),
        "self_attn.k_norm": (16,),
    }
    for expert in range(768):
        rest |= _feed_forward(f"mlp.experts.{expert}", config)
    return _write(folder, config, rest)


def _config(hidden: int, inner: int, layers: int, *, heads: int, kv_heads: int) -> dict[str, Any]:
    small: dict[str, Any] = json.loads(
        (paths.model_folder(paths.CHAT_MODEL) / "config.json").read_text()
    )
    return small | {
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
    }


def _feed_forward(name: str, config: Mapping[str, Any]) -> _Shapes:
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    return {
        f"{name}.gate_proj": (inner, hidden),
        f"{name}.up_proj": (inner, hidden),
        f"{name}.down_proj": (hidden, inner),
    }


def _write(folder: Path, config: Mapping[str, Any], rest_of_layer: _Shapes) -> Path:
    """Writes a checkpoint with one file for each layer."""
    small = paths.model_folder(paths.CHAT_MODEL)
    shutil.copytree(small, folder, ignore=shutil.ignore_patterns("*.safetensors", ".*"))
    (folder / "config.json").write_text(json.dumps(config))
    hidden = config["hidden_size"]
    kv = hidden // config["num_attention_heads"] * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (hidden,),
        "post_attention_layernorm": (hidden,),
        "self_attn.q_proj": (hidden, hidden),
        "self_attn.k_proj": (kv, hidden),
        "self_attn.v_proj": (kv, hidden),
        "self_attn.o_proj": (hidden, hidden),
        **rest_of_layer,
    }
    parts = [
        {f"layers.{n}.{name}": shape for name, shape in layer.items()}
        for n in range(config["num_hidden_layers"])
    ]
    parts.append({"embed_tokens": (config["vocab_size"], hidden), "norm": (hidden,)})
    weights = RealWeights()
    index: dict[str, str] = {}
    for number, part in enumerate(parts, start=1):
        file = f"model-{number:05d}-of-{len(parts):05d}.safetensors"
        shapes = {f"model.{name}.weight": shape for name, shape in part.items()}
        with (folder / file).open("wb") as target:
            target.write(write_header((name, "BF16", shape) for name, shape in shapes.items()))
            target.write(weights.take(sum(map(math.prod, shapes.values()))))
        index |= dict.fromkeys(shapes, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": index}))
    return folder
