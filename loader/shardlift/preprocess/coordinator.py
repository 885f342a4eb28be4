"""Runs preprocessing from end to end: the slicer plans a degree, then its files are streamed."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from shardlift.artifact.manifest import CopyManifest, FileList, Manifest
from shardlift.contract.identity import is_qualified
from shardlift.contract.model import Degree, ModelFacts, ModelSettings, Source
from shardlift.contract.reports import UNSLICEABLE
from shardlift.errors import ShardliftError
from shardlift.preprocess.pending_copy import PendingCopy
from shardlift.preprocess.pending_degree import PendingDegree
from shardlift.preprocess.planner import Planner
from shardlift.preprocess.scratch import Scratch
from shardlift.preprocess.slicer_client import Slicer
from shardlift.preprocess.staged_model import StagedModel
from shardlift.sources.artifact_source import ArtifactSource
from shardlift.sources.checkpoint import Checkpoint
from shardlift.sources.facts import check_degree
from shardlift.sources.identity import is_same_source
from shardlift.sources.inspection import describe, open_model
from shardlift.transfer.artifacts import has_copy, list_degrees, read_copy_manifest, read_manifest
from shardlift.transfer.factory import open_location
from shardlift.transfer.location import Location

log = logging.getLogger(__name__)

Listing = TypeVar("Listing", bound=FileList)


def preprocess(
    source: Source,
    artifact: str,
    degrees: Sequence[Degree],
    settings: ModelSettings,
    slicer: Slicer,
    scratch: Scratch,
    only_rank: int | None = None,
    *,
    verify: bool = False,
    compress: bool = False,
) -> None:
    """Makes those of the degrees that the artifact lacks.

    With `only_rank`, other runs make the other ranks, and the last to finish publishes the degree.
    With `verify`, an existing degree is read in full, and made again if it is damaged. A model that
    cannot be sliced is copied instead, and then an error with the reason `Unsliceable` is raised.
    """
    location = open_location(artifact)
    model = open_model(source)
    facts = describe(model, settings)
    for degree in degrees:
        check_degree(facts, degree)
    origin, settings = _lineage(model, settings)
    published = {
        degree: _unless_damaged(partial(read_manifest, location, degree))
        for degree in list_degrees(location)
    }
    for manifest in filter(None, published.values()):
        _check_same_model(location, manifest, origin, facts, settings)
    copied = _read_copy(location, origin) if has_copy(location) else None
    origin = _as_recorded(origin, [*published.values(), copied])
    identity = _claimed_as(model, origin)

    staged = planner = None
    for degree in dict.fromkeys(degrees):
        pending = PendingDegree(location, degree, origin, settings, identity, compress=compress)
        if degree in published and pending.keep_if_whole(published[degree], verify=verify):
            continue
        # This fails before any work is done if a different run has claimed the folder.
        pending.finished([])
        slicer.start()
        staged = staged or StagedModel(model, slicer, scratch, with_code=settings.trust_remote_code)
        planner = planner or Planner(staged, slicer, scratch)
        try:
            pending.make(planner.plan(degree, settings), staged, only_rank)
        except ShardliftError as error:
            if error.reason == UNSLICEABLE and isinstance(model, Checkpoint):
                log.info("%s It is copied instead.", error)
                copy = PendingCopy(location, origin, settings, identity, compress=compress)
                if not _has_copy(location, copy, origin, verify=verify):
                    copy.make(staged)
            # A concurrent run that finishes first removes the pending folder that this run uses.
            if error.reason != "NotFound" or not pending.is_published():
                raise
        if pending.is_published():  # perhaps by a concurrent run
            _check_same_model(location, read_manifest(location, degree), origin, facts, settings)


def copy_checkpoint(
    source: Source,
    artifact: str,
    settings: ModelSettings,
    slicer: Slicer,
    scratch: Scratch,
    *,
    verify: bool = False,
    compress: bool = False,
) -> None:
    """Gives the artifact a verified copy of the checkpoint, unless it has one."""
    location, model = open_location(artifact), open_model(source)
    origin, settings = _lineage(model, settings)
    for degree in list_degrees(location):
        if manifest := _unless_damaged(partial(read_manifest, location, degree)):
            _check_same_source(location, manifest, origin)
    copy = PendingCopy(location, origin, settings, _claimed_as(model, origin), compress=compress)
    if not _has_copy(location, copy, origin, verify=verify):
        copy.make(StagedModel(model, slicer, scratch, with_code=settings.trust_remote_code))


def _has_copy(location: Location, copy: PendingCopy, origin: Source, *, verify: bool) -> bool:
    return copy.is_published() and copy.keep_if_whole(_read_copy(location, origin), verify=verify)


def _read_copy(location: Location, origin: Source) -> CopyManifest | None:
    if manifest := _unless_damaged(partial(read_copy_manifest, location)):
        _check_same_source(location, manifest, origin)
    return manifest


def _lineage(
    model: Checkpoint | ArtifactSource, settings: ModelSettings
) -> tuple[Source, ModelSettings]:
    """Returns the source and the settings to record in the manifest.

    If the source is itself an artifact, the original checkpoint is recorded, with the settings that
    it was sliced with.
    """
    if isinstance(model, Checkpoint):
        snapshot = model.snapshot
        origin = Source(uri=snapshot.uri, revision=snapshot.revision, identity=model.identity)
        return origin, settings
    first = model.manifests[0]
    layout_args = settings.layout_args or first.settings.layout_args
    return first.source, settings.model_copy(
        update={"dtype": first.dtype, "layout_args": layout_args}
    )


def _as_recorded(origin: Source, manifests: Sequence[FileList | None]) -> Source:
    """Returns `origin` with the identity in the artifact's manifests, so that they all agree."""
    recorded = next(filter(None, manifests), None)
    return origin.model_copy(update={"identity": recorded.source.identity}) if recorded else origin


def _claimed_as(model: Checkpoint | ArtifactSource, origin: Source) -> str | None:
    """Returns the identity that two runs must share for one to resume the other's work."""
    return model.identity if is_qualified(model.identity) else origin.identity


def _check_same_model(
    location: Location,
    manifest: Manifest,
    origin: Source,
    facts: ModelFacts,
    settings: ModelSettings,
) -> None:
    _check_same_source(location, manifest, origin)
    theirs = manifest.settings
    if theirs.dtype != settings.dtype and manifest.dtype != facts.dtype:
        raise _other_model(location, manifest, f"dtype {manifest.dtype}")
    if (theirs.task, theirs.layout_args) != (settings.task, settings.layout_args):
        difference = f"task {theirs.task} and engine arguments {list(theirs.layout_args)}"
        raise _other_model(location, manifest, difference)


def _check_same_source(location: Location, manifest: FileList, origin: Source) -> None:
    if not is_same_source(manifest.source, origin):
        difference = f"another source, or another version of it ({manifest.source.uri})"
        raise _other_model(location, manifest, difference)


def _other_model(location: Location, manifest: FileList, difference: str) -> ShardliftError:
    return ShardliftError(
        f"{location.uri}/{manifest.folder} was made with {difference}. An artifact holds "
        "one model: choose another, or delete this one first.",
        "ArtifactMismatch",
    )


def _unless_damaged(read: Callable[[], Listing]) -> Listing | None:
    """Returns the manifest that `read` gives, or None if the manifest is invalid or damaged."""
    try:
        return read()
    except ShardliftError as error:
        if error.reason not in ("InvalidManifest", "DamagedArtifact"):
            raise
        return None
