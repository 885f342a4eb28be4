"""Simulates engines behind Shardlift's proxy, whose own code chooses the replica.

Requests wait in one queue. The first is offered to a replica, and waits for admission there until
the replica has a free slot or declines it. A declined request returns to the head of the queue. A
request counts as held once it has found no replica open to an offer, or has been declined.
"""

import math
from collections import deque
from heapq import heappop, heappush
from typing import NamedTuple

from benchmarks.autoscale.cluster import SLOTS, Cluster, Engine, Scenario
from shardlift.contract.admission import ADMISSION_SECONDS
from shardlift.contract.layout import HTTP_PORT
from shardlift_operator.proxy.placement import least_loaded
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.upstream import UpstreamPool


class _Offer(NamedTuple):
    declined_at: float
    number: int
    replica: ProxyReplica


class ProxyQueue(Cluster):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._replicas: list[ProxyReplica] = []
        """What the proxy knows of each ready engine."""
        self._arrived = self._last_choice = 0
        self._line: list[int] = []
        """A heap of the requests' numbers."""
        self._offers: deque[_Offer] = deque()
        self._held: set[int] = set()
        self._last_full: ProxyReplica | None = None

    @property
    def held(self) -> int:
        return len(self._held)

    def _add(self, engine: Engine) -> None:
        super()._add(engine)
        self._replicas.append(
            ProxyReplica(UpstreamPool(engine.name, HTTP_PORT, False), engine.name)
        )

    def _remove(self, index: int) -> None:
        super()._remove(index)
        while offer := self._first_offer(self._replicas[index]):
            self._decline(offer, self._clock)
        del self._replicas[index]

    def _serve(self, until: float) -> None:
        now, arrivals = self._clock, self.scenario.arrivals
        while True:
            self._dispatch(now)
            if self._is_calm(now):
                self._route_while_slots_are_free(until)
            end = self._ends[0][0]
            decline = self._offers[0].declined_at if self._offers else math.inf
            now = min(end, decline, arrivals[self._arrived])
            if now >= until:
                return
            if now == end:
                self._free_slot(now)
            elif now == decline:
                self._decline(self._offers[0], now)
            else:
                self._arrive(now)

    def _is_calm(self, now: float) -> bool:
        return not (
            self._line or self._offers or (self._last_full and self._last_full.is_full(now))
        )

    def _route_while_slots_are_free(self, until: float) -> None:
        """Routes requests straight to the least loaded replicas, while any has a free slot.

        This is a shortcut that speeds up the simulation while no request waits.
        """
        arrivals, active = self.scenario.arrivals, self.active
        while active and (now := arrivals[self._arrived]) < until:
            self._finish(now)
            if (least := min(active)) == SLOTS:
                return
            after = self._last_choice + 1
            index = self._last_choice = active.index(least, after if least in active[after:] else 0)
            self._hand_over(self._arrived, index, now)
            self._arrived += 1

    def _arrive(self, now: float) -> None:
        number = self._arrived
        self._arrived += 1
        if self._line or not self._offer(number, now):
            heappush(self._line, number)
            self._held.add(number)

    def _dispatch(self, now: float) -> None:
        while self._line and self._offer(self._line[0], now):
            heappop(self._line)

    def _offer(self, number: int, now: float) -> bool:
        for each, active in zip(self._replicas, self.active, strict=True):
            each.in_flight = active + each.offers
        if (replica := least_loaded(self._replicas, now)) is None:
            return False
        replica.chosen_at = now
        if self.active[index := self._replicas.index(replica)] < SLOTS:
            self._let_in(number, index, now)
        else:
            replica.offers += 1
            self._offers.append(_Offer(now + ADMISSION_SECONDS, number, replica))
        return True

    def _free_slot(self, now: float) -> None:
        index = heappop(self._ends)[1]
        self.active[index] -= 1
        if offer := self._first_offer(self._replicas[index]):
            self._withdraw(offer)
            self._let_in(offer.number, index, now)

    def _let_in(self, number: int, index: int, now: float) -> None:
        self._held.discard(number)
        self._hand_over(number, index, now)

    def _decline(self, offer: _Offer, now: float) -> None:
        self._withdraw(offer)
        offer.replica.full_at, self._last_full = now, offer.replica
        heappush(self._line, offer.number)
        self._held.add(offer.number)

    def _withdraw(self, offer: _Offer) -> None:
        self._offers.remove(offer)
        offer.replica.offers -= 1

    def _first_offer(self, replica: ProxyReplica) -> _Offer | None:
        return next(o for o in self._offers if o.replica is replica) if replica.offers else None
