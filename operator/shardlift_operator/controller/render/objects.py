"""Helpers for Kubernetes objects as plain JSON, and the operator's labels and annotations."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from shardlift_operator.api.base import Resource

Object = dict[str, Any]

MANAGED_BY_LABEL, MANAGER = "app.kubernetes.io/managed-by", "shardlift"
DEPLOYMENT_LABEL = "shardlift.dev/deployment"
PROXY_LABEL = "shardlift.dev/proxy"
"""The label that names a shared activator or router, on its objects and in Services' selectors."""
SHARED_PROXY = "SharedProxy"
"""The kind in the owner annotation of a shared proxy's objects. No custom resource has it."""
ROLE_LABEL = "shardlift.dev/role"
REVISION_LABEL = "shardlift.dev/revision"
GROUP_LABEL = "shardlift.dev/group"
POOLED_LABEL = "shardlift.dev/pooled"
"""The label on the replicas of a revision that runs in a pool: `IN_POOL` or `OVERFLOW`."""
IN_POOL, OVERFLOW = "in-pool", "overflow"

OWNER_ANNOTATION = "shardlift.dev/owner"
"""The resource that owns an object, as Kind/name. Unlike an owner reference, pods have it too."""
INPUTS_ANNOTATION = "shardlift.dev/inputs"
"""A digest of what the object was made from."""
REFRESH_ANNOTATION = "shardlift.dev/refresh"
"""The annotation that users set to resolve the source again and to retry failed Jobs."""
NOTIFICATION_ANNOTATION = "shardlift.dev/notice"
"""The annotation that holds the operator's notification to a proxy's pod, which reads it as a file.
"""
ASSIGNMENT_ANNOTATION = "shardlift.dev/assignment"
"""The annotation that holds a pool pod's assignment, which the pod reads as a file."""
POOL_ANNOTATION = "shardlift.dev/pool"
"""The pool on which a workload has a claim. The cache lists it among that pool's children too."""


def name_of(item: Object) -> str:
    return str(item["metadata"]["name"])


def label(item: Object, key: str) -> str | None:
    value: str | None = item["metadata"].get("labels", {}).get(key)
    return value


def annotation(item: Object, key: str) -> str | None:
    value: str | None = item["metadata"].get("annotations", {}).get(key)
    return value


def is_terminating(item: Object) -> bool:
    return "deletionTimestamp" in item["metadata"]


def controller_uid(item: Object) -> str | None:
    references = item["metadata"].get("ownerReferences", ())
    return next((owner["uid"] for owner in references if owner.get("controller")), None)


def true_condition(item: Object, name: str) -> Object | None:
    """Returns the object's condition of type `name` if its status is True, or else None."""
    found = condition_of(item, name)
    return found if found and found["status"] == "True" else None


def condition_of(item: Object, name: str) -> Object | None:
    conditions = item.get("status", {}).get("conditions") or ()
    return next((found for found in conditions if found["type"] == name), None)


def of_kind(items: Iterable[Object], kind: str, *roles: str) -> list[Object]:
    """Returns the objects of one kind. With `roles`, only those whose role label is among them."""
    return [
        item
        for item in items
        if item["kind"] == kind and (not roles or label(item, ROLE_LABEL) in roles)
    ]


def find(items: Iterable[Object], kind: str, name: str) -> Object | None:
    return next((item for item in of_kind(items, kind) if name_of(item) == name), None)


def to_seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def to_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def to_precise_timestamp(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def created_at(item: Object) -> float:
    return to_seconds(item["metadata"]["creationTimestamp"])


def owner_key(owner: Resource) -> str:
    return f"{owner.kind}/{owner.metadata.name}"
