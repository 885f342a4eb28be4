"""Labels, annotations and owner references of everything that the operator makes."""

import re

from shardlift_operator.api.base import API_VERSION, Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.labels import LABEL_NAME
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.render.naming import digest, main_name
from shardlift_operator.controller.render.objects import (
    DEPLOYMENT_LABEL,
    MANAGED_BY_LABEL,
    MANAGER,
    OWNER_ANNOTATION,
    PROXY_LABEL,
    ROLE_LABEL,
    SHARED_PROXY,
    Object,
    owner_key,
)

RESTART_ANNOTATION = "shardlift.dev/restart"
"""The annotation that users set to restart a resource. A new value replaces its pods."""

Restartable = ModelDeployment | ModelGateway | EnginePool
_OWNER_LABELS = {
    "ModelBatch": "shardlift.dev/batch",
    "ModelEvaluation": "shardlift.dev/evaluation",
    "ModelGateway": "shardlift.dev/gateway",
    "EnginePool": "shardlift.dev/pool",
    SHARED_PROXY: PROXY_LABEL,
}


def owner_label(kind: str, name: str) -> dict[str, str]:
    """Returns the label that is on all of a resource's children and pods.

    For a deployment, its value is the name of the deployment's Service.
    """
    if kind not in _OWNER_LABELS:
        return {DEPLOYMENT_LABEL: main_name(name)}
    return {_OWNER_LABELS[kind]: name if re.fullmatch(LABEL_NAME, name) else main_name(name)}


def selector(owner: Resource, role: str) -> dict[str, str]:
    return owner_label(owner.kind, owner.metadata.name) | {ROLE_LABEL: role}


def as_query(labels: dict[str, str]) -> str:
    """Returns the labels as a selector string, in the form that kubectl takes."""
    return ",".join(f"{key}={value}" for key, value in labels.items())


def restart_token(owner: Restartable) -> str | None:
    """Returns the latest value of the restart annotation.

    The status remembers the value, so a tool that removes the annotation replaces no pod.
    """
    return owner.metadata.annotations.get(RESTART_ANNOTATION) or owner.status.restart


def restart_annotation(owner: Restartable) -> dict[str, str]:
    """Returns the annotation through which a restart replaces pods that belong to no revision."""
    token = restart_token(owner)
    return {RESTART_ANNOTATION: digest(token)} if token else {}


def owner_metadata(owner: Resource, role: str) -> Object:
    """Returns the labels and annotations that identify a child's owner and role.

    The owner's own labels are not copied, since Argo CD would then take the child for an object
    from Git.
    """
    return {
        "labels": selector(owner, role) | {MANAGED_BY_LABEL: MANAGER},
        "annotations": {OWNER_ANNOTATION: owner_key(owner)},
    }


def child(
    owner: Resource,
    kind: str,
    name: str,
    role: str,
    body: Object,
    *,
    labels: dict[str, str] | None = None,
    annotations: dict[str, str] | None = None,
) -> Object:
    """Returns an object that `owner` controls, with the fields of `body` and standard metadata.

    `kind` is written with its API version, as in `apps/v1/Deployment`.
    """
    api_version, _, kind = kind.rpartition("/")
    own = owner_metadata(owner, role)
    reference = {
        "apiVersion": API_VERSION,
        "kind": owner.kind,
        "name": owner.metadata.name,
        "uid": owner.metadata.uid,
        "controller": True,
    }
    metadata = {
        "name": name,
        "namespace": owner.metadata.namespace,
        "labels": own["labels"] | (labels or {}),
        "annotations": own["annotations"] | (annotations or {}),
        "ownerReferences": [reference],
    }
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}
