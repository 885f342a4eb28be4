"""Translates the store:// and pvc:// URIs of a spec into locations that a pod can open."""

from shardlift.contract.layout import CLAIMS_DIR
from shardlift_operator.api.settings import StoreSettings


def resolve(uri: str, namespace: str, store: StoreSettings) -> str:
    """Returns the URI or path at which a pod finds `uri`.

    The spec's validation has already refused `..`, so the result cannot leave the namespace's
    folder in the store, or the volume.
    """
    scheme, _, path = uri.rstrip("/").partition("://")
    if scheme == "store":
        return f"{store.folder(namespace)}/{path}"
    return f"{CLAIMS_DIR}/{path}" if scheme == "pvc" else f"{scheme}://{path}"


def claim_of(uri: str) -> str | None:
    """Returns the PersistentVolumeClaim that a pvc:// URI names, or None for any other URI."""
    return uri.split("/")[2] if uri.startswith("pvc://") else None
