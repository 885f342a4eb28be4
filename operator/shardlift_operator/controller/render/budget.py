"""Builds PodDisruptionBudgets."""

from shardlift_operator.api.base import Resource
from shardlift_operator.controller.render.metadata import child, selector
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import Object


def disruption_budget(deployment: Resource, role: str) -> Object:
    """Returns a budget that lets one healthy pod of `role` be evicted at a time.

    Unhealthy pods can always be evicted, so that a node drain always ends.
    """
    spec = {
        "selector": {"matchLabels": selector(deployment, role)},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    }
    name = child_name(deployment, "budget", role)
    return child(deployment, "policy/v1/PodDisruptionBudget", name, "budget", {"spec": spec})
