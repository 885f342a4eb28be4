"""Simulates what the pods of activators and routers read from a FakeApi, and what they report."""

from shardlift_operator.contract.proxy import Demand, Routes, text_digest
from shardlift_operator.controller.plan.deployment.replicas import pod_address
from shardlift_operator.controller.render.gateway import mounted_config
from shardlift_operator.controller.render.objects import PROXY_LABEL, label
from shardlift_operator.controller.render.proxy import routes_in
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES
from shardlift_operator.controller.runtime.cache import Key


def proxy_routes(api):
    """Returns the routes of the activators and routers, by deployment."""
    configs = (each for each in api.all("ConfigMap") if label(each, PROXY_LABEL))
    return {route.deployment: route for each in configs for route in routes_in(each).routes}


def proxy_demand(api, pod, **fields):
    """Returns the Demand that an activator's or router's pod reports for its current ConfigMap."""
    config = api.objects.get(
        Key("ConfigMap", pod["metadata"]["namespace"], mounted_config(pod["spec"]))
    )
    if config is None:
        return Demand(**fields)
    text = config["data"]["routes.json"]
    ports = {each.deployment: [each.port] for each in Routes.model_validate_json(text).routes}
    return Demand(routes=text_digest(text), ports=ports, **fields)


class ProxyPolls:
    """Stands in for the autoscaler's polls of the proxies' pods."""

    def __init__(self, world):
        self._world = world

    def demands(self, key):
        world = self._world
        pods = [p for p in world.all("Pod", *PROXY_ROLES) if mounted_config(p["spec"]) == key.name]
        demands = {pod_address(pod) or "": proxy_demand(world.api, pod) for pod in pods}
        return {at: demand for at, demand in demands.items() if at not in world.unheard}

    def unheard(self, key):
        return self._world.unheard

    def listen(self, key, addresses):
        pass

    def forget(self, key):
        pass
