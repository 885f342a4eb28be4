"""Takes one request to a replica, and to another if the first does not answer."""

import asyncio
import functools
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from shardlift.contract.door import OFFER_HEADER
from shardlift_operator.proxy.backend import Backend
from shardlift_operator.proxy.body import Body
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.exchange import Exchange, Offer, Outcome
from shardlift_operator.proxy.lines import Ticket
from shardlift_operator.proxy.metrics import Metrics, Visit
from shardlift_operator.proxy.refusal import Refusal, model_not_found
from shardlift_operator.proxy.replica import Replica
from shardlift_operator.proxy.scanning import Span, finish
from shardlift_operator.proxy.subject import Subject, read_affinity
from shardlift_operator.proxy.wire import end_to_end

_DELIVERIES = 3
"""A request that brings down every engine it meets must not be sent for ever."""
_RESEND_SECONDS = 0.1
"""Time for a replica's death to become known."""


@dataclass
class Delivery:
    catalog: Catalog
    metrics: Metrics
    request: web.BaseRequest
    visit: Visit
    body: Body
    subject: Subject
    set_waiting: Callable[[bool], None]
    is_alias: bool = False
    hides_key: bool = False
    """The caller's key is the gateway's, and no replica may see it."""
    _queued_at: float | None = None

    async def queue_and_send(self, caller: str, allowed: Callable[[], list[str]]) -> None:
        """Returns when the answer has been passed on."""
        ticket, failures = Ticket(caller, self.visit.model), 0
        now = self._queued_at = time.monotonic()
        backend = await self._choose(ticket, allowed)
        ticket.starved_seconds = min(now - self.visit.arrived, backend.bare_seconds(now))
        try:
            while True:
                if replica := await backend.wait_for_replica(ticket):
                    offer = self._offer(backend, replica, is_last=failures == _DELIVERIES - 1)
                    on_taken = functools.partial(self._note_taken, backend, ticket)
                    outcome = await Exchange(offer, self.visit.answer, on_taken).run(replica.pool)
                    backend.note_outcome(ticket, outcome)
                    if outcome is Outcome.ANSWERED:
                        return
                    failures += outcome is Outcome.FAILED
                    if failures == _DELIVERIES or not self.body.keep():
                        raise Refusal(
                            502,
                            "replica_failed",
                            "The replicas dropped this request. See their logs.",
                        )
                    self.set_waiting(True)
                    if outcome is Outcome.FAILED:
                        await asyncio.sleep(_RESEND_SECONDS)
                if self.catalog.is_outranked(backend, ticket.model):
                    backend.leave(ticket)
                    backend = await self._choose(ticket, allowed)
        finally:
            backend.leave(ticket)

    async def send_if_ready(self, backend: Backend) -> bool:
        """For a request that must wake nothing. False if no replica answered."""
        now = time.monotonic()
        backend.note_use(now)
        replicas = sorted(backend.replicas, key=lambda r: (not r.is_sound(now), r.in_flight))
        if not replicas and backend.service and not backend.service.is_down(now):
            replicas = [backend.service.replica]
        for replica in replicas[:_DELIVERIES]:
            outcome = Outcome.STALE
            while outcome is Outcome.STALE and self.body.keep():
                offer = self._offer(backend, replica, is_last=False)
                exchange = Exchange(offer, self.visit.answer, lambda: self.set_waiting(False))
                outcome = await exchange.run(replica.pool)
            if outcome is Outcome.ANSWERED:
                self.visit.backend = backend.route.deployment
                return True
        return False

    async def _choose(self, ticket: Ticket, allowed: Callable[[], list[str]]) -> Backend:
        if (backend := self.catalog.choose(ticket.model)) is None:
            raise model_not_found(allowed())
        self.visit.backend = backend.route.deployment
        ticket.needs = None if self.is_alias else backend.needs(ticket.model)
        ticket.affinity = None
        if backend.route.prefix_aware:
            scan = read_affinity(self.body.data, self.body.size, self.subject)
            ticket.affinity = await finish(scan)
        return backend

    def _note_taken(self, backend: Backend, ticket: Ticket) -> None:
        backend.note_taken(ticket)
        self.set_waiting(False)
        if self._queued_at is not None:
            self.metrics.note_wait(backend.route.deployment, time.monotonic() - self._queued_at)
            self._queued_at = None

    def _offer(self, backend: Backend, replica: Replica, is_last: bool) -> Offer:
        request, route = self.request, backend.route
        span, replacement = Span(0, 0), b""
        if self.is_alias:
            served = (replica.names or route.names)[0]
            span, replacement = self.subject.span, self.subject.spell(served)
        target = request.raw_path if request.raw_path[:1] == "/" else request.rel_url.raw_path_qs
        head = (
            f"{request.method} {target} HTTP/1.1\r\nHost: {replica.authority}\r\n"
            f"{OFFER_HEADER}: {backend.full_name}\r\n"
        ).encode(errors="surrogateescape")
        head += end_to_end(request.raw_headers, without=b"authorization" if self.hides_key else b"")
        key_file = route.key_file if self.hides_key else None
        if key_file and (authorization := self.catalog.keys.authorization(key_file)):
            head += b"Authorization: %b\r\n" % authorization
        size = self.body.size - (span.end - span.start) + len(replacement)
        if is_post := request.method == "POST":
            head += b"Expect: 100-continue\r\n"
        if size or is_post:
            head += b"Content-Length: %d\r\n" % size
        return Offer(head + b"\r\n", self.body, span, replacement, is_post, bool(key_file), is_last)
