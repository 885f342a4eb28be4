"""Follows running replicas as they load and unload LoRA adapters without a restart."""

from shardlift.contract.assignments import adapters_digest
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.diagnose import sanitized_problem
from shardlift_operator.controller.plan.pod_notifications import refresh_annotations
from shardlift_operator.controller.render.revision import Revision

_POLL_SECONDS = 1


def plan_adapters(observed: Observed, revision: Revision, now: float) -> PlanPart:
    """Has the kubelet refresh the adapter list of each ready replica whose adapters are outdated.

    The result has a verdict for as long as there is such a replica.
    """
    if revision.lora is None:
        return PlanPart()
    version = adapters_digest(observed.adapters(revision))
    behind = [
        (replica, report)
        for replica in observed.replicas
        if replica.ready and replica.revision == revision.name
        if (report := observed.reports.get(replica.name)) and report.adapters != version
    ]
    if not behind:
        return PlanPart()
    message = f"{len(behind)} replicas are loading or unloading adapters"
    verdict = Verdict("Reconciling", "Updating", "LoadingAdapters", message)
    if problem := next(filter(None, (report.adapter_problem for _, report in behind)), None):
        verdict = Verdict.stalled(sanitized_problem(problem))
    pods = (replica.leader for replica, _ in behind if not replica.in_pool)
    refreshes = tuple(each for pod in pods for each in refresh_annotations(pod, version, now))
    return PlanPart(verdict, pod_annotations=refreshes, requeue=_POLL_SECONDS)
