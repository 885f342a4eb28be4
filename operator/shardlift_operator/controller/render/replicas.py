"""Cohorts of replicas, and the workloads that run them.

Single-pod replicas run in a Deployment. Each group (a replica that spans nodes) is a StatefulSet. A
cohort in a pool has a Deployment too, which carries its claim and runs the replicas that overflow
the pool.
"""

import json
from dataclasses import dataclass
from typing import Literal

from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.render.claim import CLAIM_ANNOTATION, StoredClaim, claim_in
from shardlift_operator.controller.render.group_network import peers_service_name
from shardlift_operator.controller.render.metadata import child, selector
from shardlift_operator.controller.render.naming import child_name, main_name
from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    OVERFLOW,
    POOL_ANNOTATION,
    POOLED_LABEL,
    RESERVE_LABEL,
    REVISION_LABEL,
    ROLE_LABEL,
    Object,
    annotation,
)
from shardlift_operator.controller.render.replica_template import group_placeholder
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import POD_INDEX_LABEL

Role = Literal["engine", "reserve", "candidate"]
"""What a cohort's replicas are for.

An engine takes traffic. So does a reserve: single-pod replicas of the last good revision, in a
Deployment of their own while a failing successor occupies the main one. A candidate takes none.
"""

NO_DEADLINE = 2**31 - 1


@dataclass(frozen=True)
class Cohort:
    """`count` replicas of one revision in one role."""

    revision: str
    role: Role
    count: int


def replicas_asked(workload: Object) -> int:
    """Returns how many replicas a workload asks for: its claim's count, its own, or 1 group."""
    if claim := claim_in(workload):
        return claim.count
    return int(workload["spec"]["replicas"]) if workload["kind"] == "Deployment" else 1


def is_main_deployment(workload: Object) -> bool:
    return workload["kind"] == "Deployment" and not annotation(workload, POOL_ANNOTATION)


def labelled(template: Object, labels: dict[str, str]) -> Object:
    """Returns a copy of a pod template with more labels."""
    metadata = template["metadata"]
    return template | {"metadata": metadata | {"labels": metadata["labels"] | labels}}


def replica_deployment(
    deployment: ModelDeployment, cohort: Cohort, revision: Revision, drop_old: bool = False
) -> Object:
    """Returns a cohort's Deployment. With `drop_old`, earlier revisions' pods all go at once."""
    rollout, role = deployment.spec.rollout, cohort.role
    labels, pods = {REVISION_LABEL: revision.name}, selector(deployment, role)
    name = main_name(deployment.metadata.name)
    unavailable = "100%" if drop_old else rollout.unavailable
    rolling = {"maxSurge": rollout.max_surge, "maxUnavailable": unavailable}
    if role == "candidate":
        name, rolling = child_name(deployment, role), {"maxSurge": 0, "maxUnavailable": 1}
    elif role == "reserve":
        # Its pods are labelled as engines, which is what Services and budgets select.
        name = child_name(deployment, role, revision.name)
        pods = selector(deployment, "engine") | labels | {RESERVE_LABEL: "true"}
    elif revision.pool:
        name = pooled_name(deployment, revision.name)
        pods |= labels | {POOLED_LABEL: OVERFLOW}
    spec = {
        "replicas": cohort.count,
        "selector": {"matchLabels": pods},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
        "revisionHistoryLimit": 1,
        "progressDeadlineSeconds": NO_DEADLINE,  # a large model is slow, not stuck
        "template": labelled(revision.template, labels | pods | {POD_INDEX_LABEL: "0"}),
    }
    return child(deployment, "apps/v1/Deployment", name, role, {"spec": spec}, labels=labels)


def pooled_name(deployment: ModelDeployment, revision: str) -> str:
    return child_name(deployment, "pooled", revision)


def pooled_deployment(
    deployment: ModelDeployment, revision: Revision, claim: StoredClaim, overflow: int
) -> Object:
    """Returns the Deployment that holds `claim` and runs `overflow` replicas outside the pool."""
    workload = replica_deployment(deployment, Cohort(revision.name, "engine", overflow), revision)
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
