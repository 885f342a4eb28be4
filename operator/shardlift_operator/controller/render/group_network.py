"""The headless Service and NetworkPolicies of groups, which are replicas that span nodes."""

from collections.abc import Sequence
from typing import Literal

from shardlift.contract import layout
from shardlift_operator.api.base import Resource
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.naming import child_name, main_name
from shardlift_operator.controller.render.objects import DEPLOYMENT_LABEL, GROUP_LABEL, Object

POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
OpenPods = Literal["all"] | tuple[str, ...]
"""The group pods whose serving ports are open to everybody: all of them, or the named ones."""
_OPEN_PORTS = sorted({layout.HTTP_PORT, layout.REPORT_PORT, layout.READY_PORT})


def peers_service_name(deployment: Resource) -> str:
    return child_name(deployment, "peers")


def leader_host(deployment: Resource, group: str) -> str:
    """Returns the DNS name of a group's first pod."""
    return f"{group}-0.{peers_service_name(deployment)}.{deployment.metadata.namespace}.svc"


def group_network(deployment: Resource, open_pods: OpenPods = "all") -> list[Object]:
    """Returns the groups' Service, and policies that close most of their ports to other pods.

    Everybody is admitted to the serving ports of `open_pods`. "all" includes future pods.
    """
    name = peers_service_name(deployment)
    own = {DEPLOYMENT_LABEL: main_name(deployment.metadata.name)}
    members = {"matchLabels": own, "matchExpressions": [{"key": GROUP_LABEL, "operator": "Exists"}]}
    # Whoever reaches Ray's ports can run code in the pod.
    inside: Object = {"from": [{"podSelector": members}]}
    outside: Object = {"ports": [{"protocol": "TCP", "port": port} for port in _OPEN_PORTS]}
    rules = [inside, outside] if open_pods == "all" else [inside]
    policies = [_policy(deployment, name, members, rules)]
    if open_pods and open_pods != "all":
        named = {"key": POD_NAME_LABEL, "operator": "In", "values": list(open_pods)}
        some = {"matchLabels": own, "matchExpressions": [named]}
        policies.append(_policy(deployment, child_name(deployment, "clients"), some, [outside]))
    peers = {"clusterIP": "None", "publishNotReadyAddresses": True, "selector": own}
    return [*policies, child(deployment, "v1/Service", name, "peers", {"spec": peers})]


def _policy(deployment: Resource, name: str, pods: Object, rules: Sequence[Object]) -> Object:
    spec = {"podSelector": pods, "policyTypes": ["Ingress"], "ingress": list(rules)}
    return child(deployment, "networking.k8s.io/v1/NetworkPolicy", name, "peers", {"spec": spec})
