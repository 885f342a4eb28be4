"""Tracks one folder of weights in the store, and plans the preprocess Job that writes it.

A folder is complete when its manifest is in the store. A Job's success does not prove that. The Job
is named after the folder, so a deployment that finds another deployment's Job waits for that one.
"""

from dataclasses import dataclass, replace

from shardlift.contract.reports import SCRATCH_NEEDED, UNSLICEABLE, Problem
from shardlift_operator.api.deployment_status import DegreeStatus, FolderStatus, Repair
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import rolling_out, verdict_for_problem
from shardlift_operator.controller.plan.deployment.repair import (
    is_damaged,
    next_repair,
    outdated_pods,
)
from shardlift_operator.controller.plan.deployment.replica_problems import DAMAGED_SHARD
from shardlift_operator.controller.plan.diagnose import JobState, job_state
from shardlift_operator.controller.render.naming import preprocess_job as job_name
from shardlift_operator.controller.render.objects import (
    INPUTS_ANNOTATION,
    REFRESH_ANNOTATION,
    Object,
    annotation,
    created_at,
    find,
    name_of,
    to_timestamp,
)
from shardlift_operator.controller.render.preprocess_job import more_scratch, preprocess_job
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec
from shardlift_operator.controller.render.weight_folder import WeightFolder

RECHECK_SECONDS = 600
_POLL_SECONDS = 2
_MANIFEST_WAIT_SECONDS = 30
_RETRY_SECONDS = 60
_FIXED_EXTERNALLY = ("StoreUnreachable", "AccessDenied", "VolumeFull", "NoSuchBucket")
"""Failures that are fixed outside the cluster. No event reports the fix, so the Job is retried."""


@dataclass(frozen=True)
class Progress:
    """The state of one folder: its entry in the status, and the Job that should exist for it."""

    entry: FolderStatus
    verdict: Verdict | None = None
    """The verdict to report while replicas cannot load the folder."""
    job: Object | None = None
    requeue: float = RECHECK_SECONDS
    store_problem: Problem | None = None
    outdated_pods: tuple[Object, ...] = ()
    """The pods to delete, which still report damage that has since been repaired."""


def _with(entry: FolderStatus, state: str, message: str | None = None) -> FolderStatus:
    return entry.model_copy(update={"state": state, "message": message})


def _new_entry(folder: WeightFolder) -> FolderStatus:
    if folder.degree is None:
        return FolderStatus(uri=folder.uri, state="Pending")
    return DegreeStatus(uri=folder.uri, state="Pending", **folder.degree.model_dump())


def _under_way(entry: FolderStatus) -> Verdict:
    if entry.state == "Repairing":
        message = f"a checksum failed, so {entry.uri} is verified and made again"
        return Verdict("Reconciling", "Preprocessing", "Repairing", message)
    message = f"waiting for {entry.uri}/manifest.json"
    return Verdict("Reconciling", "Preprocessing", "Preprocessing", message)


def _refresh_command(resolved: ResolvedSpec) -> str:
    metadata = resolved.deployment.metadata
    return (
        f"kubectl annotate sld -n {metadata.namespace} {metadata.name} "
        f"--overwrite {REFRESH_ANNOTATION}=$(date +%s)"
    )


def ready_made(folder: WeightFolder) -> Progress:
    """Returns the state of a degree whose shards the source already has. It needs no Job."""
    return Progress(_with(_new_entry(folder), "Ready"))


def folder_progress(
    observed: Observed, resolved: ResolvedSpec, folder: WeightFolder, now: float
) -> Progress:
    """Returns the folder's state, with a Job if the folder is missing or must be repaired."""
    status = observed.deployment.status
    known = (each for each in (*status.artifacts, *(status.copies or ())) if each.uri == folder.uri)
    entry, stored = next(known, None) or _new_entry(folder), observed.stored(folder)
    job = find(observed.objects, "Job", job_name(folder))
    own_job = job if job and belongs_to(job, observed.deployment) else None

    if entry.state == "Unsliceable":
        return Progress(entry)
    if stored is None:
        verdict = _under_way(entry) if entry.state != "Ready" else None
        # the last check of the store was for another revision, and is stale
        if resolved.revision not in resolved.revisions:
            verdict = verdict or rolling_out(resolved.revision, status.ready_replicas > 0)
        return Progress(entry, verdict, own_job, 5)
    if stored.problem:
        verdict = Verdict.stalled(stored.problem) if entry.state != "Ready" else None
        return Progress(entry, verdict, own_job, 5, stored.problem)

    repair = next_repair(observed, folder, entry.repair) if stored.present else entry.repair
    entry = entry.model_copy(update={"repair": repair})
    attempt = repair.attempts if repair and repair.finished_at is None else 0
    if stored.present and not attempt:
        return _whole(observed, resolved, folder, entry, own_job)

    entry = _with(entry, "Repairing" if attempt else "Slicing" if folder.degree else "Copying")
    wanted = preprocess_job(resolved, folder, attempt, entry.scratch_bytes)
    inputs = annotation(wanted, INPUTS_ANNOTATION)
    if job is None or (own_job and annotation(own_job, INPUTS_ANNOTATION) != inputs):
        return Progress(entry, _under_way(entry), wanted, _POLL_SECONDS)
    state = job_state(job, observed.objects, observed.refusals.get(job["metadata"]["uid"]))
    if own_job and stored.present and state.phase == "Succeeded":
        repaired = Repair(attempts=attempt, finished_at=to_timestamp(now))
        entry = entry.model_copy(update={"repair": repaired})
        return _whole(observed, resolved, folder, entry, own_job)
    if own_job and state.problem and state.problem.reason == SCRATCH_NEEDED:
        more = more_scratch(resolved, folder, entry.scratch_bytes)
        entry = entry.model_copy(update={"scratch_bytes": more})
        # the next reconciliation replaces the Job
        return Progress(entry, _under_way(entry), own_job, 0.5)
    progress = _job_progress(resolved, entry, job, state, now)
    return progress if own_job else replace(progress, job=None, requeue=_POLL_SECONDS)


def _whole(
    observed: Observed,
    resolved: ResolvedSpec,
    folder: WeightFolder,
    entry: FolderStatus,
    job: Object | None,
) -> Progress:
    """Returns the state of a folder whose manifest is in the store."""
    # Let the Job end by itself: it may still be cleaning up after writing the manifest.
    running = job and job_state(job, observed.objects).phase == "Running"
    job = job if job and running and job.get("status", {}).get("ready") else None
    if entry.repair and is_damaged(observed, folder, entry.repair):
        message = (
            f"replicas still find wrong checksums in {entry.uri}, though a Job has verified it "
            f"{entry.repair.attempts} times. Look for what alters the files, or their way from "
            f"the store to the node. To verify it again, run: {_refresh_command(resolved)}"
        )
        verdict = Verdict("Stalled", "Stalled", DAMAGED_SHARD, message)
        return Progress(_with(entry, "Ready"), verdict, job, 10)
    outdated = tuple(outdated_pods(observed, folder, entry.repair))
    return Progress(_with(entry, "Ready"), job=job, outdated_pods=outdated)


def _job_progress(
    resolved: ResolvedSpec, entry: FolderStatus, job: Object, state: JobState, now: float
) -> Progress:
    if state.phase == "Running":
        problem = state.problem and verdict_for_problem(
            state.problem, "Preprocessing", now - created_at(job)
        )
        return Progress(entry, problem or _under_way(entry), job, _POLL_SECONDS)
    since_end = now - (state.ended_at or now)
    if state.phase == "Succeeded" and since_end < _MANIFEST_WAIT_SECONDS:
        return Progress(entry, _under_way(entry), job, 0.5)

    problem = state.problem or Problem(
        reason="ManifestMissing",
        message=f"the Job succeeded, but the operator finds no whole folder at {entry.uri}. "
        "Check that pods and operator use the same store, and that nothing deletes from it.",
    )
    can_copy = isinstance(entry, DegreeStatus) and not resolved.model.facts.ready_degrees
    if problem.reason == UNSLICEABLE and can_copy:
        return Progress(_with(entry, "Unsliceable", problem.message), job=job)
    automatic = state.phase == "Succeeded" or problem.reason in _FIXED_EXTERNALLY
    if automatic:
        retry = "It is tried again every minute."
    elif problem.reason == "SourceChanged":
        retry = f"To serve what is there now, run: {_refresh_command(resolved)}"
    else:
        namespace = resolved.deployment.metadata.namespace
        retry = f"To try again, run: kubectl delete job -n {namespace} {name_of(job)}"
    verdict = Verdict("Stalled", "Stalled", problem.reason, f"{problem.message} {retry}")
    due = automatic and since_end >= _RETRY_SECONDS
    return Progress(_with(entry, "Failed", problem.message), verdict, None if due else job, 10)
