"""Where the URIs in a manifest lead, seen from inside a pod."""

from shardlift.contract.layout import CLAIMS_DIR
from shardlift_operator.api.settings import StoreSettings


def resolve(uri: str, namespace: str, store: StoreSettings) -> str:
    """The API has already refused `..`, so neither form leaves its folder."""
    scheme, _, path = uri.rstrip("/").partition("://")
    if scheme == "store":
        return f"{store.folder(namespace)}/{path}"
    return f"{CLAIMS_DIR}/{path}" if scheme == "pvc" else f"{scheme}://{path}"


def claim_of(uri: str) -> str | None:
    return uri.split("/")[2] if uri.startswith("pvc://") else None
