"""Recognizes speculative decoding heads, and checks that a draft suits a model. No I/O."""

import re
from collections.abc import Collection

from shardlift.contract.arguments import read_arguments
from shardlift.contract.model import Task
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.errors import ShardliftError
from shardlift.sources.checkpoint import Checkpoint
from shardlift.sources.model_config import Config, text_config
from shardlift.sources.model_kinds import architecture_of, model_kind

_HEAD = re.compile(
    r"(Eagle3?|P[Ee]agle|DFlash)[A-Z]\w*ForCausalLM"
    r"|.*(Eagle3?|AssistantForCausalLM|MTP|NextN|Speculator)"
    r"|.*(MTP|Draft|DFly|DSpark|XPress|Assistant|Medusa|SpeculatorPreTrained)Model"
)
_SELF_EVIDENT = re.compile("MTP|NextN|Assistant|DSpark")
"""Architectures of heads whose speculative method vLLM infers from their config."""
_HEAD_KEYS = ("speculators_config", "draft_vocab_size", "medusa_num_heads")


def invalid_draft(uri: str, cause: str, fix: str) -> ShardliftError:
    return ShardliftError(f"{uri} cannot be the draft model: {cause}. {fix}.", "InvalidDraft")


def refuse_draft_head(uri: str, config: Config, tensors: Collection[str]) -> None:
    if _is_head(config, tensors):
        raise ShardliftError(
            f"{uri} is a draft head for speculative decoding, and cannot answer by itself. Name "
            "the model that it drafts for as the source, and the head as model.draft.source.",
            "UnsupportedModel",
        )


def check_draft(draft: Checkpoint, target: Config, task: Task, speculation: Config) -> None:
    """Raises `InvalidDraft` if the draft does not suit the model whose config is `target`.

    `speculation` is the user's --speculative-config.
    """
    uri, config, method = draft.snapshot.uri, draft.config, speculation.get("method")
    if task in POOLING_TASKS:
        raise invalid_draft(uri, f"the task {task} generates no tokens", "Remove model.draft")
    if _is_head(config, draft.weights.tensors):
        fix = "Give its own method, such as eagle3, in --speculative-config"
        if method == "draft_model":
            raise invalid_draft(uri, "it is a head, and draft_model takes a whole model", fix)
        if speculation and not method and not _SELF_EVIDENT.search(architecture_of(config)):
            cause = (
                "vLLM guesses a head's method from its folder's name, which a copy does not keep"
            )
            raise invalid_draft(uri, cause, fix)
        return
    kind = model_kind(config, read_arguments(()), has_pooling=False)
    if not {"Generate", "Transcribe"} & set(kind.tasks):
        raise invalid_draft(uri, f"it is {kind.description}", "Name a small generative model")
    ours, theirs = (text_config(each).get("vocab_size") for each in (config, target))
    must_agree = method in (None, "draft_model") and not speculation.get("use_heterogeneous_vocab")
    if must_agree and isinstance(ours, int) and isinstance(theirs, int) and ours != theirs:
        cause = f"its vocabulary has {ours} tokens, and the model's has {theirs}"
        fix = "Choose one with the same vocabulary, or set use_heterogeneous_vocab"
        raise invalid_draft(uri, cause, f"{fix} in --speculative-config")


def _is_head(config: Config, tensors: Collection[str]) -> bool:
    """Whether a checkpoint is a draft head, which cannot run without the model that it drafts for.

    The first EAGLE heads call themselves LlamaForCausalLM, and differ only by their input layer.
    """
    return bool(
        _HEAD.fullmatch(architecture_of(config))
        or any(config.get(key) for key in _HEAD_KEYS)
        or ("fc.weight" in tensors and text_config(config).get("num_hidden_layers") == 1)
    )
