"""`shardlift pull`, which downloads and verifies the shards of one degree."""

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
) -> None:
    """Download one degree's shards, config and tokenizer, checking every byte."""
    from shardlift.contract.model import Degree
    from shardlift.transfer.artifacts import fetch_files, read_manifest
    from shardlift.transfer.factory import open_location
    from shardlift.transfer.progress import show_progress

    location = open_location(artifact)
    manifest = read_manifest(location, Degree(tensor=tp_degree, pipeline=pp_degree))
    shards = manifest.shards
    if tp_rank is not None:
        shards = tuple(manifest.shard(stage, tp_rank) for stage in range(pp_degree))
    paths = [*(shard.path for shard in shards), *manifest.model_files]
    size = sum(manifest.file(path).size for path in paths)
    with show_progress(f"Pull {location.uri}/{manifest.degree.folder}", size) as advance:
        fetch_files(location, manifest, paths, folder, advance)
