"""`shardlift merge`, which turns an artifact's shards back into a checkpoint."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    artifact: Annotated[str, typer.Argument(help="A folder, or a path in s3://, gs:// or az://.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    tp_degree: Annotated[
        int | None, typer.Option(min=1, help="The degree to read; by default the smallest.")
    ] = None,
    pp_degree: Annotated[int, typer.Option(min=1, help="That degree's pipeline stages.")] = 1,
) -> None:
    """Put an artifact's shards back together as a Hugging Face checkpoint."""
    from shardlift.contract.model import Degree, Source
    from shardlift.errors import ShardliftError
    from shardlift.sources.artifact_source import find_artifact_source
    from shardlift.sources.snapshot import take_snapshot
    from shardlift.transfer.progress import show_progress

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ShardliftError(f"{folder} is not an empty folder. Choose a new one.")
    shards = find_artifact_source(take_snapshot(Source(uri=artifact)))
    if shards is None:
        raise ShardliftError(
            f"{artifact} has no shards to merge: it has no tpN/manifest.json. Make them with "
            "shardlift preprocess, or download a copy of the checkpoint with shardlift pull --copy."
        )
    degree = Degree(tensor=tp_degree, pipeline=pp_degree) if tp_degree else None
    with show_progress(f"Merging into {folder}", shards.weight_bytes) as advance:
        shards.merge(folder, degree, advance)
