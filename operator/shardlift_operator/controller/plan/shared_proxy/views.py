"""Describes a shared proxy to each of its deployments: whether it works, and if not, why."""

from collections.abc import Iterable, Iterator

from shardlift.contract.reports import Problem
from shardlift_operator.controller.plan.deployment.replica_problems import (
    SILENCE_SECONDS,
    OngoingProblem,
    unheard_proxy,
)
from shardlift_operator.controller.plan.pod_notifications import SYNC_SECONDS, behind_since
from shardlift_operator.controller.plan.proxy_membership import ProxyView
from shardlift_operator.controller.plan.shared_proxy.observed import ObservedProxy
from shardlift_operator.controller.plan.unready import (
    UNRESPONSIVE,
    UNRESPONSIVE_SECONDS,
    silence_of,
)
from shardlift_operator.controller.plan.workload_readiness import unready_problems
from shardlift_operator.controller.render.metadata import selector
from shardlift_operator.controller.render.objects import ROLE_LABEL, Object, label, name_of
from shardlift_operator.controller.render.service import Destination

_OUTDATED = "RoutesOutdated"


def proxy_views(
    observed: ObservedProxy, deployments: Iterable[str], now: float
) -> dict[str, ProxyView]:
    """Returns the proxy as each of these deployments sees it."""
    ready, for_all = observed.ready_pods, next(_problems_for_all(observed, now), None)
    silent = unheard_proxy(ready, observed.unheard, "ActivatorUnreachable")
    unheard = silent.problem if silent and now - silent.since >= SILENCE_SECONDS else None
    role = next((label(pod, ROLE_LABEL) for pod in observed.pods), None)

    def view(deployment: str) -> ProxyView:
        route = observed.routes.get(deployment)
        port = route.port if route else None
        closed = [pod for pod in ready if not _has_port(observed, pod, deployment, port)]
        is_its_own = observed.open_ports.get(port or 0, {deployment}) == {deployment}
        found = for_all or next(_closed_ports(observed, closed, deployment), None)
        return ProxyView(
            name=observed.owner.metadata.name,
            route=route,
            target=Destination(selector(observed.owner, role), port) if role and port else None,
            is_up=bool(ready),
            is_open=bool(ready and port and is_its_own and not closed),
            is_current=observed.is_current,
            problem=found.problem if found else None,
            problem_since=found.since if found else 0,
            unheard=unheard,
        )

    return {name: view(name) for name in deployments}


def _has_port(observed: ObservedProxy, pod: Object, deployment: str, port: int | None) -> bool:
    demand = observed.demand_of(pod)
    return demand is not None and port in demand.ports.get(deployment, ())


def _problems_for_all(observed: ObservedProxy, now: float) -> Iterator[OngoingProblem]:
    """Yields the problems that concern every deployment of the proxy."""
    if observed.failure:
        yield OngoingProblem(observed.failure, 0)
    workloads = observed.own("Deployment")
    for problem, since in unready_problems(observed.pods, workloads, observed.refusals):
        yield OngoingProblem(problem, since)
    for silence in filter(None, map(silence_of, observed.pods)):
        if silence.problem.reason != UNRESPONSIVE or now - silence.since >= UNRESPONSIVE_SECONDS:
            yield OngoingProblem(*silence)
    for pod in observed.outdated_pods:
        if now - behind_since(pod, observed.version, now) >= SYNC_SECONDS:
            message = (
                f"the kubelet has not given pod {name_of(pod)} the new ConfigMap "
                f"{observed.owner.metadata.name}, so the pod follows earlier routes. Delete the "
                "pod, and check its node."
            )
            yield OngoingProblem(Problem(reason=_OUTDATED, message=message), 0)


def _closed_ports(
    observed: ObservedProxy, pods: Iterable[Object], deployment: str
) -> Iterator[OngoingProblem]:
    """Yields a problem for each of these pods that should have opened the deployment's port."""
    if (route := observed.routes.get(deployment)) is None:
        return
    is_in_use = deployment in observed.service_ports
    for pod in pods:
        if (demand := observed.demand_of(pod)) and (
            is_in_use or route.port in demand.blocked_ports
        ):
            message = (
                f"pod {name_of(pod)} has not opened this model's port {route.port}, so it refuses "
                "the model's connections. See the pod's log, and delete the pod if this lasts."
            )
            yield OngoingProblem(Problem(reason="ProxyPortClosed", message=message), 0)
