"""Simulates one model's engines and the requests that they serve.

All policies get the same ones.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left, insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heapify, heappop, heappush, heapreplace
from itertools import count

from benchmarks.autoscale.trace import WARM_UP_SECONDS, Request
from shardlift.contract.layout import UNROUTE_SECONDS
from shardlift_operator.controller.plan.autoscale_inputs import Load

SLOTS = 16
"""Requests that an engine runs at once."""
SCRAPE_SECONDS = 5


@dataclass(eq=False)
class Engine:
    name: str
    created_at: float
    ready_at: float
    slots_free_at: list[float] = field(default_factory=lambda: [-math.inf] * SLOTS)
    taken: int = 0
    scraped: Load | None = None

    @property
    def busy_until(self) -> float:
        return max(self.slots_free_at)


@dataclass(frozen=True)
class Scenario:
    requests: list[Request]
    start_seconds: float
    max_replicas: int
    min_replicas: int = 1

    @cached_property
    def arrivals(self) -> list[float]:
        """The requests' arrival times, followed by infinity as a sentinel."""
        return [*(request.arrival for request in self.requests), math.inf]

    @cached_property
    def first_replicas(self) -> int:
        """The number of replicas at the start, which is ample for the first minute's load."""
        first_minute = self.requests[: bisect_left(self.arrivals, 60 - WARM_UP_SECONDS)]
        load = sum(request.seconds for request in first_minute) / 60
        return min(math.floor(1.25 * load / SLOTS) + 1, self.max_replicas)


class Cluster(ABC):
    """One model's simulated replicas. A subclass decides where requests wait."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.start_seconds = scenario.start_seconds
        """Of the last replica that became ready."""
        self.ready: list[Engine] = []
        self.active: list[int] = []
        """The requests on each ready engine, running or waiting."""
        self.starting: list[Engine] = []
        self.gone_at: list[float] = []
        """When each terminating engine frees its GPU."""
        self.waits = [math.inf] * len(scenario.requests)
        self.routed = 0
        """How many requests have reached an engine."""
        self._names = map(str, count())
        self._clock = -math.inf
        self._ends = [(math.inf, -1)]
        """A heap of each active request's end, with its engine's index."""

    @property
    @abstractmethod
    def held(self) -> int:
        """The number of requests that are known to wait for a replica."""

    @abstractmethod
    def _serve(self, until: float) -> None:
        """Serves requests from `_clock` to `until`, with the engines that are ready now."""

    @property
    def replicas(self) -> int:
        return len(self.ready) + len(self.starting)

    @property
    def is_done(self) -> bool:
        return self.routed == len(self.waits)

    @property
    def next_arrival(self) -> float:
        """The arrival time of the first request that no engine has been given yet."""
        return self.scenario.arrivals[self.routed]

    def scale(self, replicas: int, now: float, first_to_go: Iterable[str] = ()) -> None:
        """Starts or drains replicas to reach this count.

        As in a ReplicaSet, unready pods go first, then those with the lowest deletion cost, then
        the newest.
        """
        replicas = min(max(replicas, self.scenario.min_replicas), self.scenario.max_replicas)
        while self.replicas < replicas:
            self.start(now, self.scenario.start_seconds)
        while self.replicas > replicas and self.starting:
            self.starting.pop()
        while self.replicas > replicas:
            costs = {name: cost for cost, name in enumerate(first_to_go)}
            self.drain(min(self.ready, key=lambda e: (costs.get(e.name, 0), -e.created_at)), now)

    def start(self, now: float, seconds: float) -> Engine:
        engine = Engine(next(self._names), now, now + seconds)
        insort(self.starting, engine, key=lambda e: e.ready_at)
        return engine

    def drain(self, engine: Engine, now: float) -> None:
        """Deletes an engine's pod. A ready engine keeps its GPU until it has drained."""
        if engine in self.ready:
            self.gone_at.append(max(now + UNROUTE_SECONDS, engine.busy_until))
        self.stop(engine)

    def stop(self, engine: Engine) -> None:
        """Stops giving requests to an engine, which finishes those that it has."""
        if engine in self.starting:
            self.starting.remove(engine)
        else:
            self._remove(self.ready.index(engine))

    def advance(self, now: float) -> None:
        """Serve the requests that come before `now`, and scrape if it is time."""
        while self.starting and self.starting[0].ready_at <= now:
            engine = self.starting.pop(0)
            self._serve(engine.ready_at)
            self._clock = engine.ready_at
            self.start_seconds = engine.ready_at - engine.created_at
            self._add(engine)
        self._serve(now)
        self._clock = now
        if self.gone_at:
            self.gone_at = [moment for moment in self.gone_at if moment > now]
        if now % SCRAPE_SECONDS == 0:
            for engine, active in zip(self.ready, self.active, strict=True):
                running = min(active, SLOTS)
                engine.scraped = Load(running, active - running, 0, engine.taken - active, now)

    def _add(self, engine: Engine) -> None:
        self.ready.append(engine)
        self.active.append(0)

    def _remove(self, index: int) -> None:
        del self.ready[index], self.active[index]
        self._ends = [(end, n - (n > index)) for end, n in self._ends if n != index]
        heapify(self._ends)

    def _hand_over(self, number: int, index: int, now: float) -> None:
        """Gives request `number` to ready engine `index`, which starts it in its next free slot."""
        engine, (arrival, seconds) = self.ready[index], self.scenario.requests[number]
        start = now if now > engine.slots_free_at[0] else engine.slots_free_at[0]
        heapreplace(engine.slots_free_at, start + seconds)
        heappush(self._ends, (start + seconds, index))
        self.waits[number] = start - arrival
        self.active[index] += 1
        self.routed += 1
        engine.taken += 1

    def _finish(self, now: float) -> None:
        while self._ends[0][0] <= now:
            self.active[heappop(self._ends)[1]] -= 1


class EngineQueues(Cluster):
    """A cluster in which each request goes at once to the least loaded engine, and waits there.

    A request is held only while no replica is ready, as in KubeAI's proxy and KEDA's HTTP add-on.
    """

    @property
    def held(self) -> int:
        return bisect_left(self.scenario.arrivals, self._clock, self.routed) - self.routed

    def _serve(self, until: float) -> None:
        arrivals, active, clock = self.scenario.arrivals, self.active, self._clock
        while active and (arrival := arrivals[self.routed]) < until:
            self._finish(arrival)
            now = arrival if arrival > clock else clock
            self._hand_over(self.routed, active.index(min(active)), now)
        self._finish(until)
