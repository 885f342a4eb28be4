"""One offer of a request to a replica, and the answer if there is one.

A proxy offers a request with `Expect: 100-continue`, and the replica's admission control takes or
declines it. A large body is sent only once the offer is taken, so a decline costs little. The
answer's head is held back until its first byte of body: up to then the client has seen nothing, and
another replica can still be tried.
"""

import asyncio
import enum
from collections.abc import Callable
from dataclasses import dataclass

from shardlift.contract.admission import DECLINED_HEADER, FULL
from shardlift_operator.proxy.answer import AnswerWriter
from shardlift_operator.proxy.body import RequestBody
from shardlift_operator.proxy.body_info import BodySpan
from shardlift_operator.proxy.buffer_budget import SMALL_BYTES
from shardlift_operator.proxy.refusal import REFUSED_HEADER
from shardlift_operator.proxy.replica import ProxyReplica
from shardlift_operator.proxy.upstream import Head, UpstreamConnection

_TAKEN_SECONDS = 1
"""After this long, an unanswered offer is assumed to be taken.

A server without Shardlift's admission control may never send `100 Continue`.
"""
_MOVABLE_BYTES = 1 << 20
"""The largest body that is moved off a frozen replica that has taken it.

A larger one may itself be what keeps the server silent, and would do so to the next replica too.
"""
_DECLINED, _FULL, _REFUSED = DECLINED_HEADER.encode(), FULL.encode(), REFUSED_HEADER.encode()


class OfferOutcome(enum.Enum):
    """How an offer ended."""

    ANSWERED = enum.auto()
    """Some of the answer, or all of it, went to the client."""
    FULL = enum.auto()
    """The replica declined the offer, since its engine is at capacity."""
    AWAY = enum.auto()
    """The engine never had the request, and would not take another at present."""
    STALE = enum.auto()
    """The replica had just closed the kept-alive connection that the offer was sent on."""
    FAILED = enum.auto()
    """The engine had the request, and gave no answer."""


@dataclass(frozen=True, slots=True)
class Offer:
    """The HTTP request to send to one replica."""

    head: bytes
    body: RequestBody
    span: BodySpan
    replacement: bytes
    """The bytes that are sent in place of `span` of the body."""
    expects_continue: bool
    has_our_key: bool
    """Whether the request carries the model's key from the gateway, in place of the caller's."""
    is_last: bool
    """Whether this is the last attempt, in which case a 503 is passed on to the client."""


class Exchange:
    """Sends one offer, and passes its answer on. The upstream connection calls the `on_` methods.

    `on_taken` is called when the replica takes the offer, or is assumed to have. `on_silence` is
    called if the replica leaves the offer unanswered for a second.
    """

    _connection: UpstreamConnection

    def __init__(
        self,
        offer: Offer,
        answer: AnswerWriter,
        on_taken: Callable[[], None],
        on_silence: Callable[[], None],
    ) -> None:
        self._offer = offer
        self._answer = answer
        self._on_taken = on_taken
        self._on_silence = on_silence
        self._head: Head | None = None
        self._is_taken = self._is_confirmed = self._is_sending = self._is_sent = False
        self._is_over = False
        self._outcome: asyncio.Future[OfferOutcome] = asyncio.get_running_loop().create_future()

    async def run(self, replica: ProxyReplica) -> OfferOutcome:
        try:
            self._connection = await replica.pool.connect()
        except OSError:
            return OfferOutcome.AWAY
        timer = asyncio.get_running_loop().call_later(_TAKEN_SECONDS, self._stop_waiting)
        replica.withdrawals.add(self.withdraw)
        try:
            self._send_offer()
            return await self._outcome
        finally:
            timer.cancel()
            replica.withdrawals.discard(self.withdraw)
            self._end(OfferOutcome.ANSWERED)

    def withdraw(self, even_if_taken: bool) -> None:
        """Takes the request back from a frozen replica, if it can still go to another."""
        if self._answer.status is not None or self._offer.body.is_dropped:
            return
        if not self._is_confirmed:
            self._end(OfferOutcome.AWAY)
        elif even_if_taken and self._offer.body.size <= _MOVABLE_BYTES:
            self._end(OfferOutcome.FAILED)

    def on_continue(self) -> None:
        self._is_confirmed = True
        self._take()
        self._free_body_if_possible()

    def on_sent(self) -> None:
        self._is_sent = True
        self._free_body_if_possible()

    def on_head(self, head: Head) -> None:
        if head.status == 503 and (why := head.by_name.get(_DECLINED)):
            self._end(OfferOutcome.FULL if why == _FULL else OfferOutcome.AWAY)
        elif head.status == 401 and self._offer.has_our_key:
            self._end(OfferOutcome.AWAY)  # the two pods have different versions of the key's Secret
        elif head.status == 503 and self._may_resend(head):
            self._end(OfferOutcome.FAILED)
        else:
            self._head, self._is_confirmed = head, True
            self._take(wants_body=head.status < 300)
            self._free_body_if_possible()

    def on_first_piece(self, piece: bytes) -> None:
        if self._begin_answer():
            self._connection.on_piece = self._answer.write
            self._answer.write(piece)

    def on_end(self, whole: bool, last_piece: bytes) -> None:
        if self._answer.status is not None or (whole and self._begin_answer()):
            self._answer.end(whole, last_piece)
            self._end(OfferOutcome.ANSWERED)
        elif self._is_taken:
            self._end(OfferOutcome.FAILED)
        else:
            self._end(OfferOutcome.STALE if self._connection.is_reused else OfferOutcome.AWAY)

    def _may_resend(self, head: Head) -> bool:
        return not self._offer.is_last and _REFUSED not in head.by_name and self._offer.body.keep()

    def _stop_waiting(self) -> None:
        if not self._is_confirmed:
            self._on_silence()
            self._take()

    def _take(self, wants_body: bool = True) -> None:
        if not self._is_taken and not self._is_over:
            self._is_taken = True
            self._on_taken()
            if wants_body:
                self._send_body()

    def _send_offer(self) -> None:
        offer = self._offer
        is_small = self._is_sending = self._is_sent = offer.body.size <= SMALL_BYTES
        body = b"".join(offer.body.slices(offer.span, offer.replacement)) if is_small else b""
        self._connection.begin(self, offer.head + body, is_whole=is_small)
        if not offer.expects_continue:
            self._send_body()

    def _send_body(self) -> None:
        if not self._is_sending:
            self._is_sending = True
            offer = self._offer
            self._connection.send(offer.body.slices(offer.span, offer.replacement))

    def _free_body_if_possible(self) -> None:
        """Once the body is sent, frees it if the answer has begun.

        Otherwise it lets the body be dropped, if the replica has confirmed that it took the
        request.
        """
        if self._is_sending and not self._is_sent:
            return
        if self._answer.status is not None:
            self._offer.body.release()
        elif self._is_confirmed:
            self._offer.body.allow_drop()

    def _begin_answer(self) -> bool:
        if not (self._head and self._answer.begin(self._head, self._connection.transport)):
            self._end(OfferOutcome.ANSWERED)
            return False
        self._free_body_if_possible()
        return True

    def _end(self, outcome: OfferOutcome) -> None:
        if not self._is_over:
            self._is_over = True
            self._offer.body.keep()
            self._connection.finish()
            if not self._outcome.done():
                self._outcome.set_result(outcome)
