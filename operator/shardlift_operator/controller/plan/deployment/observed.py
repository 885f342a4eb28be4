"""Everything that the planner of a ModelDeployment may look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from shardlift.contract.model import CacheLayers, Degree
from shardlift.contract.reports import Problem, ReplicaReport
from shardlift.contract.tasks import Adapter
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.plan.autoscale import Decision
from shardlift_operator.controller.plan.base import Finding, Setbacks, Verdict
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.deployment.replicas import Replica, replicas_in
from shardlift_operator.controller.render.adapters import adapters_in, adapters_name
from shardlift_operator.controller.render.objects import (
    INPUTS_ANNOTATION,
    REVISION_LABEL,
    Object,
    annotation,
    created_at,
    find,
    is_terminating,
    label,
    of_kind,
)
from shardlift_operator.controller.render.replicas import Cohort, Role, replicas_asked
from shardlift_operator.controller.render.revision import Revision, revisions_in
from shardlift_operator.controller.render.weight_folder import WeightFolder


@dataclass(frozen=True)
class Shards:
    """What the store said about one degree, or about a copy."""

    present: bool = False
    problem: Problem | None = None
    caches: tuple[tuple[CacheLayers, ...], ...] = ()
    """The KV cache of each pipeline stage's ranks, where the manifest records it."""
    origin: str | None = None
    """The URI of the source that it was made from. Empty if its manifest is too large to read."""


@dataclass(frozen=True)
class Node:
    labels: Mapping[str, str]
    devices: Mapping[str, int]
    """Allocatable extended resources."""


@dataclass(frozen=True)
class Advice:
    """The autoscaler's latest decision, and the count from which it started."""

    from_replicas: int
    decision: Decision


@dataclass(frozen=True)
class Observed:
    deployment: ModelDeployment
    objects: tuple[Object, ...] = ()
    """Its children and their pods, and other deployments' Jobs that make its shards."""
    shards: Mapping[Degree, Shards] = field(default_factory=dict)
    """A degree is absent until the store has answered."""
    reports: Mapping[str, ReplicaReport] = field(default_factory=dict)
    """By pod name."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """By UID, why a Job or a StatefulSet can make no pod."""
    nodes: tuple[Node, ...] | None = None
    """None when the operator may not list them."""
    advice: Advice | None = None
    copies: Mapping[str, Shards] = field(default_factory=dict)
    """By artifact. Also absent until the store has answered."""
    setbacks: Setbacks = field(default_factory=Setbacks)
    unheard: Mapping[str, float] = field(default_factory=dict)
    """By address, since when a proxy has not said how many requests it holds."""
    pools: Mapping[str, EnginePool] = field(default_factory=dict)
    """Those of `pool_names` that exist. Its replicas there are among `objects`, as pods."""
    pool_obstacle: Verdict | None = None
    """Why the spec cannot run in the pool that it names."""
    network_policies: tuple[Object, ...] = ()
    """All of the namespace's, if the deployment is `grouped`."""
    queueing: bool = False
    """Whether requests have waited for a while, although a replica is ready."""
    queues_without_load: bool = False
    """Whether no replica's metrics showed any request meanwhile."""

    @cached_property
    def pool_names(self) -> tuple[str, ...]:
        """Where it has replicas, or may soon have."""
        reference = self.deployment.spec.pool_ref
        names = {reference and reference.name, *(each.pool for each in self.revisions.values())}
        return tuple(sorted(name for name in names if isinstance(name, str)))

    @property
    def grouped(self) -> bool:
        """Whether it has, or may soon have, replicas that span nodes."""
        stored = any(revision.grouped for revision in self.revisions.values())
        return stored or self.deployment.spec.parallelism.nodes > 1

    @property
    def minimum_replicas(self) -> int:
        schedule = self.deployment.status.schedule
        scheduled = schedule.min_replicas if schedule else 0
        return max(self.deployment.spec.scaling.min_replicas, scheduled)

    def adapters(self, revision: Revision) -> tuple[Adapter, ...]:
        """Those that its pods have been told of."""
        if revision.lora is None:
            return revision.task.adapters if revision.task else ()
        name = adapters_name(self.deployment, revision.name)
        config = find(self.own("ConfigMap"), "ConfigMap", name)
        return adapters_in(config) if config else ()

    def served_names(self, revision: Revision) -> tuple[str, ...]:
        late = self.adapters(revision) if revision.lora else ()
        return *revision.served_names, *(adapter.name for adapter in late)

    @cached_property
    def revisions(self) -> dict[str, Revision]:
        return revisions_in(self.own("ControllerRevision"))

    @cached_property
    def replicas(self) -> list[Replica]:
        """Those that take traffic."""
        return replicas_in(self.objects, self.revisions, "engine")

    @cached_property
    def candidates(self) -> list[Replica]:
        return replicas_in(self.objects, self.revisions, "candidate")

    def may_have_served(self, revision: str | None) -> bool:
        """True of the last good revision, and of older ones that it has yet to replace."""
        last_good = self.deployment.status.ready_revision
        stored = sorted(
            self.own("ControllerRevision"), key=lambda c: (c["revision"], created_at(c))
        )
        order = [annotation(each, INPUTS_ANNOTATION) for each in stored]
        older = order[: order.index(last_good)] if last_good in order else []
        return revision is not None and revision in (last_good, *older)

    def stored(self, folder: WeightFolder) -> Shards | None:
        return self.shards.get(folder.degree) if folder.degree else self.copies.get(folder.artifact)

    def workloads(self, *roles: Role) -> list[Object]:
        return self.own("Deployment", *roles) + self.own("StatefulSet", *roles)

    def cohort(self, revision: str, role: Role) -> Cohort:
        """With as many replicas as its workloads now ask for."""
        workloads = self.workloads_of(Cohort(revision, role, 0))
        return Cohort(revision, role, sum(map(replicas_asked, workloads)))

    def workloads_of(self, cohort: Cohort) -> list[Object]:
        workloads = self.workloads(cohort.role)
        return [each for each in workloads if label(each, REVISION_LABEL) == cohort.revision]

    def replicas_of(self, cohort: Cohort) -> list[Replica]:
        return [
            replica
            for replica in (*self.replicas, *self.candidates)
            if (replica.revision, replica.role) == (cohort.revision, cohort.role)
        ]

    def own(self, kind: str, *roles: str) -> list[Object]:
        return [
            item
            for item in of_kind(self.objects, kind, *roles)
            if belongs_to(item, self.deployment) and not is_terminating(item)
        ]

    def carried(self, condition: str) -> list[Finding]:
        """A condition as it stands, for when nothing new is known about it."""
        found = self.deployment.status.condition(condition)
        if found is None:
            return []
        holds = {"True": True, "False": False}.get(found.status)
        return [Finding(condition, holds, found.reason, found.message)]
