"""Writes one degree to an artifact: its shards, each with a receipt, and then its manifest."""

import logging
from collections.abc import Sequence

from shardlift.artifact.manifest import Manifest, Shard, ShardPart
from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.preprocess.pending_folder import PendingFolder
from shardlift.preprocess.planner import PlannedRank
from shardlift.preprocess.staged_model import StagedModel
from shardlift.sources.origins import ORIGINS_FILE, join_origins
from shardlift.transfer.files import atomic_file
from shardlift.transfer.location import Location

log = logging.getLogger(__name__)


class PendingDegree(PendingFolder):
    """A degree's folder while it is being written."""

    def __init__(
        self,
        artifact: Location,
        degree: Degree,
        source: Source,
        settings: ModelSettings,
        identity: str | None,
        *,
        compress: bool,
    ) -> None:
        super().__init__(artifact, degree.folder, source, settings, identity, compress=compress)
        self.degree = degree

    def make(self, ranks: Sequence[PlannedRank], staged: StagedModel, only: int | None) -> None:
        """Uploads the ranks' shards, and publishes the manifest once all of them are there.

        With `only`, this run makes just that rank. Other runs make the other ranks, and the last to
        finish publishes.
        """
        first = ranks[0]
        ours = [
            output for rank in ranks if only in (None, rank.job.rank) for output in rank.outputs
        ]
        self.add_outputs(first.sliced.vllm_version, ours, staged)
        paths = [output.path for rank in ranks for output in rank.outputs]
        finished = self.finished(paths)
        if not self.is_published():
            if absent := len(paths) - len(finished):
                log.info("%s waits for %d more of its files", self.folder.uri, absent)
                return
            origins = first.job.folder / ORIGINS_FILE
            with atomic_file(origins) as file:
                join_origins([each for rank in ranks for each in rank.origins], file)
            small = staged.files_to_ship(untied=any(rank.sliced.untied for rank in ranks))
            manifest = Manifest(
                format_version=Manifest.version_for(finished.values()),
                source=self._source,
                settings=self._settings,
                degree=self.degree,
                dtype=first.sliced.dtype,
                vllm_version=first.sliced.vllm_version,
                files=(*finished.values(), *self.upload_all(small | {ORIGINS_FILE: origins})),
                shards=tuple(map(_shard, ranks)),
            )
            self.add_manifest(manifest)
        self.tidy()
        log.info("%s is ready", self.folder.uri)


def _shard(planned: PlannedRank) -> Shard:
    job, sliced, mtp = planned.job, planned.sliced, None
    if part := sliced.mtp:
        mtp = ShardPart(path=job.mtp_name, quantization=part.quantization, state=part.state)
    return Shard(
        stage=job.stage,
        rank=job.rank,
        path=job.name,
        quantization=sliced.quantization,
        state=sliced.state,
        cache=sliced.cache,
        mtp=mtp,
    )
