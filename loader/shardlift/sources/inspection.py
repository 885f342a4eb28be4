"""Describes and checks a source from its listing, config and headers, without downloading weights.

`open_model` and `describe` accept whatever can be read, since Jobs call them for drafts and for
models that were accepted long ago. The `inspect_` functions also refuse what cannot be served.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from shardlift.contract.arguments import EngineArguments, read_arguments
from shardlift.contract.identity import satisfies
from shardlift.contract.model import ModelFacts, ModelSettings, Source, WeightParts
from shardlift.contract.reports import PinnedAdapter, PinnedDraft
from shardlift.errors import ShardliftError
from shardlift.sources.adapters import AdapterBase, check_adapter, largest_rank
from shardlift.sources.artifact_source import ArtifactSource, find_artifact_source
from shardlift.sources.checkpoint import (
    CONFIG_FILE,
    Checkpoint,
    Weights,
    find_adapter,
    find_checkpoint,
)
from shardlift.sources.drafts import check_draft, invalid_draft, refuse_draft_head
from shardlift.sources.facts import describe_model, serving_dtype
from shardlift.sources.model_config import Config, overridden
from shardlift.sources.model_kinds import WrongTask, check_task, model_kind
from shardlift.sources.needed_files import check_files, check_whole
from shardlift.sources.sentence_modules import has_pooling
from shardlift.sources.snapshot import SourceSnapshot, source_changed, take_snapshot

_SENTENCE_CONFIG = "sentence_bert_config.json"


@dataclass(frozen=True)
class Inspected:
    """A model that can be served, against which its adapters and its draft are checked."""

    facts: ModelFacts
    config: Config
    weights: Weights
    settings: ModelSettings
    arguments: EngineArguments


def inspect_source(
    source: Source, settings: ModelSettings, engine_args: Sequence[str] = ()
) -> ModelFacts:
    return inspect_model(source, settings, engine_args).facts


def inspect_model(source: Source, settings: ModelSettings, engine_args: Sequence[str]) -> Inspected:
    model = open_model(source)
    if isinstance(model, ArtifactSource):
        facts = describe(model, settings)
        files, made_with = _small_files(model), model.manifests[0].settings.layout_args
    else:
        files, made_with = model, settings.layout_args
    arguments = read_arguments([*made_with, *engine_args])
    config = overridden(files.config, arguments.words)
    if isinstance(model, Checkpoint):
        uri = model.snapshot.uri
        refuse_draft_head(uri, config, model.weights.tensors)
        kind = model_kind(config, arguments, has_pooling=has_pooling(model))
        check_task(uri, settings.task, kind, arguments)
        facts = describe(model, settings).model_copy(update={"task": kind.tasks[0]})
    check_files(files, config, settings, arguments)
    return Inspected(facts, config, files.weights, settings, arguments)


def inspect_adapter(source: Source, model: Inspected) -> PinnedAdapter:
    adapter = find_adapter(take_snapshot(source))
    check_whole(adapter)
    tensors, task = model.weights.tensors, model.settings.task
    check_adapter(adapter, AdapterBase(model.facts, tensors, task, model.config, model.arguments))
    return PinnedAdapter(
        identity=adapter.identity, revision=adapter.snapshot.revision, rank=largest_rank(adapter)
    )


def inspect_draft(source: Source, model: Inspected) -> PinnedDraft:
    draft = open_model(source)
    if isinstance(draft, ArtifactSource):
        fix = "Name the checkpoint that it was made from"
        raise invalid_draft(draft.snapshot.uri, "it is an artifact of shards", fix)
    check_whole(draft)
    check_draft(draft, model.config, model.settings.task, model.arguments.speculative_config())
    return PinnedDraft(
        identity=draft.identity,
        revision=draft.snapshot.revision,
        weight_bytes=draft.weight_bytes,
        staging_bytes=draft.staging_bytes or None,
    )


def open_model(source: Source) -> Checkpoint | ArtifactSource:
    """Returns the checkpoint or the artifact at a source, unless it changed after it was pinned."""
    snapshot = take_snapshot(source)
    model = find_artifact_source(snapshot) or find_checkpoint(snapshot)
    check_pinned(source, model)
    return model


def check_pinned(source: Source, found: Checkpoint | ArtifactSource) -> None:
    """Raises `SourceChanged` if the source has a pinned identity that `found` does not match."""
    if source.identity and not satisfies(found.identity, source.identity):
        raise source_changed(source.uri)


def describe(model: Checkpoint | ArtifactSource, settings: ModelSettings) -> ModelFacts:
    if isinstance(model, ArtifactSource):
        return _describe_artifact(model, settings)
    facts = describe_model(
        model.config,
        model.weights.tensors,
        settings,
        identity=model.identity,
        source_bytes=model.weight_bytes,
        sentence_config=model.settings_in(_SENTENCE_CONFIG),
    )
    changes = {"revision": model.snapshot.revision, "staging_bytes": model.staging_bytes or None}
    return facts.model_copy(update=changes)


def _describe_artifact(model: ArtifactSource, settings: ModelSettings) -> ModelFacts:
    first, uri = model.manifests[0], model.location.uri
    dtype = first.dtype if settings.dtype == "auto" else serving_dtype(settings, first.dtype)
    if (dtype, settings.task) != (first.dtype, first.settings.task):
        message = (
            f"{uri} was made with dtype {first.dtype} for the task {first.settings.task}. Ask for "
            "those, or use the original checkpoint as the source."
        )
        if settings.task != first.settings.task:
            raise WrongTask(message, first.settings.task, "ArtifactMismatch")
        raise ShardliftError(message, "ArtifactMismatch")
    files, layout_args = _small_files(model), settings.layout_args or first.settings.layout_args
    facts = describe_model(
        files.config,
        {},
        settings.model_copy(update={"layout_args": layout_args}),
        identity=model.identity,
        source_bytes=model.weight_bytes,
        sentence_config=files.settings_in(_SENTENCE_CONFIG),
    )
    ready = tuple(
        manifest.degree
        for manifest in model.manifests
        if settings.layout_args in ((), manifest.settings.layout_args)
    )
    changes = {
        "task": first.settings.task,
        "dtype": dtype,
        "weight_bytes": model.weight_bytes,
        "staging_bytes": model.staging_bytes,
        "weight_parts": WeightParts(),  # the shards' size is exact
        "ready_degrees": ready,
    }
    return facts.model_copy(update=changes)


def _small_files(model: ArtifactSource) -> Checkpoint:
    """Returns the files beside the first degree's shards, as a checkpoint with no weights."""
    inside = f"{model.manifests[0].degree.folder}/"
    entries = {
        path: model.snapshot.entries[inside + path] for path in model.manifests[0].model_files
    }
    if CONFIG_FILE not in entries:
        raise model.snapshot.broken(f"it lacks {inside}{CONFIG_FILE}")
    snapshot = SourceSnapshot(model.location.child(inside.rstrip("/")), entries)
    return Checkpoint(snapshot, snapshot.read_json(CONFIG_FILE), Weights(()), tuple(entries))
