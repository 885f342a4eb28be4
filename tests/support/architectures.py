"""Tiny random checkpoints of other architectures, and quantized ones, for the model matrix."""

import json
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from tests.support.checkpoints import LLAMA, llama_tensors, write_config_and_tokenizer

_SMALL = {
    "vocab_size": 300,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
    "initializer_range": 0.2,
}
_DECODER = _SMALL | {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "max_position_embeddings": 128,
}
_HEADS = _DECODER | {"head_dim": 32}
_EXPERTS = {"moe_intermediate_size": 128, "num_experts_per_tok": 2}
CONFIGS = {
    "llama": _HEADS,
    "qwen2": _DECODER | {"tie_word_embeddings": True},
    "qwen3": _HEADS,
    "mistral": _HEADS | {"sliding_window": 32},
    "gemma2": _HEADS,
    "gemma3_text": _HEADS,
    "phi3": _DECODER | {"num_key_value_heads": 2, "original_max_position_embeddings": 128},
    "gpt2": _SMALL | {"n_embd": 128, "n_head": 4, "n_layer": 2, "n_positions": 128},
    "qwen3_moe": _HEADS | _EXPERTS | {"num_experts": 4},
    "deepseek_v2": _DECODER
    | _EXPERTS
    | {
        "num_key_value_heads": 4,
        "n_routed_experts": 4,
        "n_shared_experts": 1,
        "first_k_dense_replace": 1,
        "n_group": 1,
        "topk_group": 1,
        "q_lora_rank": 64,
        # vLLM's CPU kernel for latent attention has only DeepSeek's own sizes.
        "kv_lora_rank": 512,
        "qk_rope_head_dim": 64,
        "qk_nope_head_dim": 128,
        "v_head_dim": 128,
    },
}


def from_transformers(model_type: str, folder: Path, **changes) -> Path:
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(model_type, **CONFIGS[model_type] | changes)
    )
    for parameter in model.parameters():
        if parameter.dim() == 1:  # constant norms and biases would hide a wrong slice
            parameter.data += torch.randn_like(parameter) / 10
    if "gemma" in model_type:  # it scales its embeddings up, and would only echo its last token
        model.get_input_embeddings().weight.data /= 20
    write_config_and_tokenizer(folder, _SMALL)
    model.save_pretrained(folder)
    return folder


_GROUP = 32


def _fp8(weight):
    scale = weight.float().abs().max() / 448
    return {"weight": (weight / scale).to(torch.float8_e4m3fn), "weight_scale": scale}


def _fp8_blocks(weight):
    rows, columns = weight.shape
    scales = (1 + torch.rand(rows // 128, columns // 128)) / 448
    spread = scales.repeat_interleave(128, 0).repeat_interleave(128, 1)
    return {"weight": (weight / spread).to(torch.float8_e4m3fn), "weight_scale_inv": scales}


def _int4(weight, *, packed_axis):
    """Returns random packed 4-bit tensors for `weight`'s shape. Any bits are valid weights."""
    outputs, inputs = weight.shape
    shape = (inputs // 8, outputs) if packed_axis == 0 else (inputs, outputs // 8)
    return {
        "qweight": torch.randint(-(2**31), 2**31, shape, dtype=torch.int32),
        "qzeros": torch.full((inputs // _GROUP, outputs // 8), 0x77777777, dtype=torch.int32),
        "scales": ((1 + torch.rand(inputs // _GROUP, outputs)) / 40).bfloat16(),
    }


def _gptq(weight):
    groups = torch.arange(weight.shape[1], dtype=torch.int32) // _GROUP
    return _int4(weight, packed_axis=0) | {"g_idx": groups}


def _compressed_int4(weight):
    outputs, inputs = weight.shape
    return {
        "weight_packed": torch.randint(-(2**31), 2**31, (outputs, inputs // 8), dtype=torch.int32),
        "weight_scale": ((1 + torch.rand(outputs, inputs // _GROUP)) / 40).bfloat16(),
        "weight_shape": torch.tensor(weight.shape),
    }


_GROUPED = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": _GROUP}
_COMPRESSED = {
    "quant_method": "compressed-tensors",
    "format": "pack-quantized",
    "ignore": ["lm_head"],
    "config_groups": {"all": {"targets": ["Linear"], "weights": _GROUPED}},
}
_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic"}
_INT4 = {"bits": 4, "group_size": _GROUP}
QUANTIZATIONS = {
    "fp8": (_fp8, _FP8),
    "fp8_blocks": (_fp8_blocks, _FP8 | {"weight_block_size": [128, 128]}),
    "awq": (
        partial(_int4, packed_axis=1),
        _INT4 | {"quant_method": "awq", "zero_point": True, "version": "gemm"},
    ),
    "compressed_int4": (_compressed_int4, _COMPRESSED),
    "gptq": (_gptq, _INT4 | {"quant_method": "gptq", "desc_act": False, "sym": True}),
}


def quantized_llama(method: str, folder: Path) -> Path:
    quantize, quantization_config = QUANTIZATIONS[method]
    config = LLAMA | {"num_key_value_heads": 8, "torch_dtype": "bfloat16"}
    torch.manual_seed(0)
    weights = {name: torch.tensor(each).bfloat16() for name, each in llama_tensors(config).items()}
    config |= {"quantization_config": quantization_config}
    return _write_quantized(folder, config, weights, quantize)


def fp8_experts(folder: Path) -> Path:
    """Writes an FP8 mixture of experts, laid out like DeepSeek-V3's and Qwen3's FP8 releases."""
    quantize, quantization_config = QUANTIZATIONS["fp8_blocks"]
    sizes = {"moe_intermediate_size": 256, "head_dim": 128, "num_key_value_heads": 2}
    from_transformers("qwen3_moe", folder, **sizes)
    tensors = {name: t.bfloat16() for name, t in load_file(folder / "model.safetensors").items()}
    config = json.loads((folder / "config.json").read_text())
    routers = {"modules_to_not_convert": [f"model.layers.{layer}.mlp.gate" for layer in (0, 1)]}
    config |= {"dtype": "bfloat16", "quantization_config": quantization_config | routers}
    return _write_quantized(folder, config, tensors, quantize)


def _write_quantized(folder, config, weights, quantize):
    tensors = {}
    for name, weight in weights.items():
        parts = quantize(weight) if "_proj" in name else {"weight": weight}
        tensors |= {name.replace("weight", part): tensor for part, tensor in parts.items()}
    write_config_and_tokenizer(folder, config)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


BUILDERS = {
    **{name: partial(from_transformers, name) for name in CONFIGS},
    **{name: partial(quantized_llama, name) for name in QUANTIZATIONS},
    "fp8_experts": fp8_experts,
}
