"""Writes a replica's answer straight to the client's socket, bypassing aiohttp's responses."""

import asyncio
import socket
import struct
import time
from collections.abc import Callable, Mapping
from typing import cast

from aiohttp import HttpVersion11, web

from shardlift.contract.admission import TOKENS_HEADER, TOKENS_LATER, USAGE_HEADER
from shardlift_operator.proxy import held_stream
from shardlift_operator.proxy.clients import ClientConnection
from shardlift_operator.proxy.upstream import Head
from shardlift_operator.proxy.usage import TokenCount
from shardlift_operator.proxy.wire import end_to_end

_USAGE_HEADER, _TOKENS_HEADER = USAGE_HEADER.encode(), TOKENS_HEADER.encode()
_LATER = TOKENS_LATER.encode()
_LAST_CHUNK = b"0\r\n\r\n"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class _AlreadyWritten(web.StreamResponse):
    """A response that aiohttp does not send, since the answer has already been written."""

    def __init__(self, keep_alive: bool) -> None:
        super().__init__()
        self._stays_open = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._stays_open

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        pass


class AnswerWriter:
    """Passes a replica's answer on to one client, and counts its tokens on the way.

    While no replica has begun to answer, it can also hold a stream open (see `held_stream`).
    """

    _transport: asyncio.Transport

    def __init__(
        self, request: web.BaseRequest, cors: Mapping[str, str] | None, is_for_gateway: bool
    ) -> None:
        """`cors` replaces the replica's CORS headers, unless it is None.

        `is_for_gateway` means that the client is a gateway in front of this proxy, which is given
        the token counts too.
        """
        self.status: int | None = None
        """The replica's HTTP status. None until the first byte of its answer goes to the client."""
        self.began = 0.0
        self.is_cut = self.is_held = False
        self.is_for_gateway = is_for_gateway
        self.tokens = TokenCount(is_stream=False, has_suffix=False)
        self.on_first_piece: Callable[[bytes], None] | None = None
        self._request = request
        self._cors = cors
        self._head = b""
        self._client = cast(ClientConnection, request.protocol)
        self._is_chunked = self._ends_by_closing = self._keep_alive = False
        self._is_whole = self._counts_come_later = False
        self._next_comment: asyncio.TimerHandle | None = None
        self._error_body: bytearray | None = None

    @property
    def lacks_tokens(self) -> bool:
        """Whether the engine may have done work that the answer has not accounted for."""
        return self._counts_come_later or not (self._is_whole or self.tokens.is_final)

    def hold_open(self, waited_seconds: float) -> None:
        """Keeps a stream's connection from falling silent until the replica's answer begins."""
        if self._request.version == HttpVersion11 and not self.is_for_gateway:
            self._comment_after(held_stream.SILENT_SECONDS - waited_seconds)

    def stop_holding(self) -> None:
        """Stops the keep-alive comments that `hold_open` scheduled."""
        if self._next_comment:
            self._next_comment.cancel()

    def begin(self, head: Head, source: asyncio.Transport) -> bool:
        """Prepares to pass on the answer that comes from `source`. False if the client has gone."""
        self.stop_holding()
        if (transport := self._client.transport) is None:
            return False
        self._transport, self.status, self.began = transport, head.status, time.monotonic()
        has_suffix = _USAGE_HEADER in head.by_name
        is_stream = head.by_name.get(b"content-type", b"").startswith(b"text/event-stream")
        self._start_count(head, is_stream, has_suffix)
        self._client.follow(source)
        if not self.is_held:
            self._head = self._passed_head(head, has_suffix)
        elif head.status >= 300 or not is_stream:
            self._error_body = bytearray()
        return True

    def write(self, piece: bytes, ending: bytes = b"") -> None:
        """Sends a piece of the body, with the head if that is still unsent, and then `ending`.

        All go in one write, since the system call is the largest cost.
        """
        if self.on_first_piece:
            self.on_first_piece(piece)
            self.on_first_piece = None
        for_client = self.tokens.read(piece)
        if self._error_body is not None:
            self._error_body += piece[: held_stream.ERROR_BYTES - len(self._error_body)]
            return
        if not self.is_for_gateway:
            piece = for_client
        if piece and self._is_chunked:
            piece = b"%x\r\n%b\r\n" % (len(piece), piece)
        self._transport.write(self._head + piece + ending)
        self._head = b""

    def end(self, whole: bool, last_piece: bytes) -> None:
        """Finishes the answer. If it is not `whole`, the client sees a broken connection."""
        self._client.follow(None)
        if self._client.transport is None:
            return
        if whole:
            self._is_whole = True
            self.write(last_piece, _LAST_CHUNK if self._is_chunked else b"")
            if self._error_body is not None and self.status:
                self.fail(held_stream.engine_error(self.status, bytes(self._error_body)))
            return
        self.is_cut, self._keep_alive = True, False
        if self._ends_by_closing:  # a cut stream must not look like a whole one
            connection = self._transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self._transport.abort()

    def fail(self, error: object) -> None:
        """Ends a held stream with an error event."""
        self._send_own(held_stream.error_event(error), ending=_LAST_CHUNK)

    def response(self) -> web.StreamResponse:
        """Returns the placeholder that aiohttp's handler must return for a written answer."""
        return _AlreadyWritten(self._keep_alive)

    def _start_count(self, head: Head, is_stream: bool, has_suffix: bool) -> None:
        self.tokens = TokenCount(is_stream, has_suffix)
        if (counts := head.by_name.get(_TOKENS_HEADER)) == _LATER:
            self._counts_come_later = True
        elif counts:
            self.tokens.give(counts)
        elif metadata := head.by_name.get(b"metadata"):  # holds the usage of raw-byte embeddings
            self.tokens.read(metadata)

    def _comment_after(self, seconds: float) -> None:
        self._next_comment = asyncio.get_running_loop().call_later(seconds, self._comment)

    def _comment(self) -> None:
        head = b"" if self.is_held else held_stream.HEAD + self._own_headers(self._frame(200, None))
        self.is_held = True
        self._send_own(held_stream.COMMENT, head=head)
        self._comment_after(held_stream.COMMENT_SECONDS)

    def _send_own(self, event: bytes, head: bytes = b"", ending: bytes = b"") -> None:
        """Sends an event that the proxy wrote itself, as one HTTP chunk."""
        if (transport := self._client.transport) and not transport.is_closing():
            transport.write(b"%b%x\r\n%b\r\n%b" % (head, len(event), event, ending))

    def _passed_head(self, head: Head, has_suffix: bool) -> bytes:
        """Returns the replica's status line and headers as the client should get them."""
        without = () if self._cors is None else (b"access-control-",)
        lines = end_to_end(head.headers, without=without)
        if self.is_for_gateway:
            names = (name for name in (_USAGE_HEADER, _TOKENS_HEADER) if name in head.by_name)
            lines += b"".join([b"%b: %b\r\n" % (name, head.by_name[name]) for name in names])
        length = None if has_suffix else head.by_name.get(b"content-length")
        own = self._own_headers(self._frame(head.status, length))
        return b"HTTP/1.1 %d %b\r\n%b%b" % (head.status, head.reason, lines, own)

    def _own_headers(self, framing: bytes) -> bytes:
        """Returns the headers that the proxy adds, and the blank line after them."""
        self._keep_alive = (
            self._request.keep_alive
            and self._request.version == HttpVersion11
            and self._client.clients.keeps_connections
        )
        lines = [f"{name}: {value}\r\n".encode() for name, value in (self._cors or {}).items()]
        closing = b"" if self._keep_alive else b"Connection: close\r\n"
        return b"".join([*lines, framing, closing, b"\r\n"])

    def _frame(self, status: int, length: bytes | None) -> bytes:
        """Chooses how the end of the body is marked, and returns the header for that, if any."""
        if length is not None:
            return b"Content-Length: %b\r\n" % length
        if self._request.method == "HEAD" or status in (204, 304):
            return b""
        self._is_chunked = self._request.version == HttpVersion11
        self._ends_by_closing = not self._is_chunked
        return b"Transfer-Encoding: chunked\r\n" if self._is_chunked else b""
