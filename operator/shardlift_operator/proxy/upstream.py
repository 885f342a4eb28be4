"""The proxy's HTTP connections to replicas.

Every token passes through `UpstreamConnection.data_received`, so it hands the bytes on in the same
call, with no task, queue or future between the two sockets.
"""

import asyncio
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol, cast

import httptools

from shardlift_operator.proxy.wire import HEAD_BYTES, Headers, bound_writes, delay_acknowledgements

CONNECT_SECONDS = 0.5
"""The connect timeout. With no endpoints, some Services drop packets rather than refuse them."""
_IDLE_SECONDS = 4
"""How long an idle connection is kept. vLLM closes one after 5 s."""
_SILENCE_SECONDS = 30
_RECEIVE_BYTES = 48 << 10
_PIECES_A_RENEWAL = 16


@dataclass(frozen=True, slots=True)
class Head:
    """The status line and headers of a replica's response."""

    status: int
    reason: bytes
    headers: Headers
    by_name: dict[bytes, bytes]
    """The same headers, by their names in lower case."""


class Listener(Protocol):
    """Receives the events of one request on an UpstreamConnection."""

    def on_continue(self) -> None: ...
    def on_sent(self) -> None: ...
    def on_head(self, head: Head) -> None: ...
    def on_first_piece(self, piece: bytes) -> None: ...
    def on_end(self, whole: bool, last_piece: bytes) -> None: ...


def _discard(piece: bytes) -> None:
    pass


class UpstreamConnection(asyncio.Protocol):
    """One HTTP/1.1 connection to a replica, which carries one request at a time.

    httptools calls `on_status`, `on_header`, `on_body` and the two `on_..._complete` methods.
    """

    transport: asyncio.Transport

    def __init__(self, pool: "UpstreamPool") -> None:
        self.is_reused = False
        self.on_piece: Callable[[bytes], None] = _discard
        self._pool = pool
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self._parser = httptools.HttpResponseParser(self)
        self._listener: Listener | None = None
        self._unsent: Iterator[bytes] | None = None
        self._is_paused = False
        self._reset()

    def _reset(self) -> None:
        self._reason = b""
        self._headers: list[tuple[bytes, bytes]] = []
        self._head: Head | None = None
        self._head_bytes = self._pieces_passed = 0
        self._continued = self._in_body = self._is_complete = False
        self._is_sent = self._keeps_alive = self._head_only = False

    def begin(self, listener: Listener, request: bytes, is_whole: bool) -> None:
        """Sends the start of a request. Unless `is_whole`, its body may follow with `send`."""
        self._reset()
        self._listener, self.on_piece = listener, listener.on_first_piece
        self._is_sent, self._head_only = is_whole, request.startswith(b"HEAD ")
        self.transport.write(request)

    def send(self, body: Iterator[bytes]) -> None:
        self._unsent = body
        self._pump()

    def finish(self) -> None:
        """Detaches the listener, and returns the connection to its pool if it can be reused.

        Otherwise the connection is aborted, so that a replica that is still answering sees a
        hang-up.
        """
        self._listener, self._unsent, self.on_piece = None, None, _discard
        if self._is_complete and self._is_sent and self._keeps_alive:
            self._pool.put(self)
        else:
            self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        bound_writes(self.transport, _SILENCE_SECONDS)
        self._socket = transport.get_extra_info("socket")
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._head = None
            self.transport.abort()
            return
        if not self._in_body:
            self._report_head(len(data))
        piece = b"".join(self._pieces)
        self._pieces.clear()
        if self._is_complete and self._listener:
            self._in_body = False
            self._listener.on_end(True, piece)
        elif piece:
            if not self._pieces_passed % _PIECES_A_RENEWAL:
                delay_acknowledgements(self._socket)
            self._pieces_passed += 1
            self.on_piece(piece)

    def connection_lost(self, exc: Exception | None) -> None:
        self._pool.forget(self)
        self._keeps_alive = False
        del self._parser  # breaks a reference cycle
        if self._listener:
            names = self._head.by_name if self._head else None
            framed = names is None or b"content-length" in names or b"transfer-encoding" in names
            self._listener.on_end(exc is None and not framed, b"")

    def pause_writing(self) -> None:
        self._is_paused = True

    def resume_writing(self) -> None:
        self._is_paused = False
        asyncio.get_running_loop().call_soon(self._pump)

    def on_status(self, reason: bytes) -> None:
        self._reason += reason

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._head is None:  # and not a trailer
            self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200:
            by_name = {name.lower(): value for name, value in self._headers}
            self._head = Head(status, self._reason, self._headers, by_name)
            self._is_complete = self._head_only
            self._keeps_alive = self._parser.should_keep_alive() and not self._head_only
        self._continued |= status == 100
        self._reason, self._headers = b"", []

    def on_message_complete(self) -> None:
        self._is_complete = self._head is not None

    def _report_head(self, received: int) -> None:
        self._head_bytes += received
        if not self._listener or (self._head is None and self._head_bytes > 2 * HEAD_BYTES):
            self._pool.forget(self)
            self.transport.abort()
            return
        if self._continued:
            self._continued = False
            self._listener.on_continue()
        if self._head:
            self._in_body = True
            self._listener.on_head(self._head)

    def _pump(self) -> None:
        """Writes the rest of the request's body, until the transport's buffer is full."""
        while self._unsent and not self._is_paused and not self.transport.is_closing():
            if (piece := next(self._unsent, None)) is not None:
                self.transport.write(piece)
                continue
            self._unsent, self._is_sent = None, True
            if self._listener:
                self._listener.on_sent()


class UpstreamPool:
    """Opens connections to one address, and keeps idle ones for reuse if `keeps_connections`.

    None is kept to a Service, since a Service balances connections and not requests.
    """

    def __init__(self, address: str, port: int, keeps_connections: bool) -> None:
        self.address, self.port = address, port
        self._keeps_connections = keeps_connections
        self._idle: dict[UpstreamConnection, asyncio.TimerHandle] = {}

    async def connect(self) -> UpstreamConnection:
        while self._idle:
            connection, expiry = self._idle.popitem()
            expiry.cancel()
            if not connection.transport.is_closing():
                connection.is_reused = True
                return connection
        async with asyncio.timeout(CONNECT_SECONDS):
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: UpstreamConnection(self), self.address, self.port
            )
        if connection.transport.is_closing():
            raise ConnectionResetError
        return connection

    def put(self, connection: UpstreamConnection) -> None:
        if self._keeps_connections:
            loop = asyncio.get_running_loop()
            self._idle[connection] = loop.call_later(_IDLE_SECONDS, connection.transport.close)
        else:
            connection.transport.close()

    def forget(self, connection: UpstreamConnection) -> None:
        if expiry := self._idle.pop(connection, None):
            expiry.cancel()

    def close(self) -> None:
        """Closes the idle connections, and keeps no more. Requests under way go on."""
        self._keeps_connections = False
        for connection in list(self._idle):
            connection.transport.close()
