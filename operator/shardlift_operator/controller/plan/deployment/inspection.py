"""Step one of preparing a spec: run the inspect Job, and record its result in `status.model`.

The Job reads the source's config and headers. Its result pins the source by an identity, so that
later steps use the same content.
"""

from shardlift.contract.identity import IDENTITY_VERSION, stamp_of
from shardlift.contract.reports import Problem, TerminationMessage
from shardlift_operator.api.deployment_status import FolderStatus, ResolvedModel
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.base import Event, Finding, Verdict
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart, verdict_for_problem
from shardlift_operator.controller.plan.diagnose import JobState, job_state
from shardlift_operator.controller.render.inspect_job import inspect_job
from shardlift_operator.controller.render.objects import (
    INPUTS_ANNOTATION,
    annotation,
    created_at,
    find,
    name_of,
    to_seconds,
)
from shardlift_operator.controller.render.resolved_spec import (
    ResolvedSpec,
    inspection_inputs,
    resolve_spec,
)
from shardlift_operator.controller.render.weight_folder import WeightFolder

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 10, 600
_POLL_SECONDS = 4


def needs_new_pins(observed: Observed, resolved: ResolvedSpec) -> bool:
    """Whether the source must be inspected again, because its pinned identity may be ambiguous.

    Two different sources can have the same identity of version 1, and the deployment could then get
    the other source's weights. Where that cannot happen, the old identities are kept, and so are
    the shards and the pods.
    """
    if resolved.model.identity_version:
        return False
    return _has_adapters_alike(resolved) or any(
        _may_hold_another(observed, resolved, folder) for folder in resolved.folders
    )


def _has_adapters_alike(resolved: ResolvedSpec) -> bool:
    """Whether two different adapters that are not on the hub have the same identity."""
    sources = {each.source for each in resolved.adapters if not _is_on_hub(each.source.uri)}
    return len({source.identity for source in sources}) < len(sources)


def _may_hold_another(observed: Observed, resolved: ResolvedSpec, folder: WeightFolder) -> bool:
    """Whether a folder was made from another source, or could yet be."""
    source = resolved.draft_source if folder == resolved.draft else resolved.source
    stored, entries = observed.stored(folder), observed.deployment.status.artifacts
    if source is None or _is_on_hub(source.uri) or stored is None or stored.problem:
        return False
    if not stored.present:
        return not any((each.uri, each.state) == (folder.uri, "Unsliceable") for each in entries)
    if stored.origin is None or _is_on_hub(stored.origin):
        return False
    # A model's folder in a hub cache is recorded by its snapshot.
    return stored.origin != source.uri and not stored.origin.startswith(f"{source.uri}/snapshots/")


def _is_on_hub(uri: str) -> bool:
    return uri.startswith("hf://")


def plan_inspection(observed: Observed, settings: Settings, now: float) -> PlanPart:
    """Plans the inspect Job, and records its result or retries it. The result has a verdict."""
    deployment = observed.deployment
    # A spec that is already resolved is inspected only for new identities. It keeps its pinned
    # commit, and must not follow a branch that has moved.
    resolved = resolve_spec(deployment, settings, observed.revisions)
    wanted = inspect_job(deployment, settings, resolved.model if resolved else None)
    job = find(observed.own("Job"), "Job", name_of(wanted))
    if job is None or annotation(job, INPUTS_ANNOTATION) != annotation(wanted, INPUTS_ANNOTATION):
        return _unresolved(
            _under_way(observed), PlanPart(children=(wanted,), requeue=_POLL_SECONDS)
        )

    state = job_state(job, observed.objects, observed.refusals.get(job["metadata"]["uid"]))
    keep = PlanPart(children=(job,), requeue=_POLL_SECONDS)
    if state.phase == "Running":
        waited = now - created_at(job)
        problem = state.problem and verdict_for_problem(state.problem, "Inspecting", waited)
        return _unresolved(problem or _under_way(observed), keep)

    outcome = state.result(TerminationMessage)
    if outcome and outcome.model and bool(outcome.draft) == bool(deployment.spec.model.draft):
        # The Job stays until the result is safely in the status.
        return _unresolved(_inspecting(observed), keep + _resolved(observed, outcome))
    lost = Problem(reason="ResultLost", message="the inspect Job left no result. It is run again.")
    wait = _retry_at(observed, state, now) - now
    retry = PlanPart(children=(job,), requeue=wait) if wait > 0 else PlanPart()
    return _unresolved(Verdict.stalled(state.problem or lost), retry)


def _unresolved(verdict: Verdict, rest: PlanPart) -> PlanPart:
    finding = Finding("ShardsReady", False, verdict.reason, verdict.message)
    return PlanPart(verdict, findings=(finding,)) + rest


def _inspecting(observed: Observed) -> Verdict:
    source = observed.deployment.spec.model.source
    return Verdict("Reconciling", "Inspecting", "Inspecting", f"reading the headers of {source}")


def _under_way(observed: Observed) -> Verdict:
    """Returns the verdict while the Job runs.

    A Stalled condition is kept while the same spec is retried, so that it does not flap.
    """
    deployment = observed.deployment
    stalled = deployment.status.condition("Stalled")
    current = deployment.status.observed_generation == deployment.metadata.generation
    if stalled and stalled.status == "True" and current:
        return Verdict("Stalled", "Stalled", stalled.reason, stalled.message)
    return _inspecting(observed)


def _retry_at(observed: Observed, state: JobState, now: float) -> float:
    """Returns when to retry a failed Job, with backoff. The cause often lies outside the spec."""
    ended_at = state.ended_at or now
    stalled = observed.deployment.status.condition("Stalled")
    if stalled is None or stalled.status != "True":
        return now + _FIRST_RETRY_SECONDS
    stalled_for = ended_at - to_seconds(stalled.last_transition_time)
    return ended_at + min(max(stalled_for / 2, _FIRST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS)


def _resolved(observed: Observed, outcome: TerminationMessage) -> PlanPart:
    assert outcome.model
    facts, source = outcome.model, observed.deployment.spec.model.source
    model = ResolvedModel(
        inputs=inspection_inputs(observed.deployment),
        source=source,
        facts=facts,
        adapters=outcome.adapter_sources,
        draft=outcome.draft,
        identity_version=IDENTITY_VERSION,
    )
    model = _keeping_pins(model, observed.deployment.status.model)
    commit = f" at {facts.revision}" if facts.revision else ""
    summary = f"{facts.architecture}, {facts.weight_bytes / 1e9:.3g} GB in {facts.dtype}"
    event = Event("Resolved", f"{source}{commit} is {summary}")
    status = observed.deployment.status
    if status.model and status.model.inputs == model.inputs:  # only the identities are new
        return PlanPart(status={"model": model}, events=(event,))
    # A refresh also gives slicing and repairs another try.
    artifacts = [_unrepaired(entry) for entry in status.artifacts if entry.state != "Unsliceable"]
    copies = status.copies and list(map(_unrepaired, status.copies))
    changes = {"model": model, "artifacts": artifacts, "copies": copies}
    return PlanPart(status=changes, events=(event,))


def _keeping_pins(model: ResolvedModel, earlier: ResolvedModel | None) -> ResolvedModel:
    """Returns `model`, with the earlier identities of version 1 if only the adapters have changed.

    A change of adapters must not cause the model to be sliced again.
    """
    if earlier is None or earlier.identity_version or earlier.source != model.source:
        return model
    *weights, adapters = _stamps(model)
    *earlier_weights, earlier_adapters = _stamps(earlier)
    if weights != earlier_weights or adapters == earlier_adapters or model.inputs == earlier.inputs:
        return model
    facts = model.facts.model_copy(update={"identity": earlier.facts.identity})
    changes = {"facts": facts, "draft": earlier.draft, "identity_version": None}
    return model.model_copy(update=changes)


def _stamps(model: ResolvedModel) -> tuple[str, str | None, dict[str, str]]:
    """Returns the digests of the file listings of the model, its draft and its adapters."""
    draft = stamp_of(model.draft.identity) if model.draft else None
    adapters = {name: stamp_of(each.identity) for name, each in model.adapters.items()}
    return stamp_of(model.facts.identity), draft, adapters


def _unrepaired(entry: FolderStatus) -> FolderStatus:
    return entry.model_copy(update={"repair": None})
