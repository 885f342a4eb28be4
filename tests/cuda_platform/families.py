"""Tiny random checkpoints with the layouts of popular releases.

A name is an architecture, and after a slash a quantization. Layers are wide enough for the
kernels that vLLM picks for the real models, since the choice of kernel decides the layout.
"""

import functools
import json
import re
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from tests.support.checkpoints import write_config_and_tokenizer

TOKENS = {"vocab_size": 320, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
WIDTHS = TOKENS | {"hidden_size": 512, "intermediate_size": 512, "max_position_embeddings": 2048}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 128}
DENSE = WIDTHS | HEADS | {"num_hidden_layers": 2}
ROUTING = {"moe_intermediate_size": 256, "num_experts_per_tok": 2}
LATENT = WIDTHS | ROUTING | {
    "num_hidden_layers": 2, "first_k_dense_replace": 1, "n_routed_experts": 4, "n_group": 1,
    "topk_group": 1, "topk_method": "noaux_tc", "scoring_func": "sigmoid", "q_lora_rank": 128,
    "num_attention_heads": 16, "num_key_value_heads": 16, "num_nextn_predict_layers": 1,
}  # fmt: skip
DELTA_NET = {
    "layer_types": ["linear_attention", "full_attention"], "head_dim": 256,
    "linear_num_key_heads": 2, "linear_num_value_heads": 4,
}  # fmt: skip
EYES = {
    "depth": 1, "hidden_size": 256, "intermediate_size": 256, "num_heads": 4,
    "out_hidden_size": 512, "num_position_embeddings": 64,
}  # fmt: skip
SIGLIP = {
    "num_hidden_layers": 1, "hidden_size": 256, "intermediate_size": 256, "num_attention_heads": 4,
    "image_size": 56, "patch_size": 14, "vision_use_head": False,
}  # fmt: skip
MROPE = {"rope_type": "default", "mrope_section": [24, 20, 20], "mrope_interleaved": True}
ARCHITECTURES = {
    "llama": DENSE,
    "qwen3": DENSE | {"tie_word_embeddings": True},
    "mixtral": DENSE | {"num_local_experts": 4},
    "qwen3_moe": DENSE | ROUTING | {"num_experts": 4},
    "deepseek_v3": LATENT,
    "deepseek_v32": LATENT,
    "qwen3_next": DENSE | ROUTING | DELTA_NET | {"num_experts": 4},
    "nemotron_h": WIDTHS | HEADS | {
        "hybrid_override_pattern": "M*-", "mamba_num_heads": 16, "n_groups": 2,
    },
    "qwen3_5": {"text_config": DENSE | DELTA_NET, "vision_config": EYES},
    "qwen3_vl": {
        "text_config": DENSE | {"rope_parameters": MROPE | {"rope_theta": 5e6}},
        "vision_config": EYES | {"deepstack_visual_indexes": [0]},
    },
    "gemma3": {"text_config": DENSE, "vision_config": SIGLIP, "mm_tokens_per_image": 4},
    # The real model's width, on which the padding of its experts depends.
    "gpt_oss": DENSE | {
        "hidden_size": 2880, "intermediate_size": 32, "num_hidden_layers": 1, "head_dim": 64,
        "num_local_experts": 2, "num_experts_per_tok": 2, "max_position_embeddings": 131072,
    },
}  # fmt: skip
QWEN_MEDIA_TOKENS = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
QWEN_MEDIA = {
    "processor_class": "Qwen3VLProcessor", "patch_size": 16, "merge_size": 2,
    "temporal_patch_size": 2, "size": {"shortest_edge": 4096, "longest_edge": 65536},
}  # fmt: skip


def noise(*shape, dtype=torch.float32):
    if dtype.is_floating_point:
        return (torch.rand(shape) + 0.5).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max, shape, dtype=dtype)


e4m3 = functools.partial(noise, dtype=torch.float8_e4m3fn)
bf16 = functools.partial(noise, dtype=torch.bfloat16)
words = functools.partial(noise, dtype=torch.int32)
nibbles = functools.partial(noise, dtype=torch.uint8)


def tensor_scaled(rows, columns):
    return {"weight": e4m3(rows, columns), "weight_scale": noise(), "input_scale": noise()}


def gptq(rows, columns):
    return {
        "qweight": words(columns // 8, rows),
        "qzeros": torch.full((columns // 128, rows // 8), 0x77777777, dtype=torch.int32),
        "scales": bf16(columns // 128, rows),
        "g_idx": torch.arange(columns, dtype=torch.int32) // 128,
    }


def compressed(form, weights, activations=None):
    scheme = {"targets": ["Linear"], "weights": weights, "input_activations": activations}
    return {
        "quant_method": "compressed-tensors",
        "format": form,
        "config_groups": {"group_0": scheme},
        "ignore": ["lm_head", "re:.*mlp.gate$"],
    }


def eight_bits(kind):
    weights = {"num_bits": 8, "type": kind, "strategy": "channel"}
    return compressed(
        f"{kind}-quantized", weights, weights | {"strategy": "token", "dynamic": True}
    )


INT4 = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 128}
FP4 = {"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16}
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}
MODELOPT = {"quant_method": "modelopt"}
# What config.json says, and the tensors that stand for a matrix of r rows and c columns.
QUANTIZATIONS = {
    "fp8": ({"quant_method": "fp8", "activation_scheme": "static"}, tensor_scaled),
    "fp8-blocks": (
        {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]},
        lambda r, c: {"weight": e4m3(r, c), "weight_scale_inv": noise(-(-r // 128), c // 128)},
    ),
    "ct-fp8": (
        eight_bits("float"),
        lambda r, c: {"weight": e4m3(r, c), "weight_scale": bf16(r, 1)},
    ),
    "ct-int8": (
        eight_bits("int"),
        lambda r, c: {"weight": noise(r, c, dtype=torch.int8), "weight_scale": bf16(r, 1)},
    ),
    "ct-w4a16": (
        compressed("pack-quantized", INT4),
        lambda r, c: {"weight_packed": words(r, c // 8), "weight_scale": bf16(r, c // 128),
                      "weight_shape": torch.tensor([r, c])},
    ),
    "ct-nvfp4": (
        compressed("nvfp4-pack-quantized", FP4, FP4 | {"dynamic": "local"}),
        lambda r, c: {"weight_packed": nibbles(r, c // 2), "weight_scale": e4m3(r, c // 16),
                      "weight_global_scale": noise(1), "input_global_scale": noise(1)},
    ),
    "awq": (
        {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True,
         "version": "gemm"},
        lambda r, c: {"qweight": words(c, r // 8), "qzeros": words(c // 128, r // 8),
                      "scales": bf16(c // 128, r)},
    ),
    "gptq": (GPTQ, gptq),
    "gptq-biases": (GPTQ, gptq),
    "modelopt-fp8": (MODELOPT | {"quant_algo": "FP8"}, tensor_scaled),
    "modelopt-nvfp4": (
        MODELOPT | {"quant_algo": "NVFP4", "group_size": 16},
        lambda r, c: {"weight": nibbles(r, c // 2), "weight_scale": e4m3(r, c // 16),
                      "weight_scale_2": noise(), "input_scale": noise()},
    ),
}  # fmt: skip


@functools.cache
def unquantized(architecture, **changes):
    import transformers

    settings = ARCHITECTURES[architecture] | changes
    kind = "ImageTextToText" if "vision_config" in settings else "CausalLM"
    config = transformers.AutoConfig.for_model(architecture, **settings)
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{kind}").from_config(config, dtype=torch.bfloat16)
    for parameter in model.parameters():
        if parameter.dim() == 1:  # constant norms and biases would hide a wrong slice
            parameter.data += torch.randn_like(parameter) / 10
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tensors = {n: t.clone() for n, t in load_file(Path(folder, "model.safetensors")).items()}
        return json.loads(Path(folder, "config.json").read_text()), tensors


def with_mtp_layer(architecture, tensors):
    """Returns `tensors` with a multi-token prediction layer, which transformers does not write.

    The layer is a copy of the last one, with a few tensors that connect it to the model.
    """
    last = {n: t for n, t in tensors.items() if n.startswith("model.layers.1.")}
    if architecture == "qwen3_next":
        layer, norms = "mtp.layers.0.", ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
        joints = {"mtp.fc.weight": bf16(512, 1024)} | {f"mtp.{n}.weight": bf16(512) for n in norms}
    else:
        layer = "model.layers.2."
        shapes = dict.fromkeys(("enorm", "hnorm", "shared_head.norm"), (512,))
        shapes |= dict.fromkeys(("embed_tokens", "shared_head.head"), (320, 512))
        shapes["eh_proj"] = (512, 1024)
        joints = {f"{layer}{name}.weight": bf16(*shape) for name, shape in shapes.items()}
    copied = {n.replace("model.layers.1.", layer): t.flip(0) for n, t in last.items()}
    return tensors | copied | joints


def quantized(tensors, method):
    stand_for = QUANTIZATIONS[method][1]
    for name, tensor in tensors.items():
        is_matrix = tensor.dim() == 2 and min(tensor.shape) >= 128
        if not is_matrix or not re.search(r"(?<!eh)_proj", name) or "visual" in name:
            yield name, tensor
            continue
        parts = stand_for(*tensor.shape)
        if method == "gptq-biases" and ".experts." in name:
            parts["bias"] = bf16(len(tensor))
        yield from ((name.removesuffix("weight") + part, t) for part, t in parts.items())


def left_alone(section, tensors):
    """Returns the config entry in which a method lists the layers that stay in 16 bits."""
    routers = [name.removesuffix(".weight") for name in tensors if name.endswith(".gate.weight")]
    if section["quant_method"] == "awq" and any("visual" in name for name in tensors):
        return {"modules_to_not_convert": ["visual", "in_proj_a", "in_proj_b"]}
    key = {"fp8": "modules_to_not_convert", "modelopt": "ignore"}.get(section["quant_method"])
    return {key: ["lm_head", *routers]} if key else {}


def as_mxfp4(config, tensors):
    spared = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "model.embed_tokens"]
    method = {"quant_method": "mxfp4", "modules_to_not_convert": [*spared, "lm_head"]}
    tensors = {name: tensor for name, tensor in tensors.items() if ".experts." not in name}
    for name, rows in (("gate_up_proj", 5760), ("down_proj", 2880)):
        parts = {"blocks": nibbles(2, rows, 90, 16), "scales": nibbles(2, rows, 90)}
        for part, tensor in (parts | {"bias": bf16(2, rows)}).items():
            tensors[f"model.layers.0.mlp.experts.{name}_{part}"] = tensor
    return config | {"intermediate_size": 2880, "quantization_config": method}, tensors


def write_processors(architecture, folder):
    def write(name, fields):
        file = folder / f"{name}_config.json"
        file.write_text(
            json.dumps((json.loads(file.read_text()) if file.exists() else {}) | fields)
        )

    if architecture == "gemma3":
        marks = {"boi_token": "<boi>", "eoi_token": "<eoi>", "image_token": "<image>"}
        write("tokenizer", {"extra_special_tokens": marks})
        write("preprocessor", {"image_processor_type": "Gemma3ImageProcessor"})
        write("preprocessor", {"size": {"height": 56, "width": 56}})
        write("processor", {"processor_class": "Gemma3Processor", "image_seq_length": 4})
    else:
        write("tokenizer", {"additional_special_tokens": QWEN_MEDIA_TOKENS})
        write("preprocessor", QWEN_MEDIA | {"image_processor_type": "Qwen2VLImageProcessorFast"})
        write("video_preprocessor", QWEN_MEDIA | {"video_processor_type": "Qwen3VLVideoProcessor"})


def write_family(name: str, folder: Path) -> Path:
    architecture, _, method = name.partition("/")
    odd = {"moe_intermediate_size": 384} if architecture.endswith("_384") else {}
    config, tensors = unquantized(architecture.removesuffix("_384"), **odd)
    torch.manual_seed(1)
    if architecture in ("deepseek_v3", "deepseek_v32", "qwen3_next"):
        tensors = with_mtp_layer(architecture, tensors)
    if method == "mxfp4":
        config, tensors = as_mxfp4(config, tensors)
    elif method:
        section = QUANTIZATIONS[method][0]
        config = config | {"quantization_config": section | left_alone(section, tensors)}
        tensors = dict(quantized(tensors, method))
    if architecture == "gemma3":  # as its releases name them
        tensors = {
            n.replace("vision_tower.", "vision_tower.vision_model."): t for n, t in tensors.items()
        }
    write_config_and_tokenizer(folder, {"vocab_size": TOKENS["vocab_size"]} | config)
    if "vision_config" in config:
        write_processors(architecture, folder)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder
