"""`shardlift gc`, which lists or deletes the unused artifacts in the store."""

from typing import Annotated

import typer


def command(
    store: Annotated[str, typer.Argument(help="The chart's store.uri.")],
    delete: Annotated[bool, typer.Option("--delete", help="Remove what is listed.")] = False,
    namespace: Annotated[
        list[str] | None, typer.Option(help="Only this namespace's part of the store. Repeatable.")
    ] = None,
    min_age_hours: Annotated[
        int, typer.Option(min=0, max=100_000, help="Keep anything that is newer than this.")
    ] = 24,
) -> None:
    """List the artifacts that nothing in the cluster uses, and abandoned uploads."""
    import asyncio
    from datetime import UTC, datetime, timedelta

    from shardlift.transfer.factory import open_location
    from shardlift.transfer.progress import format_size
    from shardlift_operator.controller.clients.garbage import find_artifacts, read_usage, remove
    from shardlift_operator.controller.plan.garbage import StoreReferences, abandoned, unused

    location = open_location(store)

    def usage_now() -> StoreReferences:
        return asyncio.run(read_usage(location.uri))

    before = datetime.now(UTC) - timedelta(hours=min_age_hours)
    found = find_artifacts(location, dict.fromkeys(namespace or location.folders()))
    prefixes = tuple(f"{name}/" for name in namespace or ()) or ""
    uploads = [each for each in location.unfinished_uploads() if each.path.startswith(prefixes)]
    usage = usage_now()
    artifacts, uploads = unused(found, usage, before), abandoned(uploads, usage, before)
    if delete:
        artifacts = remove(location, artifacts, usage_now) if artifacts else []
        for upload in uploads:
            location.abort_upload(upload)

    for artifact in artifacts:
        written = f"written {artifact.modified:%Y-%m-%d}"
        print(f"{location.uri}/{artifact.folder}  {format_size(artifact.size)}, {written}")
    for upload in uploads:
        print(f"{location.uri}/{upload.path}  upload, begun {upload.started:%Y-%m-%d}")
    size = format_size(sum(artifact.size for artifact in artifacts))
    print(
        f"{'Removed' if delete else 'Unused'}: {len(artifacts)} of {len(found)} artifacts "
        f"({size}), abandoned uploads: {len(uploads)}."
    )
    if not delete and (artifacts or uploads):
        print("Add --delete to remove them.")
