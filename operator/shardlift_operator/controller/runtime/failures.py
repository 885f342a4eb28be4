"""The writes for one resource that have lately failed, and when each may be tried again."""

from dataclasses import dataclass

from shardlift.contract.reports import Problem
from shardlift_operator.controller.render.objects import INPUTS_ANNOTATION, Object, annotation
from shardlift_operator.controller.runtime.cache import Key, key_of

_REFUSED_SECONDS = (5.0, 30.0)
_FAILED_SECONDS = (0.1, 5.0)
"""The first wait, which doubles, and the longest."""


@dataclass(frozen=True)
class Failure:
    verb: str
    child: Object
    problem: Problem
    refused: bool
    """Whether the same request will fail again until someone changes a spec, quota or policy."""
    wait: float
    retry_at: float


def _identity(verb: str, child: Object) -> tuple[str, Key, str | None]:
    """By content too: writing the last good template does not lift the refusal of a new one."""
    return verb, key_of(child), annotation(child, INPUTS_ANNOTATION)


class Failures:
    def __init__(self) -> None:
        self._known: dict[tuple[str, Key, str | None], Failure] = {}

    def standing(self, now: float) -> list[Failure]:
        """Those to report, refusals first. Deletions are tried again only after the report."""
        waiting = (f for f in self._known.values() if f.retry_at > now or f.verb == "delete")
        return sorted(waiting, key=lambda failure: (not failure.refused, key_of(failure.child)))

    def must_wait(self, verb: str, child: Object, now: float) -> bool:
        """A changed request, such as another count of replicas, is sent at once."""
        failure = self._known.get(_identity(verb, child))
        return failure is not None and failure.retry_at > now and failure.child == child

    def add(self, verb: str, child: Object, problem: Problem, refused: bool, now: float) -> None:
        first, longest = _REFUSED_SECONDS if refused else _FAILED_SECONDS
        earlier = self._known.get(_identity(verb, child))
        wait = min(max(earlier.wait * 2 if earlier else 0, first), longest)
        self._known[_identity(verb, child)] = Failure(
            verb, child, problem, refused, wait, now + wait
        )

    def clear(self, verb: str, child: Object) -> None:
        self._known.pop(_identity(verb, child), None)

    def drop_due(self, now: float) -> None:
        """After a pass, those that were due and did not fail again are no longer asked for."""
        self._known = {name: each for name, each in self._known.items() if each.retry_at > now}
