"""The objects that must exist before a revision's pods do.

They are its ControllerRevision, its adapters' ConfigMap and, for replicas that span nodes, the
headless Service and the NetworkPolicy.
"""

from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.network_policies import open_pods
from shardlift_operator.controller.render.adapters import adapters_config
from shardlift_operator.controller.render.group_network import group_network
from shardlift_operator.controller.render.objects import (
    REVISION_LABEL,
    Object,
    find,
    label,
    name_of,
    of_kind,
)
from shardlift_operator.controller.render.replica_template import stored_revision
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec
from shardlift_operator.controller.render.revision import Revision


def plan_prerequisites(
    observed: Observed, in_use: list[Revision], resolved: ResolvedSpec | None
) -> list[Object]:
    """Returns the prerequisites of the revisions in use, the running ones and the last good one.

    The last good revision is included because it may have to run again.
    """
    running = (*of_kind(observed.objects, "Pod"), *observed.workloads())
    kept = {label(each, REVISION_LABEL) for each in running}
    kept.add(observed.deployment.status.ready_revision)
    revisions = {name: known for name, known in observed.revisions.items() if name in kept}
    revisions |= {revision.name: revision for revision in in_use}
    objects = [stored_revision(observed.deployment, revision) for revision in revisions.values()]
    for revision in revisions.values():
        if revision.lora and revision.task:
            is_current = resolved is not None and resolved.revision == revision.name
            adapters = resolved.adapters if resolved and is_current else observed.adapters(revision)
            objects.append(adapters_config(observed.deployment, revision, adapters))
    if any(revision.grouped for revision in revisions.values()):
        opened = open_pods(observed.objects, observed.network_policies)
        objects += group_network(observed.deployment, opened)
    return objects


def has_prerequisites(observed: Observed, revision: Revision) -> bool:
    """Whether the revision's prerequisites exist. Planning is not enough: a write can fail."""
    needed = group_network(observed.deployment) if revision.grouped else []
    needed += [adapters_config(observed.deployment, revision, ())] if revision.lora else []
    return revision.name in observed.revisions and all(
        find(observed.own(each["kind"]), each["kind"], name_of(each)) for each in needed
    )
