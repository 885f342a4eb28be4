"""What the planner of a deployment and that of a shared activator or router tell each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shardlift.contract.reports import Problem
from shardlift_operator.contract.proxy import Route
from shardlift_operator.controller.render.service import Destination
from shardlift_operator.controller.render.shared_proxy import ProxySpec


@dataclass(frozen=True)
class RouteRequest:
    """A deployment's request for a route on the proxy with this spec."""

    proxy: ProxySpec
    route: Route
    earlier_proxy: str | None = None
    """The name of another proxy, which is to keep the deployment's route for the time being."""


@dataclass(frozen=True)
class ProxyMembership:
    """What a deployment's latest plan asks of the shared proxies."""

    requests: tuple[RouteRequest, ...] | None = None
    """The routes that the deployment needs. None leaves its present routes as they are."""
    starting: Mapping[str, float] = field(default_factory=dict)
    """The creation time of each starting replica, by address."""
    suspended: bool = False
    """Whether the deployment is suspended at zero replicas, so that requests must be refused."""


@dataclass(frozen=True)
class ProxyView:
    """A shared proxy, as one deployment that uses it sees it."""

    name: str
    route: Route | None = None
    """The deployment's route in the proxy's ConfigMap. None if it is not there yet, or any more."""
    target: Destination | None = None
    """Where the deployment's Service must lead in order to use that route."""
    is_up: bool = False
    """Whether a pod is ready."""
    is_open: bool = False
    """Whether every ready pod takes the deployment's requests on the route's port."""
    is_current: bool = field(default=False, compare=False)
    """Whether every ready pod has loaded the latest routes.

    Comparisons leave this out, or each deployment would be reconciled for every other's edit.
    """
    problem: Problem | None = None
    problem_since: float = 0
    unheard: Problem | None = None
    """The problem of a ready pod that has not answered the operator for some time."""
