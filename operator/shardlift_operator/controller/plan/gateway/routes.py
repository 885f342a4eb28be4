"""Plans a gateway's routes: how it reaches the deployments behind the names that it offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from shardlift.contract.reports import Problem
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.contract.proxy import Route, Routes
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.keys import Keys, client_key_files, current_keys
from shardlift_operator.controller.plan.gateway.names import Offering, plan_names
from shardlift_operator.controller.plan.gateway.problems import spec_problems
from shardlift_operator.controller.render.access import GATEWAY_KEY
from shardlift_operator.controller.render.naming import (
    child_name,
    main_name,
    pool_service,
    replica_pods_service,
    service_host,
    service_url,
)

GATEWAY_KEY_FILE = "gateway"


@dataclass(frozen=True)
class GatewayRouting:
    """A gateway's routing table, as its spec and its namespace's deployments determine it."""

    gateway: ModelGateway
    offerings: Mapping[str, Offering]
    backends: tuple[BackendDeployment, ...]
    """The deployments that the routes lead to."""
    key_files: dict[str, KeyRef]
    """The Secret entries that the pods of the current spec mount, by file name."""
    problems: tuple[Problem, ...]

    @cached_property
    def routes(self) -> Routes:
        """The routes of the pods that mount `key_files`."""
        return self.routes_with(current_keys(self.gateway.spec))

    def routes_with(self, keys: Keys) -> Routes:
        """Returns the routes of a pod that accepts these keys."""
        guarded = keys is not None
        return Routes(
            routes=tuple(_route(self.gateway, backend, guarded) for backend in self.backends),
            models={name: offering.model for name, offering in self.offerings.items()},
            keys=keys or (),
            requires_key=guarded,
            cors_origins=tuple(self.gateway.spec.cors.origins),
        )


def plan_routes(gateway: ModelGateway, backends: Sequence[BackendDeployment]) -> GatewayRouting:
    offerings = plan_names(gateway, backends)
    # Backends with the weight 0 are included, so that the gateway already knows their replicas when
    # the weights change.
    wanted = {share.deployment for each in offerings.values() for share in each.model.shares}
    used = [backend for backend in backends if backend.names and backend.name in wanted]
    used.sort(key=lambda backend: backend.name)
    files = client_key_files(gateway.spec)
    if files:
        files[GATEWAY_KEY_FILE] = GATEWAY_KEY
    problems = tuple(spec_problems(gateway.spec, offerings, {each.name for each in backends}))
    return GatewayRouting(gateway, offerings, tuple(used), files, problems)


def discovery_name(gateway: ModelGateway, backend: BackendDeployment) -> str:
    """Returns the name of the Service through which the gateway finds a deployment's replicas."""
    if backend.has_discovery_service:
        return replica_pods_service(backend.name)
    return child_name(gateway, "pods", backend.name)


def _route(gateway: ModelGateway, backend: BackendDeployment, guarded: bool) -> Route:
    namespace = gateway.metadata.namespace
    route = Route(
        deployment=backend.name,
        names=backend.names,
        wake_timeout_seconds=backend.wake_timeout_seconds,
        max_length=backend.max_length,
    )
    hosts = (service_host(discovery_name(gateway, backend), namespace),)
    if backend.keyed and not guarded:
        # A gateway without keys must not bypass the model's own key, so only the model's own proxy,
        # behind its Service, may wake it. If no such proxy stays in the request path, the gateway
        # balances over the ready replicas, which check the key themselves.
        service = service_url(main_name(backend.name), namespace)
        has_proxy = backend.has_router or backend.pools
        return route.model_copy(update={"service": service, "hosts": () if has_proxy else hosts})
    direct = {
        "hosts": hosts,
        "pool_hosts": tuple(service_host(pool_service(name), namespace) for name in backend.pools),
        "prefix_aware": backend.prefix_aware,
        "key_file": GATEWAY_KEY_FILE if backend.keyed else None,
    }
    return route.model_copy(update=direct)
