"""Files that a checkpoint needs or names, and lacks."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save

from shardlift.contract.model import Source
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.sources.snapshot import MAX_LISTING_BYTES
from tests.support.checkpoints import llama_tensors
from tests.support.tiny_artifact import write_tiny_artifact

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
NO_TOKENIZER = {"tokenizer.json": None}
VISION = {"architectures": ["LlavaForConditionalGeneration"], "vision_config": {"depth": 1}}
SPEECH = {"architectures": ["WhisperForConditionalGeneration"], "num_mel_bins": 80}
MODULES = {
    "modules.json": [
        {"path": path, "type": f"sentence_transformers.models.{path[2:] or 'Transformer'}"}
        for path in ("", "1_Pooling", "2_Dense", "3_Normalize")
    ],
    "1_Pooling/config.json": {},
    "2_Dense/config.json": {},
    "2_Dense/model.safetensors": save({"linear.weight": np.zeros(1)}),
}
CODE = {
    "config.json": {"auto_map": {"AutoModel": "modeling_x.X", "AutoConfig": "a/b--elsewhere.C"}},
    "tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["tokenization_x.T", None]}},
    "modeling_x.py": b"import torch\nfrom .layers import Block\n",
    "layers.py": b"from .modeling_x import X\n",
    "tokenization_x.py": b"",
}


@pytest.mark.parametrize("config_too", [{}, {"tokenizer_config.json": None}])
def test_a_checkpoint_with_no_tokenizer_is_refused_unless_it_needs_none(llama, config_too):
    message = llama.write(NO_TOKENIZER | config_too).refusal()
    assert message.startswith("MissingFile")
    assert "lacks a tokenizer" in message
    assert llama.inspect("--tokenizer", "acme/llama").model
    assert llama.inspect("--skip_tokenizer_init").model


def test_preprocess_publishes_nothing_without_a_tokenizer(llama, tmp_path):
    source, shards = llama.write(NO_TOKENIZER).path, tmp_path / "shards"
    words = ["-m", "shardlift_operator", "preprocess", source, shards, "--tp-degree=1"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert (done.returncode, shards.exists()) == (1, False)
    assert "lacks a tokenizer" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "files",
    [
        {"tokenizer.model": b"x"},
        {"tokenizer.model.v3": b"x"},
        {"sentencepiece.bpe.model": b"x"},
        {"qwen.tiktoken": b"x"},
        {"tekken.json": {}},
        {"vocab.txt": b"x"},
        {"vocab.json": {}, "merges.txt": b""},
        {"tokenizer_config.json": {"tokenizer_class": "ByT5Tokenizer"}},
    ],
    ids=str,
)
def test_a_tokenizer_in_any_form_will_do(llama, files):
    assert llama.write(NO_TOKENIZER | files).inspect().model


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (NO_TOKENIZER | {"vocab.json": {}}, "lacks merges.txt"),
        (NO_TOKENIZER | {"merges.txt": b"a b"}, "lacks a tokenizer"),
        (NO_TOKENIZER | {"._tokenizer.model": b"x"}, "lacks a tokenizer"),
        (NO_TOKENIZER | {"tokenizer/tokenizer.json": {}}, "Move the files from tokenizer/"),
        ({"tokenizer.json": b""}, "tokenizer.json is empty"),
        ({"tokenizer.json": b'{"a": "' + b"x" * 300_000}, "tokenizer.json is cut short"),
        ({"tokenizer_config.json": b'{"a": 1,}'}, "tokenizer_config.json is not valid JSON"),
        ({"generation_config.json": b"<html>"}, "generation_config.json is not valid JSON"),
        ({"special_tokens_map.json": "{}".encode("utf-8-sig")}, "byte order mark"),
        ({"special_tokens_map.json": "{}".encode("utf-16")}, "byte order mark"),
        ({"config.json": VISION}, "lacks preprocessor_config.json"),
        (
            {"tokenizer_config.json": {"chat_template": "{% include 'chat.jinja' %}"}},
            "lacks chat.jinja",
        ),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_missing_or_damaged_file_is_named(llama, files, words):
    assert words in llama.write(files).refusal()


@pytest.mark.parametrize(
    "name", ["config.json", "tokenizer.json", "tokenizer.model", "chat_template.jinja"]
)
def test_a_git_lfs_pointer_is_named(llama, name):
    assert f"{name} is a Git LFS pointer" in llama.write({name: POINTER}).refusal()


def test_a_git_lfs_pointer_for_pickled_weights_is_named(llama):
    llama.write({"model.safetensors": None, "pytorch_model.bin": POINTER})
    assert "pytorch_model.bin is a Git LFS pointer" in llama.refusal()


def test_files_that_the_engine_never_reads_may_be_anything(llama):
    assert llama.write({"scores.json": POINTER, "notes.txt": b""}).inspect().model


def test_a_tokenizer_too_large_to_travel_is_named(llama):
    os.truncate(llama.path / "tokenizer.json", MAX_LISTING_BYTES + 1)
    assert "tokenizer.json, is larger than the limit of 64 MiB" in llama.refusal()


def test_a_processor_is_needed_only_for_images_or_sound(llama):
    assert llama.write({"config.json": VISION}).inspect("--language-model-only").model
    assert llama.inspect("--limit-mm-per-prompt.image=0").model
    assert "preprocessor" in llama.write({"config.json": SPEECH}).refusal(task="Transcribe")
    assert llama.write({"processor_config.json": {}}).inspect(task="Transcribe").model


@pytest.mark.parametrize("lost", MODULES)
def test_every_part_of_a_sentence_transformer_is_needed(llama, lost):
    assert llama.write(MODULES).inspect(task="Embed").model
    assert f"lacks {lost}" in llama.write({lost: None}).refusal(task="Embed")


@pytest.mark.parametrize("lost", ["modeling_x.py", "layers.py", "tokenization_x.py"])
def test_code_that_is_named_is_needed_when_it_is_trusted(llama, lost):
    assert llama.write(CODE).inspect(trust_remote_code=True).model
    assert f"lacks {lost}" in llama.write({lost: None}).refusal(trust_remote_code=True)
    assert llama.inspect().model


def test_a_tokenizer_with_its_own_code_needs_only_the_vocabulary_that_it_names(llama):
    assert "trust remote code" in llama.write(CODE | NO_TOKENIZER).refusal()
    assert llama.inspect(trust_remote_code=True).model
    llama.write({"tokenization_x.py": b'NAMES = {"vocab_file": "qwen.tiktoken"}'})
    assert "lacks qwen.tiktoken" in llama.refusal(trust_remote_code=True)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"1_Pooling/config.json": {"pooling_mode_max_tokens": True}}, "pooling_mode_max_tokens"),
        ({"1_Pooling/config.json": {"pooling_mode": "weightedmean"}}, "ignore weightedmean"),
        ({"modules.json": [{"path": "1_Norm", "type": "models.LayerNorm"}]}, "its LayerNorm"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_module_that_vllm_would_skip_is_refused_unless_the_user_chooses(llama, files, words):
    assert words in llama.write(MODULES | files).refusal(task="Embed")
    assert llama.inspect("--pooler-config.seq_pooling_type=MEAN", task="Embed").model


def test_quantized_tensors_need_their_settings_and_those_travel(llama, tmp_path):
    scale = {"model.layers.0.mlp.up_proj.weight_scale": np.ones(1, np.float32)}
    llama.write({"model.safetensors": save(llama_tensors() | scale)})
    assert "lacks hf_quant_config.json" in llama.refusal()
    assert "--quantization" in llama.write({"quantize_config.json": {}}).refusal()
    assert llama.inspect("-q", "gptq").model
    assert llama.write({"hf_quant_config.json": {}}).inspect().model
    fetched = fetch_checkpoint(Source(uri=str(llama.path)), tmp_path / "fetched")
    assert {"hf_quant_config.json", "quantize_config.json"} <= set(os.listdir(fetched))


def test_an_artifact_that_was_made_with_no_tokenizer_is_refused(folder, tmp_path):
    artifact = folder(write_tiny_artifact(tmp_path / "artifact", degrees=[1]))
    files = json.loads((artifact.path / "tp1/manifest.json").read_text())["files"]
    kept = [file for file in files if not file["path"].startswith("tokenizer")]
    assert "lacks a tokenizer" in artifact.write({"tp1/manifest.json": {"files": kept}}).refusal()


HOUSE_TOKENIZER = {
    "tokenizer_config.json": {
        "tokenizer_class": "HouseTokenizer",
        "auto_map": {"AutoTokenizer": ["tokenization_house.HouseTokenizer", None]},
    },
    "tokenization_house.py": b'NAMES = {"vocab_file": "tiktoken.model"}',
    "tiktoken.model": b"QQ== 0\n",
}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"tokenizer.json": None},
        {"tokenizer.json": None, "config.json": {"model_type": "qwen2"}},
        {"tokenizer_config.json": {"tokenizer_class": None}},
        {"tokenizer_config.json": {"auto_map": [None, "acme/base--house.HouseTokenizerFast"]}},
    ],
    ids=str,
)
def test_a_tokenizer_that_is_the_checkpoints_own_code_needs_trust(llama, files):
    message = llama.write(HOUSE_TOKENIZER).write(files).refusal()
    assert message.startswith("RemoteCodeNeeded")
    assert "model.trustRemoteCode" in message
    assert llama.inspect(trust_remote_code=True).model
    assert llama.inspect("--tokenizer", "acme/llama").model


@pytest.mark.parametrize(
    "files",
    [
        {"config.json": {"model_type": "qwen2"}},
        {"tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"}},
        {
            "tokenizer_config.json": {
                "tokenizer_class": "LlamaTokenizer",
                "auto_map": {"AutoTokenizer": ["tokenization_house.LlamaTokenizer", None]},
            }
        },
    ],
    ids=str,
)
def test_a_tokenizers_code_needs_no_trust_where_transformers_does_without_it(llama, files):
    assert llama.write(HOUSE_TOKENIZER).write(files).inspect().model


def test_init_and_preprocess_say_that_a_tokenizer_needs_trust(llama, tmp_path):
    source = llama.write(HOUSE_TOKENIZER | {"tokenizer.json": None}).path
    init, shards = ["init", "store://m", "--local-copy", source], tmp_path / "shards"

    def run(*words):
        command = [sys.executable, "-m", "shardlift_operator", *words]
        return subprocess.run(command, capture_output=True, text=True)

    for done in (run(*init), run("preprocess", source, shards, "--tp-degree=1")):
        assert done.returncode == 1
        assert "--trust-remote-code" in done.stderr.splitlines()[-1]
    assert not shards.exists()
    assert "trustRemoteCode: true" in run(*init, "--trust-remote-code").stdout
