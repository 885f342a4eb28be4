"""Groups a deployment's pods into replicas. A replica that spans nodes has several pods."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    IN_POOL,
    POOLED_LABEL,
    REVISION_LABEL,
    Object,
    created_at,
    is_terminating,
    label,
    name_of,
    of_kind,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.replicas import Role
from shardlift_operator.controller.render.revision import Revision


@dataclass(frozen=True)
class ObservedReplica:
    """One running or starting server of a model, and its pods."""

    pods: tuple[Object, ...]
    """The replica's pods, with the leader first."""
    revision: str | None
    role: Role
    group: str | None
    """The name of the replica's StatefulSet, if it spans nodes."""
    ready: bool

    @property
    def leader(self) -> Object:
        return self.pods[0]

    @property
    def name(self) -> str:
        return name_of(self.leader)

    @property
    def owner(self) -> str:
        """The name of the Deployment that owns the replica's pod, or an empty string."""
        references = self.leader["metadata"].get("ownerReferences", ())
        names = (each["name"] for each in references if each.get("kind") == "ReplicaSet")
        # A ReplicaSet has its Deployment's name, followed by a hash.
        return str(next(names, "")).rpartition("-")[0]

    @property
    def in_pool(self) -> bool:
        return label(self.leader, POOLED_LABEL) == IN_POOL

    @property
    def created_at(self) -> float:
        return max(map(created_at, self.pods))

    @property
    def serves_since(self) -> float:
        """The time from which its pod's metrics describe this replica.

        An earlier sample is from a former pod of the same name or, in a pool, from another model.
        """
        ready = true_condition(self.leader, "Ready") if self.in_pool else None
        return to_seconds(ready["lastTransitionTime"]) if ready else self.created_at


def live_pods(objects: Iterable[Object], *roles: str) -> list[Object]:
    """Returns the pods with these roles that are not terminating and have not ended."""
    return [
        pod
        for pod in of_kind(objects, "Pod", *roles)
        if not is_terminating(pod)
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
    ]


def any_ready(objects: Iterable[Object], role: str) -> bool:
    return any(true_condition(pod, "Ready") for pod in live_pods(objects, role))


def pod_address(pod: Object) -> str | None:
    address: str | None = pod.get("status", {}).get("podIP")
    return address


def replicas_in(
    objects: Iterable[Object], revisions: Mapping[str, Revision], role: Role
) -> list[ObservedReplica]:
    members = defaultdict(list)
    for pod in sorted(live_pods(objects, role), key=name_of):
        members[label(pod, GROUP_LABEL) or name_of(pod)].append(pod)
    replicas = []
    for pods in members.values():
        name, group = label(pods[0], REVISION_LABEL), label(pods[0], GROUP_LABEL)
        revision = revisions.get(name or "")
        whole = revision is None or len(pods) == revision.nodes
        ready = whole and all(true_condition(pod, "Ready") for pod in pods)
        replicas.append(ObservedReplica(tuple(pods), name, role, group, ready))
    return replicas
