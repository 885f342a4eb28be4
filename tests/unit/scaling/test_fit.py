import pytest

from shardlift.contract.model import ModelFacts
from shardlift_operator.controller.plan.fit import check_fit
from shardlift_operator.controller.plan.footprint import GIB, GpuPlacement, cache_bytes

LLAMA_8B = ModelFacts(
    identity="x",
    architecture="LlamaForCausalLM",
    dtype="bfloat16",
    weight_bytes=15 * GIB,
    source_bytes=15 * GIB,
    layers=32,
    hidden_size=4096,
    attention_heads=32,
    kv_heads=8,
    head_size=128,
    max_length=131072,
    tensor_degrees=(1, 2, 4, 8, 16, 32),
)


def variant(**changes):
    return LLAMA_8B.model_copy(update=changes)


@pytest.mark.parametrize(
    ("model", "placement", "kibibytes"),
    [
        (LLAMA_8B, {}, 128),
        (LLAMA_8B, {"tensor": 8}, 16),
        (LLAMA_8B, {"tensor": 32}, 16),
        (LLAMA_8B, {"pipeline": 2, "context": 2}, 64),
        (LLAMA_8B, {"tensor": 16, "engine_args": ("-dcp", "2")}, 8),
        (LLAMA_8B, {"engine_args": ("--kv_cache_dtype=fp8_e4m3",)}, 64),
        (LLAMA_8B, {"generates": False}, 128),
        (variant(architecture="BertModel"), {"generates": False}, 0),
        (variant(dtype="float32"), {}, 256),
        (variant(latent_size=576), {}, 36),
        (variant(latent_size=576), {"tensor": 8}, 36),
        (variant(full_attention_layers=8), {}, 32),
        (variant(full_attention_layers=8, sliding_layers=24, sliding_window=1024), {}, 56),
    ],
)
def test_the_cache_of_a_token_follows_the_kind_of_attention(model, placement, kibibytes):
    assert cache_bytes(model, GpuPlacement(None, **placement), 4096) == kibibytes * 1024 * 4096


def test_what_does_not_fit_names_the_least_change_that_would():
    fit = check_fit(LLAMA_8B, GpuPlacement(24 * GIB))
    assert fit.reason == "MayNotFit"
    assert fit.message.endswith("Set parallelism.tensor: 2, or model.maxLength: 49664.")
    assert check_fit(LLAMA_8B, GpuPlacement(24 * GIB, tensor=2)).reason == "Fits"
    assert check_fit(LLAMA_8B, GpuPlacement(24 * GIB, max_length=49664)).reason == "Fits"
    assert check_fit(LLAMA_8B, GpuPlacement(24 * GIB, max_length=49920)).reason == "MayNotFit"


def test_weights_too_large_for_any_degree_get_other_advice():
    fit = check_fit(variant(weight_bytes=900 * GIB), GpuPlacement(16 * GIB))
    assert (fit.reason, fit.smallest_tensor_degree, fit.longest_length) == (
        "DoesNotFit",
        None,
        None,
    )
    assert "parallelism.pipeline" in fit.message


def test_replicas_and_requests_on_a_shared_gpu_are_counted():
    fit = check_fit(LLAMA_8B, GpuPlacement(80 * GIB, max_length=8192, fraction=0.33))
    assert (fit.replicas_per_gpu, fit.concurrent_requests) == (4, 8)


def test_too_small_a_fraction_is_named_with_one_that_would_do():
    def fit(fraction):
        return check_fit(LLAMA_8B, GpuPlacement(80 * GIB, max_length=8192, fraction=fraction))

    assert "gpu.fraction: 0.24" in fit(0.1).message
    assert (fit(0.23).reason, fit(0.24).reason) == ("MayNotFit", "Fits")


@pytest.mark.parametrize(
    ("asked", "share"), [("0.25", 0.25), ("0.9", 0.46), ("nan", 0.46), ("x", 0.46)]
)
def test_the_users_own_memory_cap_counts_within_the_fraction(asked, share):
    arguments = ("--gpu-memory-utilization", asked)
    fit = check_fit(LLAMA_8B, GpuPlacement(100 * GIB, fraction=0.5, engine_args=arguments))
    assert fit.estimate.available == pytest.approx(share * 100 * GIB)


def test_unknown_memory_skips_the_check_and_says_so():
    fit = check_fit(LLAMA_8B, GpuPlacement(None))
    assert (fit.reason, fit.estimate.fits) == ("GpuMemoryUnknown", None)
    assert "Set gpu.memory" in fit.message
