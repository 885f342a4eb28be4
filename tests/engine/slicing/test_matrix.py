"""Architectures and quantizations: sliced, put back together, and served. See docs/models.md."""

import functools
from pathlib import Path

import pytest

from shardlift.contract.model import Degree, Source
from shardlift.errors import ShardliftError
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.transfer.artifacts import read_manifest
from shardlift.transfer.factory import open_location
from tests.support.architectures import BUILDERS, CONFIGS
from tests.support.slicing import (
    SHARDED_STATE,
    assert_same_tensors,
    cut,
    greedy_tokens,
    rank_bytes,
    tensors_in,
)

pytestmark = pytest.mark.matrix
MODELS = list(BUILDERS)
INVERTIBLE = [name for name in MODELS if name != "compressed_int4"]
NO_AVX2_KERNEL = ("fp8_blocks", "fp8_experts", "awq", "gptq", "compressed_int4")
SERVED = [name for name in MODELS if name not in NO_AVX2_KERNEL]


def dtype_of(name):
    return "float32" if name in CONFIGS else "bfloat16"


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    return functools.cache(lambda name: BUILDERS[name](tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="session")
def artifact(pinned_slicer, checkpoint, tmp_path_factory):
    @functools.cache
    def make(name):
        folder = tmp_path_factory.mktemp(f"{name}-shards")
        return cut(pinned_slicer, checkpoint(name), folder, 2, dtype=dtype_of(name))

    return make


@pytest.mark.parametrize("name", INVERTIBLE)
def test_merging_gives_back_the_checkpoint(checkpoint, artifact, name, tmp_path, caplog):
    merged = fetch_checkpoint(Source(uri=str(artifact(name))), tmp_path)
    used = {
        key: tensor for key, tensor in tensors_in(checkpoint(name)).items() if "g_idx" not in key
    }
    assert_same_tensors(tensors_in(merged), used)
    assert ("g_idx" in caplog.text) == (name == "gptq")  # vLLM ignores those


@pytest.mark.parametrize("name", INVERTIBLE)
def test_resharding_equals_slicing(pinned_slicer, checkpoint, artifact, name, tmp_path):
    direct = cut(pinned_slicer, checkpoint(name), tmp_path / "direct", 1, dtype=dtype_of(name))
    resharded = cut(pinned_slicer, artifact(name), tmp_path / "resharded", 1, dtype="auto")
    assert rank_bytes(resharded / "tp1") == rank_bytes(direct / "tp1")


def test_tensors_that_share_one_slot_are_not_merged(artifact, tmp_path):
    with pytest.raises(ShardliftError, match=r"transformed .*_proj\.weight_shape") as raised:
        fetch_checkpoint(Source(uri=str(artifact("compressed_int4"))), tmp_path)
    assert raised.value.reason == "NotInvertible"


@pytest.mark.parametrize("name", MODELS)
def test_the_newest_vllm_slices_alike_or_the_manifest_tells(
    newest_slicer, checkpoint, artifact, name, tmp_path
):
    folders = [
        cut(newest_slicer, checkpoint(name), tmp_path, 2, dtype=dtype_of(name)),
        artifact(name),
    ]
    new, old = (read_manifest(open_location(str(f)), Degree(tensor=2)).shards for f in folders)
    if new == old:
        assert rank_bytes(tmp_path / "tp2") == rank_bytes(artifact(name) / "tp2")
    if name in INVERTIBLE:
        merged = (fetch_checkpoint(Source(uri=str(f)), tmp_path / f.name) for f in folders)
        assert_same_tensors(*map(tensors_in, merged))


@pytest.fixture(scope="session")
def tokens(request, checkpoint, artifact, engine_environment, tmp_path_factory):
    """The greedy tokens of every selected model, from its checkpoint and from its shards.

    They are computed together, so that vLLM is imported only once.
    """
    tests = [item for item in request.session.items if "tokens" in item.fixturenames]
    cases = {}
    for name in (test.callspec.params["name"] for test in tests if test.path == Path(__file__)):
        common = {"dtype": dtype_of(name), "tensor_parallel_size": 2}
        # For these two, stock vLLM's own answer may depend on the degree. One rank is quicker.
        degree = {} if name in ("deepseek_v2", "fp8") else {"tensor_parallel_size": 1}
        cases[name] = common | degree | {"model": checkpoint(name)}
        cases[f"{name} shards"] = common | {"model": artifact(name) / "tp2"} | SHARDED_STATE
    return greedy_tokens(engine_environment, cases, tmp_path_factory.mktemp("tokens"))


@pytest.mark.parametrize("name", SERVED)
def test_shards_give_the_originals_tokens(tokens, name):
    assert tokens[f"{name} shards"] == tokens[name]
    assert len({token for answer in tokens[name] for token in answer}) > 3
