"""Sources whose files have equal sizes and times are the same only if their content is."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from shardlift.container.assignment import content_key
from shardlift.contract.identity import stamp_of
from shardlift.contract.model import ModelSettings, Source
from shardlift.contract.tasks import Adapter
from shardlift.errors import ShardliftError
from shardlift.preprocess.pending_folder import FolderClaim
from shardlift.preprocess.upload_parts import stream_parts
from shardlift.sources.fetch import fetch_checkpoint
from shardlift.sources.inspection import open_model
from tests.support.alike import TEAMS, with_one_time, write_alike
from tests.support.artifacts import flip_byte
from tests.support.checkpoints import llama_tensors
from tests.support.slicing import assert_same_tensors, copy, tensors_in
from tests.support.tiny_artifact import write_tiny_artifact


@pytest.fixture
def claim(tmp_path):
    return write_alike(tmp_path / "claim")


def identity(path):
    return open_model(Source(uri=str(path))).identity


def make_large(model, seed=0):
    """Pads a model's weights, so that they are too large for its identity to read them whole."""
    tensors = llama_tensors(seed=seed) | {"padding": np.zeros(40 << 20, np.uint8)}
    save_file(tensors, model / "model.safetensors")
    return with_one_time(model)


def edit_json(file, **fields):
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def test_models_adapters_and_drafts_that_are_alike_have_their_own_identities(claim, folder):
    legal, sales = (
        folder(claim / team / "final").inspect(
            adapters={"a": claim / team / "lora"}, draft=claim / team / "final"
        )
        for team in TEAMS
    )
    for one, other in (
        (legal.model, sales.model),
        (legal.draft, sales.draft),
        (legal.adapter_sources["a"], sales.adapter_sources["a"]),
    ):
        assert stamp_of(one.identity) == stamp_of(other.identity)
        assert one.identity[:16] != other.identity[:16], "folders are named after this"


def test_large_folders_differ_by_their_place_and_a_link_leads_to_its_target(claim):
    first = make_large(claim / "legal/final")
    second = shutil.copytree(first, claim / "copy")
    flip_byte(second / "model.safetensors", 20_000_001)
    (claim / "latest").symlink_to(with_one_time(second))
    assert identity(first) != identity(second) == identity(claim / "latest")


@pytest.mark.parametrize("prepare", [with_one_time, make_large])
def test_weights_that_are_replaced_in_place_break_the_pin(claim, tmp_path, prepare):
    model = prepare(claim / "legal/final")
    pinned = Source(uri=str(model), identity=identity(model))
    flip_byte(model / "model.safetensors", -1)
    with_one_time(model)
    with pytest.raises(ShardliftError, match="has changed since"):
        fetch_checkpoint(pinned, tmp_path / "fetched")


def test_a_large_file_that_is_replaced_with_one_tensor_changed_has_another_identity(claim):
    model = make_large(claim / "legal/final")
    tensors, seen = load_file(model / "model.safetensors"), {identity(model)}
    changed = ("lm_head.weight", "model.norm.weight", "model.layers.1.self_attn.v_proj.weight")
    for name in changed:
        save_file(tensors | {name: tensors[name] + 1}, model / "model.safetensors")
        seen.add(identity(with_one_time(model)))
    assert len(seen) == 1 + len(changed)


def test_an_artifact_that_knows_its_source_by_a_stamp_differs_from_its_replacement(tmp_path):
    def artifact(seed):
        shutil.rmtree(tmp_path / "artifact", ignore_errors=True)
        made = write_tiny_artifact(tmp_path / "artifact", degrees=[1], seed=seed)
        edit_json(made / "tp1/manifest.json", source={"uri": "/models/final", "identity": "stamp"})
        return identity(made)

    assert artifact(1) == artifact(1) != artifact(2)


def test_a_bare_stamp_still_pins_a_source(claim):
    model = claim / "legal/final"
    assert open_model(Source(uri=str(model), identity=stamp_of(identity(model))))


def test_adapters_with_one_stamp_get_a_folder_each():
    sources = (Source(uri=f"gs://adapters/{team}", identity="stamp") for team in TEAMS)
    assert len({content_key(Adapter(name="a", source=source)) for source in sources}) == 2


def test_artifacts_are_the_same_only_if_cut_alike_from_the_hub(tmp_path):
    def artifact(name, **fields):
        made = write_tiny_artifact(tmp_path / name, degrees=[1])
        edit_json(made / "tp1/manifest.json", **fields)
        return identity(made)

    source = {"uri": "/models/final", "identity": "stamp"}
    assert artifact("a", source=source) != artifact("b", source=source)
    assert artifact("c") == artifact("d") != artifact("e", settings={"layoutArgs": ["-ep"]})


@pytest.mark.parametrize("recorded", [str, stamp_of], ids=["version 2", "version 1"])
def test_an_output_is_kept_for_its_own_source_and_refused_to_one_alike(claim, tmp_path, recorded):
    legal, output = claim / "legal/final", tmp_path / "output"
    manifest = copy(None, legal, output) / "checkpoint/manifest.json"
    edit_json(manifest, source={"uri": str(legal), "identity": recorded(identity(legal))})
    before = manifest.read_bytes()
    copy(None, legal, output)
    with pytest.raises(ShardliftError, match="made with another source"):
        copy(None, claim / "sales/final", output)
    assert manifest.read_bytes() == before


def test_a_run_never_goes_on_from_the_work_of_a_source_that_is_alike(claim, tmp_path, monkeypatch):
    legal, sales, output = claim / "legal/final", claim / "sales/final", tmp_path / "output"

    def stream_and_die(*arguments):
        stream_parts(*arguments)
        raise InterruptedError

    with monkeypatch.context() as patched, pytest.raises(InterruptedError):
        patched.setattr("shardlift.preprocess.pending_folder.stream_parts", stream_and_die)
        copy(None, legal, output)
    with pytest.raises(ShardliftError, match="being made from another source"):
        copy(None, sales, output)

    # A claim that has a bare stamp could be either's.
    stamped = FolderClaim(
        identity=stamp_of(identity(legal)), settings=ModelSettings(), vllm_version=""
    )
    (output / "checkpoint/pending/claim.json").write_text(stamped.model_dump_json())
    assert_same_tensors(tensors_in(copy(None, sales, output) / "checkpoint"), tensors_in(sales))
