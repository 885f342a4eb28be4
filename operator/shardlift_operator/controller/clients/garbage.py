"""The I/O of garbage collection: lists a store's artifacts, and removes the unused ones.

`controller.plan.garbage` decides which are unused.
"""

from collections.abc import Callable, Iterable, Sequence

from shardlift.artifact.manifest import MANIFEST_NAME
from shardlift.errors import ShardliftError
from shardlift.transfer.location import FileInfo, Location
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan import garbage
from shardlift_operator.controller.plan.garbage import Artifact, StoreReferences


async def read_usage(store: str) -> StoreReferences:
    """Returns which of the store's artifacts the cluster's objects refer to.

    All namespaces are read, since one namespace may use another's artifact by its full URI.
    """
    usage = StoreReferences()
    cluster = await Kubernetes.connect()
    try:
        for kind, selector in garbage.REFERRING_KINDS.items():
            try:
                async for page, _ in cluster.pages(kind, None, labelSelector=selector):
                    usage |= garbage.usage_of(page, store)
            except ApiError as error:
                raise ShardliftError(
                    f"cannot tell what is in use without every {kind}: {error}. Use a "
                    "kubeconfig that can list them in all namespaces.",
                    error.reason,
                ) from error
    finally:
        await cluster.close()
    if not usage.knows_store:
        raise ShardliftError(
            f"nothing in this cluster names {store}, so it cannot say what is in use there. Give "
            "the chart's store.uri, and point KUBECONFIG at the cluster that uses it.",
            "WrongCluster",
        )
    return usage


def find_artifacts(store: Location, namespaces: Iterable[str]) -> list[Artifact]:
    return garbage.artifacts_among(
        file
        for namespace in namespaces
        for name in store.child(namespace).folders()
        if garbage.could_be_artifact(name)
        for file in store.list(f"{namespace}/{name}/")
    )


def remove(
    store: Location, artifacts: Sequence[Artifact], usage_now: Callable[[], StoreReferences]
) -> list[Artifact]:
    """Deletes `artifacts`, except any that has come into use meanwhile. Returns those deleted.

    The manifests are deleted first, so that nothing can start to use an artifact, and none is ever
    seen half deleted. Only then is `usage_now` called. An artifact that it shows to be in use gets
    its manifests back.
    """
    hidden: dict[str, bytes] = {}
    unused: list[Artifact] = []
    try:
        for path in (path for artifact in artifacts for path in _manifests(artifact)):
            hidden[path] = store.read(path)
            store.delete(path)
        in_use = usage_now().named
        unused = [artifact for artifact in artifacts if artifact.folder not in in_use]
    finally:
        for path in hidden.keys() - {path for each in unused for path in _manifests(each)}:
            store.write(path, hidden[path])
    for file in (file for artifact in unused for file in artifact.files):
        # A Job that started a moment ago may have written this file anew.
        if (current := store.stat(file.path)) and _is_same(current, file):
            store.delete(file.path)
    return unused


def _manifests(artifact: Artifact) -> list[str]:
    """Returns the paths of an artifact's manifests: for its degrees, its copy and its drafts."""
    return [file.path for file in artifact.files if file.path.endswith(f"/{MANIFEST_NAME}")]


def _is_same(current: FileInfo, listed: FileInfo) -> bool:
    """Whether a file is unchanged since it was listed, judged by its modification time.

    The content cannot show that, since slicing again gives the same bytes. One second of difference
    is allowed, because S3's HEAD rounds the time to the second.
    """
    return abs(current.modified - listed.modified).total_seconds() <= 1
