"""Builds Services and their selectors."""

from shardlift.contract.layout import HTTP_PORT
from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.controller.render.metadata import child, owner_label, selector
from shardlift_operator.controller.render.naming import main_name
from shardlift_operator.controller.render.objects import ROLE_LABEL, Object

POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
"""The label that a StatefulSet sets to each pod's index.

Single-pod replicas carry it too, with the value 0, so one selector finds every replica's first pod.
"""


def answering_pods(deployment: Resource, role: str) -> dict[str, str]:
    """Returns the selector of the pods of `role` that take requests: in a group, only the first."""
    leaders = {POD_INDEX_LABEL: "0"} if role in ("engine", "candidate") else {}
    return selector(deployment, role) | leaders


def replica_pods(deployment: str) -> dict[str, str]:
    """Returns the selector of one pod of each replica that takes traffic, except those in pools."""
    return owner_label("ModelDeployment", deployment) | {ROLE_LABEL: "engine", POD_INDEX_LABEL: "0"}


def discovery_service(owner: Resource, name: str, pods: dict[str, str]) -> Object:
    """Returns a headless Service that also lists pods that are not ready.

    That way a pod is already in cached DNS answers by the time that it is ready.
    """
    spec = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": pods}
    return child(owner, "v1/Service", name, "discovery", {"spec": spec})


def _spec(deployment: Resource, target: str) -> Object:
    return {
        "selector": answering_pods(deployment, target),
        "ports": [{"name": "http", "port": 80, "targetPort": HTTP_PORT, "appProtocol": "http"}],
    }


def service(deployment: Resource, name: str, target: str) -> Object:
    """A Service in front of the pods whose role is `target`."""
    return child(deployment, "v1/Service", name, "service", {"spec": _spec(deployment, target)})


def main_service(deployment: ModelDeployment | ModelGateway, target: str) -> Object:
    """Returns the Service that clients call, in front of the pods whose role is `target`."""
    options, name = deployment.spec.service, main_name(deployment.metadata.name)
    body = {"spec": _spec(deployment, target) | {"type": options.type}}
    return child(deployment, "v1/Service", name, "service", body, annotations=options.annotations)


def service_target(observed: Object | None) -> str | None:
    """Returns the role of the pods that an existing Service selects."""
    target: str | None = observed["spec"].get("selector", {}).get(ROLE_LABEL) if observed else None
    return target
