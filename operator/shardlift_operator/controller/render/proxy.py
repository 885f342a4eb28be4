"""Builds the objects that run a proxy: a gateway, or one deployment's activator or router."""

import math
from collections.abc import Sequence

from shardlift.contract.layout import API_KEY_VARIABLE, HTTP_PORT
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import Resources
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import (
    CONTROL_PORT,
    HEALTH_PATH,
    PROXY_COMMAND,
    ProxyTask,
    Route,
)
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.access import api_key_access
from shardlift_operator.controller.render.budget import disruption_budget
from shardlift_operator.controller.render.metadata import child, restart_annotation, selector
from shardlift_operator.controller.render.naming import (
    child_name,
    pool_service,
    service_host,
    service_url,
)
from shardlift_operator.controller.render.objects import NOTIFICATION_ANNOTATION, Object
from shardlift_operator.controller.render.placement import evictable, proxy_placement
from shardlift_operator.controller.render.pod_template import pod_template, scrape_annotations
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import discovery_service, replica_pods, service

POOLS_ANNOTATION = "shardlift.dev/pools"
"""The annotation of a deployment's proxy that lists the pools in which it looks for replicas."""
_NOTIFICATION_DIR, _NOTIFICATION_NAME = "/shardlift/notice", "notice.json"
NOTIFICATION_FILE = f"{_NOTIFICATION_DIR}/{_NOTIFICATION_NAME}"
_AUDIO_BYTES = 26 << 20
"""A body limit that fits the 25 MiB of audio that vLLM accepts in one request."""
_ACTIVATOR_LIMITS = {
    "keeps_connections": False,
    "max_connections": 1024,
    "max_held": 512,
    "max_body_bytes": 16 << 20,
    "max_held_bytes": 128 << 20,
}
"""The smaller limits of an activator, which sees only the requests that wake a model."""


def replicas_service(deployment: ModelDeployment) -> Object:
    """Returns the Service that a proxy uses where it cannot reach the replicas one by one."""
    return service(deployment, child_name(deployment, "replicas"), "engine")


def _task(
    deployment: ModelDeployment, revision: Revision, role: str, pools: Sequence[str]
) -> ProxyTask:
    spec, namespace = deployment.spec, deployment.metadata.namespace
    route = Route(
        deployment=deployment.metadata.name,
        names=revision.served_names,
        hosts=(service_host(child_name(deployment, "pods"), namespace),),
        pool_hosts=tuple(service_host(pool_service(pool), namespace) for pool in pools),
        service=service_url(child_name(deployment, "replicas"), namespace),
        prefix_aware=spec.routing.policy == "PrefixAware",
        wake_timeout_seconds=spec.scaling.wake_timeout_seconds,
    )
    work = ProxyTask(
        namespace=namespace,
        route=route,
        notice_file=NOTIFICATION_FILE,
        replicas_keep_their_key=revision.keeps_its_key,
        drain_seconds=spec.scaling.wake_timeout_seconds + spec.rollout.drain_seconds,
    )
    if role == "router" or pools:
        return work
    audio = {"max_body_bytes": _AUDIO_BYTES} if spec.model.task == "Transcribe" else {}
    return work.model_copy(update=_ACTIVATOR_LIMITS | audio)


def proxy_resources(role: str, work: ProxyTask, chosen: Resources | None) -> Object:
    """Returns a proxy's resources. The memory limit covers all of the task's limits at once."""
    light = role == "activator"
    # On a busy node a pod gets only the CPU that it requests, also to start and to answer probes.
    requests = {"cpu": "100m", "memory": "64Mi" if light else "256Mi"}
    limits = {"cpu": "4", "memory": "2Gi"}
    if not work.keeps_connections:
        limits = {"cpu": "1", "memory": "512Mi"}
    return pod.resources(requests | {"ephemeral-storage": "64Mi"}, limits, chosen)


def proxy_deployment(
    owner: ModelDeployment | ModelGateway,
    role: str,
    settings: Settings,
    options: PodOptions,
    work: ProxyTask,
    wiring: pod.Wiring,
    needs: Object,
    replicas: int,
) -> Object:
    # One event loop serves the control port and the requests, so the probe fails if they hang.
    probe = {"httpGet": {"port": CONTROL_PORT, "path": HEALTH_PATH}, "timeoutSeconds": 5}
    # A hung loop never handles SIGTERM, so after a failed probe the pod's long grace period would
    # only delay the restart.
    restart = {"terminationGracePeriodSeconds": 5}
    work = work.model_copy(update={"unroute_seconds": float(owner.spec.service.unroute_seconds)})
    container = pod.Container(
        role,
        settings.image,
        PROXY_COMMAND,
        pod.task(work)
        + pod.annotation_file(
            "notice", _NOTIFICATION_DIR, _NOTIFICATION_NAME, NOTIFICATION_ANNOTATION
        )
        + wiring,
        needs,
        {
            "ports": [
                {"name": "proxy", "containerPort": HTTP_PORT},
                {"name": "metrics", "containerPort": CONTROL_PORT},
            ],
            "startupProbe": probe | restart | {"periodSeconds": 1, "failureThreshold": 600},
            "readinessProbe": probe | {"periodSeconds": 1},
            "livenessProbe": probe | restart | {"periodSeconds": 5},
        },
        calls_out=False,
    )
    pods, grace = selector(owner, role), math.ceil(work.unroute_seconds + work.drain_seconds)
    placed = options.affinity or options.topology_spread_constraints is not None
    template = pod_template(
        owner,
        role,
        settings.pods,
        evictable(options),
        container,
        annotations=restart_annotation(owner) | scrape_annotations(settings, CONTROL_PORT),
        spec=({} if placed else proxy_placement(pods)) | {"terminationGracePeriodSeconds": grace},
    )
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": pods},
        "strategy": {
            "type": "RollingUpdate",
            "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0},
        },
        "revisionHistoryLimit": 1,
        "template": template,
    }
    return child(owner, "apps/v1/Deployment", child_name(owner, role), role, {"spec": spec})


def proxy_objects(
    deployment: ModelDeployment,
    revision: Revision,
    settings: Settings,
    role: str,
    pools: Sequence[str],
) -> list[Object]:
    """Returns a deployment's proxy, the replicas' headless Service, and a router's budget.

    `pools` are those in which the deployment has, or may soon have, replicas.
    """
    routes, work = role == "router", _task(deployment, revision, role, pools)
    wiring = api_key_access(API_KEY_VARIABLE, revision.api_key)
    if pools:
        wiring += pod.Wiring(annotations=((POOLS_ANNOTATION, ",".join(pools)),))
    chosen = settings.pods.resources.get("router" if routes else "activator")
    proxy = proxy_deployment(
        deployment,
        role,
        settings,
        deployment.spec.pod.without_placement(),
        work,
        wiring,
        proxy_resources(role, work, chosen),
        replicas=2 if routes else 1,
    )
    name, pods = child_name(deployment, "pods"), replica_pods(deployment.metadata.name)
    budget = [disruption_budget(deployment, role)] if routes else []
    return [discovery_service(deployment, name, pods), proxy, *budget]
