"""A pool's pods, each with its assignment and the state that it reports."""

from collections.abc import Sequence
from dataclasses import dataclass

from shardlift.contract.assignments import EngineFailure, EngineName, PodAssignment, PoolState
from shardlift_operator.controller.render.objects import (
    ASSIGNMENT_ANNOTATION,
    Object,
    annotation,
    true_condition,
)


class StoredAssignment(PodAssignment):
    """An assignment as it is stored in a pod's annotation."""

    displaced: str | None = None
    """The token of the claim that lost the pod to this assignment, if any did."""


@dataclass(frozen=True)
class PoolMember:
    """One pod of a pool."""

    pod: Object
    assignment: StoredAssignment | None
    state: PoolState | None

    @property
    def ready(self) -> bool:
        return bool(true_condition(self.pod, "Ready"))

    @property
    def engine(self) -> str | None:
        """The `engine_key` of the model that is assigned to the pod, if there is one."""
        given = self.assignment
        return engine_key(given.task.deployment or "", given.revision) if given else None

    @property
    def current_state(self) -> PoolState | None:
        """The pod's report, or None if it predates the current assignment."""
        current = self.assignment and self.state and self.state.assigned_at == self.assignment.at
        return self.state if current else None


def engine_key(deployment: str, revision: str) -> str:
    """Returns `DEPLOYMENT/REVISION`, which identifies an engine in a pool.

    A namespace in front of `deployment` is dropped.
    """
    return f"{deployment.rpartition('/')[2]}/{revision}"


def key_of_engine(engine: EngineName) -> str:
    return engine_key(engine.deployment, engine.revision)


def assignment_of(pod: Object) -> StoredAssignment | None:
    try:
        return StoredAssignment.model_validate_json(annotation(pod, ASSIGNMENT_ANNOTATION) or "")
    except ValueError:
        return None


def failures_in(members: Sequence[PoolMember]) -> list[EngineFailure]:
    """Returns the failures of the members' engines, oldest first."""
    found = (failure for each in members if each.state for failure in each.state.failures)
    return sorted(found, key=lambda failure: failure.at)
