"""What only the slicer can see to be wrong. Nothing is published in any of these cases."""

import json

import numpy as np
import pytest

from shardlift.errors import ShardliftError
from tests.support.checkpoints import LLAMA, llama_tensors, tiny_llama, write_checkpoint
from tests.support.slicing import cut, files_in


def refusal(slicer, source, artifact, *degrees, **options):
    with pytest.raises(ShardliftError) as raised:
        cut(slicer, source, artifact, *degrees, **options)
    assert files_in(artifact) == []
    assert not raised.value.transient
    return raised.value


@pytest.mark.parametrize(
    "name",
    [
        "lm_head.weight",
        "model.layers.1.mlp.down_proj.weight",
        "model.layers.0.self_attn.k_proj.weight",  # vLLM alone would serve this one
    ],
)
def test_a_missing_tensor_is_named(slicer, tmp_path, name):
    tensors = llama_tensors()
    del tensors[name]
    error = refusal(slicer, write_checkpoint(tmp_path / "m", LLAMA, tensors), tmp_path / "a", 2)
    assert error.reason == "BrokenCheckpoint"
    assert name in str(error)


def test_a_fault_in_a_later_stage_takes_back_the_earlier_ones(slicer, tmp_path):
    tensors = llama_tensors()
    del tensors["model.norm.weight"]
    source = write_checkpoint(tmp_path / "m", LLAMA, tensors)
    assert "model.norm.weight" in str(refusal(slicer, source, tmp_path / "a", 1, pipeline=2))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("model.layers.1.mlp.up_proj.weight", (128, 128)),
        ("model.layers.1.mlp.up_proj.weight", (512, 128)),  # each rank finds its slice in this
        ("model.layers.2.input_layernorm.weight", (128,)),
        ("model.layers.1.mlp.up_proj.weight_scale", (1,)),
    ],
    ids=["too small", "too large", "unexpected", "quantized"],
)
def test_a_tensor_that_the_config_does_not_describe_is_named(slicer, tmp_path, name, shape):
    tensors = llama_tensors() | {name: np.ones(shape, np.float32)}
    error = refusal(slicer, write_checkpoint(tmp_path / "m", LLAMA, tensors), tmp_path / "a", 2)
    assert error.reason == "BrokenCheckpoint"
    assert name in str(error)


def test_an_unknown_architecture_is_named(slicer, tmp_path):
    source = tiny_llama(tmp_path / "m", architectures=["AlpacaForCausalLM"], model_type="alpaca")
    error = refusal(slicer, source, tmp_path / "a", 1)
    assert error.reason == "UnsupportedModel"
    assert "alpaca" in str(error).lower()


def test_a_quantization_that_no_device_has_is_refused_by_name(slicer, tmp_path):
    source = tiny_llama(tmp_path / "m", quantization_config={"quant_method": "bitsandbytes"})
    error = refusal(slicer, source, tmp_path / "a", 1)
    assert error.reason == "UnsupportedModel"
    assert "bitsandbytes on any device" in str(error)


def test_mtp_is_refused_for_a_model_that_has_none(slicer, llama, tmp_path):
    error = refusal(
        slicer, llama, tmp_path, 1, layout_args=['--speculative-config={"method":"mtp"}']
    )
    assert error.reason == "InvalidArguments"
    assert "no MTP layers" in str(error)


def test_a_module_that_the_engine_lacks_is_named(pinned_slicer, tmp_path):
    source = custom_model(tmp_path / "m", "__import__('absent_vision')")
    error = refusal(pinned_slicer, source, tmp_path / "a", 1, trust_remote_code=True)
    assert error.reason == "EngineIncomplete"
    assert "absent_vision" in str(error)


def test_torchvision_is_named_where_vllm_says_only_to_check_the_logs(pinned_slicer, tmp_path):
    source = tiny_llama(tmp_path / "m", architectures=["InternVLChatModel"])
    assert "module torchvision" in str(refusal(pinned_slicer, source, tmp_path / "a", 1))


@pytest.mark.parametrize(
    ("fault", "reason"), [("MemoryError", "SlicerOutOfMemory"), ("TimeoutError", "SlicingFailed")]
)
def test_a_failure_that_is_not_the_models_can_be_retried(pinned_slicer, tmp_path, fault, reason):
    source = custom_model(tmp_path / "m", f"raise {fault}")
    with pytest.raises(ShardliftError) as raised:
        cut(pinned_slicer, source, tmp_path / "a", 1, trust_remote_code=True)
    assert (raised.value.reason, raised.value.transient) == (reason, True)
    assert files_in(tmp_path / "a") == []


def custom_model(folder, statement):
    """Writes a model whose remote code runs this statement."""
    tiny_llama(folder, model_type="custom_llama", auto_map={"AutoConfig": "custom.CustomConfig"})
    (folder / "custom.py").write_text(
        "from transformers import LlamaConfig\n"
        f"{statement}\n"
        "class CustomConfig(LlamaConfig):\n"
        "    model_type = 'custom_llama'\n"
    )
    return folder


def test_a_models_own_code_runs_and_travels_only_when_trusted(pinned_slicer, tmp_path):
    ran = tmp_path / "ran"
    source = custom_model(tmp_path / "m", f"open({json.dumps(str(ran))}, 'w').close()")
    assert refusal(pinned_slicer, source, tmp_path / "a", 1).reason == "RemoteCodeNeeded"
    assert not ran.exists()

    cut(pinned_slicer, source, tmp_path / "a", 1, trust_remote_code=True)
    assert ran.exists()
    assert "tp1/custom.py" in files_in(tmp_path / "a")
