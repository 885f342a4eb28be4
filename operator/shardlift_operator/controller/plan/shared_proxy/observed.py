"""Everything that the planner of a shared activator or router may look at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Resource
from shardlift_operator.contract.proxy import Demand, Route, text_digest
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.deployment.replicas import live_pods, pod_address
from shardlift_operator.controller.render.objects import (
    OWNER_ANNOTATION,
    Object,
    annotation,
    of_kind,
    true_condition,
)
from shardlift_operator.controller.render.proxy import ROUTES_NAME, routes_in
from shardlift_operator.controller.render.service import destination_of
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES


@dataclass(frozen=True)
class ObservedProxy:
    """A shared proxy's objects, and what its pods report."""

    owner: Resource
    objects: Sequence[Object] = ()
    """The proxy's own objects and pods, and the Services that select those pods."""
    demands: Mapping[str, Demand] = field(default_factory=dict)
    """The latest report of each pod, by address."""
    unheard: Mapping[str, float] = field(default_factory=dict)
    """By address, since when a pod has failed to answer the operator."""
    refusals: Mapping[str, str] = field(default_factory=dict)
    failure: Problem | None = None
    """Why the operator's last attempt to write the proxy's objects failed, if it did."""

    def own(self, kind: str) -> list[Object]:
        return [item for item in of_kind(self.objects, kind) if belongs_to(item, self.owner)]

    @cached_property
    def config(self) -> Object | None:
        return next(iter(self.own("ConfigMap")), None)

    @cached_property
    def routes(self) -> dict[str, Route]:
        """The routes in the ConfigMap, by deployment."""
        stored = routes_in(self.config) if self.config else None
        return {route.deployment: route for route in stored.routes} if stored else {}

    @cached_property
    def version(self) -> str:
        """The digest that a pod reports once it has loaded the ConfigMap."""
        return text_digest((self.config or {}).get("data", {}).get(ROUTES_NAME, ""))

    @cached_property
    def pods(self) -> list[Object]:
        return live_pods(self.objects, *PROXY_ROLES)

    @cached_property
    def ready_pods(self) -> list[Object]:
        return [pod for pod in self.pods if true_condition(pod, "Ready")]

    @cached_property
    def outdated_pods(self) -> list[Object]:
        """The ready pods that report other routes than those in the ConfigMap."""
        demands = ((pod, self.demand_of(pod)) for pod in self.ready_pods)
        return [pod for pod, demand in demands if demand and demand.routes != self.version]

    @cached_property
    def is_current(self) -> bool:
        """Whether every ready pod reports the routes in the ConfigMap."""
        return not self.outdated_pods and all(map(self.demand_of, self.ready_pods))

    @cached_property
    def service_ports(self) -> dict[str, int]:
        """The port to which each deployment's Service leads, if the Service selects these pods."""
        return {
            (annotation(each, OWNER_ANNOTATION) or "").partition("/")[2]: destination_of(each).port
            for each in of_kind(self.objects, "Service")
        }

    @cached_property
    def open_ports(self) -> dict[int, set[str]]:
        """The deployments for which any pod has opened each port, terminating pods included."""
        found: dict[int, set[str]] = {}
        for demand in self.demands.values():
            for deployment, ports in demand.ports.items():
                for port in ports:
                    found.setdefault(port, set()).add(deployment)
        return found

    @cached_property
    def users(self) -> set[str]:
        """The deployments whose requests the proxy may get or may still hold."""
        return {*self.routes, *self.service_ports}.union(*self.open_ports.values())

    def demand_of(self, pod: Object) -> Demand | None:
        return self.demands.get(pod_address(pod) or "")
