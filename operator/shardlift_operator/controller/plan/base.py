"""What a planner of any kind is told of earlier failures, and what it returns."""

from dataclasses import dataclass
from typing import Literal

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Status
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.controller.render.objects import Object


@dataclass(frozen=True)
class Setbacks:
    """What a plan must work around. The controller reports these in status itself."""

    spec: Problem | None = None
    """Why the stored spec cannot be used. What is left of it may only keep old replicas going."""
    refused: tuple[Object, ...] = ()
    """Children, as they were planned, that the API server has lately refused to admit."""


@dataclass(frozen=True)
class Verdict:
    """Where a resource stands. It becomes the Ready, Reconciling and Stalled conditions."""

    state: Literal["Ready", "Reconciling", "Stalled"]
    phase: str
    reason: str
    message: str

    @classmethod
    def stalled(cls, problem: Problem, phase: str = "Stalled") -> "Verdict":
        return cls("Stalled", phase, problem.reason, problem.message)


@dataclass(frozen=True)
class Finding:
    """A condition, before it is given its time."""

    type: str
    holds: bool | None
    reason: str
    message: str = ""
    warning: bool = False
    """Whether its appearance is worth a Warning Event."""


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan:
    status: Status
    """The new status. Its phase, conditions and generation are filled in from what follows."""
    verdict: Verdict
    children: tuple[Object, ...] | None
    """Every child that should exist, in the order of writing. Others are deleted.

    An observed object that is passed back stays as it is. None leaves all of them alone.
    """
    findings: tuple[Finding, ...] = ()
    events: tuple[Event, ...] = ()
    """Posted with the status write, so add one only when the status changes with it."""
    pod_annotations: tuple[tuple[Object, dict[str, str]], ...] = ()
    """Set before any child is written."""
    pod_assignments: tuple[tuple[Object, dict[str, str]], ...] = ()
    """Annotations too, but each is set only if its pod has not changed since it was observed."""
    random_secrets: tuple[KeyRef, ...] = ()
    """Made with a random value, unless they exist. The operator can never read them back."""
    pod_deletions: tuple[Object, ...] = ()
    requeue: float | None = None
    """Seconds until the next pass, for what no watch announces."""
