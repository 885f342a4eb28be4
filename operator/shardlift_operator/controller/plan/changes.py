"""The writes that take the observed children to the planned ones."""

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
class Changes:
    writes: tuple[Write, ...] = ()
    deletions: tuple[Object, ...] = ()
    stops: tuple[Object, ...] = ()
    """Pods of our Jobs that have failed, and do not end by themselves."""


def belongs_to(child: Object, owner: Resource) -> bool:
    """Also true of what `kubectl delete --cascade=orphan` left of a namesake."""
    controller = controller_uid(child)
    if controller is None:
        return annotation(child, OWNER_ANNOTATION) == owner_key(owner)
    return controller == owner.metadata.uid


def _holds_objects(items: list[object]) -> bool:
    return all(isinstance(item, dict) for item in items)


def _covers(current: object, desired: object) -> bool:
    """Whether `current` holds all that we ask for. Defaults and others' additions are no drift."""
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
    """Add a digest of the content, which reveals the fields that we no longer ask for."""
    if annotation(child, INPUTS_ANNOTATION):
        return child
    content = child | {"spec": child.get("spec", {}) | {"replicas": None}}
    metadata = child["metadata"]
    annotations = metadata.get("annotations", {}) | {INPUTS_ANNOTATION: digest(content)}
    return child | {"metadata": metadata | {"annotations": annotations}}


def _identity(child: Object) -> tuple[str, str]:
    return child["kind"], name_of(child)


def changes_for(owner: Resource, planned: Iterable[Object], observed: Sequence[Object]) -> Changes:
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
                deletions.append(current)  # its successor is made on the next pass
        elif current is None or not _covers(current, desired):
            writes.append(Write(desired, current))
    deletions += [child for child in unplanned.values() if not is_terminating(child)]
    return Changes(tuple(writes), tuple(deletions), tuple(stops))


def _runs_replicas(child: Object) -> bool:
    is_workload = child["kind"] in ("Deployment", "StatefulSet")
    return is_workload and label(child, ROLE_LABEL) in ("engine", "reserve")


def may_delete(child: Object, unwritten: Iterable[Object], status_recorded: bool) -> bool:
    """Whether `child` can go although part of the plan that drops it was not carried out.

    It stays while anything that might replace it is unwritten. What holds a result or a revision
    also stays until the status says what came of it, since a restart has nothing else to go by.
    """
    replacements = [other for other in unwritten if other["kind"] not in _RUN_KINDS]
    if child["kind"] in _RUN_KINDS:
        return status_recorded  # its successor may need its share of a quota
    if child["kind"] == "ControllerRevision":
        return status_recorded and not replacements
    if _runs_replicas(child):
        return not any(map(_runs_replicas, replacements))
    return not replacements
