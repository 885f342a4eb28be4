"""Makes an artifact's verified copy of its checkpoint, for a model that shards cannot serve."""

import logging

import numpy as np

from shardlift.artifact.manifest import CopyManifest, header_name
from shardlift.contract.model import COPY_FOLDER, ModelSettings, Source
from shardlift.contract.slicer_protocol import Pattern
from shardlift.preprocess.moves import Moves
from shardlift.preprocess.output import Output
from shardlift.preprocess.pending_folder import PendingFolder
from shardlift.preprocess.staged_model import StagedModel
from shardlift.transfer.location import Location

log = logging.getLogger(__name__)


class PendingCopy(PendingFolder):
    """The copy's folder while it is being written."""

    def __init__(
        self,
        artifact: Location,
        source: Source,
        settings: ModelSettings,
        identity: str | None,
        *,
        compress: bool,
    ) -> None:
        super().__init__(artifact, COPY_FOLDER, source, settings, identity, compress=compress)

    def make(self, staged: StagedModel) -> None:
        """Uploads each weight file, its header and the small files, and then the manifest."""
        outputs, names, ignored = [], [], {}
        for number, file in enumerate(staged.reader.files):
            # Files are renamed, since a source may keep them in folders, or in another format.
            name = f"model-{number + 1:05d}-of-{len(staged.reader.files):05d}.safetensors"
            names.append(name)
            outputs.append(_leading_bytes(number, file.entry.size, name))
            outputs.append(_leading_bytes(number, file.header_size, header_name(name)))
            if skipped := staged.weights.ignored.get(file.entry.path):
                ignored[name] = tuple(sorted(skipped))
        self.add_outputs("", outputs, staged)
        finished = self.finished([output.path for output in outputs])
        if not self.is_published():
            manifest = CopyManifest(
                format_version=CopyManifest.version_for(finished.values()),
                source=self._source,
                settings=self._settings,
                files=(*finished.values(), *self.upload_all(staged.original_files())),
                weights=tuple(names),
                ignored=ignored,
            )
            staged.check_unchanged()
            self.add_manifest(manifest)
        self.tidy()
        log.info("%s is ready", self.folder.uri)


def _leading_bytes(file: int, size: int, path: str) -> Output:
    """Returns an output that consists of the first `size` bytes of a source file."""
    return Output(path, size, Moves(np.array([[file, 0, 0, 0]]), [Pattern.of_bytes(size)]), file)
