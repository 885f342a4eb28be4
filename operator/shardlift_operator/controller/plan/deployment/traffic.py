"""Decides which pods the deployment's Service selects, and plans the proxies in front of replicas.

The Service selects the router, if there is one. Otherwise it selects the replicas while one is
ready, and the activator while none is. It switches to a proxy only once that proxy is ready. It
never selects a pool's pods, which change model faster than endpoints are updated: with a pool, the
activator stays in the request path.
"""

from dataclasses import dataclass

from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import ProxyNotification
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.replicas import any_ready, live_pods, pod_address
from shardlift_operator.controller.plan.pod_notifications import (
    AnnotationPatch,
    notification_annotations,
)
from shardlift_operator.controller.render.naming import main_name
from shardlift_operator.controller.render.objects import Object, annotation, find, of_kind
from shardlift_operator.controller.render.proxy import (
    POOLS_ANNOTATION,
    proxy_objects,
    replicas_service,
)
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import main_service, service_target

PROXY_ROLES = ("activator", "router")
"""The roles of a deployment's proxies. Both hold requests while no replica is ready.

Requests always pass through a router.
"""


@dataclass(frozen=True)
class TrafficPlan:
    """The Services and the proxy that route requests to a deployment's replicas."""

    children: tuple[Object, ...]
    proxy: str | None
    """The role of the proxy that the deployment should have, if any."""
    held: bool
    """Whether the Service already selects a proxy, which holds requests when there is no replica.
    """


def plan_traffic(
    observed: Observed, revision: Revision, settings: Settings, desired: int
) -> TrafficPlan:
    deployment, spec = observed.deployment, observed.deployment.spec
    current, pools = _current_target(observed), observed.pool_names
    proxy = "router" if spec.routing.policy != "Service" else None
    proxy = proxy or ("activator" if spec.scaling.min_replicas == 0 or pools else None)
    answering = desired > 0 and any(r.ready and not r.in_pool for r in observed.replicas)

    def is_up(role: str | None) -> bool:
        return role in PROXY_ROLES and any_ready(observed.objects, role)

    target = "engine"
    if proxy and is_up(proxy) and (proxy == "router" or pools or not answering):
        target = proxy
    elif current and is_up(current) and not answering:
        target = current  # this proxy is unwanted, but nothing else can take the requests yet

    children = [main_service(deployment, target)]
    if proxy and (observed.known_problems.spec or observed.pool_obstacle):
        # Keep the existing proxy unchanged: the spec may lack fields that the proxy needs.
        children += observed.own("Deployment", proxy)
    if proxy:
        children += proxy_objects(deployment, revision, settings, proxy, pools)
    if target not in (proxy, "engine"):
        children += observed.own("Deployment", target)
    # A proxy that is draining still needs the Services that lead to the replicas.
    if proxy or of_kind(observed.objects, "Pod", *PROXY_ROLES):
        children.insert(0, replicas_service(deployment))
        children += observed.own("Service", "discovery", "router")
    return TrafficPlan(tuple(children), proxy, held=current == target != "engine")


def _current_target(observed: Observed) -> str | None:
    name = main_name(observed.deployment.metadata.name)
    return service_target(find(observed.own("Service"), "Service", name))


def reaches_pool(observed: Observed, pool: str) -> bool:
    """Whether every request to the Service passes through a proxy that looks in this pool."""
    role = _current_target(observed)
    pods = live_pods(observed.objects, role) if role in PROXY_ROLES else []
    return bool(pods) and all(
        pool in (annotation(pod, POOLS_ANNOTATION) or "").split(",") for pod in pods
    )


def starting_addresses(observed: Observed) -> dict[str, float]:
    """Returns the creation time of each unready replica outside a pool, by its leader's address."""
    starting = (r for r in observed.replicas if not r.ready and not r.in_pool)
    return {address: r.created_at for r in starting if (address := pod_address(r.leader))}


def proxy_notifications(
    observed: Observed, now: float, suspended: bool = False
) -> list[AnnotationPatch]:
    """Returns the annotations that update the deployment's activator or router.

    They give the starting replicas, the adapters, the context length and whether it is suspended.
    """
    name, status = observed.deployment.metadata.name, observed.deployment.status
    answering = observed.revisions.get(status.ready_revision or "")
    late = observed.adapters(answering) if answering and answering.lora else ()
    starting = starting_addresses(observed)
    notification = ProxyNotification(
        at=now,
        starting={name: tuple(starting)},
        suspended=(name,) if suspended else (),
        adapters=tuple(adapter.name for adapter in late),
        max_length=status.max_length,
    )
    return notification_annotations(
        live_pods(observed.objects, *PROXY_ROLES), notification, max(starting.values(), default=0)
    )
