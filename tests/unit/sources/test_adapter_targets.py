"""Adapters that vLLM would load, and then apply in part or not at all."""

from collections import OrderedDict

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import load_file, save

from tests.support.checkpoints import llama_tensors, tiny_lora
from tests.support.tiny_artifact import write_tiny_artifact

WEIGHTS = "adapter_model.safetensors"
USUAL = "base_model.model.model."
TOWER = "vision_tower.encoder.layers.0.self_attn.q_proj"


@pytest.fixture
def lora(folder, tmp_path):
    return folder(tiny_lora(tmp_path / "lora"))


def renamed(lora, old, new):
    tensors = {k.replace(old, new): v for k, v in load_file(lora.path / WEIGHTS).items()}
    return {"a": lora.write({WEIGHTS: save(tensors)}).path}


def with_module(lora, module, inputs=128, outputs=128, value=1.0):
    halves = {"A": np.ones((8, inputs)), "B": np.full((outputs, 8), value)}
    added = {f"base_model.model.{module}.lora_{k}.weight": v for k, v in halves.items()}
    return {"a": lora.write({WEIGHTS: save(load_file(lora.path / WEIGHTS) | added)}).path}


@pytest.fixture
def multimodal(llama):
    tensors = {f"language_model.{name}": tensor for name, tensor in llama_tensors().items()}
    tensors[f"{TOWER}.weight"] = np.ones((128, 128), np.float32)
    config = {"vision_config": {"hidden_size": 128}}
    return llama.write({"config.json": config, "model.safetensors": save(tensors)})


@pytest.mark.parametrize("is_artifact", [False, True])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (USUAL, "base_model.model._orig_mod.model."),
        (USUAL, f"_orig_mod.{USUAL}"),
        (USUAL, f"module.{USUAL}"),
        (USUAL, f"{USUAL}language_model."),
        (USUAL, f"{USUAL}model."),
        (USUAL, "base_model.model."),
        ("layers.1.", "layers.1._checkpoint_wrapped_module."),
        (f"{USUAL}layers.1.self_attn.v", "base_model.model.layers.1.self_attn.v"),
    ],
)
def test_tensors_under_another_prefix_are_named(
    llama, lora, folder, tmp_path, old, new, is_artifact
):
    base = folder(write_tiny_artifact(tmp_path / "shards", degrees=[1])) if is_artifact else llama
    message = base.refusal(adapters=renamed(lora, old, new))
    assert message.startswith(f"InvalidAdapter: The adapter {lora.path}")
    assert new.removeprefix("base_model.model.") in message
    assert "to no effect" in message


@pytest.mark.parametrize(
    "module",
    [
        "model.layers.0.attention.q_proj",
        "model.layers.0.mlp.q_proj",
        "model.layers.0.self_attn.q_proj.base_layer",
        "model.layers.0.moe.experts.0.up_proj",
        "model.decoder.layers.0.self_attn.q_proj",
        "model.visual.merger.up_proj",
        "model.layers.0.mlp.experts.0.up_proj",
        "model.layers.0.input_layernorm",
        "model.layers.0.self_attn",
        "model.norm",
    ],
)
def test_one_module_that_the_model_lacks_is_named(llama, lora, module):
    adapters = with_module(lora, module, outputs=256)
    assert f"{module} to no effect" in llama.refusal(adapters=adapters)


def test_the_head_is_taken_only_under_its_own_name(llama, lora):
    assert llama.inspect(adapters=with_module(lora, "lm_head", outputs=300)).adapter_sources
    adapters = with_module(lora, "model.lm_head", outputs=300)
    assert "model.lm_head to no effect" in llama.refusal(adapters=adapters)


@pytest.mark.parametrize("prefix", ["model.", f"base_model.model.{USUAL}"])
def test_pefts_own_prefix_may_be_absent_or_repeated(llama, lora, prefix):
    assert llama.inspect(adapters=renamed(lora, USUAL, prefix)).adapter_sources


def test_an_embedder_takes_an_adapter_of_the_model_without_its_head(llama, lora):
    adapters = renamed(lora, USUAL, "base_model.model.")
    assert llama.inspect(adapters=adapters, task="Embed").adapter_sources


@pytest.mark.parametrize("prefix", ["model.", "model.language_model.", "language_model.model."])
def test_a_multimodal_model_takes_each_name_of_its_language_model(multimodal, lora, prefix):
    adapters = renamed(lora, USUAL, f"base_model.model.{prefix}")
    assert multimodal.inspect(adapters=adapters).adapter_sources


def test_a_trained_encoder_needs_vllms_argument_for_it(multimodal, lora):
    assert multimodal.inspect(adapters=with_module(lora, TOWER, value=0.0)).adapter_sources
    adapters, flag = with_module(lora, TOWER), "--enable-tower-connector-lora"
    assert f"{TOWER} to no effect. Add the engine argument {flag}" in multimodal.refusal(
        adapters=adapters
    )
    assert multimodal.inspect(flag, adapters=adapters).adapter_sources


def test_modules_that_the_engines_arguments_leave_out_are_named(llama, lora):
    flag, adapters = "--lora-target-modules", {"a": lora.path}
    assert "q_proj" in llama.refusal(flag, "o_proj", adapters=adapters)
    for fused in ("q_proj", "qkv_proj"):
        assert llama.inspect(flag, "o_proj", fused, adapters=adapters).adapter_sources


@pytest.mark.parametrize(
    ("alpha", "patterns"), [(0, {}), (0, {"o_proj": 8, "(": 8}), (8, {"[qv]_proj": 0})]
)
def test_an_adapter_that_is_scaled_by_zero_is_refused(llama, lora, alpha, patterns):
    lora.write({"adapter_config.json": {"lora_alpha": alpha, "alpha_pattern": patterns}})
    assert "lora_alpha is 0" in llama.refusal(adapters={"a": lora.path})
    lora.write({"adapter_config.json": {"alpha_pattern": {"layers.1.self_attn.v_proj": 8}}})
    assert llama.inspect(adapters={"a": lora.path}).adapter_sources


def filled(lora, part, value, dtype=torch.float32):
    saved = safetensors.torch.load((lora.path / WEIGHTS).read_bytes())
    tensors = {k: v.to(dtype) for k, v in saved.items()}
    changed = {k: torch.full_like(v, value) for k, v in tensors.items() if part in k}
    return {"a": lora.write({WEIGHTS: safetensors.torch.save(tensors | changed)}).path}


@pytest.mark.parametrize("half", ["lora_A", "lora_B"])
def test_an_adapter_is_refused_if_every_module_is_zero(llama, lora, half):
    assert llama.inspect(adapters=filled(lora, f"q_proj.{half}", 0)).adapter_sources
    assert "is zero in each of model.layers.0" in llama.refusal(adapters=filled(lora, half, 0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("value", [torch.nan, -torch.inf])
def test_an_adapter_whose_training_diverged_is_refused(llama, lora, value, dtype):
    assert llama.inspect(adapters=filled(lora, "lora_B", 60_000, dtype)).adapter_sources
    assert "NaN or infinite" in llama.refusal(adapters=filled(lora, "lora_B", value, dtype))


def test_an_adapter_of_only_the_layers_that_predict_further_tokens_is_refused(llama, lora):
    adapters = renamed(lora, USUAL, "base_model.model.mtp.")
    assert "to no effect. Train it on the language model" in llama.refusal(adapters=adapters)


@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_a_pickled_adapter_is_checked_too(llama, lora, kind):
    tensors = {k: torch.from_numpy(v) for k, v in load_file(lora.path / WEIGHTS).items()}
    adapters, file = {"a": lora.write({WEIGHTS: None}).path}, lora.path / "adapter_model.bin"
    torch.save(kind(tensors), file)
    assert llama.inspect(adapters=adapters).adapter_sources
    torch.save(kind({f"_orig_mod.{name}": each for name, each in tensors.items()}), file)
    assert "Remove _orig_mod. from the names" in llama.refusal(adapters=adapters)
