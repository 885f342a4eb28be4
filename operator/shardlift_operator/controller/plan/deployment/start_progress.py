"""Describes, for status messages, how far a replica has got while it starts without a failure."""

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica
from shardlift_operator.controller.plan.unready import silence_of
from shardlift_operator.controller.render.objects import name_of
from shardlift_operator.controller.render.replicas import Cohort


def awaited_step(observed: Observed, cohort: Cohort) -> str:
    """Returns a clause that says how far the cohort's oldest unready replica has got."""
    starting = [replica for replica in observed.replicas_of(cohort) if not replica.ready]
    if starting:
        return _step(min(starting, key=lambda r: (r.in_pool, r.created_at, r.name)))
    revision = observed.revisions.get(cohort.revision)
    if revision and revision.pool:
        return f"the EnginePool {revision.pool} has yet to give it a pod"
    return "Kubernetes has yet to make a pod"


def _step(replica: ObservedReplica) -> str:
    for pod in replica.pods:
        if not pod["spec"].get("nodeName"):
            return f"pod {name_of(pod)} waits for a node"
        if pod.get("status", {}).get("phase") == "Pending":
            return f"pod {name_of(pod)} is pulling its images and starting its containers"
        if silence_of(pod):
            return f"pod {name_of(pod)} has turned unready"
    return f"pod {replica.name} is loading the weights and starting vLLM"
