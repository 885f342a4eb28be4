"""The cluster's nodes, reduced to their labels and devices."""

from kubernetes.utils.quantity import parse_quantity

from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan.deployment.observed import Node


async def read_nodes(api: Kubernetes) -> tuple[Node, ...] | None:
    """Those that have an extended resource. None when they cannot be listed."""
    nodes = []
    try:
        async for page, _ in api.pages("Node", None):
            for node in page:
                allocatable = node.get("status", {}).get("allocatable", {})
                devices = {k: int(parse_quantity(v)) for k, v in allocatable.items() if "/" in k}
                if devices:
                    nodes.append(Node(node["metadata"].get("labels", {}), devices))
    except ApiError:
        return None
    return tuple(nodes)


async def read_cordoned(api: Kubernetes) -> frozenset[str] | None:
    """The names of the nodes that are being drained. None when they cannot be listed."""
    try:
        nodes = await api.list("Node", None, fieldSelector="spec.unschedulable=true")
    except ApiError:
        return None
    return frozenset(node["metadata"]["name"] for node in nodes)
