"""Reads a request's body into memory, and keeps it for as long as it may have to be resent."""

import asyncio
import mmap
import time
from collections.abc import Callable, Iterator

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from shardlift_operator.proxy.body_info import BodySpan, Buffer
from shardlift_operator.proxy.buffer_budget import SMALL_BYTES, BufferBudget, BufferReservation
from shardlift_operator.proxy.clients import UNREAD_BYTES
from shardlift_operator.proxy.refusal import Refusal

STALLED_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 16 << 10
_SLICE_BYTES = 64 << 10
_STEP_BYTES = 64 << 10
"""A body reserves this many bytes beyond those received, or a quarter more if that is larger."""


class RequestBody:
    """A request's body in memory, charged to the buffer budget.

    A large body has its own mmap, so that all of its memory returns to the system when it is freed.
    """

    def __init__(self, budget: BufferBudget, reservation: BufferReservation) -> None:
        self.data: Buffer = b""
        self.size = 0
        self._budget = budget
        self._reservation = reservation
        self._dropped = False

    async def read(
        self, request: web.BaseRequest, limit: int, count_unread: Callable[[int], None]
    ) -> None:
        """Reads the whole body. Raises a Refusal if it is over `limit`, malformed or too slow.

        `count_unread` is called with +1 and -1 around each wait for the buffer budget.
        """
        length = request.content_length
        _check_size(length or 0, limit)
        if not request.body_exists:
            return
        _send_continue(request)
        loop = asyncio.get_running_loop()
        # One byte past the limit shows that a body of unknown length is too large.
        most = limit + 1 if length is None else length
        deadline = loop.time() + STALLED_SECONDS
        # The first bytes are read before they are charged, just as the socket's buffer is not
        # charged.
        allowed = min(SMALL_BYTES + 1, most)
        while not request.content.at_eof():
            if self.size == allowed:
                allowed = min(most, self.size + max(_STEP_BYTES, self.size // 4))
                deadline += await self._charge(allowed, most, count_unread)
                self._enlarge(allowed)
            self._append(piece := await _next_piece(request, allowed - self.size, deadline))
            earned = len(piece) / _SLOWEST_BYTES_A_SECOND
            deadline = min(deadline + earned, loop.time() + STALLED_SECONDS)
            _check_size(self.size, limit)
        if self.size > self._reservation.bytes:
            await self._charge(self.size, self.size, count_unread)
        self._budget.settle(self._reservation, self.size)

    def slices(self, span: BodySpan, replacement: bytes) -> Iterator[bytes]:
        """Yields the body in pieces, with `replacement` in place of `span`."""
        yield from self._between(0, span.start)
        if replacement:
            yield replacement
        yield from self._between(span.end, self.size)

    def allow_drop(self) -> None:
        """Lets the body be dropped if the buffer budget runs short, once a replica has it."""
        self._budget.allow_drop(self._reservation, self._drop)

    def keep(self) -> bool:
        """Keeps the body even if the buffer budget runs short. False if it was already dropped."""
        self._budget.keep(self._reservation)
        return not self._dropped

    @property
    def is_dropped(self) -> bool:
        return self._dropped

    def release(self) -> None:
        self._drop()
        self._budget.settle(self._reservation, 0)

    def _between(self, start: int, end: int) -> Iterator[bytes]:
        for at in range(start, end, _SLICE_BYTES):
            yield self.data[at : min(at + _SLICE_BYTES, end)]

    async def _charge(self, size: int, most: int, count_unread: Callable[[int], None]) -> float:
        """Grows the reservation to `size`, and returns the seconds that it waited for the budget.

        That wait must not count against the client's upload deadline.
        """
        if self._budget.try_grow(self._reservation, size, most):
            return 0
        began = time.monotonic()
        count_unread(+1)
        try:
            await self._budget.wait_to_grow(self._reservation, size, most)
        finally:
            count_unread(-1)
        return time.monotonic() - began

    def _enlarge(self, size: int) -> None:
        if isinstance(self.data, bytes):
            so_far, self.data = self.data, mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            self.data.write(so_far)
        else:
            self.data.resize(size)

    def _append(self, piece: bytes) -> None:
        self.size += len(piece)
        if isinstance(self.data, bytes):
            self.data += piece
        else:
            self.data.write(piece)

    def _drop(self) -> None:
        self.data, self._dropped = b"", True


def _send_continue(request: web.BaseRequest) -> None:
    """Sends `100 Continue` to a client that waits for it before sending its body."""
    expects = request.headers.get("Expect", "").lower() == "100-continue"
    if expects and request.version == HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def _next_piece(request: web.BaseRequest, most: int, deadline: float) -> bytes:
    try:
        if piece := request.content.read_nowait(most):
            return piece
        async with asyncio.timeout_at(deadline):
            # aiohttp would buffer twice what is asked for, which no reservation covers.
            return await request.content.read(min(most, UNREAD_BYTES))
    except TimeoutError:
        raise Refusal(
            408, "request_timeout", "The request's body stopped coming. Send it again."
        ) from None
    except (HttpProcessingError, web.RequestPayloadError):
        raise Refusal(400, "invalid_body", "The request's chunks are malformed.") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(
            413,
            "request_too_large",
            f"The request is over {limit} bytes, the most that can be held for a replica. Send "
            "less, or pass media by URL.",
        )
