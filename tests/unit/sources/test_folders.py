"""Checkpoints as people have them."""

import json
import os
import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from shardlift.contract.identity import stamp_of
from shardlift.contract.model import ModelSettings, Source
from shardlift.contract.tasks import Adapter, InspectTask
from shardlift.errors import ShardliftError
from shardlift.preprocess.inspect_job import inspect
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.sources.inspection import inspect_source, open_model
from shardlift.sources.uri import parse_source
from tests.support.checkpoints import LLAMA, llama_tensors, tiny_llama, tiny_lora

INDEX = "model.safetensors.index.json"
FIRST, SECOND = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))


@pytest.fixture
def model(tmp_path):
    return tiny_llama(tmp_path / "model", files=2)


def facts_of(uri):
    return inspect_source(Source(uri=str(uri)), ModelSettings(dtype="float32"))


def refusal(uri):
    with pytest.raises(ShardliftError) as raised:
        facts_of(uri)
    assert not raised.value.transient
    return f"{raised.value.reason}: {raised.value}"


def edit_index(model, **entries):
    index = json.loads((model / INDEX).read_text())
    (model / INDEX).write_text(json.dumps({"weight_map": index["weight_map"] | entries}))


def test_facts_come_from_the_config_and_the_headers(model):
    facts = facts_of(f"{model}/")
    assert facts == facts_of(model)
    assert facts.weight_bytes == sum(tensor.nbytes for tensor in llama_tensors().values())
    assert (facts.tensor_degrees, facts.ready_degrees) == ((1, 2, 4, 8), ())


def test_other_files_and_formats_change_nothing(model, tmp_path):
    before, wanted = facts_of(model), sorted(os.listdir(model))
    (model / "original").mkdir()
    for name in (
        "README.md",
        "consolidated.safetensors",
        "params.json",
        "pytorch_model.bin",
        "model.gguf",
        "._config.json",
        "manifest.json",
        "original/config.json",
    ):
        (model / name).write_text("junk")
    assert facts_of(model) == before
    assert sorted(os.listdir(fetch_checkpoint(Source(uri=str(model)), tmp_path / "f"))) == wanted


def test_an_index_left_from_an_earlier_save_is_ignored(model):
    for file in model.glob("*.safetensors"):
        file.unlink()
    assert facts_of(tiny_llama(model)).layers == 2


def test_a_hub_cache_of_links_is_read_by_snapshot_or_by_model(model, tmp_path):
    cache = tmp_path / "models--tiny--llama"
    snapshot = cache / "snapshots/abc123"
    for folder in (snapshot, cache / "refs"):
        folder.mkdir(parents=True)
    (cache / "refs/main").write_text("abc123")
    expected = facts_of(model)
    for file in model.rename(cache / "blobs").iterdir():
        (snapshot / file.name).symlink_to(f"../../blobs/{file.name}")
    assert facts_of(snapshot) == facts_of(cache) == expected


def test_changed_weights_are_another_model_and_a_pin_refuses_them(model, tmp_path):
    pinned = Source(uri=str(model), identity=facts_of(model).identity)
    os.utime(model / SECOND, (1, 1))
    assert facts_of(model).identity != pinned.identity
    with pytest.raises(ShardliftError, match="has changed since"):
        fetch_checkpoint(pinned, tmp_path / "fetched")


@pytest.mark.parametrize("with_index", [True, False])
def test_a_missing_file_is_named(model, with_index):
    (model / SECOND).unlink()
    if not with_index:
        (model / INDEX).unlink()
    assert f"lacks {SECOND}" in refusal(model)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda data: data[:-1], "where its header describes"),
        (lambda data: b"", "only 0 bytes"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_is_not_whole_is_named(model, content, words):
    (model / SECOND).write_bytes(content((model / SECOND).read_bytes()))
    message = refusal(model)
    assert message.startswith("BrokenCheckpoint")
    assert SECOND in message
    assert words in message


def test_a_tensor_that_only_the_index_has_is_named(model):
    edit_index(model, ghost=SECOND)
    assert f"lists ghost, which {SECOND} lacks" in refusal(model)


def test_a_tensor_in_two_files_is_named(model):
    (model / INDEX).unlink()
    (model / "other.safetensors").write_bytes((model / SECOND).read_bytes())
    assert "other.safetensors repeats lm_head.weight" in refusal(model)


@pytest.mark.parametrize(
    ("name", "stale_in"), [("lm_head.weight", FIRST), ("model.embed_tokens.weight", SECOND)]
)
def test_of_a_tensor_in_two_files_the_index_chooses(model, tmp_path, name, stale_in):
    weight_bytes = facts_of(model).weight_bytes
    save_file(load_file(model / stale_in) | {name: np.zeros((3, 3), np.float32)}, model / stale_in)
    original = (model / stale_in).read_bytes()
    source = Source(uri=str(model))
    assert facts_of(model).weight_bytes == weight_bytes
    assert open_model(source).weights.ignored == {stale_in: {name}}

    for _ in ("first", "after a restart"):
        fetched = fetch_checkpoint(source, tmp_path / "fetched")
        held = [pair for file in (FIRST, SECOND) for pair in load_file(fetched / file).items()]
        assert len(held) == len(llama_tensors())
        np.testing.assert_equal(dict(held), llama_tensors())
    assert (model / stale_in).read_bytes() == original


def test_a_repeated_tensor_that_the_index_leaves_out_is_named(model):
    for file in (FIRST, SECOND):
        save_file(load_file(model / file) | {"extra": np.zeros(1)}, model / file)
    assert "repeats extra of another file, and no index says" in refusal(model)


def test_stamps_are_the_identities_of_the_first_release(model):
    for path in ("hf_quant_config.json", "1_Pooling/config.json", "chat_template.jinja"):
        (model / path).parent.mkdir(exist_ok=True)
        (model / path).write_text("{}")
    (model / "modules.json").write_text('[{"path": "1_Pooling"}]')
    for file in model.rglob("*"):
        os.utime(file, (1, 1))
    recorded = "7d03b452391bda67d6fb245b3c11cc53de884a3772064be2e9ed3c2228bfb476"
    assert stamp_of(facts_of(model).identity) == recorded


@pytest.mark.parametrize(
    "path", ["../x.safetensors", "/etc/x.safetensors", "a/../../x.safetensors"]
)
def test_no_path_in_an_index_leaves_the_folder(model, path):
    (model.parent / "x.safetensors").write_bytes((model / SECOND).read_bytes())
    edit_index(model, **{"lm_head.weight": path})
    assert refusal(model).startswith("UnsafePath")


def test_no_path_in_a_module_list_leaves_the_folder(model):
    (model / "modules.json").write_text('[{"path": ""}, {"path": "../secrets"}]')
    assert refusal(model).startswith("UnsafePath")


@pytest.mark.parametrize("name", ["config.json", INDEX])
@pytest.mark.parametrize("text", ["", "[]", "{}", '{"weight_map": {"a": 1}}', "[" * 100_000])
def test_malformed_json_is_named(model, name, text):
    (model / name).write_text(text)
    assert name in refusal(model)


def test_a_wrong_folder_gets_a_hint(model, tmp_path):
    assert "Name one of its folders that does: model" in refusal(tmp_path)
    assert "no files under" in refusal(tmp_path / "absent")
    assert "model.adapters" in refusal(tiny_lora(tmp_path / "lora"))
    assert "hf://OWNER/MODEL" in refusal("ftp://bucket/model")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_distributed_checkpoints_metadata_runs_no_code(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    (tmp_path / ".metadata").write_bytes(pickle.dumps(Touch(tmp_path / "ran")))
    assert refusal(tmp_path).startswith("UnsafeCheckpoint")
    # Names in the packages that a real one uses are not called either.
    (tmp_path / ".metadata").write_bytes(b"cpathlib\nos.mkdir\n(V%b/ran\ntR." % bytes(tmp_path))
    assert refusal(tmp_path).startswith("BrokenCheckpoint")
    assert not (tmp_path / "ran").exists()


def test_the_inspect_job_pins_adapters_within_a_termination_message(model, tmp_path):
    lora = Source(uri=str(tiny_lora(tmp_path / "lora")))
    task = InspectTask(source=Source(uri=str(model)), adapters=[Adapter(name="a", source=lora)])
    outcome = inspect(task)
    assert len(outcome.model_dump_json()) < 1024
    pinned = lora.model_copy(update={"identity": outcome.adapter_sources["a"].identity})
    fetched = fetch_checkpoint(pinned, tmp_path / "fetched")
    assert sorted(os.listdir(fetched)) == ["adapter_config.json", "adapter_model.safetensors"]
    with pytest.raises(ShardliftError, match="not a LoRA adapter"):
        inspect(InspectTask(source=task.source, adapters=[Adapter(name="a", source=task.source)]))


def test_a_bare_name_is_on_the_hub_unless_such_a_folder_exists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parse_source("org/name").uri == parse_source("hf://org/name/").uri == "hf://org/name"
    assert parse_source("./org/name").uri == f"{tmp_path}/org/name"
    (tmp_path / "org/name").mkdir(parents=True)
    assert parse_source("org/name").uri == f"{tmp_path}/org/name"
