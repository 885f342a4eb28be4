"""`shardlift check` on adapters, with and without their model."""

import json
import threading

import pytest
import yaml
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

from shardlift.contract.model import Source
from shardlift.errors import ShardliftError
from shardlift.sources.snapshot import take_snapshot
from shardlift_operator.cli.main import build_app
from shardlift_operator.cli.manifests import adapters, review
from tests.support.checkpoints import LLAMA, tiny_llama, tiny_lora
from tests.support.examples import example
from tests.support.manifests import merged, model_deployment

REMOTE = "s3://bucket/sql"


def tuned(source="store://sql", **spec):
    model = {"model": {"adapters": [{"name": "sql", "source": source}]}}
    return model_deployment("tuned", "pvc://claim/base", **merged(model, spec))


def run_check(document, *options):
    """Returns the output, and the error or an empty string."""
    arguments = ["check", "-", *map(str, options)]
    result = CliRunner().invoke(build_app([]), arguments, input=yaml.safe_dump(document))
    assert result.exit_code == 0 or isinstance(result.exception, ShardliftError), result.exception
    return result.stdout, str(result.exception or "")


def change_settings(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rename_tensors(folder, old, new):
    path = folder / "adapter_model.safetensors"
    save_file({name.replace(old, new): each for name, each in load_file(path).items()}, path)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_llama(tmp_path_factory.mktemp("base"))


@pytest.fixture
def lora(tmp_path):
    return tiny_lora(tmp_path / "lora")


@pytest.mark.parametrize("options", [[], ["--offline"]])
def test_each_adapter_that_was_not_read_is_named_with_the_way_to_check_it(options):
    output, error = run_check(*example("adapters.yaml"), *options)
    assert not error
    for name in ("sql", "support"):
        assert f"The adapter {name} was not checked: store://adapters/{name} can be" in output
        assert f"Pass --local-adapter {name}=FOLDER, and --local-copy FOLDER for" in output


def test_offline_reads_no_adapter_from_its_source(base):
    output, _ = run_check(tuned(REMOTE), "--offline", "--local-copy", base)
    assert f"{REMOTE} is not read with --offline. Pass --local-adapter sql=FOLDER.\n" in output


def test_the_example_is_checked_whole_from_local_folders(base, lora):
    folders = [f"--local-adapter={name}={lora}" for name in ("sql", "support")]
    output, error = run_check(*example("adapters.yaml"), "--local-copy", base, *folders)
    assert (output.count("suits the model"), error) == (2, "")
    assert "not checked" not in output


def test_an_adapter_for_another_model_is_refused_only_beside_the_model(base, tmp_path):
    wide = tiny_lora(tmp_path, config=LLAMA | {"hidden_size": 2 * LLAMA["hidden_size"]})
    output, error = run_check(tuned(), f"--local-adapter=sql={wide}")
    assert "sql was checked only on its own" in output
    assert not error
    _, error = run_check(tuned(), f"--local-adapter=sql={wide}", "--local-copy", base)
    assert "made for another model" in error


@pytest.mark.parametrize(
    ("damage", "args", "message"),
    [
        (lambda folder: change_settings(folder, use_dora=True), [], "DoRA"),
        (lambda folder: change_settings(folder, r=4), [], "another rank"),
        (lambda folder: rename_tensors(folder, ".layers", "._orig_mod.layers"), [], "_orig_mod"),
        (lambda folder: (folder / "adapter_config.json").unlink(), [], "not a LoRA adapter"),
        (lambda _: None, ["--max-lora-rank=1"], "above --max-lora-rank=1"),
    ],
)
def test_a_broken_adapter_is_refused_without_its_model(lora, damage, args, message):
    damage(lora)
    output, error = run_check(tuned(engine={"args": args}), f"--local-adapter=sql={lora}")
    assert "would stall" in output
    assert message in error


@pytest.mark.parametrize(
    "layers",
    ["model.language_model.layers", "transformer.h", "encoder.layer", "model.visual.blocks"],
)
def test_no_architectures_names_are_refused_without_the_model(lora, layers):
    rename_tensors(lora, "model.model.layers", f"model.{layers}")
    output, error = run_check(tuned(), f"--local-adapter=sql={lora}")
    assert "checked only on its own" in output
    assert not error


def test_an_adapter_in_a_bucket_is_read_though_its_model_cannot_be(lora, monkeypatch):
    buckets = {REMOTE: Source(uri=str(lora))}
    monkeypatch.setattr(adapters, "take_snapshot", lambda each: take_snapshot(buckets[each.uri]))
    change_settings(lora, use_dora=True)
    assert "DoRA" in run_check(tuned(REMOTE))[1]


def test_an_adapter_whose_source_is_silent_is_noted_and_not_refused(monkeypatch):
    ended = threading.Event()
    monkeypatch.setattr(review, "inspect_adapter_alone", lambda *_: ended.wait())
    monkeypatch.setattr(review, "_TIMEOUT_SECONDS", 0.01)
    output, error = run_check(tuned(REMOTE))
    ended.set()
    assert f"The adapter sql was not checked: {REMOTE} was not read within" in output
    assert "or pass --local-adapter sql=FOLDER." in output
    assert not error


def test_adapters_are_said_to_be_unchecked_after_an_earlier_error():
    output, error = run_check(tuned(engine={"args": ["--max-num-seqs=0"]}))
    assert "The adapters were not checked" in output
    assert "--max-num-seqs" in error


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["sql"], "must be written as NAME=FOLDER"),
        (["sql="], "must be written as NAME=FOLDER"),
        (["slq=a"], "names slq, which is no adapter here. Use one of sql."),
        (["sql=a", "sql=b"], "names sql twice"),
        (["sql=no-such-folder"], "no-such-folder"),
    ],
)
def test_a_wrong_local_adapter_fails_the_command(values, message):
    assert message in run_check(tuned(), *(f"--local-adapter={each}" for each in values))[1]


def test_a_draft_that_was_not_read_is_noted(base):
    spec = {"model": {"draft": {"source": "store://d"}}, "engine": {"args": ["--spec-tokens=3"]}}
    assert "The draft was not checked" in run_check(tuned(**spec))[0]
    assert "neither checked nor counted" in run_check(tuned(**spec), "--local-copy", base)[0]
