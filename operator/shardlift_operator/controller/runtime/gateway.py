"""The reconciler of ModelGateways, which gives the planner the deployments of their namespace."""

from collections import defaultdict

from shardlift.errors import ShardliftError
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.deployment.replicas import pod_address
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment, backend_of
from shardlift_operator.controller.plan.gateway.planner import ObservedGateway, plan_gateway
from shardlift_operator.controller.render.objects import Object, is_terminating, of_kind
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext, resource_key
from shardlift_operator.controller.runtime.deployment_pools import observe_with_pools
from shardlift_operator.controller.runtime.parsed_resource import read_resource


class GatewayReconciler:
    kind = ModelGateway

    def __init__(self, context: ControllerContext, autoscaler: Autoscaler) -> None:
        self._context = context
        self._autoscaler = autoscaler
        self._gateways: defaultdict[str, set[Key]] = defaultdict(set)
        self._backends: dict[Key, BackendDeployment | None] = {}
        """Each deployment as a backend, cached until it or one of its children changes."""
        context.listeners.append(self._on_change)

    def plan(self, resource: ModelGateway, children: list[Object], now: float) -> Plan:
        key = resource_key(resource)
        self._gateways[key.namespace].add(key)
        # Terminating pods are polled too, since they may still hold requests.
        addresses = filter(None, map(pod_address, of_kind(children, "Pod", "gateway")))
        self._autoscaler.listen(key, frozenset(addresses))
        deployments = self._context.cache.keys("ModelDeployment", key.namespace)
        observed = ObservedGateway(
            resource,
            children,
            list(filter(None, map(self._backend, deployments))),
            self._autoscaler.demands(key),
            self._autoscaler.unheard(key),
            self._context.refusals(key, children, now),
        )
        return plan_gateway(observed, self._context.settings, now)

    def adopt(self, key: Key, plan: Plan) -> None:
        """Does nothing, since only the controller acts on a gateway's plan."""

    def forget(self, key: Key) -> None:
        self._autoscaler.forget(key)
        self._gateways[key.namespace].discard(key)

    def _on_change(self, changed: Key) -> None:
        if changed.kind == "ModelDeployment":
            self._backends.pop(changed, None)
            for gateway in self._gateways.get(changed.namespace, ()):
                self._context.queue.add(gateway)

    def _backend(self, key: Key) -> BackendDeployment | None:
        if key not in self._backends:
            self._backends[key] = self._read_backend(key)
        return self._backends[key]

    def _read_backend(self, key: Key) -> BackendDeployment | None:
        """Returns a deployment as a gateway's backend, or None if it is gone or cannot be read.

        A deployment's problem is reported in its own status, and must not stop the gateway.
        """
        stored = self._context.cache.get(key)
        if stored is None or is_terminating(stored):
            return None
        deployment = read_resource(ModelDeployment, stored).resource
        if not isinstance(deployment, ModelDeployment):
            return None
        try:
            children = self._context.cache.children(key)
        except ShardliftError:
            return None
        return backend_of(observe_with_pools(self._context, deployment, children), stored)
