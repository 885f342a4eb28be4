"""A replica's answer on its way to the client, written straight to the client's socket."""

import asyncio
import socket
import struct
import time
from typing import cast

from aiohttp import HttpVersion11, web

from shardlift.contract.door import USAGE_HEADER
from shardlift_operator.proxy.clients import Client
from shardlift_operator.proxy.upstream import Head
from shardlift_operator.proxy.usage import TokenCount
from shardlift_operator.proxy.wire import end_to_end

_USAGE_HEADER = USAGE_HEADER.encode()
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Written(web.StreamResponse):
    """Tells aiohttp that nothing is left for it to send."""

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


class Answer:
    tokens: TokenCount
    _transport: asyncio.Transport

    def __init__(self, request: web.BaseRequest) -> None:
        self.status: int | None = None
        """None until the first byte has gone to the client."""
        self.began = 0.0
        self.is_cut = False
        self.is_inference = request.method == "POST"
        self._request = request
        self._head = b""
        self._client = cast(Client, request.protocol)
        self._is_chunked = self._ends_by_closing = self._keep_alive = False

    def begin(self, head: Head, source: asyncio.Transport) -> bool:
        """False if the client has gone."""
        request, transport = self._request, self._client.transport
        if transport is None:
            return False
        self._transport, self.status, self.began = transport, head.status, time.monotonic()
        has_note = _USAGE_HEADER in head.by_name
        is_stream = head.by_name.get(b"content-type", b"").startswith(b"text/event-stream")
        self.tokens = TokenCount(is_stream, has_note)
        framing = self._frame(head, None if has_note else head.by_name.get(b"content-length"))
        self._keep_alive = (
            request.keep_alive
            and request.version == HttpVersion11
            and self._client.clients.keeps_connections
        )
        if not self._keep_alive:
            framing += b"Connection: close\r\n"
        headers = end_to_end(head.headers) + framing
        self._client.follow(source)
        self._head = b"HTTP/1.1 %d %b\r\n%b\r\n" % (head.status, head.reason, headers)
        return True

    def write(self, piece: bytes, ending: bytes = b"") -> None:
        """In one call to the kernel, which is most of the cost."""
        if (piece := self.tokens.read(piece)) and self._is_chunked:
            piece = b"%x\r\n%b\r\n" % (len(piece), piece)
        self._transport.write(self._head + piece + ending)
        self._head = b""

    def end(self, whole: bool, last_piece: bytes) -> None:
        self._client.follow(None)
        if self._client.transport is None:
            return
        if whole:
            self.write(last_piece, b"0\r\n\r\n" if self._is_chunked else b"")
            return
        self.is_cut, self._keep_alive = True, False
        if self._ends_by_closing:  # a cut stream must not look like a whole one
            connection = self._transport.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self._transport.abort()

    def response(self) -> web.StreamResponse:
        return Written(self._keep_alive)

    def _frame(self, head: Head, length: bytes | None) -> bytes:
        if length is not None:
            return b"Content-Length: %b\r\n" % length
        if self._request.method == "HEAD" or head.status in (204, 304):
            return b""
        self._is_chunked = self._request.version == HttpVersion11
        self._ends_by_closing = not self._is_chunked
        return b"Transfer-Encoding: chunked\r\n" if self._is_chunked else b""
