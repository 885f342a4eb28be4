"""Judges each request against the faults, the specs and the status of its time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from tests.soak.history import History, Injection, Request
from tests.soak.schedule import Kind
from tests.soak.specs import GATEWAY, POOL, POOLED

OPERATOR = "operator"
OVERDUE_SECONDS = 60
"""A request that has waited this long for a token counts as hanging from then on."""
STATUS_LAG_SECONDS = 30
"""How long status may take to name a failure."""
_DELIVERY_SECONDS = 2
"""How long a token that an engine has made may take to reach the client."""
_ENDPOINT_SECONDS = 15
"""For how long Kubernetes may go on sending connections to a pod that was killed."""
_HUNG_SECONDS = 30
"""For how long an engine that has hung may still get requests."""
_ABRUPT = (Kind.KILL, Kind.HANG, Kind.FREEZE)
_REFUSALS = ("invalid_api_key", "model_not_found")
"""Their codes, since a stream that has waited gets a refusal as an event after status 200."""
_ENGINES_404 = "NotFoundError"


class Count(StrEnum):
    FAILED = "failed"
    """A request that got no token."""
    CUT = "cut"
    """A stream that began and did not end whole."""
    MISROUTED = "misrouted"
    CLEAN_SECOND = "seconds failing under a clean status"


@dataclass(frozen=True)
class Finding:
    """One request, or one second, that adds to a count."""

    count: Count
    at: float
    detail: str
    after: Injection | None
    """The fault that excuses it, or else the last one before it."""
    excused: bool = False


def judge(request: Request, history: History) -> Finding | None:
    """Returns the finding for a request, or None if some spec of its time explains its result."""
    specs = history.specs_during(request.began, request.ended)
    granted = {spec.grants(request.token, request.model) for spec in specs}
    backends = {name for spec in specs for name in spec.backends(request.model)}

    def finding(count: Count, problem: str, excuse: Injection | None = None) -> Finding:
        answered = f", answered by {request.pod}" if request.pod else ""
        detail = (
            f"{request.model} with the key {request.token}, "
            f"sent {request.ended - request.began:.1f} s earlier{answered}: {problem}"
        )
        after = excuse or history.last_injection(request.ended)
        return Finding(count, request.ended, detail, after, excused=excuse is not None)

    if request.status == 200 and True not in granted:
        return finding(Count.MISROUTED, "no spec of that time grants it")
    if request.backend and request.backend not in backends:
        return finding(Count.MISROUTED, f"{request.backend} is none of {sorted(backends)}")
    if request.error is None:
        return None
    if _ENGINES_404 in request.error:
        return finding(Count.MISROUTED, f"it reached another model's engine: {request.error}")
    is_refused = request.first_token is None and any(code in request.error for code in _REFUSALS)
    if is_refused and False in granted:
        return None
    excuse = next((each for each in reversed(history.injections) if _forces(each, request)), None)
    if request.first_token is not None:
        return finding(Count.CUT, request.error, excuse)
    return finding(Count.FAILED, request.error, excuse or _last_of_three_losses(request, history))


def _forces(injection: Injection, request: Request) -> bool:
    """Whether no proxy could have saved the request from this fault."""
    fault = injection.fault
    if fault.kind not in _ABRUPT or request.ended < injection.began:
        return False
    if fault.target == "gateway":
        # A client cannot tell which of the gateway's pods it has reached.
        if request.status is None:
            return request.disconnected and request.began <= injection.ended + _ENDPOINT_SECONDS
        return request.disconnected and request.ended <= injection.ended + _DELIVERY_SECONDS
    return (
        request.pod == injection.pod
        and request.first_token is not None
        and request.first_token <= injection.ended + _DELIVERY_SECONDS
    )


def _last_of_three_losses(request: Request, history: History) -> Injection | None:
    """Returns the fault that excuses a `replica_failed` error, or None.

    A proxy gives up on a request when a third replica dies with it, as docs/routing.md says.
    """
    losses = [
        each
        for each in history.injections
        if each.fault.kind in _ABRUPT and each.fault.target in ("engine", "pool")
        if request.began - _HUNG_SECONDS <= each.began <= request.ended
    ]
    return losses[-1] if len(losses) >= 3 and "replica_failed" in str(request.error) else None


def clean_seconds(
    requests: Iterable[tuple[Request, Finding | None]], history: History, now: float
) -> list[Finding]:
    """Returns the seconds in which a request failed or hung while every status looked healthy.

    Such a second is excused if a fault forced the failure, or if status named a problem within
    STATUS_LAG_SECONDS, or if the soak ended before that time was up. A wait is also excused for
    OVERDUE_SECONDS after a problem that status named, since a replica then still has to start.
    """
    found: dict[float, Finding] = {}
    for request, finding in requests:
        specs = history.specs_during(request.began, request.ended)
        backends = {name for spec in specs for name in spec.backends(request.model)}
        involved = {OPERATOR, GATEWAY, *backends, *([POOL] if backends & {*POOLED} else [])}
        for each in _bad_seconds(request, finding, history):
            if not _is_clean(history, involved, each.at, each.at + 1):
                continue
            deadline = each.at + STATUS_LAG_SECONDS
            unnamed = deadline <= now and _is_clean(history, involved, each.at, deadline)
            is_wait = not finding or each.at < math.floor(finding.at)
            follows = is_wait and not _is_clean(
                history, involved, each.at - OVERDUE_SECONDS, each.at
            )
            excused = each.excused or follows or not unnamed
            if each.at not in found or (found[each.at].excused and not excused):
                found[each.at] = replace(each, excused=excused)
    return [found[second] for second in sorted(found)]


def _bad_seconds(request: Request, finding: Finding | None, history: History) -> Iterator[Finding]:
    """Yields the seconds in which the request was overdue, and the one in which it failed."""
    detail = f"{request.model} has had no token for over {OVERDUE_SECONDS} s"
    for began, ended in request.overdue:
        after = history.last_injection(began - OVERDUE_SECONDS + _DELIVERY_SECONDS)
        for second in range(math.floor(began), math.ceil(ended)):
            yield Finding(Count.CLEAN_SECOND, second, detail, after)
    if finding and finding.count != Count.MISROUTED:
        yield replace(finding, count=Count.CLEAN_SECOND, at=math.floor(finding.at))


def _is_clean(history: History, names: set[str], began: float, ended: float) -> bool:
    return not any(names & each.problems.keys() for each in history.statuses_during(began, ended))
