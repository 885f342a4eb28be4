"""An artifact as the source: other degrees, and the checkpoint again."""

import shutil
import subprocess
import sys

import pytest
import torch

from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.errors import ShardliftError
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.sources.inspection import inspect_source
from tests.support.checkpoints import tiny_llama
from tests.support.slicing import assert_same_tensors, cut, rank_bytes, tensors_in


def only(reference, degree, folder):
    shutil.copytree(reference / f"tp{degree}", folder / f"tp{degree}")
    return folder


@pytest.mark.parametrize(("have", "want"), [(8, 2), (2, 1), (1, 4)])
def test_resharding_equals_slicing_the_original(slicer, reference, tmp_path, have, want):
    source = only(reference, have, tmp_path / "source")
    cut(slicer, source, tmp_path / "new", want, dtype="auto")
    assert rank_bytes(tmp_path / f"new/tp{want}") == rank_bytes(reference / f"tp{want}")


def test_compressed_shards_reshard_like_plain_ones(pinned_slicer, llama, tmp_path):
    source = cut(pinned_slicer, llama, tmp_path / "source", 2, dtype="bfloat16", compress=True)
    assert len(list(source.glob("tp2/rank-*.compressed"))) == 2
    resharded = cut(pinned_slicer, source, tmp_path / "resharded", 1, dtype="auto")
    direct = cut(pinned_slicer, llama, tmp_path / "direct", 1, dtype="bfloat16")
    assert rank_bytes(resharded / "tp1") == rank_bytes(direct / "tp1")


def test_an_artifact_gains_a_degree_in_place_and_keeps_its_identity(
    pinned_slicer, reference, tmp_path
):
    source = Source(uri=str(only(reference, 2, tmp_path)))
    before = inspect_source(source, ModelSettings())
    cut(pinned_slicer, tmp_path, tmp_path, 1, dtype="auto")
    after = inspect_source(source, ModelSettings())
    assert before.ready_degrees == (Degree(tensor=2),)
    assert after.ready_degrees == (Degree(tensor=1), Degree(tensor=2))
    assert (after.identity, after.dtype) == (before.identity, "float32")


def test_stages_with_tied_embeddings_merge(slicer, tmp_path):
    source = tiny_llama(tmp_path / "model", tie_word_embeddings=True)
    artifact = cut(slicer, source, tmp_path / "artifact", 2, pipeline=2)
    merged = fetch_checkpoint(Source(uri=str(artifact)), tmp_path / "merged")
    assert_same_tensors(tensors_in(merged), tensors_in(source))


def test_transformers_loads_what_merge_writes(reference, llama, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    command = [sys.executable, "-m", "shardlift_operator", "merge", reference, tmp_path]
    subprocess.run([*command, "--tp-degree", "8"], check=True)
    model, report = AutoModelForCausalLM.from_pretrained(tmp_path, output_loading_info=True)
    assert not any(report.values())
    assert_same_tensors(model.state_dict(), tensors_in(llama))
    assert AutoTokenizer.from_pretrained(tmp_path).chat_template
    assert model.dtype == torch.float32


def test_damaged_shards_are_not_resharded(pinned_slicer, reference, tmp_path):
    file = only(reference, 2, tmp_path / "source") / "tp2/rank-00001.safetensors"
    data = bytearray(file.read_bytes())
    data[-9000] ^= 1
    file.write_bytes(data)
    with pytest.raises(ShardliftError, match=r"rank-00001\.safetensors"):
        cut(pinned_slicer, tmp_path / "source", tmp_path / "new", 1)
    assert not (tmp_path / "new").exists()
