"""Step three of preparing a spec: put all the weights that replicas will load into the store.

A new revision waits for the shards of its serving degree, or for the verified copy of the
checkpoint if that degree cannot be sliced, and for the copy of its draft model. Nothing waits for
extra degrees.

Whether shards suit a device shows only in a pod. A pod that finds that they do not reports it and
waits, and the copy is then made on demand. The copy's entry in `status.copies` records that it is
needed.
"""

from dataclasses import dataclass

from shardlift.contract.reports import UNSLICEABLE, Weights
from shardlift_operator.controller.plan.base import Event, Finding, Verdict
from shardlift_operator.controller.plan.deployment.folders import (
    Progress,
    folder_progress,
    ready_made,
)
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart, soonest
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.render.objects import REVISION_LABEL, label, name_of
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec
from shardlift_operator.controller.render.weight_folder import WeightFolder


@dataclass(frozen=True)
class WeightsPlan:
    part: PlanPart
    """The step's plan, which has a verdict while a new revision must wait."""
    weights: Weights
    """What the pods of a new revision load."""
    awaited: Verdict | None
    """The state of a folder that running pods may be waiting for."""


def plan_weights(observed: Observed, resolved: ResolvedSpec, now: float) -> WeightsPlan:
    def progress(folder: WeightFolder) -> Progress:
        return folder_progress(observed, resolved, folder, now)

    uses_store = resolved.deployment.spec.preprocess.enabled or resolved.model.facts.ready_degrees
    degrees = [
        ready_made(WeightFolder(resolved.source.uri, degree))
        if resolved.is_ready_made(degree)
        else progress(WeightFolder(resolved.artifact, degree))
        for degree in (resolved.degrees if uses_store else ())
    ]
    weights: Weights = "Shards" if degrees else "Checkpoint"
    if degrees and degrees[0].entry.state == "Unsliceable":
        weights = "Checkpoint" if _downloads_source(observed, resolved) else "Copy"
    needs_copy = weights == "Copy" or (degrees and _copy_is_demanded(observed, resolved))
    copy = [progress(resolved.copy)] if needs_copy else []
    draft = [progress(resolved.draft)] if resolved.draft else []

    required = [*degrees[:1], *(copy if weights == "Copy" else []), *draft]
    on_demand = [] if weights == "Copy" else copy
    every = [*degrees, *copy, *draft]
    verdict = _first_verdict(required)
    status = observed.deployment.status
    was_ready = {e.uri for e in (*status.artifacts, *(status.copies or ())) if e.state == "Ready"}
    answered = all(observed.stored(folder) for folder in resolved.folders)
    settled = all(each.entry.uri in was_ready for each in required)
    carried = observed.carried("ShardsReady") if settled and not answered else []
    part = PlanPart(
        verdict,
        children=tuple(each.job for each in every if each.job),
        status={
            "artifacts": [each.entry for each in degrees],
            "copies": [each.entry for each in (*copy, *draft)] or None,
        },
        findings=tuple(carried or [_finding(weights, required, degrees, on_demand)]),
        events=tuple(
            Event("ShardsReady", f"the weights are at {each.entry.uri}")
            for each in every
            if each.entry.state == "Ready" and each.entry.uri not in was_ready
        ),
        pod_deletions=tuple(pod for each in every for pod in each.outdated_pods),
        requeue=soonest(each.requeue for each in every),
    )
    return WeightsPlan(part, weights, _first_verdict([*required, *on_demand]))


def _first_verdict(folders: list[Progress]) -> Verdict | None:
    """Returns the first Stalled verdict of the folders, or else their first verdict."""
    verdicts = (each.verdict for each in folders if each.verdict)
    return min(verdicts, key=lambda verdict: verdict.state != "Stalled", default=None)


def _downloads_source(observed: Observed, resolved: ResolvedSpec) -> bool:
    """Whether the revision's pods download the source themselves.

    That is so for a revision that was stored by a release of the operator that made no copies.
    """
    stored = observed.revisions.get(resolved.revision)
    return bool(stored and stored.task and stored.task.artifact is None)


def _copy_is_demanded(observed: Observed, resolved: ResolvedSpec) -> bool:
    """Whether the status records a copy, or a pod reports that it cannot use the shards."""
    if resolved.copy in resolved.folders:
        return True
    for pod in live_pods(observed.objects, "engine", "candidate"):
        report = observed.reports.get(name_of(pod))
        revision = observed.revisions.get(label(pod, REVISION_LABEL) or "")
        task = revision.task if revision and report and report.fallback else None
        if task and task.copy_on_demand and task.artifact == resolved.artifact:
            return True
    return False


def _finding(
    weights: Weights, required: list[Progress], degrees: list[Progress], on_demand: list[Progress]
) -> Finding:
    if problem := next(filter(None, (each.store_problem for each in required)), None):
        return Finding("ShardsReady", None, problem.reason, problem.message, warning=True)
    if verdict := _first_verdict(required):
        stalled = verdict.state == "Stalled"
        return Finding("ShardsReady", False, verdict.reason, verdict.message, stalled)
    if not degrees:
        message = "preprocess.enabled is false, so the original checkpoint is served"
        return Finding("ShardsReady", False, "PreprocessDisabled", message)
    if weights != "Shards":
        served = "A verified copy of the" if weights == "Copy" else "The original"
        message = f"{degrees[0].entry.message} {served} checkpoint is served instead."
        return Finding("ShardsReady", False, UNSLICEABLE, message, warning=True)
    for reason, folders in (("CopyFailed", on_demand), ("ExtraDegreeFailed", degrees[1:])):
        for each in folders:
            if each.verdict and each.verdict.state == "Stalled":
                message = f"{each.entry.uri}: {each.verdict.message}"
                return Finding("ShardsReady", True, reason, message, warning=True)
    return Finding("ShardsReady", True, "ShardsPresent", degrees[0].entry.uri)
