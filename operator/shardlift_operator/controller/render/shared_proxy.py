"""Builds the activators and routers, each of which is shared by deployments of one namespace.

Deployments share a proxy if they agree on every setting that goes into its pod template. So a proxy
is named after a digest of its `ProxySpec`, and all that differs between its deployments is in their
routes.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Literal

from shardlift.contract.layout import API_KEY_VARIABLE, HTTP_PORT
from shardlift_operator.api.base import API_VERSION, Metadata, Resource, Schema
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import ProxyTask, Routes
from shardlift_operator.controller.render.access import api_key_access
from shardlift_operator.controller.render.budget import disruption_budget
from shardlift_operator.controller.render.metadata import owner_label
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import SHARED_PROXY, Object
from shardlift_operator.controller.render.proxy import (
    NOTIFICATION_FILE,
    ROUTES_FILE,
    proxy_deployment,
    proxy_resources,
    routes_config,
    routes_volume,
)

ProxyRole = Literal["activator", "router"]
PROXY_ROLES: tuple[ProxyRole, ...] = ("activator", "router")
PORTS = range(22000, 32000)
"""The routes' ports: above those of common service meshes, and below Linux's ephemeral ports."""
NEXT_PORT_ANNOTATION = "shardlift.dev/next-port"
"""The annotation of a proxy's ConfigMap that holds the port for the next deployment to join."""

_HOUR = 3600
_AUDIO_BYTES = 26 << 20
"""A body limit that fits the 25 MiB of audio that vLLM accepts in one request."""
_WAKING_LIMITS = {
    "keeps_connections": False,
    "max_connections": 1024,
    "max_held": 512,
    "max_body_bytes": 16 << 20,
    "max_held_bytes": 128 << 20,
}
"""The smaller limits of an activator that sees only the requests that wake a model."""


class ProxySpec(Schema):
    """The settings of a deployment that go into the pod template of its activator or router."""

    role: ProxyRole
    only_wakes: bool = False
    """Whether the proxy leaves the request path once a replica is ready."""
    takes_audio: bool = False
    pod: PodOptions
    api_key: KeyRef | None = None
    unroute_seconds: int
    drain_seconds: int
    only_for: str | None = None
    """The name of the deployment, if it must have the pods to itself. They then have its label."""

    @cached_property
    def name(self) -> str:
        return f"shardlift-{self.role}-{digest(self.without_defaults(), length=10)}"


def proxy_spec(
    deployment: ModelDeployment,
    role: ProxyRole,
    api_key: KeyRef | None,
    *,
    is_pooled: bool,
    may_share: bool,
) -> ProxySpec:
    spec, only_wakes = deployment.spec, role == "activator" and not is_pooled
    # A pod ends as soon as its requests have, so a longer limit costs nothing. Whole hours let
    # deployments with different timeouts share.
    hours = math.ceil((spec.scaling.wake_timeout_seconds + spec.rollout.drain_seconds) / _HOUR)
    return ProxySpec(
        role=role,
        only_wakes=only_wakes,
        takes_audio=only_wakes and spec.model.task == "Transcribe",
        pod=spec.pod.without_placement(),
        api_key=api_key,
        unroute_seconds=spec.service.unroute_seconds,
        drain_seconds=hours * _HOUR,
        only_for=None if may_share else deployment.metadata.name,
    )


def proxy_owner(namespace: str, name: str) -> Resource:
    """Returns the owner that a shared proxy's objects name in their labels and annotations."""
    return Resource(kind=SHARED_PROXY, metadata=Metadata(name=name, namespace=namespace))


def shared_config(owner: Resource, routes: Routes, next_port: int) -> Object:
    config = routes_config(owner, owner.metadata.name, routes)
    config["metadata"]["annotations"][NEXT_PORT_ANNOTATION] = str(next_port)
    return config


def shared_workload(
    owner: Resource, spec: ProxySpec, settings: Settings, replicas: int
) -> list[Object]:
    """Returns the proxy's Deployment and, if it has several pods, their disruption budget."""
    name, role = owner.metadata.name, spec.role
    work = ProxyTask(
        namespace=owner.metadata.namespace,
        routes_file=ROUTES_FILE,
        is_gateway=False,
        notice_file=NOTIFICATION_FILE,
        drain_seconds=spec.drain_seconds,
        unroute_seconds=spec.unroute_seconds,
    )
    if spec.only_wakes:
        audio = {"max_body_bytes": _AUDIO_BYTES} if spec.takes_audio else {}
        work = work.model_copy(update=_WAKING_LIMITS | audio)
    wiring = routes_volume(name) + api_key_access(API_KEY_VARIABLE, spec.api_key)
    needs = proxy_resources(role, work, settings.pods.resources.get(role))
    own_label = owner_label("ModelDeployment", spec.only_for) if spec.only_for else {}
    options = spec.pod.model_copy(update={"labels": spec.pod.labels | own_label})
    port = HTTP_PORT if spec.only_for else None
    workload = proxy_deployment(
        owner, name, role, settings, options, work, wiring, needs, replicas, port
    )
    return [workload, disruption_budget(owner, role)] if replicas > 1 else [workload]


def owned_by_all(item: Object, deployments: Mapping[str, str]) -> Object:
    """Returns the object with these deployments, given as UIDs by name, as its owners.

    Kubernetes then deletes the object with the last of them, even while no operator runs.
    """
    references = [
        {"apiVersion": API_VERSION, "kind": "ModelDeployment", "name": name, "uid": uid}
        for name, uid in sorted(deployments.items())
    ]
    return item | {"metadata": item["metadata"] | {"ownerReferences": references}}
