"""Finds and removes what `core.garbage` judges to be of no use."""

from collections.abc import Callable, Iterable, Sequence

from shardlift.artifact.manifest import MANIFEST_NAME
from shardlift.errors import ShardliftError
from shardlift.transfer.location import Entry, Location
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan import garbage
from shardlift_operator.controller.plan.garbage import Artifact, Usage


async def read_usage(store: str) -> Usage:
    """From every namespace, since one may use another's artifact by its full URI."""
    usage = Usage()
    cluster = await Kubernetes.connect()
    try:
        for kind, selector in garbage.WITNESSES.items():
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
    store: Location, artifacts: Sequence[Artifact], usage_now: Callable[[], Usage]
) -> list[Artifact]:
    """Remove these, but for any that has come into use meanwhile. Returns those removed.

    Manifests go first, so that nothing more can take an artifact up and none is ever seen half
    gone. Only then is the cluster asked again.
    """
    hidden: dict[str, bytes] = {}
    doomed: list[Artifact] = []
    try:
        for path in (path for artifact in artifacts for path in _manifests(artifact)):
            hidden[path] = store.read(path)
            store.delete(path)
        in_use = usage_now().named
        doomed = [artifact for artifact in artifacts if artifact.folder not in in_use]
    finally:
        for path in hidden.keys() - {path for each in doomed for path in _manifests(each)}:
            store.write(path, hidden[path])
    for file in (file for artifact in doomed for file in artifact.files):
        # A Job that started a moment ago may have written this file anew.
        if (current := store.stat(file.path)) and _is_same(current, file):
            store.delete(file.path)
    return doomed


def _manifests(artifact: Artifact) -> list[str]:
    """Of degrees, of the copy and of drafts' copies."""
    return [file.path for file in artifact.files if file.path.endswith(f"/{MANIFEST_NAME}")]


def _is_same(current: Entry, listed: Entry) -> bool:
    """By time, since slicing again gives the same bytes. S3's HEAD rounds it to the second."""
    return abs(current.modified - listed.modified).total_seconds() <= 1
