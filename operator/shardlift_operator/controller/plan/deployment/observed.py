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
from shardlift_operator.controller.plan.base import Finding, KnownProblems, Verdict
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.deployment.replicas import ObservedReplica, replicas_in
from shardlift_operator.controller.plan.proxy_membership import ProxyView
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
from shardlift_operator.controller.render.shared_proxy import ProxyRole
from shardlift_operator.controller.render.weight_folder import WeightFolder


@dataclass(frozen=True)
class Shards:
    """What the store has of the shards of one degree, or of a checkpoint's copy."""

    present: bool = False
    problem: Problem | None = None
    caches: tuple[tuple[CacheLayers, ...], ...] = ()
    """The KV cache of each pipeline stage's ranks, where the manifest records it."""
    origin: str | None = None
    """The URI of the source that the folder was made from. Empty if its manifest is too large."""


@dataclass(frozen=True)
class Node:
    labels: Mapping[str, str]
    devices: Mapping[str, int]
    """The node's allocatable extended resources, such as GPUs."""


@dataclass(frozen=True)
class Advice:
    """The autoscaler's latest decision, and the count from which it started."""

    from_replicas: int
    decision: Decision


@dataclass(frozen=True)
class Observed:
    """A ModelDeployment, with the observed state of its children, the store and its pods."""

    deployment: ModelDeployment
    objects: tuple[Object, ...] = ()
    """The deployment's children and their pods, and other deployments' Jobs that make its shards.
    """
    shards: Mapping[Degree, Shards] = field(default_factory=dict)
    """What the store has for each degree. A degree is absent until the store has answered."""
    reports: Mapping[str, ReplicaReport] = field(default_factory=dict)
    """The latest report of each pod, by pod name."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    """By UID, why a Job or a StatefulSet can create no pod, or why a pod cannot mount a volume."""
    nodes: tuple[Node, ...] | None = None
    """The cluster's nodes. None when the operator may not list them."""
    advice: Advice | None = None
    copies: Mapping[str, Shards] = field(default_factory=dict)
    """What the store has of each checkpoint's copy, by artifact. Absent until it has answered."""
    known_problems: KnownProblems = field(default_factory=KnownProblems)
    proxies: Mapping[str, ProxyView] = field(default_factory=dict)
    """The shared activators and routers that the deployment uses or has asked for, by name."""
    pools: Mapping[str, EnginePool] = field(default_factory=dict)
    """The pools in `pool_names` that exist. Replicas in them appear among `objects` as pods."""
    pool_obstacle: Verdict | None = None
    """Why the spec cannot run in the pool that it names."""
    network_policies: tuple[Object, ...] = ()
    """All NetworkPolicies of the namespace, if the deployment is `grouped` or has a proxy."""
    queueing: bool = False
    """Whether requests have waited for a while, although a replica is ready."""
    queues_without_load: bool = False
    """Whether no replica's metrics showed any request while those requests waited."""

    @cached_property
    def pool_names(self) -> tuple[str, ...]:
        """The names of the EnginePools in which the deployment has replicas, or may soon have."""
        reference = self.deployment.spec.pool_ref
        names = {reference and reference.name, *(each.pool for each in self.revisions.values())}
        return tuple(sorted(name for name in names if isinstance(name, str)))

    @property
    def grouped(self) -> bool:
        """Whether the deployment has, or may soon have, replicas that span nodes."""
        stored = any(revision.grouped for revision in self.revisions.values())
        return stored or self.deployment.spec.parallelism.nodes > 1

    @property
    def proxy_role(self) -> ProxyRole | None:
        """The role of the proxy that the deployment should have, if any."""
        spec = self.deployment.spec
        if spec.routing.policy != "Service":
            return "router"
        return "activator" if spec.scaling.min_replicas == 0 or self.pool_names else None

    @property
    def minimum_replicas(self) -> int:
        schedule = self.deployment.status.schedule
        scheduled = schedule.min_replicas if schedule else 0
        return max(self.deployment.spec.scaling.min_replicas, scheduled)

    def adapters(self, revision: Revision) -> tuple[Adapter, ...]:
        """Returns the adapters that the revision's pods have been told to serve."""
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
    def replicas(self) -> list[ObservedReplica]:
        """The replicas that take traffic, which leaves out a gate's candidates."""
        return replicas_in(self.objects, self.revisions, "engine")

    @cached_property
    def candidates(self) -> list[ObservedReplica]:
        return replicas_in(self.objects, self.revisions, "candidate")

    def may_have_served(self, revision: str | None) -> bool:
        """Whether this is the last good revision, or an older one that it has yet to replace."""
        last_good = self.deployment.status.ready_revision
        stored = sorted(
            self.own("ControllerRevision"), key=lambda c: (c["revision"], created_at(c))
        )
        order = [annotation(each, INPUTS_ANNOTATION) for each in stored]
        older = order[: order.index(last_good)] if last_good in order else []
        return revision is not None and revision in (last_good, *older)

    def is_upgrade(self, revision: str) -> bool:
        """Whether this revision is replacing one of the same spec and another contract version."""
        return revision in self.revisions and self.revisions[revision].replaces in self.revisions

    def stored(self, folder: WeightFolder) -> Shards | None:
        """Returns what the store has in this folder, or None until the store has answered."""
        return self.shards.get(folder.degree) if folder.degree else self.copies.get(folder.artifact)

    def workloads(self, *roles: Role) -> list[Object]:
        # Release 0.1 gave some Deployments of engines the role "reserve". Their next write
        # relabels them.
        labels = (*roles, "reserve") if "engine" in roles else roles
        return self.own("Deployment", *labels) + self.own("StatefulSet", *labels)

    @cached_property
    def running_revisions(self) -> set[str]:
        """The names of the revisions that have a workload of engines."""
        return set(filter(None, (label(w, REVISION_LABEL) for w in self.workloads("engine"))))

    def cohort(self, revision: str, role: Role) -> Cohort:
        """Returns the cohort of this revision and role, at its workloads' current count."""
        workloads = self.workloads_of(Cohort(revision, role, 0))
        return Cohort(revision, role, sum(map(replicas_asked, workloads)))

    def workloads_of(self, cohort: Cohort) -> list[Object]:
        workloads = self.workloads(cohort.role)
        return [each for each in workloads if label(each, REVISION_LABEL) == cohort.revision]

    def deployment_of(self, cohort: Cohort) -> Object | None:
        """Returns the cohort's Deployment. Of several, it is the one with the most ready pods."""
        found = of_kind(self.workloads_of(cohort), "Deployment")
        return max(found, key=lambda d: d.get("status", {}).get("readyReplicas", 0), default=None)

    def replicas_of(self, cohort: Cohort) -> list[ObservedReplica]:
        return [
            replica
            for replica in (*self.replicas, *self.candidates)
            if (replica.revision, replica.role) == (cohort.revision, cohort.role)
        ]

    def own(self, kind: str, *roles: str) -> list[Object]:
        """Returns the deployment's children of this kind and these roles, unless terminating."""
        return [
            item
            for item in of_kind(self.objects, kind, *roles)
            if belongs_to(item, self.deployment) and not is_terminating(item)
        ]

    def carried(self, condition: str) -> list[Finding]:
        """Returns a condition unchanged from the status, for when nothing new is known about it."""
        found = self.deployment.status.condition(condition)
        if found is None:
            return []
        holds = {"True": True, "False": False}.get(found.status)
        return [Finding(condition, holds, found.reason, found.message)]
