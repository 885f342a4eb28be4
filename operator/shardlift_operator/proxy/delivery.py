"""Takes one request to a replica, and to another if the first does not answer."""

import asyncio
import functools
import os
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from shardlift.contract.admission import OFFER_HEADER, REQUEST_ID_HEADER, RESPONSE_NOT_FOUND
from shardlift_operator.proxy import paths
from shardlift_operator.proxy.affinity import read_affinity
from shardlift_operator.proxy.backend import ProxyBackend
from shardlift_operator.proxy.body import RequestBody
from shardlift_operator.proxy.body_info import BodyInfo, BodySpan
from shardlift_operator.proxy.callers import KEY_HEADERS, Caller
from shardlift_operator.proxy.catalog import Catalog
from shardlift_operator.proxy.exchange import Exchange, Offer, OfferOutcome
from shardlift_operator.proxy.fair_queue import QueuedRequest
from shardlift_operator.proxy.metrics import Metrics
from shardlift_operator.proxy.refusal import Refusal, model_not_found
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.request_record import RequestRecord
from shardlift_operator.proxy.responses import ResponseDirectory, ResponseLocation
from shardlift_operator.proxy.wire import end_to_end

REQUEST_ID = re.compile("[0-9a-f]{32}")
_DELIVERIES = 3
"""The most failed attempts of one request, since it may be what crashes each engine."""
_RESEND_SECONDS = 0.1
"""The pause before a failed request is resent, so that its replica's death becomes known."""
_KEY_HEADERS = tuple(name.encode() for name in KEY_HEADERS)


class ProxyContext:
    """The objects that all of a proxy's requests share."""

    def __init__(self, catalog: Catalog, metrics: Metrics, session: aiohttp.ClientSession) -> None:
        self.catalog, self.metrics, self.session = catalog, metrics, session
        self.responses = ResponseDirectory(session)


@dataclass
class Delivery:
    """One request whose body has been read, and the ways to send it to a replica."""

    shared: ProxyContext
    request: web.BaseRequest
    record: RequestRecord
    caller: Caller
    body: RequestBody
    set_waiting: Callable[[bool], None]
    """Sets whether the request counts against the limit on waiting requests."""
    body_info: BodyInfo = BodyInfo()  # noqa: RUF009
    _queued_at: float | None = None

    async def queue_and_send(self) -> None:
        """Queues the request and offers it to replicas, until an answer has been passed on."""
        record, catalog = self.record, self.shared.catalog
        now = self._queued_at = time.monotonic()
        if self.body_info.is_stream and self.request.path in paths.STREAMS:
            record.answer.hold_open(now - record.arrived)
        location = await self._locate_previous_response()
        queued, failures = QueuedRequest(self.caller.name, record.model), 0
        backend = self._choose(queued, location)
        queued.unserved_seconds = min(now - record.arrived, backend.seconds_without_replica(now))
        routes = catalog.routes
        try:
            while True:
                replica = await backend.wait_for_replica(queued)
                # Nothing is awaited from here to the offer, so one version of the routes decides.
                self.caller.check(queued.model)
                is_stale = routes is not catalog.routes and catalog.should_reroute(
                    backend, queued.constraints
                )
                if replica and not is_stale:
                    outcome = await self._attempt(backend, replica, queued, failures)
                    if outcome is OfferOutcome.ANSWERED:
                        return
                    failures += outcome is OfferOutcome.FAILED
                    await self._prepare_resend(outcome, failures)
                if is_stale or catalog.should_reroute(backend, queued.constraints):
                    backend.leave(queued)
                    backend = self._choose(queued, location)
                routes = catalog.routes
        finally:
            backend.leave(queued)

    async def send_if_ready(self, backend: ProxyBackend, replicas: Iterable[ProxyReplica]) -> bool:
        """Tries the replicas in order, without queueing the request or waking the model.

        Returns False if none of them answered.
        """
        backend.note_use(time.monotonic())
        for replica in list(replicas)[:_DELIVERIES]:
            outcome = OfferOutcome.STALE
            while outcome is OfferOutcome.STALE and self.body.keep():
                offer = self._offer(backend, replica)
                outcome = await self._run(offer, backend, replica, lambda: self.set_waiting(False))
            if outcome is OfferOutcome.ANSWERED:
                self.record.backend = backend.route.deployment
                return True
        return False

    async def send_to_stored_response(
        self, response: str, backends: Iterable[ProxyBackend]
    ) -> None:
        """Sends a request that reads or cancels a stored response to the replica that has it."""
        location = await self._find(response, list(backends))
        if not (location and await self.send_if_ready(location.backend, [location.replica])):
            raise Refusal(404, "response_not_found", RESPONSE_NOT_FOUND)

    async def _locate_previous_response(self) -> ResponseLocation | None:
        if not (response := self.body_info.previous_response):
            return None
        backends = self.caller.backends_of(self.record.model)
        if len(backends) == 1 and len(backends[0].replicas) <= 1:
            return None
        return await self._find(response, backends)

    async def _find(self, response: str, backends: list[ProxyBackend]) -> ResponseLocation | None:
        directory = self.shared.responses
        return await directory.find(self.record.key, response, backends, self.caller.headers_for)

    def _choose(self, queued: QueuedRequest, location: ResponseLocation | None) -> ProxyBackend:
        """Chooses the request's backend, and sets what the request needs of a replica there."""
        catalog, name = self.shared.catalog, queued.model
        backend: ProxyBackend | None
        if location and location.backend in self.caller.backends_of(name):
            backend = location.backend
        elif (backend := self.caller.choose(name)) is None:
            raise model_not_found(self.caller.models())
        self.record.backend = backend.route.deployment
        queued.is_alias = catalog.is_alias(name)
        queued.required_name = None if queued.is_alias else backend.required_name(name)
        queued.pinned_to = (
            location.replica if location and location.replica in backend.replicas else None
        )
        prefix_aware = backend.route.prefix_aware
        queued.affinity = read_affinity(self.body.data, self.body_info) if prefix_aware else None
        return backend

    async def _attempt(
        self, backend: ProxyBackend, replica: ProxyReplica, queued: QueuedRequest, failures: int
    ) -> OfferOutcome:
        record, request_id = self.record, self._request_id()
        offer = self._offer(
            backend, replica, request_id, queued.is_alias, is_last=failures == _DELIVERIES - 1
        )
        if self.request.path == paths.RESPONSES:
            note = self.shared.responses.note
            record.answer.on_first_piece = functools.partial(
                note, record.key, ResponseLocation(backend, replica)
            )
        record.offered = replica, request_id
        on_taken = functools.partial(self._note_taken, backend, queued)
        outcome = await self._run(offer, backend, replica, on_taken)
        backend.note_outcome(queued, outcome)
        if outcome is not OfferOutcome.ANSWERED:
            record.offered = None  # the caller is not charged for work that a replica lost
        return outcome

    async def _run(
        self,
        offer: Offer,
        backend: ProxyBackend,
        replica: ProxyReplica,
        on_taken: Callable[[], None],
    ) -> OfferOutcome:
        on_silence = functools.partial(backend.check, replica)
        return await Exchange(offer, self.record.answer, on_taken, on_silence).run(replica)

    async def _prepare_resend(self, outcome: OfferOutcome, failures: int) -> None:
        if failures == _DELIVERIES or not self.body.keep():
            message = "The replicas dropped this request. See their logs."
            raise Refusal(502, "replica_failed", message)
        self.set_waiting(True)
        if outcome is OfferOutcome.FAILED:
            await asyncio.sleep(_RESEND_SECONDS)

    def _note_taken(self, backend: ProxyBackend, queued: QueuedRequest) -> None:
        backend.note_taken(queued)
        self.set_waiting(False)
        if self._queued_at is not None:
            seconds, self._queued_at = time.monotonic() - self._queued_at, None
            self.shared.metrics.note_wait(backend.route.deployment, seconds)

    def _request_id(self) -> str:
        """Returns a new id, or the id from a gateway in front, which asks for the tokens by it."""
        if self.record.answer.is_for_gateway and REQUEST_ID.fullmatch(
            given := self.request.headers.get(REQUEST_ID_HEADER, "")
        ):
            return given
        return os.urandom(16).hex()

    def _offer(
        self,
        backend: ProxyBackend,
        replica: ProxyReplica,
        request_id: str = "",
        is_alias: bool = False,
        is_last: bool = False,
    ) -> Offer:
        """Builds the request for this replica. An alias is replaced by the served model's name."""
        request, hides_key = self.request, self.caller.hides_key
        span, replacement = BodySpan(0, 0), b""
        if is_alias:
            served = (replica.names or backend.route.names)[0]
            span, replacement = self.body_info.span, self.body_info.encode_model(served)
        target = request.raw_path if request.raw_path[:1] == "/" else request.rel_url.raw_path_qs
        head = (
            f"{request.method} {target} HTTP/1.1\r\nHost: {replica.authority}\r\n"
            f"{OFFER_HEADER}: {backend.full_name}\r\n"
        ).encode(errors="surrogateescape")
        if request_id:
            head += f"{REQUEST_ID_HEADER}: {request_id}\r\n".encode()
        head += end_to_end(request.raw_headers, without=_KEY_HEADERS if hides_key else ())
        if authorization := self.caller.model_key(backend):
            head += b"Authorization: %b\r\n" % authorization
        size = self.body.size - (span.end - span.start) + len(replacement)
        if is_post := request.method == "POST":
            head += b"Expect: 100-continue\r\n"
        if size or is_post:
            head += b"Content-Length: %d\r\n" % size
        has_our_key = hides_key and bool(backend.route.key_file)
        return Offer(head + b"\r\n", self.body, span, replacement, is_post, has_our_key, is_last)
