"""Cohorts of replicas, and the workloads that run them.

A cohort of single-pod replicas runs in a Deployment. Each group (a replica that spans nodes) is a
StatefulSet. A cohort in a pool has a Deployment too, which carries its claim and runs the replicas
that overflow the pool. A workload runs one revision for as long as it exists.
"""

import json
from dataclasses import dataclass
from typing import Literal

from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.render.claim import CLAIM_ANNOTATION, StoredClaim, claim_in
from shardlift_operator.controller.render.group_network import peers_service_name
from shardlift_operator.controller.render.metadata import child, selector
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    OVERFLOW,
    POOL_ANNOTATION,
    POOLED_LABEL,
    REVISION_LABEL,
    ROLE_LABEL,
    Object,
    name_of,
)
from shardlift_operator.controller.render.replica_template import group_placeholder
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import POD_INDEX_LABEL

Role = Literal["engine", "candidate"]
"""What a cohort's replicas are for. An engine takes traffic, and a gate's candidate takes none."""

NO_DEADLINE = 2**31 - 1


@dataclass(frozen=True)
class Cohort:
    """`count` replicas of one revision in one role."""

    revision: str
    role: Role
    count: int


def replicas_asked(workload: Object) -> int:
    """Returns how many replicas a workload asks for.

    That is a pool claim's count, a Deployment's `spec.replicas`, or 1 for a StatefulSet.
    """
    if claim := claim_in(workload):
        return claim.count
    return int(workload["spec"]["replicas"]) if workload["kind"] == "Deployment" else 1


def labelled(template: Object, labels: dict[str, str]) -> Object:
    """Returns a copy of a pod template with more labels."""
    metadata = template["metadata"]
    return template | {"metadata": metadata | {"labels": metadata["labels"] | labels}}


def replica_deployment(
    deployment: ModelDeployment, cohort: Cohort, revision: Revision, existing: Object | None
) -> Object:
    """Returns a cohort's Deployment. An `existing` one keeps its name and its selector."""
    rollout, role, labels = deployment.spec.rollout, cohort.role, {REVISION_LABEL: revision.name}
    if existing:
        name, pods = name_of(existing), existing["spec"]["selector"]["matchLabels"]
    else:
        name, pods = (
            child_name(deployment, role, revision.name),
            selector(deployment, role) | labels,
        )
        pods |= {POOLED_LABEL: OVERFLOW} if revision.pool and role == "engine" else {}
    # Kubernetes applies these limits if somebody restarts the Deployment.
    rolling = {"maxSurge": rollout.max_surge, "maxUnavailable": rollout.unavailable}
    spec = {
        "replicas": cohort.count,
        "selector": {"matchLabels": pods},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
        "revisionHistoryLimit": 1,
        "progressDeadlineSeconds": NO_DEADLINE,  # a large model is slow, not stuck
        "template": labelled(revision.template, labels | pods | {POD_INDEX_LABEL: "0"}),
    }
    return child(deployment, "apps/v1/Deployment", name, role, {"spec": spec}, labels=labels)


def pooled_deployment(
    deployment: ModelDeployment,
    revision: Revision,
    claim: StoredClaim,
    overflow: int,
    existing: Object | None,
) -> Object:
    """Returns the Deployment that holds `claim` and runs `overflow` replicas outside the pool."""
    cohort = Cohort(revision.name, "engine", overflow)
    workload = replica_deployment(deployment, cohort, revision, existing)
    workload["metadata"]["annotations"] |= {
        POOL_ANNOTATION: revision.pool,
        CLAIM_ANNOTATION: claim.model_dump_json(exclude_defaults=True),
    }
    return workload


def group_name(deployment: ModelDeployment, cohort: Cohort, index: int) -> str:
    return child_name(deployment, "group", cohort.revision, cohort.role, index)


def group(deployment: ModelDeployment, cohort: Cohort, revision: Revision, name: str) -> Object:
    """Returns the StatefulSet of one replica that spans nodes."""
    labels, role = {REVISION_LABEL: revision.name}, cohort.role
    text = json.dumps(revision.template).replace(group_placeholder(revision.name), name)
    spec = {
        "replicas": revision.nodes,
        "serviceName": peers_service_name(deployment),
        "podManagementPolicy": "Parallel",
        "revisionHistoryLimit": 1,
        "selector": {"matchLabels": {GROUP_LABEL: name}},
        "template": labelled(json.loads(text), labels | {ROLE_LABEL: role, GROUP_LABEL: name}),
    }
    return child(deployment, "apps/v1/StatefulSet", name, role, {"spec": spec}, labels=labels)
