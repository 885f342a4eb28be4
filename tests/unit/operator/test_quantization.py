"""The widths that the memory check reads from quantization settings."""

import json

import pytest

from shardlift.contract.arguments import read_arguments
from shardlift_operator.controller.plan.footprint import GpuPlacement, cache_bytes, weight_bytes
from shardlift_operator.controller.plan.quantization import cache_bits, weight_bits
from tests.support.world import FACTS


def overrides(**config):
    return ["--hf-overrides", json.dumps({"quantization_config": config})]


def online(**config):
    return ["--quantization-config", json.dumps(config)]


def torchao(name):
    config = json.dumps({"_type": name, "_data": {"group_size": 64}})
    return ["-q=torchao", "--hf-overrides", json.dumps({"quantization_config_dict_json": config})]


@pytest.mark.parametrize(
    ("args", "matrices", "experts"),
    [
        (overrides(quant_method="fp8", fmt="e4m3"), 8, 8),
        (overrides(fmt="e4m3", ignored_layers=["model.layers.4.mlp"]), 8, 8),
        (overrides(quant_method="gptq", bits=8, group_size=64), 8, 8),
        (overrides(quant_method="gptq", bits=3), 3, 3),
        (overrides(quant_method="awq"), 4, 4),
        (overrides(quantization={"quant_algo": "NVFP4"}), 4, 4),
        (overrides(quant_algo="FP8", kv_cache_quant_algo="NVFP4"), 8, 8),
        (overrides(config_groups={"group_4": {"weights": {"num_bits": 8}}}), 8, 8),
        (overrides(config_groups={"a": {"weights": {"num_bits": 4}}, "b": ["Linear"]}), 4, 4),
        (overrides(bits="4", config_groups=4, quant_method=[4]), 8, 8),
        (['--hf-overrides={"quantization_config_file": "llama4.json"}'], 8, 8),
        (['--hf-overrides={"quantization_config": null}'], None, None),
        (torchao("Int8WeightOnlyConfig"), 8, 8),
        (torchao("Int4WeightOnlyConfig"), 4, 4),
        (online(linear="fp8_per_block", ignore=["re:.*layers.4.*"]), 8, None),
        (online(moe={"weight": "mxfp8", "activation": "mxfp4"}), None, 8),
        ([*online(moe="mxfp4"), "-q=fp8_per_block"], 8, 4),
        (online(targets={"layers.14.*": "mxfp8"}), 8, 8),
        (["-q=deepseek_v4_fp8"], 8, 8),
        (["-q=modelopt_fp4"], 4, 4),
    ],
)
def test_the_width_of_weights_comes_from_names_and_fields(args, matrices, experts):
    bits = weight_bits(read_arguments(args))
    assert (bits.matrices, bits.experts) == (matrices, experts)


def test_e4m3_weights_take_as_much_as_any_other_fp8():
    plain, fp8, e4m3 = (
        weight_bytes(FACTS, GpuPlacement(None, engine_args=tuple(args))).likely
        for args in ([], ["-q=fp8"], overrides(quant_method="fp8", fmt="e4m3"))
    )
    assert plain > fp8 == e4m3


def test_every_cache_type_that_vllm_offers_has_a_width():
    [use] = read_arguments(["--kv-cache-dtype=auto"]).uses("--kv-cache-dtype")
    assert {name for name in use.flag.choices if not cache_bits(name)} == {"auto"}


@pytest.mark.parametrize(
    ("dtype", "bits"), [("fp8_e4m3", 8), ("turboquant_k8v4", 6), ("acme_v2", 16)]
)
def test_a_cache_is_as_wide_as_its_type_and_an_unknown_type_counts_in_full(dtype, bits):
    plain, narrow = (
        cache_bytes(FACTS, GpuPlacement(None, engine_args=(f"--kv-cache-dtype={name}",)), 1024)
        for name in ("bfloat16", dtype)
    )
    assert narrow / plain == bits / 16
