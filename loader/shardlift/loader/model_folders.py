"""Builds the folder that vLLM is given as its model: a manifest and all its files but weights."""

import shutil
from pathlib import Path

from shardlift.artifact.manifest import MANIFEST_NAME, CopyManifest, FileList, header_name
from shardlift.transfer.artifacts import FROM_STORE, ArtifactReader, fetch_files
from shardlift.transfer.files import explained
from shardlift.transfer.location import Location

_NOT_FOR_SERVING = {"origins.json.gz"}


def fill_model_folder(
    location: Location, manifest: FileList, folder: Path, retrieval: ArtifactReader = FROM_STORE
) -> None:
    """Creates `folder` afresh, with the manifest and the small files that it lists.

    For a copy of a checkpoint, each weight file is present as its header alone.
    """
    small_files = [path for path in manifest.model_files if path not in _NOT_FOR_SERVING]
    with explained(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        fetch_files(location, manifest, small_files, folder, retrieval=retrieval)
        # vLLM reads settings off a checkpoint's headers, such as which layers are quantized.
        for path in manifest.weights if isinstance(manifest, CopyManifest) else ():
            (folder / header_name(path)).rename(folder / path)
        (folder / MANIFEST_NAME).write_bytes(manifest.to_bytes())
