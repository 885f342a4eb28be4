"""Which task suits a model, as inspection and `shardlift init` see it."""

import json
from typing import get_args

import pytest
import yaml

from shardlift.contract.model import Task
from shardlift.errors import ShardliftError
from shardlift_operator.cli import init
from tests.support.tiny_artifact import write_tiny_artifact

ONE_LABEL = {"id2label": {"0": "score"}}
POOLING = {
    "modules.json": [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}],
    "1_Pooling/config.json": {"pooling_mode_lasttoken": True},
}
QWEN3_RERANKER = {
    "architectures": ["Qwen3ForSequenceClassification"],
    "classifier_from_token": ["no", "yes"],
    "is_original_qwen3_reranker": True,
}
ANY = " ".join(get_args(Task))
VISION, AUDIO = {"vision_config": {"depth": 1}}, {"audio_config": {"depth": 1}}


def named(llama, architecture, config=None):
    config = {"architectures": [architecture]} | (config or {})
    return llama.write({"config.json": config, "preprocessor_config.json": {}})


def check_suits(model, tasks, *arguments):
    """Asserts that inspection accepts only `tasks`, and recommends the first of them."""
    best, *_ = tasks = tasks.split()
    for task in get_args(Task):
        if task in tasks:
            assert model.inspect(*arguments, task=task).model.task == best
        else:
            message = model.refusal(*arguments, task=task)
            assert message.startswith("WrongTask")
            assert f"Set the task to {best} " in message


@pytest.mark.parametrize(
    ("architecture", "config", "tasks"),
    [
        ("LlamaForCausalLM", {}, "Generate Embed"),
        ("GPT2LMHeadModel", {}, "Generate Embed"),
        ("InternVLChatModel", VISION, "Generate Embed"),
        ("Qwen2_5_VLForConditionalGeneration", VISION, "Generate Embed"),
        ("Gemma3nForConditionalGeneration", VISION | AUDIO, "Generate Embed Transcribe"),
        ("VoxtralForConditionalGeneration", AUDIO, "Generate Embed Transcribe"),
        ("MoonshotKimiaForCausalLM", {}, "Generate Embed Transcribe"),
        ("Qwen3ASRForConditionalGeneration", {}, "Transcribe Generate Embed"),
        ("WhisperForConditionalGeneration", {}, "Transcribe"),
        ("BertModel", {}, "Embed Rerank"),
        ("XLMRobertaForMaskedLM", {}, "Embed Rerank"),
        ("Qwen3Model", {}, "Embed Rerank Generate"),
        ("HF_ColBERT", {}, "Rerank Embed"),
        ("BertForSequenceClassification", ONE_LABEL, "Rerank Classify"),
        ("Qwen2ForSequenceClassification", {"num_labels": 1}, "Rerank Classify"),
        ("RobertaForSequenceClassification", {}, "Classify"),
        ("ModernBertForTokenClassification", {}, "Classify"),
        ("ChatGLMModel", {}, ANY),
        ("Eagle2_5_VLForConditionalGeneration", VISION, "Generate Embed"),
        ("NotYetInvented", {}, ANY),
    ],
)
def test_a_task_that_does_not_suit_is_refused_for_one_that_does(llama, architecture, config, tasks):
    check_suits(named(llama, architecture, config), tasks)


@pytest.mark.parametrize(
    ("arguments", "tasks"),
    [
        (["--hf_overrides", json.dumps(QWEN3_RERANKER)], "Rerank Classify"),
        (["--convert=embed"], "Embed Rerank"),
        (["--convert", "classify", "--hf-overrides.num_labels=1"], "Rerank Classify"),
        (["--convert=classify"], "Classify"),
    ],
)
def test_engine_arguments_make_a_generator_suit_other_tasks(llama, arguments, tasks):
    assert "classifier_from_token" in llama.refusal(task="Rerank")
    check_suits(llama, tasks, *arguments)


def test_a_generator_with_a_pooling_layer_embeds_unless_told_otherwise(llama):
    check_suits(llama.write(POOLING), "Embed Rerank")
    assert "--runner=generate" in llama.refusal()
    assert llama.inspect("--runner=generate").model.task == "Generate"


def test_a_sentence_transformers_own_length_is_the_models(llama):
    llama.write(POOLING | {"sentence_bert_config.json": {"max_seq_length": 256}})
    assert llama.inspect(task="Embed").model.max_length == 256


@pytest.mark.parametrize(("task", "runner"), [("Generate", "pooling"), ("Embed", "generate")])
def test_a_runner_that_contradicts_the_task_is_refused(llama, task, runner):
    assert f"--runner={runner} rules out" in llama.refusal("--runner", runner, task=task)


def task_of_init(capsys, path, **options):
    init.command("store://m", local_copy=path, **options)
    return yaml.safe_load(capsys.readouterr().out)["spec"]["model"].get("task")


@pytest.mark.parametrize(
    ("architecture", "config", "task"),
    [
        ("LlamaForCausalLM", {}, None),
        ("MistralModel", {}, "Embed"),
        ("BertModel", {}, "Embed"),
        ("BertForSequenceClassification", ONE_LABEL, "Rerank"),
        ("BertForSequenceClassification", {}, "Classify"),
        ("WhisperForConditionalGeneration", {}, "Transcribe"),
        ("UnknownForImageClassification", {}, "Classify"),
    ],
)
def test_init_picks_the_task(llama, capsys, architecture, config, task):
    assert task_of_init(capsys, named(llama, architecture, config).path) == task


def test_init_keeps_a_task_that_it_is_given_if_that_suits(llama, capsys):
    assert task_of_init(capsys, llama.path, embed=True) == "Embed"
    with pytest.raises(ShardliftError, match="Set the task to Generate"):
        task_of_init(capsys, llama.path, task="Transcribe")
    with pytest.raises(ShardliftError, match="disagree"):
        task_of_init(capsys, llama.path, task="Rerank", embed=True)


def test_init_takes_an_artifacts_task_from_its_manifest(folder, tmp_path, capsys):
    artifact = folder(write_tiny_artifact(tmp_path / "artifact", degrees=[1]))
    artifact.write({"tp1/manifest.json": {"settings": {"task": "Embed"}}})
    assert task_of_init(capsys, artifact.path) == "Embed"
    assert artifact.refusal().startswith("ArtifactMismatch")
