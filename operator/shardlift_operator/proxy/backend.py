"""One deployment as a proxy sees it: its ready replicas, and the requests that wait for them."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import aiohttp

from shardlift.contract.admission import Presence
from shardlift_operator.contract.proxy import Route
from shardlift_operator.proxy import refusal
from shardlift_operator.proxy.discovery import Discovery
from shardlift_operator.proxy.exchange import OfferOutcome
from shardlift_operator.proxy.fair_queue import FairQueue, QueuedRequest, RequestConstraints
from shardlift_operator.proxy.placement import place
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.responsiveness import watch
from shardlift_operator.proxy.service import FallbackService
from shardlift_operator.proxy.tiers import Tier
from shardlift_operator.proxy.upstream import UpstreamPool

_IN_USE_SECONDS = 60
_DIVERTED_SECONDS = 5


@dataclass(frozen=True)
class BackendContext:
    """What all the backends of one proxy share."""

    namespace: str
    session: aiohttp.ClientSession
    discovery: Discovery
    on_demand: Callable[["ProxyBackend"], None]
    """Called when a backend's demand may have changed."""


class ProxyBackend:
    """Queues the requests for one deployment, and assigns them to its ready replicas."""

    def __init__(self, route: Route, context: BackendContext) -> None:
        self.full_name = f"{context.namespace}/{route.deployment}"
        self.hinted_addresses: Collection[str] = ()
        self.is_suspended = self.is_failing = self.is_removed = False
        self.waiting = 0
        self.reported_length: int | None = None
        """The `max_model_len` that a replica gave, for a route that has none."""
        self.service: FallbackService | None = None
        self._context = context
        self._queue = FairQueue()
        self._checks: dict[ProxyReplica, asyncio.Task[None]] = {}
        self._replicas: dict[tuple[str, int], ProxyReplica] = {}
        self._is_settled = False
        self._used_at = self._diverted_at = float("-inf")
        self._no_replica_since = time.monotonic()
        self._dispatching: asyncio.Handle | None = None
        self.set_route(route)

    def set_route(self, route: Route) -> None:
        self.route = route
        if route.service != (self.service.url if self.service else None):
            if self.service:
                self.service.close()
            session = self._context.session
            self.service = (
                FallbackService(route.service, session, self._process_queue)
                if route.service
                else None
            )

    def remove(self) -> None:
        """Retires this backend. Requests under way go on, and queued ones are rerouted."""
        self.is_removed = True
        self.set_route(self.route.model_copy(update={"service": None}))
        self.set_replicas({}, is_settled=True)
        self.sweep(0, lambda constraints: True)
        for task in self._checks.values():
            task.cancel()

    def set_replicas(self, ready: Mapping[str, Presence], is_settled: bool) -> None:
        """Replaces the ready replicas with `ready`, which is keyed by address.

        `is_settled` says that discovery has asked every address at least once, so an empty `ready`
        really means that no replica is ready.
        """
        present = {(address, presence.port): presence for address, presence in ready.items()}
        if self._replicas:
            self._no_replica_since = time.monotonic()
        for gone in self._replicas.keys() - present.keys():
            replica = self._replicas.pop(gone)
            replica.pool.close()
            if replica.withdrawals and not self.is_removed:
                self.check(replica)
        for (address, port), presence in present.items():
            if (address, port) not in self._replicas:
                authority = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
                pool = UpstreamPool(address, port, keeps_connections=True)
                self._replicas[address, port] = ProxyReplica(pool, authority)
            self._replicas[address, port].names = presence.names
        if self._replicas and self.service:
            self.service.is_up = False
        self._is_settled = is_settled
        self._process_queue()

    def is_in_use(self) -> bool:
        """Whether a request is queued, or this backend was used in the last minute."""
        return bool(self._queue) or time.monotonic() - self._used_at < _IN_USE_SECONDS

    @property
    def replicas(self) -> Collection[ProxyReplica]:
        """The ready replicas. While none is known, the route's Service is one if it is up."""
        if not self._replicas and self.service and self.service.is_up:
            return (self.service.replica,)
        return self._replicas.values()

    def reachable(self, now: float) -> list[ProxyReplica]:
        """Returns the replicas to try for a request that must not wake the model, best first."""
        if not self.replicas and self.service and not self.service.is_down(now):
            return [self.service.replica]
        responsive = (replica for replica in self.replicas if not replica.is_frozen)
        return sorted(
            responsive, key=lambda replica: (not replica.is_healthy(now), replica.in_flight)
        )

    def check(self, replica: ProxyReplica) -> None:
        """Starts a health check of a replica that left an offer unanswered, as it may be frozen."""
        if replica in self._checks or (self.service and replica is self.service.replica):
            return
        watching = watch(
            replica, self._context.session, self._replicas.values(), self._process_queue
        )
        task = self._checks[replica] = asyncio.create_task(watching)
        task.add_done_callback(lambda _: self._checks.pop(replica))

    @property
    def is_found_by_dns(self) -> bool:
        return bool(self.route.hosts or self.route.pool_hosts)

    def demand(self, now: float) -> int:
        """Returns the number of waiting requests to report to the operator.

        With no replica, a recently diverted request counts as one, and a suspended backend has
        none.
        """
        if self.replicas:
            return self.waiting
        return 0 if self.is_suspended else max(self.waiting, self.was_diverted(now))

    def was_diverted(self, now: float) -> bool:
        """Whether a request for this backend was diverted to another in the last few seconds."""
        return now - self._diverted_at < _DIVERTED_SECONDS

    def note_diverted(self, now: float) -> None:
        """Records demand for a request that was diverted, so that this backend still wakes."""
        self._diverted_at = now
        self.note_use(now)
        self._context.on_demand(self)

    def note_use(self, now: float) -> None:
        """Marks this backend as in use. If it was idle, discovery polls its replicas at once."""
        if now - self._used_at >= _IN_USE_SECONDS:
            self._context.discovery.poll_soon(self)
        self._used_at = now

    def count_waiting(self, change: int) -> None:
        self.waiting += change
        self._context.on_demand(self)

    def seconds_without_replica(self, now: float) -> float:
        return 0 if self.replicas else now - self._no_replica_since

    def required_name(self, model: str) -> str | None:
        """Returns the name that a replica must serve to answer `model`, or None if any will do."""
        return model if model in self.route.names else None

    def tier(self, required_name: str | None, now: float) -> Tier:
        """Returns how well this backend can serve a request for that model name at present."""
        if self._serves(required_name, now):
            return Tier.READY
        if self.is_suspended:
            return Tier.SUSPENDED
        if self.is_failing or (self.replicas and self._is_away(now)):
            return Tier.FAILING
        if self.service and not self._replicas and not self.service.is_down(now):
            return Tier.READY  # the Service is assumed to be up until a request shows otherwise
        return Tier.ASLEEP

    async def wait_for_replica(self, request: QueuedRequest) -> ProxyReplica | None:
        """Queues the request, and returns the replica to offer it to.

        Returns None if the request must choose its backend again. Raises a Refusal if no replica is
        ready within the wake timeout, or if the deployment is suspended.
        """
        request.assigned = asyncio.get_running_loop().create_future()
        self.note_use(time.monotonic())
        self._queue.add(request)
        self._process_queue()
        if request.is_queued:
            self._set_demand(request, True)
        return await request.assigned

    def note_taken(self, request: QueuedRequest) -> None:
        """Records that the replica has accepted the offer, which frees one of its offer slots."""
        if request.replica and request.is_offered:
            request.replica.offers -= 1
            request.is_offered = False
            self._queue.note_start(request)
            self._set_demand(request, False)
            self._dispatch_soon()

    def note_outcome(self, request: QueuedRequest, outcome: OfferOutcome) -> None:
        """Records how an offer ended, and whether the replica was full, away or failed."""
        replica = request.replica
        self._release(request)
        if replica is None or outcome in (OfferOutcome.ANSWERED, OfferOutcome.STALE):
            return
        if outcome is OfferOutcome.FULL:
            replica.full_at = time.monotonic()
        elif outcome is OfferOutcome.AWAY:
            replica.away_at = time.monotonic()
        else:
            request.failed_on = replica
        if outcome is not OfferOutcome.FULL and self.service and replica is self.service.replica:
            self.service.is_up = False
        self._set_demand(request, outcome is not OfferOutcome.FAILED)

    def leave(self, request: QueuedRequest) -> None:
        """Removes the request from the queue, from its replica's load and from the demand."""
        if request.is_queued:
            self._queue.remove(request)
        self._release(request)
        self._set_demand(request, False)

    def sweep(self, seconds: float, should_reroute: Callable[[RequestConstraints], bool]) -> None:
        """Reroutes or times out queued requests. `seconds` is the time since the last call."""
        now, limit = time.monotonic(), self.route.wake_timeout_seconds
        if rerouted := set(filter(should_reroute, self._queue.queued_constraints)):
            self.note_diverted(now)
            for request in self._queue.requests_with(rerouted):
                self._end_wait(request, None)
        unserved = {
            constraints
            for constraints in self._queue.queued_constraints
            if not self._serves(constraints.required_name, now)
        }
        for request in self._queue.requests_with(unserved):
            request.unserved_seconds += seconds
            if request.unserved_seconds >= limit:
                self._end_wait(request, refusal.wake_timeout(limit))
        self._process_queue()

    def _serves(self, required_name: str | None, now: float) -> bool:
        return any(
            replica.serves(required_name) and replica.is_healthy(now) for replica in self.replicas
        )

    def _is_away(self, now: float) -> bool:
        return not any(replica.is_healthy(now) for replica in self.replicas)

    def _process_queue(self) -> None:
        """Dispatches queued requests.

        With no replica, it probes the Service, and refuses them if the deployment is suspended.
        """
        if not self._queue:
            return
        self._dispatch()
        if self.replicas:
            return
        if self.service:
            self.service.probe_while(lambda: bool(self._queue) and not self._replicas)
        has_none = self._is_settled and (not self.service or self.service.is_down(time.monotonic()))
        if self.is_suspended and has_none:
            for request in self._queue.requests_with(self._queue.queued_constraints):
                self._end_wait(request, refusal.suspended())

    def _dispatch_soon(self) -> None:
        """Dispatches on the loop's next turn, when a declined request is back in the queue."""
        if self._queue and not self._dispatching:
            self._dispatching = asyncio.get_running_loop().call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._dispatching = None
        now = time.monotonic()
        while self._queue and (placed := self._next(now)):
            request, replica = placed
            self._queue.dequeue_for_offer(request)
            request.replica, request.is_offered = replica, True
            replica.in_flight += 1
            replica.offers += 1
            replica.chosen_at = now
            if request.assigned and not request.assigned.done():
                request.assigned.set_result(replica)

    def _next(self, now: float) -> tuple[QueuedRequest, ProxyReplica] | None:
        available = [replica for replica in self.replicas if replica.accepts_offer(now)]
        if any(
            constraints.is_met_by(replica)
            for replica in available
            for constraints in self._queue.queued_constraints
        ):
            for queue in self._queue.in_serving_order():
                if placed := place(
                    queue, list(filter(queue[0].constraints.is_met_by, self.replicas)), now
                ):
                    return placed
        return None

    def _end_wait(self, request: QueuedRequest, reason: refusal.Refusal | None) -> None:
        """Ends a request's wait: with the error `reason`, or else to choose a backend again."""
        self.leave(request)
        if request.assigned and not request.assigned.done():
            if reason:
                request.assigned.set_exception(reason)
            else:
                request.assigned.set_result(None)

    def _release(self, request: QueuedRequest) -> None:
        if replica := request.replica:
            replica.in_flight -= 1
            replica.offers -= request.is_offered
            request.replica, request.is_offered = None, False
            self._queue.note_end(request)
            self._dispatch_soon()

    def _set_demand(self, request: QueuedRequest, is_demand: bool) -> None:
        if is_demand != request.is_demand:
            request.is_demand = is_demand
            self.count_waiting(+1 if is_demand else -1)
