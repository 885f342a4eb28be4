"""The types that the planners of all resource kinds share, above all the plan that they return."""

from dataclasses import dataclass
from typing import Literal

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Status
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.controller.plan.proxy_membership import ProxyMembership
from shardlift_operator.controller.render.objects import Object


@dataclass(frozen=True)
class KnownProblems:
    """Errors from outside the planner that a plan must work around.

    The controller reports them in the status itself.
    """

    spec: Problem | None = None
    """Why the stored spec is unusable. Its readable fields may only keep old replicas running."""
    refused: tuple[Object, ...] = ()
    """Children, as they were planned, that the API server has lately refused to admit."""


@dataclass(frozen=True)
class Verdict:
    """A resource's overall state, which becomes its Ready, Reconciling and Stalled conditions."""

    state: Literal["Ready", "Reconciling", "Stalled"]
    phase: str
    reason: str
    message: str

    @classmethod
    def stalled(cls, problem: Problem, phase: str = "Stalled") -> "Verdict":
        return cls("Stalled", phase, problem.reason, problem.message)


@dataclass(frozen=True)
class Finding:
    """A status condition that has no transition time or generation yet."""

    type: str
    holds: bool | None
    """The condition's status. None means Unknown."""
    reason: str
    message: str = ""
    warning: bool = False
    """Whether to post a Warning Event when the condition first has this reason."""


@dataclass(frozen=True)
class Event:
    """A Kubernetes Event to post about the resource."""

    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan:
    """The outcome of planning one reconciliation: the status, the children and changes to pods."""

    status: Status
    """The new status. The controller adds the phase, the conditions and the observed generation."""
    verdict: Verdict
    children: tuple[Object, ...] | None
    """Every child that should exist, in the order of writing. Other children are deleted.

    An observed object that is passed back stays as it is. None leaves all children alone.
    """
    findings: tuple[Finding, ...] = ()
    events: tuple[Event, ...] = ()
    """Events are posted with the status write, so add one only when the status changes with it."""
    pod_annotations: tuple[tuple[Object, dict[str, str]], ...] = ()
    """Annotations to set on pods, before any child is written."""
    pod_assignments: tuple[tuple[Object, dict[str, str]], ...] = ()
    """Annotations that are set only if their pod has not changed since it was observed."""
    random_secrets: tuple[KeyRef, ...] = ()
    """Secrets to create with a random value, unless they exist. The operator cannot read them."""
    pod_deletions: tuple[Object, ...] = ()
    membership: ProxyMembership | None = None
    """What a ModelDeployment asks of the shared activators and routers."""
    requeue: float | None = None
    """Seconds until the next reconciliation, to notice changes that no watch reports."""
