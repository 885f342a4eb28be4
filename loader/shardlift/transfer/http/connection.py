"""Keep-alive HTTP/1.1 connections that receive a body straight into the caller's memory."""

import os
import random
import re
import socket
import threading
import time
from dataclasses import dataclass

from shardlift.transfer.http.plain_socket import PlainSocket
from shardlift.transfer.http.proxies import Proxy
from shardlift.transfer.http.tls import TlsSocket, start_proxy_tls, start_tls
from shardlift.transfer.streams import Interrupted

_MAX_HEAD_BYTES = 64 << 10
_IDLE_SECONDS = 5.0
_STATUS_LINE = re.compile(r"HTTP/1\.[01] ([0-9]{3})\b")


@dataclass(frozen=True)
class Origin:
    """A server and the way to reach it. Requests to equal origins can share a connection."""

    host: str
    port: int
    secure: bool
    ca_bundle: str | None
    proxy: Proxy | None


class StoreConnection:
    """One connection to an origin: direct or through a forward proxy, with or without TLS."""

    def __init__(self, origin: Origin, timeout: float) -> None:
        self.origin = origin
        self._early = memoryview(b"")  # the start of a body, received along with its head
        proxy = origin.proxy
        first_hop = proxy or origin
        link = _dial(first_hop.host, first_hop.port, timeout)
        self._socket: PlainSocket | TlsSocket = PlainSocket(link)
        try:
            if proxy and proxy.secure:
                self._socket = start_proxy_tls(link, proxy.host, origin.ca_bundle, timeout)
            if origin.secure:
                if proxy:
                    self._tunnel(proxy, timeout)
                carrier = self._socket if isinstance(self._socket, TlsSocket) else link
                self._socket = start_tls(carrier, origin.host, origin.ca_bundle, timeout)
        except BaseException:
            self.close()
            raise

    def request(self, head: bytes, timeout: float) -> tuple[int, dict[str, str]]:
        """Sends a request, and returns the response's status and headers, with lower-case names."""
        self._socket.send(head)
        data, buffer, deadline = b"", memoryview(bytearray(4096)), time.monotonic() + timeout
        while b"\r\n\r\n" not in data:
            if len(data) > _MAX_HEAD_BYTES:
                raise ConnectionError("its answer is not HTTP")
            if time.monotonic() > deadline:
                raise TimeoutError
            data += buffer[: self._socket.receive(buffer)]
        answer, _, early = data.partition(b"\r\n\r\n")
        self._early = memoryview(early)
        first, *lines = answer.decode("latin-1").split("\r\n")
        if not (status := _STATUS_LINE.match(first)):
            raise ConnectionError("its answer is not HTTP")
        fields = (line.partition(":") for line in lines)
        return int(status[1]), {name.lower(): value.strip() for name, _, value in fields}

    def read_into(self, view: memoryview) -> int:
        """Reads some of the response's body into `view`. Returns the count, which may be 0."""
        early = min(len(self._early), len(view))
        if early:
            view[:early], self._early = self._early[:early], self._early[early:]
            if early == len(view):
                return early
        try:
            return early + self._socket.receive(view[early:], fill=True)
        except OSError as error:
            raise Interrupted(_cause(error)) from None

    def close(self) -> None:
        self._socket.close()

    def _tunnel(self, proxy: Proxy, timeout: float) -> None:
        host = f"[{self.origin.host}]" if ":" in self.origin.host else self.origin.host
        target = f"{host}:{self.origin.port}"
        headers = {"Host": target, **proxy.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        status, _ = self.request(f"CONNECT {target} HTTP/1.1\r\n{lines}\r\n".encode(), timeout)
        if status != 200:
            raise ConnectionError(f"the proxy answers {status}")


class ConnectionPool:
    """Keeps idle connections for a few seconds, for reuse. A forked child starts with none."""

    _sweeper: threading.Timer | None

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def request(
        self, origin: Origin, head: bytes, timeout: float
    ) -> tuple[StoreConnection, int, dict[str, str]]:
        """Sends a request, and returns the connection used, the status and the headers."""
        while True:
            connection = kept = self._take(origin)
            try:
                connection = kept or StoreConnection(origin, timeout)
                return connection, *connection.request(head, timeout)
            except OSError as error:
                if connection:
                    connection.close()
                # A server may close an idle connection at any time, so try another connection.
                if not kept or isinstance(error, TimeoutError):
                    raise Interrupted(_cause(error)) from None

    def keep(self, connection: StoreConnection) -> None:
        """Puts a connection back in the pool, once its response has been read to the end."""
        with self._lock:
            self._idle.append((time.monotonic(), connection))
            self._schedule_sweep()

    def _take(self, origin: Origin) -> StoreConnection | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][1].origin == origin:
                    return self._idle.pop(index)[1]
        return None

    def _schedule_sweep(self) -> None:
        if self._idle and not self._sweeper:
            self._sweeper = threading.Timer(_IDLE_SECONDS, self._sweep)
            self._sweeper.daemon = True
            self._sweeper.start()

    def _sweep(self) -> None:
        with self._lock:
            while self._idle and self._idle[0][0] < time.monotonic() - _IDLE_SECONDS:
                self._idle.pop(0)[1].close()
            self._sweeper = None
            self._schedule_sweep()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[float, StoreConnection]] = []
        self._sweeper = None


connections = ConnectionPool()


def _dial(host: str, port: int, timeout: float) -> socket.socket:
    """Connects to a random one of the host's addresses: S3 spreads its bandwidth over them."""
    addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    preferred = addresses[0][0]
    addresses.sort(key=lambda address: (address[0] != preferred, random.random()))
    failure = OSError("the name has no address")
    for *_, address in addresses[:1] + addresses[1:][-2:]:
        try:
            link = socket.create_connection((str(address[0]), port), timeout)
        except OSError as error:
            failure = error
        else:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link
    raise failure


def _cause(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "it does not answer in time"
    return error.strerror.lower() if error.strerror else str(error)
