"""The reconciler of EnginePools, which long-polls their pods' states for the planner."""

import asyncio
from collections import defaultdict
from typing import NamedTuple, NoReturn

import aiohttp

from shardlift.contract.assignments import PoolState
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.clients.nodes import read_cordoned
from shardlift_operator.controller.clients.pods import next_pool_state
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.deployment.replicas import live_pods, pod_address
from shardlift_operator.controller.plan.pool.planner import CORDON_SECONDS, ObservedPool, plan_pool
from shardlift_operator.controller.render.objects import Object, name_of, of_kind, true_condition
from shardlift_operator.controller.runtime.cache import Key, owner_of
from shardlift_operator.controller.runtime.context import ControllerContext, resource_key
from shardlift_operator.controller.runtime.lookups import Lookup
from shardlift_operator.controller.runtime.queue import Priority

_RETRY_SECONDS = 0.5
_LEAST_SECONDS = 0.02
"""The shortest pause between two polls of a pod, however fast the pod answers."""


class _PodAddress(NamedTuple):
    name: str
    address: str


class PoolReconciler:
    kind = EnginePool

    def __init__(self, context: ControllerContext, session: aiohttp.ClientSession) -> None:
        self._context = context
        self._session = session
        self._listeners: defaultdict[Key, dict[_PodAddress, asyncio.Task[NoReturn]]] = defaultdict(
            dict
        )
        self._states: defaultdict[Key, dict[str, PoolState | None]] = defaultdict(dict)
        """Each pod's state: None if the pod does not answer, and absent until it is polled."""
        self._changed_at: defaultdict[Key, dict[str, float]] = defaultdict(dict)
        """When each pod's entry in `_states` last changed."""
        self._cordoned = Lookup[None, frozenset[str]](
            lambda _: read_cordoned(context.api), context.queue.add
        )

    def plan(self, resource: EnginePool, children: list[Object], now: float) -> Plan:
        key = resource_key(resource)
        ready = (pod for pod in live_pods(children, "pool") if true_condition(pod, "Ready"))
        self._listen_to(key, {_PodAddress(name_of(p), at) for p in ready if (at := pod_address(p))})
        states = self._states[key]
        observed = ObservedPool(
            resource,
            children,
            {name: state for name, state in states.items() if state},
            {name: self._changed_at[key][name] for name, state in states.items() if state is None},
            self._cordoned.peek(None, key, CORDON_SECONDS - 1) or (),
            self._context.refusals(key, children, now),
            self._suspended(children),
        )
        return plan_pool(observed, self._context.settings, now)

    def _suspended(self, children: list[Object]) -> set[str]:
        """Returns the names of the suspended ModelDeployments that have a claim on the pool."""
        owners = filter(None, map(owner_of, of_kind(children, "Deployment")))
        stored = filter(None, map(self._context.cache.get, owners))
        return {name_of(each) for each in stored if each["spec"].get("suspend")}

    def adopt(self, key: Key, plan: Plan) -> None:
        """Does nothing, since only the controller acts on a pool's plan."""

    def forget(self, key: Key) -> None:
        self._listen_to(key, set())
        del self._listeners[key]
        self._states.pop(key, None)
        self._changed_at.pop(key, None)

    def _listen_to(self, key: Key, pods: set[_PodAddress]) -> None:
        listeners = self._listeners[key]
        for pod in listeners.keys() - pods:
            listeners.pop(pod).cancel()
            self._states[key].pop(pod.name, None)
            self._changed_at[key].pop(pod.name, None)
        for pod in pods - listeners.keys():
            listeners[pod] = asyncio.create_task(self._listen(key, pod))

    async def _listen(self, key: Key, pod: _PodAddress) -> NoReturn:
        states, version = self._states[key], None
        while True:
            state, version = await next_pool_state(self._session, pod.address, version)
            if pod.name not in states or states[pod.name] != state:
                states[pod.name] = state
                self._changed_at[key][pod.name] = self._context.clock()
                self._context.queue.add(key, Priority.EDIT)
            await asyncio.sleep(_LEAST_SECONDS if state else _RETRY_SECONDS)
