"""`shardlift verify`, which checks an artifact's files against their checksums."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from shardlift.errors import ShardliftError


def command(
    artifact: Annotated[str, typer.Argument(help="A folder, or a path in s3://, gs:// or az://.")],
) -> None:
    """Check every byte of every degree, and of the checkpoint's copy, against its manifest."""
    from shardlift.artifact.manifest import FileList
    from shardlift.contract.model import COPY_FOLDER
    from shardlift.transfer import artifacts
    from shardlift.transfer.factory import open_location
    from shardlift.transfer.progress import show_progress

    location = open_location(artifact)
    folders: dict[str, Callable[[], FileList]] = {
        degree.folder: partial(artifacts.read_manifest, location, degree)
        for degree in artifacts.list_degrees(location)
    }
    if artifacts.has_copy(location):
        folders[COPY_FOLDER] = partial(artifacts.read_copy_manifest, location)
    if not folders:
        raise artifacts.no_artifact(location)
    damage = []
    for folder, read in folders.items():
        try:
            manifest = read()
            size = sum(entry.size for entry in manifest.files)
            with show_progress(f"Verify {location.uri}/{folder}", size) as advance:
                paths = [entry.path for entry in manifest.files]
                artifacts.verify_files(location, manifest, paths, advance)
        except ShardliftError as error:
            if error.reason not in ("DamagedArtifact", "InvalidManifest"):
                raise
            damage.append(str(error))
    if damage:
        raise ShardliftError("\n".join(damage), "DamagedArtifact")
    print(f"{location.uri} is intact: {', '.join(folders)}")
