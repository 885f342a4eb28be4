"""The autoscaler's loop, which gathers each deployment's load and runs its scaling policy.

The policy runs once a second (up to every five in a large cluster), and at once when the number of
requests that a proxy holds changes. A deployment that is at its minimum with no load has nothing to
decide. Its policy runs less often, until any of its replicas shows a request.
"""

import asyncio
import logging
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

import aiohttp

from shardlift.errors import ShardliftError
from shardlift_operator.contract.proxy import Demand
from shardlift_operator.controller.clients.demand import next_demand
from shardlift_operator.controller.clients.load import LoadSource
from shardlift_operator.controller.plan.autoscale import AutoscalerState, step
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, Load, Policy
from shardlift_operator.controller.plan.deployment.observed import Advice
from shardlift_operator.controller.plan.request_queues import Queue, next_queues
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.queue import Priority, WorkQueue

_TICK_SECONDS, _LONGEST_TICK_SECONDS = 1.0, 5.0
_PODS_PER_SECOND = 500
_IDLE_INTERVAL_SECONDS = 15.0
_SLICE_SECONDS = 0.002
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScaledDeployment:
    """A deployment that is scaled automatically, as the reconciler last saw it."""

    policy: Policy
    fleet: Fleet
    proxies: tuple[Key, ...] = ()
    """The shared activators or routers that may hold requests for the deployment."""


@dataclass
class _State:
    """What the autoscaler keeps for one deployment between decisions."""

    subject: ScaledDeployment
    memory: AutoscalerState = field(default_factory=AutoscalerState)
    advice: Advice | None = None
    idle_until: float = 0.0


@dataclass
class _ProxyPoll:
    """The long poll of one proxy pod, and its latest result."""

    listening: asyncio.Task[NoReturn] = field(init=False)
    demand: Demand | None = None
    silent_since: float | None = None
    held: dict[Key, int] = field(default_factory=dict)
    """The number of requests that the proxy holds, by deployment."""


class Autoscaler:
    """Advises a replica count for each deployment, and queues it when the count should change.

    It writes nothing itself: the reconciler reads the advice and acts on it.
    """

    def __init__(
        self,
        source: LoadSource,
        session: aiohttp.ClientSession,
        queue: WorkQueue,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._clock = clock
        self._source = source
        self._session = session
        self._queue = queue
        self._states: dict[Key, _State] = {}
        self._proxies: dict[Key, dict[str, _ProxyPoll]] = {}
        """The polled proxies, by their owner, and then by address."""
        self._held: Counter[Key] = Counter()
        self._loads: dict[tuple[str, str], Load] = {}
        self._error: str | None = None
        self._ready_replicas: dict[Key, Mapping[str, str]] = {}
        """The addresses of the ready replicas, by deployment and then by replica name."""
        self._queues: dict[Key, Queue] = {}
        self._unloaded: set[Key] = set()

    def advice(self, key: Key) -> Advice | None:
        state = self._states.get(key)
        return state.advice if state else None

    def unheard(self, key: Key) -> dict[str, float]:
        """Returns, by address, when each of the resource's silent proxies stopped answering."""
        proxies = self._proxies.get(key, {}).items()
        return {at: each.silent_since for at, each in proxies if each.silent_since is not None}

    def demands(self, key: Key) -> dict[str, Demand]:
        """Returns, by address, the latest answer of each of the resource's proxies that answers."""
        return {at: each.demand for at, each in self._proxies.get(key, {}).items() if each.demand}

    def is_queueing(self, key: Key) -> bool:
        """Whether requests have queued for longer than a burst, although a replica is ready."""
        return key in self._queues and self._queues[key].lasts

    def queues_without_load(self, key: Key) -> bool:
        """Whether no replica showed any request when the deployment's requests last waited."""
        return key in self._unloaded

    def watch_replicas(self, key: Key, addresses: Mapping[str, str]) -> None:
        """Sets the ready replicas whose load is read for a deployment.

        A deployment with a fixed count needs this too, to detect that its requests queue.
        """
        if addresses:
            self._ready_replicas[key] = addresses
        else:
            self._ready_replicas.pop(key, None)

    def stop_scaling(self, key: Key) -> None:
        """Gives a deployment no more advice, as when it has a fixed count."""
        self._states.pop(key, None)

    def follow(self, key: Key, subject: ScaledDeployment) -> None:
        """Starts to autoscale a deployment, or updates what is known of it.

        `subject` must come from a plan that has been adopted, since this call uses up the advice.
        """
        state = self._states.setdefault(key, _State(subject))
        if state.advice and state.advice.from_replicas != subject.fleet.replicas:
            # The advice has been carried out. It must not apply again if the count ever returns to
            # what it was.
            count = subject.fleet.replicas
            state.advice = Advice(count, replace(state.advice.decision, replicas=count))
        if state.subject != subject:
            state.subject, state.idle_until = subject, 0.0

    def listen(self, owner: Key, addresses: frozenset[str]) -> None:
        """Sets which of an owner's proxy pods are polled, replacing the earlier set."""
        proxies = self._proxies.setdefault(owner, {})
        for address in proxies.keys() - addresses:
            proxy = proxies.pop(address)
            proxy.listening.cancel()
            self._count(proxy, {})
        for address in addresses - proxies.keys():
            proxy = proxies[address] = _ProxyPoll()
            proxy.listening = asyncio.create_task(self._listen(owner, proxy, address))
        if not proxies:
            del self._proxies[owner]

    def forget(self, key: Key) -> None:
        self.watch_replicas(key, {})
        self.stop_scaling(key)
        self.listen(key, frozenset())

    async def run(self) -> NoReturn:
        loop = asyncio.get_running_loop()
        while True:
            started = loop.time()
            await self._read_loads()
            # A query costs the operator and Prometheus in proportion to the pods, so a large
            # cluster is queried less often.
            tick = min(
                max(len(self._loads) / _PODS_PER_SECOND, _TICK_SECONDS), _LONGEST_TICK_SECONDS
            )
            now, yielded_at = self._clock(), loop.time()
            self._track_queues(now)
            for key, state in list(self._states.items()):
                if now < state.idle_until and self._is_unused(key, state):
                    continue
                if self._states.get(key) is state:
                    self._decide(key, state)
                if loop.time() - yielded_at > _SLICE_SECONDS:
                    await asyncio.sleep(0)
                    yielded_at = loop.time()
            await asyncio.sleep(tick - (loop.time() - started))

    def _track_queues(self, now: float) -> None:
        in_engines = {
            key
            for key, addresses in self._ready_replicas.items()
            for name in addresses
            if (load := self._loads.get((key.namespace, name))) and load.waiting
        }
        # Requests that wait while no replica is ready are waking the model, and do not count as a
        # queue.
        waiting = in_engines | (self._held.keys() & self._ready_replicas.keys())
        before = self._lasting_queues()
        self._queues = next_queues(self._queues, waiting, now)
        unloaded = {key for key in waiting if not self._shows_load(key)}
        self._unloaded = unloaded | ((self._unloaded - waiting) & self._queues.keys())
        for key, _ in before ^ self._lasting_queues():
            self._queue.add(key)

    def _lasting_queues(self) -> set[tuple[Key, bool]]:
        return {(key, key in self._unloaded) for key in self._queues if self.is_queueing(key)}

    def _shows_load(self, key: Key) -> bool:
        loads = (self._loads.get((key.namespace, name)) for name in self._ready_replicas[key])
        return any(load and (load.running or load.waiting) for load in loads)

    def _is_unused(self, key: Key, state: _State) -> bool:
        for member in state.subject.fleet.members:
            load = self._loads.get((key.namespace, member.name))
            if load is None or load.running or load.waiting or load.cache_usage:
                return False
        return not self._held[key]

    async def _read_loads(self) -> None:
        pods = {
            (key.namespace, name): address
            for key, addresses in self._ready_replicas.items()
            for name, address in addresses.items()
        }
        try:
            self._loads, self._error = await self._source.read(pods), None
        except ShardliftError as error:
            self._loads, self._error = {}, str(error)

    def _decide(self, key: Key, state: _State) -> None:
        fleet = state.subject.fleet
        members = tuple(
            replace(member, load=self._loads.get((key.namespace, member.name)))
            for member in fleet.members
        )
        pods = [p for owner in state.subject.proxies for p in self._proxies.get(owner, {}).values()]
        all_silent = bool(pods) and all(pod.silent_since is not None for pod in pods)
        fleet = replace(
            fleet,
            members=members,
            held=self._held[key],
            can_wake=not all_silent,
            metrics_error=self._error,
        )
        policy, memory, now = state.subject.policy, state.memory, self._clock()
        unused = self._is_unused(key, state)
        if not unused and memory.stepped_at and now < state.idle_until:
            # The new load belongs to the last tick alone, and must not count for all the ticks that
            # were skipped.
            memory = replace(memory, stepped_at=max(memory.stepped_at, now - _TICK_SECONDS))
        try:
            state.memory, decision = step(policy, memory, fleet, now)
        except Exception:
            log.exception("cannot size %s/%s", key.namespace, key.name)  # other deployments go on
            return
        at_floor = decision.replicas == fleet.replicas == policy.min_replicas
        pause = _IDLE_INTERVAL_SECONDS * random.uniform(0.5, 1)  # jitter, to spread the decisions
        state.idle_until = now + pause if unused and at_floor else 0.0
        earlier, state.advice = state.advice, Advice(fleet.replicas, decision)
        if decision.replicas != fleet.replicas:
            self._queue.add(key, Priority.SCALING)
        elif earlier is None or earlier.decision.problem != decision.problem:
            self._queue.add(key)

    async def _listen(self, owner: Key, proxy: _ProxyPoll, address: str) -> NoReturn:
        tag = None
        while True:
            earlier = _plan_inputs(proxy)
            demand, tag = await next_demand(self._session, address, tag)
            proxy.demand = demand
            proxy.silent_since = None if demand else proxy.silent_since or self._clock()
            if _plan_inputs(proxy) != earlier:
                self._queue.add(owner)
            for key in self._count(proxy, _held_for(owner, demand or Demand())):
                if state := self._states.get(key):
                    self._decide(key, state)
            await asyncio.sleep(0.05 if tag else 0.5)

    def _count(self, proxy: _ProxyPoll, held: dict[Key, int]) -> set[Key]:
        """Records what a proxy holds, and returns the deployments whose number has changed."""
        changed = {key for key, _ in held.items() ^ proxy.held.items()}
        self._held += Counter(held)
        self._held -= Counter(proxy.held)
        proxy.held = held
        return changed


def _plan_inputs(proxy: _ProxyPoll) -> object:
    """Returns the part of a proxy's state on which its owner's plan depends."""
    demand = proxy.demand or Demand()
    return (
        proxy.silent_since,
        demand.routes,
        demand.missing_keys,
        demand.ports,
        demand.blocked_ports,
    )


def _held_for(owner: Key, demand: Demand) -> dict[Key, int]:
    """Returns the number of requests that a proxy holds, by deployment of its namespace."""
    return {
        Key("ModelDeployment", owner.namespace, name): count
        for name, count in demand.by_deployment.items()
        if count > 0
    }
