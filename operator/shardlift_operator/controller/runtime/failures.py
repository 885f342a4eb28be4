"""Tracks the recently failed writes for one resource, and when each may be retried."""

from dataclasses import dataclass

from shardlift.contract.reports import Problem
from shardlift.errors import ShardliftError
from shardlift_operator.controller.render.objects import INPUTS_ANNOTATION, Object, annotation
from shardlift_operator.controller.runtime.cache import Key, key_of

_REFUSED_SECONDS = (5.0, 30.0)
_FAILED_SECONDS = (0.1, 5.0)
"""The first and the longest wait before a retry. The wait doubles after each failure."""


@dataclass(frozen=True)
class WriteFailure:
    """One failed request to write or delete a child."""

    verb: str
    child: Object
    problem: Problem
    refused: bool
    """Whether the same request will fail again until someone changes a spec, quota or policy."""
    wait: float
    retry_at: float

    @property
    def is_lasting(self) -> bool:
        """Whether the request was refused, or has failed for some seconds."""
        return self.refused or self.wait == _FAILED_SECONDS[1]


def defect_problem(error: Exception) -> Problem:
    """Returns the problem to report for an exception that ended a reconciliation."""
    if isinstance(error, ShardliftError):
        return Problem(reason=error.reason, message=str(error))
    return Problem(
        reason="PlanningFailed",
        message=f"the operator failed on this resource with {type(error).__name__}: "
        f"{str(error)[:300]}. Undo the last change to it or to its children, and report this "
        "with the operator's log.",
    )


def _identity(verb: str, child: Object) -> tuple[str, Key, str | None]:
    """Returns the key under which a failure is kept.

    The key includes a digest of the child's content, so that writing the last good template does
    not clear the refusal of a new one.
    """
    return verb, key_of(child), annotation(child, INPUTS_ANNOTATION)


class WriteFailures:
    """The failed writes for one resource, each with its own exponential backoff."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, Key, str | None], WriteFailure] = {}

    def to_report(self, now: float) -> list[WriteFailure]:
        """Returns the failures to report in the status, refusals first.

        A failed deletion is included even when its retry is due, since deletions are retried only
        after the status is written.
        """
        waiting = (f for f in self._known.values() if f.retry_at > now or f.verb == "delete")
        return sorted(waiting, key=lambda failure: (not failure.refused, key_of(failure.child)))

    def must_wait(self, verb: str, child: Object, now: float) -> bool:
        """Whether this exact request has failed, and its retry is not yet due.

        A changed request, such as one with another count of replicas, is sent at once.
        """
        failure = self._known.get(_identity(verb, child))
        return failure is not None and failure.retry_at > now and failure.child == child

    def add(self, verb: str, child: Object, problem: Problem, refused: bool, now: float) -> None:
        first, longest = _REFUSED_SECONDS if refused else _FAILED_SECONDS
        earlier = self._known.get(_identity(verb, child))
        wait = min(max(earlier.wait * 2 if earlier else 0, first), longest)
        self._known[_identity(verb, child)] = WriteFailure(
            verb, child, problem, refused, wait, now + wait
        )

    def clear(self, verb: str, child: Object) -> None:
        self._known.pop(_identity(verb, child), None)

    def drop_due(self, now: float) -> None:
        """Forgets the failures whose retry was due, at the end of a reconciliation.

        They did not fail again, so the plan does not ask for those writes any more.
        """
        self._known = {name: each for name, each in self._known.items() if each.retry_at > now}
