"""Turns a plan's verdict and findings into status conditions, and their changes into Events."""

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Condition, Resource, Status
from shardlift_operator.controller.plan.base import Event, Finding, Plan, Verdict
from shardlift_operator.controller.render.objects import to_timestamp

_MESSAGE_LENGTH = 2000
_STANDARD = ("Ready", "Reconciling", "Stalled")


def verdict_only_plan(status: Status, verdict: Verdict) -> Plan:
    """Returns a plan that changes nothing but the verdict."""
    holds = {"True": True, "False": False}
    findings = tuple(
        Finding(found.type, holds.get(found.status), found.reason, found.message)
        for found in status.conditions
        if found.type not in _STANDARD
    )
    return Plan(status, verdict, None, findings)


def _findings(plan: Plan) -> list[Finding]:
    verdict = plan.verdict
    standard = [
        Finding(
            state,
            verdict.state == state,
            verdict.reason,
            verdict.message if state in ("Ready", verdict.state) else "",
        )
        for state in _STANDARD
    ]
    return [*standard, *plan.findings]


def _condition(finding: Finding, resource: Resource, now: float) -> Condition:
    status = "Unknown" if finding.holds is None else "True" if finding.holds else "False"
    previous = resource.status.condition(finding.type)
    unchanged = previous if previous and previous.status == status else None
    return Condition.model_validate(
        {
            "type": finding.type,
            "status": status,
            "reason": finding.reason,
            "message": finding.message[:_MESSAGE_LENGTH],
            "observedGeneration": resource.metadata.generation,
            "lastTransitionTime": unchanged.last_transition_time
            if unchanged
            else to_timestamp(now),
        }
    )


def next_status(resource: Resource, plan: Plan, now: float) -> Status:
    return plan.status.model_copy(
        update={
            "observed_generation": resource.metadata.generation,
            "phase": plan.verdict.phase,
            "conditions": [_condition(finding, resource, now) for finding in _findings(plan)],
        }
    )


def events_for(resource: Resource, plan: Plan) -> list[Event]:
    """Returns the plan's own Events, plus one for each verdict or warning whose reason is new."""

    def is_new(condition: str, reason: str) -> bool:
        previous = resource.status.condition(condition)
        return previous is None or previous.reason != reason

    events, verdict = list(plan.events), plan.verdict
    said = {event.reason for event in events}
    if is_new("Ready", verdict.reason) and verdict.reason not in said:
        warned = any(each.warning and each.reason == verdict.reason for each in plan.findings)
        events.append(Event(verdict.reason, verdict.message, warned or verdict.state == "Stalled"))
    events += [
        Event(finding.reason, finding.message, warning=True)
        for finding in plan.findings
        if finding.warning
        and finding.reason not in (verdict.reason, *said)
        and is_new(finding.type, finding.reason)
    ]
    return events


def degraded(problem: Problem | None) -> Finding:
    """Returns the Degraded condition, which is true if there is a problem."""
    if problem is None:
        return Finding("Degraded", False, "Healthy")
    return Finding("Degraded", True, problem.reason, problem.message, warning=True)
