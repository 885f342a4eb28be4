"""Plans a shared proxy's objects from what its deployments ask of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import ProxyNotification, Route, Routes
from shardlift_operator.controller.plan.diagnose import pods_to_clear
from shardlift_operator.controller.plan.pod_notifications import (
    AnnotationPatch,
    notification_annotations,
    notification_of,
    refresh_annotations,
)
from shardlift_operator.controller.plan.proxy_membership import ProxyMembership
from shardlift_operator.controller.plan.shared_proxy.observed import ObservedProxy
from shardlift_operator.controller.plan.shared_proxy.routes import plan_routes
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.shared_proxy import (
    ProxySpec,
    owned_by_all,
    shared_config,
    shared_workload,
)

_POLL_SECONDS = 2


@dataclass(frozen=True)
class ProxyMember:
    """An existing ModelDeployment that uses a shared proxy, or asks to."""

    uid: str
    membership: ProxyMembership | None
    """None until this operator has planned the deployment."""


@dataclass(frozen=True)
class ProxyPlan:
    """A shared proxy's objects and the changes to its pods. Each field is as in `Plan`."""

    children: tuple[Object, ...] = ()
    pod_annotations: tuple[AnnotationPatch, ...] = ()
    pod_deletions: tuple[Object, ...] = ()
    requeue: float | None = None


def plan_proxy(
    observed: ObservedProxy, members: Mapping[str, ProxyMember], settings: Settings, now: float
) -> ProxyPlan:
    """Returns the plan, which has no children once no deployment needs the proxy."""
    owner = observed.owner
    wishes = {name: m.membership.requests if m.membership else None for name, m in members.items()}
    requests = {
        name: request
        for name, wish in wishes.items()
        for request in wish or ()
        if request.proxy.name == owner.metadata.name
    }
    undecided = {
        name
        for name, wish in wishes.items()
        if wish is None or any(request.earlier_proxy == owner.metadata.name for request in wish)
    }
    requested = {name: request.route for name, request in requests.items()}
    leaving = dict(_routes_to_pools(observed, members))
    routes, next_port = plan_routes(observed, leaving | requested, undecided, now)
    if not routes and not undecided & observed.users:
        return ProxyPlan()

    routed = {r.deployment: members[r.deployment] for r in routes if r.deployment in members}
    uids = {name: member.uid for name, member in routed.items()}
    planned = [shared_config(owner, Routes(routes=tuple(routes)), next_port)] if routes else []
    kept = []
    if spec := next((request.proxy for request in requests.values()), None):
        planned += shared_workload(owner, spec, settings, _replicas(observed, spec, len(routes)))
    else:
        kept = observed.own("Deployment") + observed.own("PodDisruptionBudget")
    refreshes = (refresh_annotations(pod, observed.version, now) for pod in observed.outdated_pods)
    is_settled = observed.is_current and len(observed.ready_pods) == len(observed.pods) > 0
    return ProxyPlan(
        children=(*(owned_by_all(each, uids) for each in planned), *kept),
        pod_annotations=(
            *_notifications(observed, routed, now),
            *(patch for patches in refreshes for patch in patches),
        ),
        pod_deletions=tuple(pods_to_clear(owner, observed.objects)),
        requeue=None if is_settled else _POLL_SECONDS,
    )


def _routes_to_pools(
    observed: ObservedProxy, members: Mapping[str, ProxyMember]
) -> Iterator[tuple[str, Route]]:
    """Yields each stored route with its deployment's pools added, until the pods have loaded it.

    A pod finishes a removed route's requests with the route that it last saw. If the deployment has
    left this proxy for a pool, those requests may find no replica outside that pool.
    """
    for name, stored in observed.routes.items():
        membership = members[name].membership if name in members else None
        requests = (membership.requests if membership else None) or ()
        if pools := [host for request in requests for host in request.route.pool_hosts]:
            hosts = tuple(dict.fromkeys([*stored.pool_hosts, *pools]))
            if hosts != stored.pool_hosts or observed.outdated_pods:
                yield name, stored.model_copy(update={"pool_hosts": hosts})


def _replicas(observed: ObservedProxy, spec: ProxySpec, routes: int) -> int:
    """Returns the number of pods: one for an activator that has never been shared, or else two.

    The second pod stays when deployments leave, so that the last one keeps its connections.
    """
    has_two = any(each["spec"].get("replicas") == 2 for each in observed.own("Deployment"))
    return 2 if spec.role == "router" or routes > 1 or has_two else 1


def _notifications(
    observed: ObservedProxy, members: Mapping[str, ProxyMember], now: float
) -> Iterator[AnnotationPatch]:
    """Yields the annotations that tell the pods of starting replicas and suspended deployments."""
    known = {name: each.membership for name, each in members.items() if each.membership}
    starting = {name: tuple(each.starting) for name, each in known.items() if each.starting}
    newest = max((at for each in known.values() for at in each.starting.values()), default=0)
    for pod in observed.pods:
        before = notification_of(pod).suspended
        suspended = (n for n in members if (known[n].suspended if n in known else n in before))
        notification = ProxyNotification(at=now, starting=starting, suspended=tuple(suspended))
        yield from notification_annotations([pod], notification, newest)
