"""Predicts, without a cluster, what the operator would report about a ModelDeployment."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from shardlift.contract.model import ModelFacts, Source
from shardlift.errors import ShardliftError
from shardlift.sources.inspection import Inspected, inspect_adapter, inspect_draft
from shardlift_operator.api.deployment import AdapterSpec, DeploymentSpec
from shardlift_operator.cli.manifests.adapters import inspect_adapter_alone
from shardlift_operator.cli.manifests.model_size import call_with_timeout, is_reachable, read_model
from shardlift_operator.controller.plan.deployment.engine_checks import (
    EngineSetup,
    engine_setup,
    objections_to,
)
from shardlift_operator.controller.plan.deployment.feasibility import degree_problem, deployment_fit
from shardlift_operator.controller.plan.deployment.gpus import gpu_memory
from shardlift_operator.controller.plan.fit import Fit, gib

_TIMEOUT_SECONDS = 15
# The cluster would hit these errors too. Any other error may be caused by this machine's network or
# credentials.
_SOURCE_FILE_ERRORS = (
    "ArtifactMismatch",
    "BrokenCheckpoint",
    "InvalidAdapter",
    "InvalidArguments",
    "InvalidDraft",
    "MissingFile",
    "UnsupportedFormat",
    "UnsupportedModel",
    "WrongTask",
)


class Review(NamedTuple):
    """The findings about one resource."""

    refusals: list[str]
    """The errors that would stall the deployment."""
    notes: list[str]
    """Warnings and other information, such as what could not be checked."""

    def add(self, other: "Review") -> None:
        self.refusals.extend(other.refusals)
        self.notes.extend(other.notes)


@dataclass(frozen=True)
class ReviewOptions:
    """The options of `shardlift check` that affect a review."""

    engine_image: str | None
    gpu_memory: int | None
    local_copy: Path | None
    local_adapters: Mapping[str, Path]
    offline: bool


def review(spec: DeploymentSpec, options: ReviewOptions) -> Review:
    """Checks a deployment's engine arguments, model, adapters, draft model and GPU memory.

    Whatever cannot be read from this machine is skipped, with a note that says so.
    """
    engine = engine_setup(spec, options.engine_image, spec.engine.args, {})
    result, model = _review_model(spec, engine, options)
    if result.refusals:
        return Review(result.refusals, result.notes + notes_after_refusal(spec))
    for adapter in spec.model.adapters:
        result.add(_review_adapter(adapter, spec, model, options))
    draft_review, draft_bytes = _review_draft(spec, model, options)
    result.add(draft_review)
    if model is None:
        return result
    gpus = gpu_memory(spec, ())
    gpus = replace(gpus, size=options.gpu_memory or gpus.size)
    if fit := deployment_fit(spec, engine, model.facts, gpus, draft_bytes):
        result.add(Review([fit.message] if fit.reason == "DoesNotFit" else [], _table(fit)))
    return result


def notes_after_refusal(spec: DeploymentSpec) -> list[str]:
    """Returns a note that the adapters were not checked, for a review that an error ended early."""
    note = "The adapters were not checked. Correct the error, and run again."
    return [note] if spec.model.adapters else []


def _review_model(
    spec: DeploymentSpec, engine: EngineSetup, options: ReviewOptions
) -> tuple[Review, Inspected | None]:
    """Checks the engine's arguments and the model. Also returns the model, if it was read."""
    result = _objections(spec, engine, None)
    if result.refusals or (options.offline and not options.local_copy):
        return result, None
    try:
        model = read_model(spec, options.local_copy, _TIMEOUT_SECONDS)
    except ShardliftError as error:
        result.add(_read_failure("The fit", error, is_local=options.local_copy is not None))
        return result, None
    if problem := degree_problem(spec, model.facts):
        return Review([problem.message], result.notes), model
    return _objections(spec, engine, model.facts), model


def _review_adapter(
    adapter: AdapterSpec, spec: DeploymentSpec, model: Inspected | None, options: ReviewOptions
) -> Review:
    subject, option = f"The adapter {adapter.name}", f"--local-adapter {adapter.name}=FOLDER"
    folder = options.local_adapters.get(adapter.name)
    if folder is None and (cause := _why_unread(adapter.source, options)):
        needed = option if model else f"{option}, and --local-copy FOLDER for the model"
        return Review([], [f"{subject} was not checked: {cause}. Pass {needed}."])
    source = Source(uri=str(folder.absolute()) if folder else adapter.source.rstrip("/"))

    def inspect() -> None:
        if model:
            inspect_adapter(source, model)
        else:
            inspect_adapter_alone(source, spec)

    try:
        call_with_timeout(_TIMEOUT_SECONDS, source, inspect, option)
    except ShardliftError as error:
        return _read_failure(subject, error, is_local=folder is not None)
    if model:
        return Review([], [f"{subject} suits the model."])
    note = (
        f"{subject} was checked only on its own, since the model was not read. "
        "Pass --local-copy FOLDER to compare it with the model's layers."
    )
    return Review([], [note])


def _review_draft(
    spec: DeploymentSpec, model: Inspected | None, options: ReviewOptions
) -> tuple[Review, int]:
    """Checks the draft model. Also returns the bytes of its weights, or 0 if it was not read."""
    if spec.model.draft is None:
        return Review([], []), 0
    if model is None:
        return Review([], ["The draft was not checked, since the model was not read."]), 0
    source = Source(uri=spec.model.draft.source.rstrip("/"))
    if cause := _why_unread(source.uri, options):
        return Review([], [f"The draft was neither checked nor counted: {cause}."]), 0
    try:
        draft = call_with_timeout(
            _TIMEOUT_SECONDS, source, lambda: inspect_draft(source, model), None
        )
    except ShardliftError as error:
        return _read_failure("The draft", error, is_local=False), 0
    return Review([], []), draft.weight_bytes


def _why_unread(uri: str, options: ReviewOptions) -> str | None:
    """Returns why a source will not be read, or None if it will be."""
    if not is_reachable(uri):
        return f"{uri} can be read only in the cluster"
    return f"{uri} is not read with --offline" if options.offline else None


def _read_failure(subject: str, error: ShardliftError, is_local: bool) -> Review:
    """Turns an error from reading a source into a finding.

    The finding is a refusal if the source's files or a local folder caused the error, and a note
    otherwise.
    """
    if is_local or error.reason in _SOURCE_FILE_ERRORS:
        return Review([str(error)], [])
    return Review([], [f"{subject} was not checked: {error}"])


def _objections(spec: DeploymentSpec, engine: EngineSetup, facts: ModelFacts | None) -> Review:
    found = objections_to(spec, engine, facts)
    return Review(
        [each.message for each in found if engine.refuses(each)],
        [f"Warning: {each.message}" for each in found if not engine.refuses(each)],
    )


def _table(fit: Fit) -> list[str]:
    sizes = fit.estimate
    rows = [
        ("Weights", gib(sizes.weights)),
        (f"KV cache for {sizes.length} tokens", gib(sizes.cache)),
        ("Overhead", gib(sizes.overhead)),
        ("Needed on each GPU", gib(sizes.needed)),
    ]
    if sizes.available is not None:
        rows.append(("Available to the engine", gib(sizes.available)))
        rows.append(("Replicas that fit on one GPU", str(fit.replicas_per_gpu)))
    if fit.concurrent_requests:
        rows.append(("Full-length requests that a replica holds", str(fit.concurrent_requests)))
    lines = [f"{label:<44}{value:>12}" for label, value in rows]
    if fit.reason == "GpuMemoryUnknown":
        lines.append("The GPUs' memory is unknown. Set gpu.memory, or pass --gpu-memory.")
    if fit.reason == "MayNotFit":
        lines.append(f"Warning: {fit.message}")
    return lines
