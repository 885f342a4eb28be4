"""Tiny random checkpoints in the Hugging Face layout. Needs only numpy and safetensors."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}assistant:{% endif %}"
)
LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,  # replicated at TP 4 and 8
    "head_dim": 32,  # the smallest that vLLM's CPU attention takes
    "vocab_size": 300,  # vLLM pads it to 320
    "max_position_embeddings": 512,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-5,
    "tie_word_embeddings": False,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "torch_dtype": "float32",
}


def tiny_llama(folder: Path, *, seed=0, files=1, **config_changes) -> Path:
    """Writes a 1.7 MB Llama that splits by 1, 2, 4 and 8 and answers in printable ASCII.

    Keyword arguments change the config, and the tensors follow. `files` above 1 adds an index.
    """
    config = LLAMA | config_changes
    return write_checkpoint(folder, config, llama_tensors(config, seed), files=files)


def llama_tensors(config=LLAMA, seed=0) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    dtype = np.float16 if config.get("torch_dtype") == "float16" else np.float32
    tensors = {}
    for name, shape in llama_shapes(config).items():
        values = random.standard_normal(shape, dtype=np.float32)
        tensors[name] = (1 + values / 10 if len(shape) == 1 else values / 5).astype(dtype)
    if "lm_head.weight" in tensors:
        # Special tokens never win, so an answer is text and as long as was asked for.
        tensors["lm_head.weight"][:3] = 0
    return tensors


def llama_shapes(config) -> dict[str, tuple[int, ...]]:
    hidden, inner = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    keys = config["num_key_value_heads"] * config["head_dim"]
    layer = {
        "input_layernorm": (hidden,),
        "self_attn.q_proj": (queries, hidden),
        "self_attn.k_proj": (keys, hidden),
        "self_attn.v_proj": (keys, hidden),
        "self_attn.o_proj": (hidden, queries),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], hidden)}
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}.weight": shape for name, shape in layer.items()}
    shapes["model.norm.weight"] = (hidden,)
    if not config["tie_word_embeddings"]:
        shapes["lm_head.weight"] = (config["vocab_size"], hidden)
    return shapes


def write_checkpoint(folder: Path, config, tensors, *, files=1) -> Path:
    write_config_and_tokenizer(folder, config)
    if files == 1:
        save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
        return folder
    weight_map = {
        name: f"model-{index * files // len(tensors) + 1:05d}-of-{files:05d}.safetensors"
        for index, name in enumerate(tensors)
    }
    for file in set(weight_map.values()):
        part = {name: tensors[name] for name in tensors if weight_map[name] == file}
        save_file(part, folder / file, metadata={"format": "pt"})
    _write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": weight_map})
    return folder


def write_config_and_tokenizer(folder: Path, config) -> None:
    """Writes config.json and a tokenizer that has one token for each ASCII character.

    The tokenizer's other ids decode to short words.
    """
    folder.mkdir(parents=True, exist_ok=True)
    specials = ["<s>", "</s>", "<unk>"]
    tokens = [*specials, "\n", *map(chr, range(32, 127))]
    tokens += [f" w{index}" for index in range(len(tokens), config["vocab_size"])]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True, **flags}
            for index, token in enumerate(specials)
        ],
        "decoder": {"type": "Fuse"},
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "merges": [],
        },
    }
    tokenizer_config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "unk_token": "<unk>",
        "chat_template": CHAT_TEMPLATE,
    }
    _write_json(folder / "config.json", config)
    _write_json(folder / "tokenizer.json", tokenizer)
    _write_json(folder / "tokenizer_config.json", tokenizer_config)


def tiny_lora(folder: Path, *, seed=1, rank=8, config=LLAMA) -> Path:
    """Writes a PEFT adapter for `tiny_llama`, strong enough to change its answers."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    targets = ["q_proj", "v_proj"]
    tensors = {}
    for name, shape in llama_shapes(config).items():
        layer = name.removesuffix(".weight")
        if layer.endswith(tuple(targets)):
            for half, size in (("A", (rank, shape[1])), ("B", (shape[0], rank))):
                values = random.standard_normal(size, dtype=np.float32) / 2
                tensors[f"base_model.model.{layer}.lora_{half}.weight"] = values
    save_file(tensors, folder / "adapter_model.safetensors")
    settings = {"peft_type": "LORA", "r": rank, "lora_alpha": rank, "target_modules": targets}
    _write_json(folder / "adapter_config.json", settings | {"bias": "none"})
    return folder


def _write_json(path: Path, value) -> None:
    path.write_text(json.dumps(value, indent=1))
