"""Works out which streams of weights a pod's vLLM workers will read. No I/O."""

from dataclasses import dataclass

from shardlift.artifact.manifest import FileList, Manifest
from shardlift.container.placement import local_ranks
from shardlift.container.workspace import COPY_NAME, DRAFT_NAME
from shardlift.contract.arguments import layout_arguments, wants_mtp
from shardlift.contract.tasks import ServeTask
from shardlift.feed.producer import Stream, copy_stream, shard_stream
from shardlift.transfer.location import Location


@dataclass(frozen=True)
class StoredWeights:
    """The manifest of a degree or of a copy, and the location of its artifact."""

    location: Location
    manifest: FileList


def plan_streams(
    task: ServeTask, place: int, model: StoredWeights | None, draft: StoredWeights | None
) -> list[Stream]:
    """Returns the streams for the ranks that run in a pod. `place` is its index in the replica."""
    ranks, streams = local_ranks(task, place), []
    if model and isinstance(manifest := model.manifest, Manifest):
        drafts = wants_mtp(layout_arguments(task.engine_args, has_draft=draft is not None))
        for (stage, rank), readers in ranks.items():
            parts = manifest.shard(stage, rank).parts
            for part in parts if drafts else parts[:1]:
                streams.append(shard_stream(model.location, manifest, part.path, readers))
    elif model:
        streams.append(copy_stream(COPY_NAME, model.location, model.manifest, ranks.total()))
    last_stage = task.degree.pipeline - 1  # the only stage that runs the draft model
    if draft and (readers := sum(n for (stage, _), n in ranks.items() if stage == last_stage)):
        streams.append(copy_stream(DRAFT_NAME, draft.location, draft.manifest, readers))
    return streams
