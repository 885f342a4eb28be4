"""Records replicas that hang.

A hung replica is restarted, and can be back within seconds. The status therefore keeps the last
hang, and reports it for long enough that a person or a Prometheus scrape sees it.
"""

from collections.abc import Iterator

from shardlift.contract.reports import ENGINE_HUNG, Problem
from shardlift_operator.api.deployment_status import Hang
from shardlift_operator.controller.plan.base import Event
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.deployment.replica_problems import pod_problems, silent_pod
from shardlift_operator.controller.plan.diagnose import reported_exits
from shardlift_operator.controller.plan.unready import UNRESPONSIVE
from shardlift_operator.controller.render.objects import (
    Object,
    condition_of,
    name_of,
    of_kind,
    to_seconds,
    to_timestamp,
)

HANG_REASONS = (ENGINE_HUNG, UNRESPONSIVE)
SHOWN_SECONDS = 300
_SAME_HANG_SECONDS = 30
"""Signs of a hang that are this close together count as one.

A hang shows twice: when its pod turns unready, and when its container ends.
"""


def plan_hangs(observed: Observed, now: float) -> tuple[Problem | None, PlanPart]:
    """Returns the hang to report, if any, and the plan part that records a new hang."""
    last, part = observed.deployment.status.last_hang, PlanPart()
    recent = (each for each in _hangs(observed, now) if _seconds_left(each, now) > 0)
    latest = max(recent, key=lambda each: (each.time, each.pod), default=None)
    if latest and (last is None or _is_another(latest, last)):
        event = Event(latest.reason, latest.message, warning=True)
        last, part = latest, PlanPart(status={"last_hang": latest}, events=(event,))
    if last is None or (left := _seconds_left(last, now)) <= 0:
        return None, part
    return Problem(reason=last.reason, message=last.message), part + PlanPart(requeue=left)


def hung_lately(hang: Hang | None, now: float) -> bool:
    return hang is not None and _seconds_left(hang, now) > 0


def _seconds_left(hang: Hang, now: float) -> float:
    """Returns for how much longer the hang is reported.

    A time far in the future comes from a wrong clock, and such a hang is not reported.
    """
    age = now - to_seconds(hang.time)
    return SHOWN_SECONDS - age if age > -SHOWN_SECONDS else 0


def _is_another(hang: Hang, last: Hang) -> bool:
    later_by = to_seconds(hang.time) - to_seconds(last.time)
    if (hang.pod, hang.reason) == (last.pod, last.reason):
        return later_by > _SAME_HANG_SECONDS
    return later_by > 0 or (later_by == 0 and hang.pod == last.pod and hang.reason == ENGINE_HUNG)


def _hang(pod: str, problem: Problem, at: float) -> Hang:
    time = to_timestamp(at)
    message = f"pod {pod} hung at {time}: {problem.message}"
    return Hang(pod=pod, time=time, reason=problem.reason, message=message)


def _hangs(observed: Observed, now: float) -> Iterator[Hang]:
    for pod in of_kind(observed.objects, "Pod", "engine", "candidate"):
        for problem, at in _pod_failures(observed, pod, now):
            if problem.reason in HANG_REASONS:
                yield _hang(name_of(pod), problem, at)
    for pool in observed.pools.values():
        for each in pool.status.failures:
            is_own = each.deployment == observed.deployment.metadata.name
            if is_own and each.reason in HANG_REASONS and each.pod and each.time:
                problem = Problem(reason=each.reason, message=each.message)
                yield _hang(each.pod, problem, to_seconds(each.time))


def _pod_failures(observed: Observed, pod: Object, now: float) -> Iterator[tuple[Problem, float]]:
    # Kubernetes keeps a container's last exit, so this also finds a hang that began and ended
    # between two reconciliations.
    exits = list(reported_exits(pod))
    yield from exits
    if changed := (condition_of(pod, "Ready") or {}).get("lastTransitionTime"):
        problems = pod_problems(observed, pod)
        exited_with = [problem for problem, _ in exits]
        yield from ((each, to_seconds(changed)) for each in problems if each not in exited_with)
        if not problems and (silence := silent_pod(observed, pod, now)):
            yield silence
