"""One deployment as a proxy sees it: its ready replicas, and the requests that wait for them."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import aiohttp

from shardlift.contract.door import Presence
from shardlift_operator.contract.proxy import Route
from shardlift_operator.proxy import refusal
from shardlift_operator.proxy.discovery import Discovery
from shardlift_operator.proxy.exchange import Outcome
from shardlift_operator.proxy.lines import Lines, Ticket, Wish
from shardlift_operator.proxy.placement import place
from shardlift_operator.proxy.replica import Replica
from shardlift_operator.proxy.responsiveness import watch
from shardlift_operator.proxy.service import Service
from shardlift_operator.proxy.tiers import Tier
from shardlift_operator.proxy.upstream import Pool

_IN_USE_SECONDS = 60
_MISSED_SECONDS = 5


@dataclass(frozen=True)
class Surroundings:
    namespace: str
    session: aiohttp.ClientSession
    discovery: Discovery
    on_demand: Callable[["Backend"], None]
    """Called when a backend's demand may have changed."""


class Backend:
    def __init__(self, route: Route, around: Surroundings) -> None:
        self.full_name = f"{around.namespace}/{route.deployment}"
        self.hinted: Collection[str] = ()
        self.is_suspended = self.is_failing = self.is_removed = False
        self.waiting = 0
        self.reported_length: int | None = None
        """The `max_model_len` that a replica gave, for a route that has none."""
        self.service: Service | None = None
        self._around = around
        self._lines = Lines()
        self._checks: dict[Replica, asyncio.Task[None]] = {}
        self._replicas: dict[tuple[str, int], Replica] = {}
        self._is_settled = False
        self._used_at = self._missed_at = float("-inf")
        self._bare_since = time.monotonic()
        self._dispatching: asyncio.Handle | None = None
        self.set_route(route)

    def set_route(self, route: Route) -> None:
        self.route = route
        if route.service != (self.service.url if self.service else None):
            if self.service:
                self.service.close()
            session = self._around.session
            self.service = Service(route.service, session, self._review) if route.service else None

    def remove(self) -> None:
        """Requests that are under way go on. Those that wait choose again."""
        self.is_removed = True
        self.set_route(self.route.model_copy(update={"service": None}))
        self.see({}, is_settled=True)
        self.sweep(0, lambda wish: True)
        for task in self._checks.values():
            task.cancel()

    def see(self, ready: Mapping[str, Presence], is_settled: bool) -> None:
        present = {(address, presence.port): presence for address, presence in ready.items()}
        if self._replicas:
            self._bare_since = time.monotonic()
        for gone in self._replicas.keys() - present.keys():
            replica = self._replicas.pop(gone)
            replica.pool.close()
            if replica.withdrawals and not self.is_removed:
                self.check(replica)
        for (address, port), presence in present.items():
            if (address, port) not in self._replicas:
                authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
                pool = Pool(address, port, keeps_connections=True)
                self._replicas[address, port] = Replica(pool, authority)
            self._replicas[address, port].names = presence.names
        if self._replicas and self.service:
            self.service.is_up = False
        self._is_settled = is_settled
        self._review()

    def is_in_use(self) -> bool:
        return bool(self._lines) or time.monotonic() - self._used_at < _IN_USE_SECONDS

    @property
    def replicas(self) -> Collection[Replica]:
        if not self._replicas and self.service and self.service.is_up:
            return (self.service.replica,)
        return self._replicas.values()

    def reachable(self, now: float) -> list[Replica]:
        """Where a request that must wake nothing can go, with the best first."""
        if not self.replicas and self.service and not self.service.is_down(now):
            return [self.service.replica]
        thawed = (replica for replica in self.replicas if not replica.is_frozen)
        return sorted(thawed, key=lambda replica: (not replica.is_sound(now), replica.in_flight))

    def check(self, replica: Replica) -> None:
        """Finds out whether a replica that has been silent is frozen."""
        if replica in self._checks or (self.service and replica is self.service.replica):
            return
        watching = watch(replica, self._around.session, self._replicas.values(), self._review)
        task = self._checks[replica] = asyncio.create_task(watching)
        task.add_done_callback(lambda _: self._checks.pop(replica))

    @property
    def is_found_by_dns(self) -> bool:
        return bool(self.route.hosts or self.route.pool_hosts)

    def demand(self, now: float) -> int:
        if self.replicas:
            return self.waiting
        return 0 if self.is_suspended else max(self.waiting, self.was_missed(now))

    def was_missed(self, now: float) -> bool:
        return now - self._missed_at < _MISSED_SECONDS

    def note_missed(self, now: float) -> None:
        """Records demand for a request that was diverted, so that this backend still wakes."""
        self._missed_at = now
        self.note_use(now)
        self._around.on_demand(self)

    def note_use(self, now: float) -> None:
        if now - self._used_at >= _IN_USE_SECONDS:
            self._around.discovery.hurry(self)
        self._used_at = now

    def count_waiting(self, change: int) -> None:
        self.waiting += change
        self._around.on_demand(self)

    def bare_seconds(self, now: float) -> float:
        return 0 if self.replicas else now - self._bare_since

    def needs(self, model: str) -> str | None:
        return model if model in self.route.names else None

    def tier(self, needs: str | None, now: float) -> Tier:
        if self._serves(needs, now):
            return Tier.READY
        if self.is_suspended:
            return Tier.SUSPENDED
        if self.is_failing or (self.replicas and self._is_away(now)):
            return Tier.FAILING
        if self.service and not self._replicas and not self.service.is_down(now):
            return Tier.READY  # only a request would show otherwise
        return Tier.ASLEEP

    async def wait_for_replica(self, ticket: Ticket) -> Replica | None:
        """The replica to offer the request to, or None if it must choose its backend again."""
        ticket.called = asyncio.get_running_loop().create_future()
        self.note_use(time.monotonic())
        self._lines.add(ticket)
        self._review()
        if ticket.is_queued:
            self._set_demand(ticket, True)
        return await ticket.called

    def note_taken(self, ticket: Ticket) -> None:
        if ticket.replica and ticket.is_offered:
            ticket.replica.offers -= 1
            ticket.is_offered = False
            self._lines.note_start(ticket)
            self._set_demand(ticket, False)
            self._dispatch_soon()

    def note_outcome(self, ticket: Ticket, outcome: Outcome) -> None:
        replica = ticket.replica
        self._release(ticket)
        if replica is None or outcome in (Outcome.ANSWERED, Outcome.STALE):
            return
        if outcome is Outcome.FULL:
            replica.full_at = time.monotonic()
        elif outcome is Outcome.AWAY:
            replica.away_at = time.monotonic()
        else:
            ticket.failed_on = replica
        if outcome is not Outcome.FULL and self.service and replica is self.service.replica:
            self.service.is_up = False
        self._set_demand(ticket, outcome is not Outcome.FAILED)

    def leave(self, ticket: Ticket) -> None:
        if ticket.is_queued:
            self._lines.remove(ticket)
        self._release(ticket)
        self._set_demand(ticket, False)

    def sweep(self, seconds: float, is_outranked: Callable[[Wish], bool]) -> None:
        """Do what the passing of time calls for."""
        now, limit = time.monotonic(), self.route.wake_timeout_seconds
        if outranked := set(filter(is_outranked, self._lines.wishes)):
            self.note_missed(now)
            for ticket in self._lines.tickets(outranked):
                self._dismiss(ticket, None)
        unserved = {wish for wish in self._lines.wishes if not self._serves(wish.needs, now)}
        for ticket in self._lines.tickets(unserved):
            ticket.starved_seconds += seconds
            if ticket.starved_seconds >= limit:
                self._dismiss(ticket, refusal.wake_timeout(limit))
        self._review()

    def _serves(self, needs: str | None, now: float) -> bool:
        return any(replica.holds(needs) and replica.is_sound(now) for replica in self.replicas)

    def _is_away(self, now: float) -> bool:
        return not any(replica.is_sound(now) for replica in self.replicas)

    def _review(self) -> None:
        if not self._lines:
            return
        self._dispatch()
        if self.replicas:
            return
        if self.service:
            self.service.probe_while(lambda: bool(self._lines) and not self._replicas)
        is_bare = self._is_settled and (not self.service or self.service.is_down(time.monotonic()))
        if self.is_suspended and is_bare:
            for ticket in self._lines.tickets(self._lines.wishes):
                self._dismiss(ticket, refusal.suspended())

    def _dispatch_soon(self) -> None:
        """Not at once, so that a request that was declined is back in its line by then."""
        if self._lines and not self._dispatching:
            self._dispatching = asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatching = None
        now = time.monotonic()
        while self._lines and (placed := self._next(now)):
            ticket, replica = placed
            self._lines.send_off(ticket)
            ticket.replica, ticket.is_offered = replica, True
            replica.in_flight += 1
            replica.offers += 1
            replica.chosen_at = now
            if ticket.called and not ticket.called.done():
                ticket.called.set_result(replica)

    def _next(self, now: float) -> tuple[Ticket, Replica] | None:
        opened = [replica for replica in self.replicas if replica.is_open(now)]
        if any(wish.is_met_by(replica) for replica in opened for wish in self._lines.wishes):
            for line in self._lines.in_turn():
                if placed := place(line, list(filter(line[0].wish.is_met_by, self.replicas)), now):
                    return placed
        return None

    def _dismiss(self, ticket: Ticket, reason: refusal.Refusal | None) -> None:
        self.leave(ticket)
        if ticket.called and not ticket.called.done():
            if reason:
                ticket.called.set_exception(reason)
            else:
                ticket.called.set_result(None)

    def _release(self, ticket: Ticket) -> None:
        if replica := ticket.replica:
            replica.in_flight -= 1
            replica.offers -= ticket.is_offered
            ticket.replica, ticket.is_offered = None, False
            self._lines.note_end(ticket)
            self._dispatch_soon()

    def _set_demand(self, ticket: Ticket, is_demand: bool) -> None:
        if is_demand != ticket.is_demand:
            ticket.is_demand = is_demand
            self.count_waiting(+1 if is_demand else -1)
