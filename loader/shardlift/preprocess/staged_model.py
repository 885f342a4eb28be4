"""Prepares a source for streaming.

Only small files are downloaded, and weights that must first be converted to safetensors.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from shardlift.artifact.header import TensorEntry
from shardlift.contract.model import Source
from shardlift.contract.slicer_protocol import ConversionJob
from shardlift.preprocess.scratch import Scratch
from shardlift.preprocess.shipped_config import complete_config, untie
from shardlift.preprocess.slicer_client import Slicer
from shardlift.sources.artifact_source import ArtifactSource
from shardlift.sources.checkpoint import (
    CONFIG_FILE,
    Checkpoint,
    Weights,
    find_checkpoint,
    list_weights,
)
from shardlift.sources.chunk_reader import ChunkReader
from shardlift.sources.fetch import assemble_distributed, fetch_each
from shardlift.sources.model_config import Config
from shardlift.sources.snapshot import take_snapshot
from shardlift.transfer.files import atomic_file, explained
from shardlift.transfer.progress import show_progress


class StagedModel:
    """A model with its small files on the local disk, and a reader for its safetensors files."""

    def __init__(
        self,
        model: Checkpoint | ArtifactSource,
        slicer: Slicer,
        scratch: Scratch,
        *,
        with_code: bool,
    ) -> None:
        scratch.reserve(model.staging_bytes, "turning this source into safetensors")
        if isinstance(model, ArtifactSource):
            with show_progress(f"Merging {model.location.uri}", model.weight_bytes) as advance:
                model.merge(scratch.folder / "merged", on_bytes=advance)
            model = find_checkpoint(take_snapshot(Source(uri=str(scratch.folder / "merged"))))
        self._checkpoint = model
        self.folder = scratch.folder / "model"
        self._side_files = [
            path for path in model.side_files if with_code or not path.endswith(".py")
        ]
        fetch_each(model.snapshot, self._side_files, self.folder)
        self._config = complete_config(model.config, model.weights.tensors)
        if self._config != model.config:
            _write_config(self._config, self.folder / CONFIG_FILE)
        if not model.weights.listings:
            model = _as_safetensors(model, slicer, scratch.folder / "weights")
        self.weights: Weights = model.weights
        self.reader = ChunkReader(model)

    def tensors(self) -> Iterator[tuple[str, int, TensorEntry]]:
        """Yields each tensor's name, its file's index and its entry, in the order of storage."""
        for number, (path, listing) in enumerate(self.weights.listings.items()):
            skipped = self.weights.ignored.get(path, ())
            yield from ((n, number, entry) for n, entry in listing.items() if n not in skipped)

    def files_to_ship(self, *, untied: bool) -> dict[str, Path]:
        """Returns the small files to store with the shards: each one's path there, and its file."""
        files = {path: self.folder / path for path in self._side_files}
        if untied:
            files[CONFIG_FILE] = self.folder.with_name("untied.json")
            _write_config(untie(self._config), files[CONFIG_FILE])
        return files

    def original_files(self) -> dict[str, Path]:
        """Returns the same files as `files_to_ship`, but with the config as the source has it."""
        config = self.folder.with_name("original.json")
        config.write_bytes(self._checkpoint.snapshot.read(CONFIG_FILE))
        return self.files_to_ship(untied=False) | {CONFIG_FILE: config}

    def check_unchanged(self) -> None:
        self._checkpoint.snapshot.check_unchanged(self._checkpoint.files)


def _as_safetensors(checkpoint: Checkpoint, slicer: Slicer, folder: Path) -> Checkpoint:
    if checkpoint.weights.chunked:
        files = assemble_distributed(checkpoint, folder)
    else:
        files = _convert_pickles(checkpoint, slicer, folder)
    snapshot = take_snapshot(Source(uri=str(folder)))
    weights = list_weights(snapshot, tuple(file.name for file in files), None)
    return replace(checkpoint, snapshot=snapshot, weights=weights)


def _convert_pickles(checkpoint: Checkpoint, slicer: Slicer, folder: Path) -> list[Path]:
    """Converts pytorch_model.bin files to safetensors in the slicer, since only it has torch."""
    snapshot, files = checkpoint.snapshot, []
    slicer.start()
    with show_progress(f"Converting {snapshot.uri}", checkpoint.weight_bytes) as advance:
        for number, path in enumerate(checkpoint.weights.files):
            snapshot.fetch(path, folder)
            files.append(folder / f"{number}.safetensors")
            slicer.convert(ConversionJob(pickle=folder / path, output=files[-1]))
            with explained(folder):
                (folder / path).unlink()
            advance(snapshot.entries[path].size)
    return files


def _write_config(config: Config, path: Path) -> None:
    # An atomic write replaces a link to the user's file, and never changes that file itself.
    with atomic_file(path) as file:
        file.write_text(json.dumps(config, indent=2))
