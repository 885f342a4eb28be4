"""Kubernetes objects as plain JSON, and the labels that mark ours."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from shardlift_operator.api.base import Resource

Object = dict[str, Any]

MANAGED_BY_LABEL, MANAGER = "app.kubernetes.io/managed-by", "shardlift"
DEPLOYMENT_LABEL = "shardlift.dev/deployment"
ROLE_LABEL = "shardlift.dev/role"
REVISION_LABEL = "shardlift.dev/revision"
GROUP_LABEL = "shardlift.dev/group"
RESERVE_LABEL = "shardlift.dev/reserve"
POOLED_LABEL = "shardlift.dev/pooled"
"""On the replicas of a revision that runs in a pool."""
IN_POOL, OVERFLOW = "in-pool", "overflow"

OWNER_ANNOTATION = "shardlift.dev/owner"
"""Kind/name. Unlike an owner reference, it also reaches the pods."""
INPUTS_ANNOTATION = "shardlift.dev/inputs"
"""A digest of what the object was made from."""
REFRESH_ANNOTATION = "shardlift.dev/refresh"
"""Set by users. A new value resolves the source again and retries failed Jobs."""
NOTICE_ANNOTATION = "shardlift.dev/notice"
"""On a proxy's pod: a `Notice`, which it reads as a file."""
ASSIGNMENT_ANNOTATION = "shardlift.dev/assignment"
"""On a pool's pod: an `Assignment`, likewise."""
POOL_ANNOTATION = "shardlift.dev/pool"
"""On a workload that has a claim: the pool, whose passes then see it too."""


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
    found = condition_of(item, name)
    return found if found and found["status"] == "True" else None


def condition_of(item: Object, name: str) -> Object | None:
    conditions = item.get("status", {}).get("conditions") or ()
    return next((found for found in conditions if found["type"] == name), None)


def of_kind(items: Iterable[Object], kind: str, *roles: str) -> list[Object]:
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
