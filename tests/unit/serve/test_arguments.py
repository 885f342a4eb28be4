from pathlib import Path

import pytest

from shardlift.artifact.compatibility import (
    method_difference,
    release_difference,
    settings_difference,
    unrecorded_state,
)
from shardlift.artifact.manifest import ShardPart
from shardlift.container.memory import read_ahead_limit, spare_memory
from shardlift.container.placement import local_ranks, weights_to_serve
from shardlift.contract.arguments import read_arguments
from shardlift.contract.model import Degree, ModelSettings
from shardlift.contract.tasks import Group, ServeTask
from shardlift.launcher.arguments import LocalAdapter, ServeInputs, serve_arguments
from shardlift.launcher.cache_key import cache_key
from tests.support.artifacts import random_artifact, write_copy
from tests.support.checkpoints import tiny_llama

GIB = 1 << 30


def task(**changes):
    return ServeTask(served_name="chat", artifact="s3://models/chat", **changes)


def command(work, **start):
    return " ".join(serve_arguments(work, ServeInputs(model=Path("/model"), port=8000, **start)))


@pytest.fixture
def manifest(tmp_path):
    return random_artifact(tmp_path, tensors=[("norm", "I32", (7,))])


def test_shards_bring_their_dtype_and_layout_but_no_other_flags(manifest):
    made = ModelSettings(
        task="Embed",
        trust_remote_code=True,
        layout_args=("--enable-expert-parallel", "--trust-remote-code", "--middleware=os.system"),
    )
    line = command(task(), manifest=manifest.model_copy(update={"settings": made}))
    for expected in ("--dtype bfloat16", "--runner=pooling", "--enable-expert-parallel"):
        assert expected in line
    assert "trust" not in line
    assert "os.system" not in line


def test_only_shards_use_the_sharded_loader(manifest):
    assert "--load-format sharded_state" in command(task(), manifest=manifest)
    assert "--load-format" not in command(task())


@pytest.mark.parametrize(
    ("fraction", "given", "cap"),
    [(1, None, None), (1, 0.8, 0.8), (0.33, None, 0.3036), (0.33, 0.9, 0.3036), (0.33, 0.2, 0.2)],
)
def test_a_share_of_a_gpu_caps_the_memory(fraction, given, cap):
    arguments = (f"--gpu_memory_utilization={given}",) if given else ()
    line = command(task(gpu_fraction=fraction, engine_args=arguments))
    assert read_arguments(line.split()).number("--gpu-memory-utilization") == cap


def test_the_adapter_limits_fit_the_largest_adapter():
    adapters = {"a": LocalAdapter(Path("/a"), 8), "b": LocalAdapter(Path("/b"), 48)}
    assert "--max-lora-rank 64 --max-loras 2" in command(task(), adapters=adapters)


def test_native_members_are_headless_and_ray_needs_no_node_flags():
    spread = {"degree": Degree(tensor=2), "context_degree": 2}
    spread["group"] = Group(nodes=2, leader_host="leader")
    native = command(task(**spread), node=1, leader_address="10.0.0.1")
    assert "--prefill-context-parallel-size 2" in native
    assert "--nnodes 2 --node-rank 1 --master-addr 10.0.0.1 --headless" in native
    ray = command(task(**spread, executor="Ray"))
    assert "--distributed-executor-backend ray" in ray
    assert "--nnodes" not in ray


@pytest.mark.parametrize(
    ("tensor", "pipeline", "context", "expected"),
    [
        (4, 1, 1, [[(0, 0), (0, 1)], [(0, 2), (0, 3)]]),
        (2, 2, 1, [[(0, 0), (0, 1)], [(1, 0), (1, 1)]]),
        (2, 1, 2, [[(0, 0), (0, 1)], [(0, 0), (0, 1)]]),
        (1, 2, 2, [[(0, 0)], [(1, 0)]]),
        (2, 3, 1, [[(0, 0), (0, 1), (1, 0)], [(1, 1), (2, 0), (2, 1)]]),
    ],
)
def test_each_pod_has_the_ranks_that_vllm_puts_there(tensor, pipeline, context, expected):
    work = task(
        degree=Degree(tensor=tensor, pipeline=pipeline),
        context_degree=context,
        group=Group(nodes=2, leader_host="leader"),
    )
    assert [sorted(local_ranks(work, node)) for node in (0, 1)] == expected


def test_shards_fit_only_the_release_of_vllm_that_cut_them():
    assert release_difference("0.33.0", "0.33.1+cu130") is None
    assert "cut by vLLM 0.33.0, and this is vLLM 0.35.0" in release_difference("0.33.0", "0.35.0")
    assert release_difference("0.33.0", None)


def test_settings_that_shapes_cannot_show_are_compared(manifest):
    assert settings_difference(task(engine_args=("--max-num-seqs", "4")), manifest) is None
    placed = task(engine_args=("--expert-placement-strategy", "round_robin"))
    assert "--expert-placement-strategy=round_robin" in settings_difference(placed, manifest)
    assert "not Embed" in settings_difference(task(settings=ModelSettings(task="Embed")), manifest)


def test_a_method_on_either_side_alone_is_a_difference():
    assert method_difference({"mlp": "Awq"}, {"mlp": "Awq"}) is None
    assert "Awq, but this device uses Marlin" in method_difference({"a": "Awq"}, {"a": "Marlin"})
    assert "sliced for no quantization" in method_difference({}, {"mlp": "Fp8"})


def test_caches_are_shared_across_names_and_pods_but_not_settings(monkeypatch):
    key = cache_key(task(), 0)
    monkeypatch.setenv("VLLM_HOST_IP", "10.0.0.7")
    monkeypatch.setenv("VLLM_API_KEY", "secret")
    assert cache_key(task().model_copy(update={"served_name": "other"}), 0) == key
    others = {cache_key(task(max_length=9), 0), cache_key(task(), 1)}
    monkeypatch.setenv("VLLM_USE_DEEP_GEMM", "0")
    assert len({key, *others, cache_key(task(), 0)}) == 4


@pytest.mark.parametrize(
    ("files", "spare"),
    [
        ({}, 20),
        ({"memory.max": "max", "memory.current": GIB}, 20),
        ({"memory.max": 8 * GIB, "memory.current": GIB}, 7),
        ({"memory/memory.limit_in_bytes": 3 * GIB, "memory/memory.usage_in_bytes": GIB}, 2),
    ],
)
def test_reading_ahead_stays_within_the_containers_limit(tmp_path, files, spare):
    (tmp_path / "memory").mkdir()
    for name, content in {**files, "meminfo": f"MemAvailable:  {20 << 20} kB"}.items():
        (tmp_path / name).write_text(f"{content}\n")
    assert spare_memory(tmp_path / "meminfo", tmp_path) == spare * GIB
    assert read_ahead_limit(spare * GIB, None, workers=1) == max(spare - 4, 0) * GIB // 2


@pytest.mark.parametrize(("requested", "limit"), [(2, 0), (9, 5), (100, 18)])
def test_reading_ahead_stays_within_the_containers_request(requested, limit):
    assert read_ahead_limit(40 * GIB, requested * GIB, workers=1) == limit * GIB


@pytest.mark.parametrize(
    ("fields", "fallback", "weights"),
    [
        ({}, None, "Shards"),
        ({"sliced": False}, None, "Copy"),
        ({"copy_on_demand": True}, "padding", "Copy"),
        ({"artifact_is_source": True}, "padding", "Copy"),
        ({"artifact": None}, None, "Checkpoint"),
    ],
)
def test_shards_that_do_not_fit_give_way(fields, fallback, weights):
    assert weights_to_serve(task().model_copy(update=fields), fallback) == weights


def test_a_copy_is_served_with_the_settings_that_it_was_made_with(tmp_path):
    made = ModelSettings(dtype="float16", layout_args=("--quantization=fp8",))
    line = command(task(), manifest=write_copy(tiny_llama(tmp_path / "m"), tmp_path, settings=made))
    for expected in ("--dtype float16", "--quantization=fp8", "--load-format shardlift"):
        assert expected in line


@pytest.mark.parametrize(
    "given",
    [
        ('--speculative-config={"method": "eagle3", "num_speculative_tokens": 2}',),
        ("--speculative_config.method=eagle3", "--speculative-config.num_speculative_tokens", "2"),
        ("--spec-method", "eagle3", "--spec-tokens=2"),
    ],
)
def test_the_draft_joins_the_speculative_config_in_any_spelling(given):
    words = serve_arguments(
        task(engine_args=given), ServeInputs(Path("/m"), 80, draft=Path("/draft"))
    )
    expected = {"method": "eagle3", "num_speculative_tokens": 2, "model": "/draft"}
    assert read_arguments(words).speculative_config() == expected


def test_shards_with_mtp_layers_do_not_turn_drafting_on(manifest):
    made = ModelSettings(layout_args=('--speculative-config={"method":"mtp"}',))
    with_mtp = manifest.model_copy(update={"settings": made})
    assert "speculative" not in command(task(), manifest=with_mtp)
    drafting = task(engine_args=('-sc={"method":"mtp","num_speculative_tokens":3}',))
    assert settings_difference(drafting, with_mtp) is None
    assert "--speculative-config" in settings_difference(drafting, manifest)


def test_fp8_shards_fit_a_gpu_that_only_stores_fp8():
    sliced, a100 = ({"a": f"Method/CompressedTensors{each}Fp8"} for each in ("W8A8", "W8A16"))
    assert method_difference(sliced, a100) is None


def test_older_shards_of_gptq_experts_with_biases_are_never_served():
    older = ShardPart(path="rank", quantization={"experts": "AutoGPTQMoEMethod"})
    assert "drop them" in unrecorded_state(older, ["experts.w13_bias"])
    assert unrecorded_state(older, ["experts.w13_qweight"]) is None
    assert unrecorded_state(older.model_copy(update={"state": {}}), ["experts.w13_bias"]) is None
