"""A request's body, from the client's socket until no replica can need it again."""

import asyncio
import mmap
from collections.abc import Callable, Iterator

from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from shardlift_operator.proxy.refusal import Refusal
from shardlift_operator.proxy.room import SMALL_BYTES, Claim, Room
from shardlift_operator.proxy.scanning import Buffer, Span

STALLED_SECONDS = 30
_SLOWEST_BYTES_A_SECOND = 16 << 10
_SLICE_BYTES = 64 << 10


class Body:
    """A large one is in a mapping of its own, which the system gets back whole."""

    def __init__(self, room: Room, claim: Claim) -> None:
        self.data: Buffer = b""
        self.size = 0
        self._room = room
        self._claim = claim
        self._dropped = False

    async def read(
        self, request: web.BaseRequest, limit: int, count_unread: Callable[[int], None]
    ) -> None:
        length = request.content_length
        _check_size(length or 0, limit)
        if not request.body_exists:
            return
        await self._reserve(min(SMALL_BYTES, limit) if length is None else length, count_unread)
        _invite(request)
        loop = asyncio.get_running_loop()
        began = loop.time()
        while not request.content.at_eof():
            earned = began + self.size / _SLOWEST_BYTES_A_SECOND
            piece = await _next_piece(request, min(earned, loop.time()) + STALLED_SECONDS)
            _check_size(self.size + len(piece), limit)
            if self.size + len(piece) > self._claim.bytes:  # its length was not declared
                await self._reserve(limit, count_unread)
                began = loop.time()
            self._append(piece)
        self._room.shrink(self._claim, self.size)

    def slices(self, span: Span, replacement: bytes) -> Iterator[bytes]:
        """The body, with `replacement` in place of `span`."""
        yield from self._between(0, span.start)
        if replacement:
            yield replacement
        yield from self._between(span.end, self.size)

    def offer_up(self) -> None:
        """A replica has it, so it may be dropped if memory is short."""
        self._room.offer_up(self._claim, self._drop)

    def keep(self) -> bool:
        """Take `offer_up` back. False if that is too late."""
        self._room.keep(self._claim)
        return not self._dropped

    def release(self) -> None:
        self._drop()
        self._room.shrink(self._claim, 0)

    def _between(self, start: int, end: int) -> Iterator[bytes]:
        for at in range(start, end, _SLICE_BYTES):
            yield self.data[at : min(at + _SLICE_BYTES, end)]

    async def _reserve(self, size: int, count_unread: Callable[[int], None]) -> None:
        if not self._room.try_reserve(self._claim, size):
            count_unread(+1)
            try:
                await self._room.wait_for_bytes(self._claim)
            finally:
                count_unread(-1)
        if size > SMALL_BYTES:
            so_far, self.data = self.data, mmap.mmap(-1, size, mmap.MAP_PRIVATE)
            self.data.write(so_far)

    def _append(self, piece: bytes) -> None:
        self.size += len(piece)
        if isinstance(self.data, bytes):
            self.data += piece
        else:
            self.data.write(piece)

    def _drop(self) -> None:
        self.data, self._dropped = b"", True


def _invite(request: web.BaseRequest) -> None:
    expects = request.headers.get("Expect", "").lower() == "100-continue"
    if expects and request.version == HttpVersion11 and request.transport:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


async def _next_piece(request: web.BaseRequest, deadline: float) -> bytes:
    try:
        if piece := request.content.read_nowait():
            return piece
        async with asyncio.timeout_at(deadline):
            return await request.content.readany()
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
