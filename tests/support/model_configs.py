"""The configs of popular models, and checkpoints of their size as sparse files."""

import json
import math
import struct


def config(architecture, model_type, layers, hidden, heads, kv_heads, head_size, length, **more):
    return {
        "architectures": [architecture],
        "model_type": model_type,
        "dtype": "bfloat16",
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": head_size,
        "max_position_embeddings": length,
        "vocab_size": 131072,
        **more,
    }


LATENT = {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "moe_intermediate_size": 2048}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32768}
QWEN3_8B = config("Qwen3ForCausalLM", "qwen3", 36, 4096, 32, 8, 128, 40960)
QWEN3_32B = config("Qwen3ForCausalLM", "qwen3", 64, 5120, 64, 8, 128, 40960)
QWEN3_NEXT = config("Qwen3NextForCausalLM", "qwen3_next", 48, 2048, 16, 2, 256, 262144)
KIMI_K2 = config("DeepseekV3ForCausalLM", "kimi_k2", 61, 7168, 64, 64, 112, 262144, **LATENT)
GLM_5 = config("GlmMoeDsaForCausalLM", "glm_moe_dsa", 78, 6144, 64, 64, 192, 1 << 20, **LATENT)
NEMOTRON_H = config("NemotronHForCausalLM", "nemotron_h", 52, 2688, 32, 2, 128, 1 << 20)
NEMOTRON_PATTERN = "MEMEM*E" * 5 + "MEMEMEM*EMEMEMEME"
GEMMA_4 = {
    "architectures": ["Gemma4ForConditionalGeneration"],
    "text_config": config("Gemma4ForCausalLM", "gemma4_text", 60, 5376, 32, 16, 256, 262144)
    | {"global_head_dim": 512, "num_global_key_value_heads": 4, "attention_k_eq_v": True}
    | {
        "sliding_window": 1024,
        "layer_types": ([*5 * ["sliding_attention"], "full_attention"]) * 10,
    },
    "quantization_config": {
        "quant_method": "modelopt",
        "quant_algo": "NVFP4",
        "kv_cache_scheme": {"dynamic": False, "num_bits": 8, "type": "float"},
    },
}


def sparse_checkpoint(folder, model_config, gigabytes):
    """Writes a checkpoint whose weights are a sparse file, which takes no disk space.

    `gigabytes` is one number, or the size of each tensor by its name.
    """
    if not isinstance(gigabytes, dict):
        gigabytes = {"model.layers.0.mlp.up_proj.weight": gigabytes}
    header, end = {}, 0
    for name, size in gigabytes.items():
        shape = [round(size * 500_000), 1000]
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(model_config))
    (folder / "tokenizer.json").write_text("{}")
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(file.tell() + end)
    return folder
