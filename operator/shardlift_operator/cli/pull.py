"""`shardlift pull`, which downloads and verifies the shards of one degree, or a copy."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    artifact: Annotated[str, typer.Argument(help="A folder, or a path in s3://, gs:// or az://.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")],
    tp_degree: Annotated[int, typer.Option(min=1, help="The tensor-parallel degree.")] = 1,
    tp_rank: Annotated[
        int | None, typer.Option(min=0, help="Only this rank, not all of them.")
    ] = None,
    pp_degree: Annotated[int, typer.Option(min=1, help="The number of pipeline stages.")] = 1,
    copy: Annotated[
        bool, typer.Option("--copy", help="Download the copy of the checkpoint, not shards.")
    ] = False,
) -> None:
    """Download one degree's shards, config and tokenizer, checking every byte."""
    from shardlift.artifact.manifest import FileList, header_name
    from shardlift.contract.model import Degree
    from shardlift.transfer.artifacts import fetch_files, read_copy_manifest, read_manifest
    from shardlift.transfer.factory import open_location
    from shardlift.transfer.progress import show_progress

    if copy and (tp_degree, tp_rank, pp_degree) != (1, None, 1):
        raise typer.BadParameter("a copy has no degree or ranks.", param_hint="--copy")
    location = open_location(artifact)
    manifest: FileList
    if copy:
        manifest = read_copy_manifest(location)
        headers = set(map(header_name, manifest.weight_files))
        paths = [entry.path for entry in manifest.files if entry.path not in headers]
    else:
        manifest = degree = read_manifest(location, Degree(tensor=tp_degree, pipeline=pp_degree))
        shards = degree.shards
        if tp_rank is not None:
            shards = tuple(degree.shard(stage, tp_rank) for stage in range(pp_degree))
        paths = [*(shard.path for shard in shards), *manifest.model_files]
    size = sum(manifest.file(path).size for path in paths)
    with show_progress(f"Pull {location.uri}/{manifest.folder}", size) as advance:
        fetch_files(location, manifest, paths, folder, advance)
