"""Reads the cluster's nodes: their labels and devices, and which of them are cordoned."""

from kubernetes.utils.quantity import parse_quantity

from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from shardlift_operator.controller.plan.deployment.observed import Node


async def read_nodes(api: Kubernetes) -> tuple[Node, ...] | None:
    """Returns the nodes that have an extended resource, such as GPUs, or None if listing fails."""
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
    """Returns the names of the cordoned nodes, or None if listing fails."""
    try:
        nodes = await api.list("Node", None, fieldSelector="spec.unschedulable=true")
    except ApiError:
        return None
    return frozenset(node["metadata"]["name"] for node in nodes)
