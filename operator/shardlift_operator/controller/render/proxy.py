"""Builds what all proxies have in common: their Deployment, and the ConfigMap of their routes."""

import math

from pydantic import ValidationError

from shardlift_operator.api.base import Resource
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import Resources
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import (
    CONTROL_PORT,
    HEALTH_PATH,
    PROXY_COMMAND,
    ProxyTask,
    Routes,
)
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.metadata import child, selector
from shardlift_operator.controller.render.objects import NOTIFICATION_ANNOTATION, Object
from shardlift_operator.controller.render.placement import evictable, proxy_placement
from shardlift_operator.controller.render.pod_template import pod_template, scrape_annotations

PORT_NAME = "proxy"
ROUTES_NAME, _ROUTES_DIR = "routes.json", "/shardlift/routes"
ROUTES_FILE = f"{_ROUTES_DIR}/{ROUTES_NAME}"
_NOTIFICATION_DIR, _NOTIFICATION_NAME = "/shardlift/notice", "notice.json"
NOTIFICATION_FILE = f"{_NOTIFICATION_DIR}/{_NOTIFICATION_NAME}"


def routes_config(owner: Resource, name: str, routes: Routes) -> Object:
    """Returns the ConfigMap of routes, which also reaches pods that start with no operator up."""
    body = {"data": {ROUTES_NAME: routes.model_dump_json(exclude_defaults=True)}}
    return child(owner, "v1/ConfigMap", name, "routes", body)


def routes_in(config: Object) -> Routes | None:
    """Returns the routes that a ConfigMap holds, or None if they cannot be parsed."""
    try:
        return Routes.model_validate_json(config.get("data", {}).get(ROUTES_NAME, ""))
    except ValidationError:
        return None


def routes_volume(config_name: str) -> pod.Wiring:
    """Mounts a ConfigMap of routes, so that they are at `ROUTES_FILE`."""
    return pod.volume("routes", _ROUTES_DIR, {"configMap": {"name": config_name}}, read_only=True)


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
    owner: Resource,
    name: str,
    role: str,
    settings: Settings,
    options: PodOptions,
    work: ProxyTask,
    wiring: pod.Wiring,
    needs: Object,
    replicas: int,
    port: int | None,
) -> Object:
    """Returns a proxy's Deployment. `port` is the one for clients, if it is always the same."""
    # One event loop serves the control port and the requests, so the probe fails if they hang.
    probe = {"httpGet": {"port": CONTROL_PORT, "path": HEALTH_PATH}, "timeoutSeconds": 5}
    # A hung loop never handles SIGTERM, so after a failed probe the pod's long grace period would
    # only delay the restart.
    restart = {"terminationGracePeriodSeconds": 5}
    ports = ({PORT_NAME: port} if port else {}) | {"metrics": CONTROL_PORT}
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
            "ports": [{"name": key, "containerPort": value} for key, value in ports.items()],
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
        annotations=scrape_annotations(settings, CONTROL_PORT),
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
    return child(owner, "apps/v1/Deployment", name, role, {"spec": spec})
