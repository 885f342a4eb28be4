"""Inspection judges a model by its architecture's name. These tests check that against vLLM."""

import ast

import pytest

from sandbox.paths import ENGINE_ENVIRONMENT, installed
from shardlift.contract.arguments import read_arguments
from shardlift.errors import ShardliftError
from shardlift.sources.drafts import refuse_draft_head
from shardlift.sources.model_kinds import model_kind

TASK_OF_TABLE = {
    "_TEXT_GENERATION_MODELS": "Generate",
    "_TRANSFORMERS_SUPPORTED_MODELS": "Generate",
    "_EMBEDDING_MODELS": "Embed",
    "_LATE_INTERACTION_MODELS": "Rerank",
    "_REWARD_MODELS": "Classify",
    "_TOKEN_CLASSIFICATION_MODELS": "Classify",
    "_SEQUENCE_CLASSIFICATION_MODELS": "Rerank",
}


@pytest.fixture(scope="module")
def models():
    return next(
        installed(ENGINE_ENVIRONMENT).glob("lib/*/site-packages/vllm/model_executor/models")
    )


def table(models, name):
    """Returns each architecture's module, from a table in vLLM's registry.

    The registry is read as text, which saves importing vLLM.
    """
    for node in ast.parse((models / "registry.py").read_text()).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            pairs = zip(node.value.keys, node.value.values, strict=True)
            return {key.value: ast.literal_eval(value)[0] for key, value in pairs if key}
    raise LookupError(name)


def tasks_of(architecture):
    config = {"architectures": [architecture], "num_labels": 1}
    try:
        refuse_draft_head("", config, ())
    except ShardliftError:
        return ()
    return model_kind(config, read_arguments(()), has_pooling=False).tasks


@pytest.mark.parametrize(("name", "task"), TASK_OF_TABLE.items())
def test_no_model_is_refused_the_task_that_vllm_lists_it_for(models, name, task):
    assert [each for each in table(models, name) if task not in tasks_of(each)] == []


def test_multimodal_models_generate_and_transcribe_as_their_classes_say(models):
    transcribers = 0
    for architecture, module in table(models, "_MULTIMODAL_MODELS").items():
        file = models / f"{module}.py"
        code, tasks = file.read_text() if file.exists() else "", tasks_of(architecture)
        assert ("Generate" in tasks) != ("supports_transcription_only = True" in code), architecture
        if "SupportsTranscription" in code:
            assert "Transcribe" in tasks, architecture
            transcribers += 1
    assert transcribers > 5


def test_every_draft_head_is_known_for_one(models):
    unnoticed = [each for each in table(models, "_SPECULATIVE_DECODING_MODELS") if tasks_of(each)]
    assert unnoticed == ["ExtractHiddenStatesModel"]  # which has no checkpoint
