"""Compares the planned children with the observed ones, and lists the writes and deletions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shardlift_operator.api.base import Resource
from shardlift_operator.controller.plan.sidecars import pods_to_stop
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import (
    INPUTS_ANNOTATION,
    OWNER_ANNOTATION,
    ROLE_LABEL,
    Object,
    annotation,
    controller_uid,
    is_terminating,
    label,
    name_of,
    of_kind,
    owner_key,
)

IMMUTABLE_KINDS = ("Job", "ControllerRevision")
_RUN_KINDS = ("Job", "ModelEvaluation")


@dataclass(frozen=True)
class Write:
    desired: Object
    current: Object | None


@dataclass(frozen=True)
class ChildChanges:
    """The API calls that turn a resource's observed children into the planned ones."""

    writes: tuple[Write, ...] = ()
    deletions: tuple[Object, ...] = ()
    stops: tuple[Object, ...] = ()
    """Pods of our Jobs that have failed, but that a sidecar keeps running."""


def belongs_to(child: Object, owner: Resource) -> bool:
    """Whether `owner` controls `child`.

    Also true of a child that `kubectl delete --cascade=orphan` left behind from an earlier resource
    of the same kind and name.
    """
    controller = controller_uid(child)
    if controller is None:
        return annotation(child, OWNER_ANNOTATION) == owner_key(owner)
    return controller == owner.metadata.uid


def _holds_objects(items: list[object]) -> bool:
    return all(isinstance(item, dict) for item in items)


def _covers(current: object, desired: object) -> bool:
    """Whether `current` contains all of `desired`.

    The API server's defaults and other controllers' additions do not count as drift.
    """
    if current == desired:
        return True
    if current is None:
        return not desired  # the API server drops empty values
    if isinstance(desired, dict) and isinstance(current, dict):
        return all(
            current.get(key) == value if key == "selector" else _covers(current.get(key), value)
            for key, value in desired.items()
        )
    if isinstance(desired, list) and isinstance(current, list) and _holds_objects(desired):
        # The server keeps the order, so one walk through `current` usually finds them all.
        rest = iter(current)
        return all(any(_covers(have, want) for have in rest) for want in desired) or all(
            any(_covers(have, want) for have in current) for want in desired
        )
    return False


def _stamped(child: Object) -> Object:
    """Returns the child with a digest of its content as an annotation.

    The digest reveals that a field has been dropped from the plan, which `_covers` cannot see.
    """
    if annotation(child, INPUTS_ANNOTATION):
        return child
    content = child | {"spec": child.get("spec", {}) | {"replicas": None}}
    metadata = child["metadata"]
    annotations = metadata.get("annotations", {}) | {INPUTS_ANNOTATION: digest(content)}
    return child | {"metadata": metadata | {"annotations": annotations}}


def _identity(child: Object) -> tuple[str, str]:
    return child["kind"], name_of(child)


def changes_for(
    owner: Resource, planned: Iterable[Object], observed: Sequence[Object]
) -> ChildChanges:
    """Returns the changes that make `owner`'s observed children match the planned ones.

    A planned child with a UID is an observed object that the planner passed back, and is left
    alone. A changed child of an immutable kind is deleted, to be created again later.
    """
    unplanned = {
        _identity(child): child
        for child in observed
        if child["kind"] != "Pod" and belongs_to(child, owner)
    }
    stops = [
        pod for job in of_kind(unplanned.values(), "Job") for pod in pods_to_stop(job, observed)
    ]
    writes, deletions = [], []
    for child in planned:
        current = unplanned.pop(_identity(child), None)
        if "uid" in child["metadata"] or (current and is_terminating(current)):
            continue
        desired = _stamped(child)
        if current and child["kind"] in IMMUTABLE_KINDS:
            if annotation(current, INPUTS_ANNOTATION) != annotation(desired, INPUTS_ANNOTATION):
                deletions.append(current)  # the next reconciliation creates its successor
        elif current is None or not _covers(current, desired):
            writes.append(Write(desired, current))
    deletions += [child for child in unplanned.values() if not is_terminating(child)]
    return ChildChanges(tuple(writes), tuple(deletions), tuple(stops))


def _runs_replicas(child: Object) -> bool:
    is_workload = child["kind"] in ("Deployment", "StatefulSet")
    return is_workload and label(child, ROLE_LABEL) == "engine"


def may_delete(child: Object, unwritten: Iterable[Object], status_recorded: bool) -> bool:
    """Whether `child` may be deleted although part of the plan was not carried out.

    A child stays while anything that might replace it is unwritten. A child that holds a result or
    a revision also stays until the status is recorded, since a restarted operator would otherwise
    have no record of the outcome.
    """
    replacements = [other for other in unwritten if other["kind"] not in _RUN_KINDS]
    if child["kind"] in _RUN_KINDS:
        return status_recorded  # its successor may need its share of a quota
    if child["kind"] == "ControllerRevision":
        return status_recorded and not replacements
    if _runs_replicas(child):
        return not any(map(_runs_replicas, replacements))
    return not replacements
