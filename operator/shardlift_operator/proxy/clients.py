"""Accepts the clients' connections, limits their number and buffers, and drains them at shutdown.

aiohttp parses the requests. The private names that are used here were tried on aiohttp 3.14.
"""

import asyncio
import contextlib
import logging
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, cast

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.http import HttpProcessingError
from aiohttp.http_exceptions import LineTooLong

from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.proxy.refusal import Refusal, headers_too_large
from shardlift_operator.proxy.wire import HEAD_BYTES, bound_writes

STALLED_SECONDS = 300
_RECEIVE_BYTES = 64 << 10
"""The socket's receive buffer, which the kernel doubles.

It bounds one read, and so the memory that a body can take while it waits unread.
"""
UNREAD_BYTES = 16 << 10
_PIPELINED = 4
EVICTABLE_SECONDS, EVICTABLE_STALL_SECONDS = 2, 10

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]
log = logging.getLogger("shardlift.proxy")


class ClientConnection(web.RequestHandler):
    """One client's connection. While the client does not read, its replica is not read either."""

    def __init__(self, clients: "ClientServer") -> None:
        super().__init__(
            clients,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            read_bufsize=UNREAD_BYTES,
            max_line_size=HEAD_BYTES,
            max_field_size=HEAD_BYTES,
        )
        # Further pipelined requests stay in the socket until these are answered.
        self._max_msg_queue_size, self._msg_queue_resume_size = _PIPELINED, _PIPELINED // 2
        self.clients = clients
        self._source: asyncio.Transport | None = None
        self._stall: asyncio.TimerHandle | None = None
        self._newest_body: StreamReader = EMPTY_PAYLOAD
        self._head_bytes = 0
        self.has_read_answers = asyncio.Event()
        """Clear while the client is behind with its reading."""
        self.has_read_answers.set()

    def follow(self, source: asyncio.Transport | None) -> None:
        """Sets the replica's transport that is paused while this client is behind with reading."""
        if self._source and self._stall and not self._source.is_closing():
            self._source.resume_reading()  # the connection may go on to serve another request
        self._source = source
        if source and self._stall:
            source.pause_reading()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        bound_writes(cast(asyncio.Transport, transport), STALLED_SECONDS)
        if not self.clients.admit(self):
            self._refuse(503, "too_many_connections", "The proxy has no connection to spare.")

    def data_received(self, data: bytes) -> None:
        in_head, heads = self._newest_body.is_eof(), self._request_count
        super().data_received(data)
        if self._request_count != heads:
            self._head_bytes, self._newest_body = 0, self._messages[-1][1]
        elif in_head:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES:
                self.abort()

    def pause_writing(self) -> None:
        super().pause_writing()
        self.has_read_answers.clear()
        self.clients.stalled_since[self] = time.monotonic()
        self._stall = asyncio.get_running_loop().call_later(STALLED_SECONDS, self.abort)
        if self._source:
            self._source.pause_reading()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.clients.stalled_since.pop(self, None)
        self.has_read_answers.set()
        if self._stall:
            self._stall.cancel()
            self._stall = None
        if self._source:
            self._source.resume_reading()

    def connection_lost(self, exc: BaseException | None) -> None:
        self.clients.forget(self)
        if self._stall:
            self._stall.cancel()
        if self._source:
            self._source.abort()
            self._source = None
        super().connection_lost(exc)

    def abort(self) -> None:
        if self.transport:
            self.transport.abort()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        if not isinstance(exc, LineTooLong):
            return super().handle_error(request, status, exc, message)
        response = headers_too_large().response()
        response.force_close()
        return response

    def log_exception(self, *args: Any, **options: Any) -> None:
        """Logs a failure, except a parser's, which may quote a prompt or a key from the client."""
        error = options.get("exc_info")
        if not isinstance(error, HttpProcessingError | web.RequestPayloadError):
            log.error("a request failed in the proxy", exc_info=error)

    def _refuse(self, status: int, code: str, message: str) -> None:
        response = Refusal(status, code, f"{message} Try again soon.").response()
        body = response.text or ""
        headers = {**response.headers, "Content-Length": len(body), "Connection": "close"}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        if self.transport:
            self.transport.write(
                f"HTTP/1.1 {status} {response.reason}\r\n{lines}\r\n{body}".encode()
            )
        self.force_close()


class ConnectionLimit:
    """The limit on the connections of all of a proxy's ports together.

    While there are several ports, each may take half of what the others leave free. So the clients
    of one model cannot keep those of another from connecting.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self.connections = 0
        self.ports: set[ClientServer] = set()

    def allows(self, own: int) -> bool:
        """Whether a port that has `own` connections may accept another."""
        free = self._most - self.connections
        return own == 0 or free > (own if len(self.ports) > 1 else 0)


class ClientServer(web.Server):
    """The HTTP server on one of the clients' ports."""

    def __init__(self, task: ProxyTask, handler: Handler, limit: ConnectionLimit) -> None:
        super().__init__(self._handle, handler_cancellation=True)
        self.keeps_connections = task.keeps_connections
        self._task = task
        self._handler = handler
        self._limit = limit
        self._open: set[ClientConnection] = set()
        self._idle_since: dict[ClientConnection, float] = {}
        self.stalled_since: dict[ClientConnection, float] = {}
        """The clients that do not read their answers, and when each stopped."""

    def __call__(self) -> ClientConnection:
        return ClientConnection(self)

    def admit(self, client: ClientConnection) -> bool:
        """Registers a new connection. False if the limit is reached and none can be evicted.

        At the limit, one of this port's connections makes way, or else those of fuller ports.
        """
        own = len(self._open)
        if not self._limit.allows(own) and not self._evict():
            fuller = [port for port in self._limit.ports if len(port._open) > own]
            for port in sorted(fuller, key=lambda port: -len(port._open)):
                while not self._limit.allows(own) and len(port._open) > own and port._evict():
                    pass
            if not self._limit.allows(own):
                return False
        self._open.add(client)
        self._limit.connections += 1
        self._idle_since[client] = time.monotonic()
        return True

    def _evict(self) -> bool:
        """Closes the longest idle connection, or else the longest stalled one. False if neither."""
        idle = _oldest(self._idle_since, EVICTABLE_SECONDS)
        if (oldest := idle or _oldest(self.stalled_since, EVICTABLE_STALL_SECONDS)) is None:
            return False
        self.forget(oldest)
        oldest.abort()
        return True

    def forget(self, client: ClientConnection) -> None:
        self._limit.connections -= client in self._open
        self._open.discard(client)
        self.stalled_since.pop(client, None)
        self._idle_since.pop(client, None)

    @contextlib.asynccontextmanager
    async def listening(self, port: int) -> AsyncIterator[None]:
        """Listens during the block. On exit, queued and running requests get time to finish."""
        listener = await asyncio.get_running_loop().create_server(
            self, self._task.host, port, backlog=4096, start_serving=False
        )
        for listening in listener.sockets:
            listening.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
        await listener.start_serving()
        self._limit.ports.add(self)
        try:
            yield
            self.keeps_connections = False
            await asyncio.sleep(self._task.unroute_seconds)
            listener.close()
            await self._drain(time.monotonic() + self._task.drain_seconds)
        finally:
            self._limit.ports.discard(self)
            listener.close()
            for client in list(self._open):
                client.abort()

    async def _drain(self, deadline: float) -> None:
        while self._open and (now := time.monotonic()) < deadline:
            for client, since in list(self._idle_since.items()):
                # An answer that began before SIGTERM had no `Connection: close`, so its connection
                # is closed from here.
                if now - since >= self._task.unroute_seconds:
                    client.force_close()
            await asyncio.sleep(0.05)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        client = cast(ClientConnection, request.protocol)
        self._idle_since.pop(client, None)
        try:
            await client.has_read_answers.wait()  # or answers to pipelined requests would pile up
            response = await self._handler(request)
        finally:
            if client in self._open:
                self._idle_since[client] = time.monotonic()
        if not self.keeps_connections:
            response.force_close()
        return response


def _oldest(since: dict[ClientConnection, float], least_seconds: float) -> ClientConnection | None:
    """Returns the first client in `since`, if it has been there for `least_seconds`."""
    client, at = next(iter(since.items()), (None, 0.0))
    return client if time.monotonic() - at >= least_seconds else None
