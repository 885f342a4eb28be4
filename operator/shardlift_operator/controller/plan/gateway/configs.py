"""Plans the ConfigMaps of a gateway's routes: one for each set of key files that pods mount."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shardlift_operator.api.pods import KeyRef
from shardlift_operator.contract.proxy import text_digest
from shardlift_operator.controller.plan.gateway.keys import earlier_keys
from shardlift_operator.controller.plan.gateway.routes import GatewayRouting
from shardlift_operator.controller.render.gateway import (
    mounted_config,
    mounted_key_files,
    routes_config_name,
)
from shardlift_operator.controller.render.objects import Object, name_of, of_kind
from shardlift_operator.controller.render.proxy import ROUTES_NAME, routes_config, routes_in


@dataclass(frozen=True)
class RoutesConfig:
    """One planned ConfigMap."""

    child: Object
    key_files: Mapping[str, KeyRef]
    """The Secret entries that this ConfigMap's pods mount, by file name."""
    is_current: bool
    """Whether new pods mount this ConfigMap."""
    is_stored: bool
    """Whether the API server already has this ConfigMap as planned."""

    @property
    def version(self) -> str:
        """The digest that a pod reports once it has loaded these routes."""
        return text_digest(self.child["data"][ROUTES_NAME])


def plan_configs(
    routing: GatewayRouting, objects: Sequence[Object], is_rolled_out: bool
) -> dict[str, RoutesConfig]:
    """Returns by name the current ConfigMap, and each earlier one that a pod may still read."""
    gateway = routing.gateway
    current = routes_config_name(gateway, routing.key_files)
    stored = {name_of(each): each for each in of_kind(objects, "ConfigMap", "routes")}
    # Until a rollout ends, an earlier ReplicaSet may replace its pod, which needs its ConfigMap.
    mounts: dict[str, Mapping[str, KeyRef]] = {} if is_rolled_out else {name: {} for name in stored}
    templates = [each["spec"]["template"] for each in of_kind(objects, "Deployment", "gateway")]
    for pod in (*templates, *of_kind(objects, "Pod", "gateway")):
        # Anyone who may create a pod can give it our labels, and name any ConfigMap in it.
        if (name := mounted_config(pod["spec"])) and _stem(name) == _stem(current):
            mounts[name] = mounted_key_files(pod["spec"])
    mounts[current] = routing.key_files

    def planned(name: str) -> RoutesConfig:
        routes, had = routing.routes, stored.get(name, {})
        if name != current:
            routes = routing.routes_with(earlier_keys(gateway.spec, mounts[name], routes_in(had)))
        child = routes_config(gateway, name, routes)
        return RoutesConfig(child, mounts[name], name == current, had.get("data") == child["data"])

    return {name: planned(name) for name in mounts}


def _stem(name: str) -> str:
    return name.rpartition("-")[0]
