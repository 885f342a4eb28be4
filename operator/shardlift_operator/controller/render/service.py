"""Builds Services and their selectors."""

from dataclasses import dataclass

from shardlift.contract.layout import HTTP_PORT
from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.controller.render.metadata import child, owner_label, selector
from shardlift_operator.controller.render.naming import main_name
from shardlift_operator.controller.render.objects import PROXY_LABEL, ROLE_LABEL, Object

POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
"""The label that a StatefulSet sets to each pod's index.

Single-pod replicas carry it too, with the value 0, so one selector finds every replica's first pod.
"""


@dataclass(frozen=True)
class Destination:
    """The pods that a Service selects, and their port."""

    selector: dict[str, str]
    port: int = HTTP_PORT

    @property
    def proxy(self) -> str | None:
        """The name of the shared activator or router, if the pods are of one."""
        return self.selector.get(PROXY_LABEL)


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


def own_pods(owner: Resource, role: str) -> Destination:
    """Returns the owner's pods of `role` as the destination of a Service."""
    return Destination(answering_pods(owner, role))


def _spec(target: Destination) -> Object:
    return {
        "selector": target.selector,
        "ports": [{"name": "http", "port": 80, "targetPort": target.port, "appProtocol": "http"}],
    }


def service(deployment: Resource, name: str, role: str) -> Object:
    """Returns a Service in front of the deployment's pods of `role`."""
    body = {"spec": _spec(own_pods(deployment, role))}
    return child(deployment, "v1/Service", name, "service", body)


def main_service(owner: ModelDeployment | ModelGateway, target: Destination) -> Object:
    """Returns the Service that clients call."""
    options, name = owner.spec.service, main_name(owner.metadata.name)
    body = {"spec": _spec(target) | {"type": options.type}}
    return child(owner, "v1/Service", name, "service", body, annotations=options.annotations)


def service_target(observed: Object) -> str | None:
    """Returns the role of the pods that an existing Service selects."""
    role: str | None = observed["spec"].get("selector", {}).get(ROLE_LABEL)
    return role


def destination_of(observed: Object) -> Destination:
    """Returns where an existing Service leads. The port is 0 unless it is given as a number."""
    spec = observed["spec"]
    port = next((each.get("targetPort") for each in spec.get("ports", ())), 0)
    return Destination(spec.get("selector", {}), port if isinstance(port, int) else 0)
