"""Decides where the deployment's Service leads, and which shared proxy the deployment needs.

The Service leads to the router, if there is one. Otherwise it selects the replicas while one is
ready, and the activator while none is. It switches to a proxy only once that proxy's pods have
opened the deployment's port. It never selects a pool's pods, which change model faster than
endpoints are updated: with a pool, the activator stays in the request path.
"""

from dataclasses import dataclass, replace

from shardlift.contract.layout import HTTP_PORT
from shardlift.contract.reports import Problem
from shardlift_operator.contract.proxy import Route
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.proxy_sharing import may_share_proxy
from shardlift_operator.controller.plan.deployment.replicas import any_ready, pod_address
from shardlift_operator.controller.plan.deployment.rollout import any_replica_stays
from shardlift_operator.controller.plan.proxy_membership import ProxyView, RouteRequest
from shardlift_operator.controller.render.naming import (
    child_name,
    main_name,
    pool_service,
    replica_pods_service,
    service_host,
    service_url,
)
from shardlift_operator.controller.render.objects import Object, find, of_kind
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import (
    Destination,
    destination_of,
    discovery_service,
    main_service,
    own_pods,
    replica_pods,
    service,
    service_target,
)
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES, ProxyRole, proxy_spec


@dataclass(frozen=True)
class TrafficPlan:
    """The Services and the proxy that route requests to a deployment's replicas."""

    children: tuple[Object, ...]
    role: ProxyRole | None
    """The role of the proxy that the deployment should have, if any."""
    proxy: ProxyView | None
    """That proxy, once the operator knows of it."""
    requests: tuple[RouteRequest, ...] | None
    """The routes to ask of the shared proxies. None leaves them as they are."""
    uses_proxy: bool
    """Whether the planned Service leads to that proxy."""
    held: bool
    """Whether the Service already selects a proxy, which holds requests when there is no replica.
    """


def plan_traffic(observed: Observed, revision: Revision, desired: int) -> TrafficPlan:
    deployment, pools = observed.deployment, observed.pool_names
    role, current = observed.proxy_role, _current_target(observed)
    requests, proxy = _choose_proxy(observed, revision, role)
    answering = desired > 0 and any_replica_stays(observed)
    needs_proxy = role == "router" or bool(pools) or not answering
    is_held = _leads_to_proxy(observed)

    earlier = _earlier_proxy(observed, revision, proxy) if requests else None
    if requests and earlier:
        requests = tuple(replace(each, earlier_proxy=earlier.name) for each in requests)
    usable = earlier or proxy

    target = replicas = own_pods(deployment, "engine")
    if needs_proxy and usable and usable.target and usable.is_open:
        target = usable.target
    elif needs_proxy and current and is_held:
        target = current  # stay on the current proxy until the wanted one has opened the port

    children = [*_replica_services(observed, role), main_service(deployment, target)]
    if target != replicas and not target.proxy:
        children += observed.own("Deployment", *PROXY_ROLES)
    uses_proxy, held = bool(proxy and target == proxy.target), is_held and target != replicas
    return TrafficPlan(tuple(children), role, proxy, requests, uses_proxy, held)


def _choose_proxy(
    observed: Observed, revision: Revision, role: ProxyRole | None
) -> tuple[tuple[RouteRequest, ...] | None, ProxyView | None]:
    """Returns the routes to ask for, and the proxy that the deployment should use."""
    if role is None:
        return (), None
    routed = [view for view in observed.proxies.values() if view.route]
    if routed and (observed.known_problems.spec or observed.pool_obstacle):
        # The spec may lack fields that decide the proxy, so the deployment stays where it is.
        current = _current_target(observed)
        return None, max(routed, key=lambda view: view.target == current)
    deployment, is_pooled = observed.deployment, bool(observed.pool_names)
    may_share = may_share_proxy(deployment, role, observed.network_policies)
    spec = proxy_spec(deployment, role, revision.api_key, is_pooled=is_pooled, may_share=may_share)
    route = _route(observed, revision, None if may_share else HTTP_PORT)
    return (RouteRequest(spec, route),), observed.proxies.get(spec.name)


def _earlier_proxy(
    observed: Observed, revision: Revision, wanted: ProxyView | None
) -> ProxyView | None:
    """Returns the proxy that the deployment is leaving, while the wanted one cannot take over.

    The wanted proxy may fail to start. Or it checks a new API key, which no ready replica accepts.
    """
    last_good = observed.revisions.get(observed.deployment.status.ready_revision or "", revision)
    if wanted and wanted.is_open and last_good.api_key == revision.api_key:
        return None
    others = (view for view in observed.proxies.values() if view.is_open and view is not wanted)
    current = _current_target(observed)
    return max(others, key=lambda view: view.target == current, default=None)


def _route(observed: Observed, revision: Revision, port: int | None) -> Route:
    deployment, pools = observed.deployment, observed.pool_names
    name, namespace = deployment.metadata.name, deployment.metadata.namespace
    last_good = observed.revisions.get(deployment.status.ready_revision or "")
    adapters = observed.adapters(last_good) if last_good and last_good.lora else ()
    return Route(
        deployment=name,
        names=(*revision.served_names, *(adapter.name for adapter in adapters)),
        hosts=(service_host(replica_pods_service(name), namespace),),
        pool_hosts=tuple(_pool_host(observed, pool) for pool in pools),
        service=None if pools else service_url(child_name(deployment, "replicas"), namespace),
        prefix_aware=deployment.spec.routing.policy == "PrefixAware",
        wake_timeout_seconds=deployment.spec.scaling.wake_timeout_seconds,
        max_length=deployment.status.max_length,
        port=port,
    )


def _pool_host(observed: Observed, pool: str) -> str:
    return service_host(pool_service(pool), observed.deployment.metadata.namespace)


def _replica_services(observed: Observed, role: ProxyRole | None) -> list[Object]:
    """Returns the Services through which proxies reach the replicas.

    The headless one lists the replicas. It is never removed, since gateways use it too. The other
    is for a proxy that cannot reach the replicas one by one. A pooled deployment has no such
    Service, since no selector can follow a pool's pods.
    """
    deployment, name = observed.deployment, observed.deployment.metadata.name
    services = []
    if role or has_discovery_service(observed):
        services += [discovery_service(deployment, replica_pods_service(name), replica_pods(name))]
    # A proxy that the deployment is leaving still needs the Service while it drains.
    has_proxy = role or observed.proxies or of_kind(observed.objects, "Pod", *PROXY_ROLES)
    if has_proxy and not observed.pool_names:
        services += [service(deployment, child_name(deployment, "replicas"), "engine")]
    return services


def has_discovery_service(observed: Observed) -> bool:
    """Whether the deployment has a headless Service of its own that lists its replicas."""
    name = replica_pods_service(observed.deployment.metadata.name)
    return find(observed.own("Service"), "Service", name) is not None


def _main_service(observed: Observed) -> Object | None:
    return find(observed.own("Service"), "Service", main_name(observed.deployment.metadata.name))


def _current_target(observed: Observed) -> Destination | None:
    found = _main_service(observed)
    return destination_of(found) if found else None


def _current_proxy(observed: Observed) -> ProxyView | None:
    """Returns the shared proxy whose pods the deployment's Service selects, if there is one."""
    current = _current_target(observed)
    return observed.proxies.get(current.proxy or "") if current else None


def _leads_to_proxy(observed: Observed) -> bool:
    """Whether the Service leads to the deployment's port on a proxy that has a ready pod.

    Right after an upgrade, that may be a proxy of the last release, which the deployment owns.
    """
    found = _main_service(observed)
    if found is None or (role := service_target(found)) not in PROXY_ROLES:
        return False
    target = destination_of(found)
    if target.proxy is None:
        return any_ready(observed.objects, role)
    view = observed.proxies.get(target.proxy)
    # While a lost ConfigMap is being written again, the pods go on with the routes that they have.
    return view is not None and view.is_up and view.target in (target, None)


def lost_route(observed: Observed) -> Problem | None:
    """Returns a problem if the Service leads to a shared proxy that has no route for it."""
    view = _current_proxy(observed)
    if view is None or view.route:
        return None
    message = f"the proxy {view.name} has lost this model's route, and refuses its connections"
    return Problem(reason="ProxyPortClosed", message=message)


def reaches_pool(observed: Observed, pool: str) -> bool:
    """Whether every request to the Service passes through a proxy that looks in this pool."""
    view = _current_proxy(observed)
    if view is None or view.route is None or view.target != _current_target(observed):
        return False
    return view.is_current and _pool_host(observed, pool) in view.route.pool_hosts


def starting_addresses(observed: Observed) -> dict[str, float]:
    """Returns the creation time of each unready replica outside a pool, by its leader's address."""
    starting = (r for r in observed.replicas if not r.ready and not r.in_pool)
    return {address: r.created_at for r in starting if (address := pod_address(r.leader))}
