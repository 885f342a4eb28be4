"""TLS connections that decrypt straight into the reader's memory, with few thread wake-ups."""

import contextlib
import functools
import os
import select
import socket
import ssl
import threading
import time
from collections.abc import Callable
from typing import Protocol, cast

from botocore.httpsession import get_cert_path

from shardlift.errors import ShardliftError
from shardlift.transfer.http import openssl
from shardlift.transfer.http.proxies import untrusted_proxy
from shardlift.transfer.streams import TICK_SECONDS, untrusted

_RECORD_BYTES = 16 << 10
_WAKE_BYTES = 256 << 10
_DECRYPTING_AT_ONCE = 2
"""How many threads decrypt at once with Python's `ssl`. More would only contend for the GIL."""


class TlsSession(Protocol):
    """The client's side of a TLS session on a non-blocking socket."""

    link: socket.socket

    def do_handshake(self) -> None:
        """Advances the handshake. Raises SSLWantReadError until the handshake is complete."""

    def send(self, data: bytes) -> None: ...

    def decrypt_into(self, view: memoryview) -> int:
        """Decrypts as much as has arrived and fits in `view`, and returns the count of bytes."""

    def close(self) -> None: ...


class PythonSession:
    """A TLS session in Python's `ssl`, for when OpenSSL cannot be called directly.

    Together, these sessions use two cores at most.
    """

    def __init__(
        self,
        context: ssl.SSLContext,
        semaphore: threading.Semaphore,
        link: socket.socket,
        host: str,
    ) -> None:
        secured = context.wrap_socket(link, server_hostname=host, do_handshake_on_connect=False)
        self.link: socket.socket = secured
        self._semaphore, self._secured = semaphore, secured
        # typeshed has `read` return bytes, though with a buffer it returns a count.
        self._read = cast("Callable[[int, memoryview], int]", secured.read)

    def do_handshake(self) -> None:
        self._secured.do_handshake()

    def send(self, data: bytes) -> None:
        self.link.sendall(data)

    def decrypt_into(self, view: memoryview) -> int:
        filled, size = 0, len(view)
        with self._semaphore, contextlib.suppress(ssl.SSLWantReadError):
            while filled < size and (count := self._read(_RECORD_BYTES, view[filled:])):
                filled += count
            if not filled:
                raise ConnectionResetError("the connection closed early")
        return filled

    def close(self) -> None:
        self.link.close()


class NestedSession:
    """A TLS session with the store, tunnelled inside the TLS session with a forward proxy."""

    def __init__(self, context: ssl.SSLContext, outer: TlsSession, host: str) -> None:
        self.link, self._outer = outer.link, outer
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._inner = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host)
        self._read = cast("Callable[[int, memoryview], int]", self._inner.read)
        self._records = memoryview(bytearray(_WAKE_BYTES))

    def do_handshake(self) -> None:
        while self._take_records():
            pass
        try:
            self._inner.do_handshake()
        except ssl.SSLWantReadError:
            self._send_records()
            raise
        self._send_records()

    def send(self, data: bytes) -> None:
        self._inner.write(data)
        self._send_records()

    def decrypt_into(self, view: memoryview) -> int:
        filled = 0
        try:
            while filled < len(view) and (count := self._decrypt_record(view[filled:])):
                filled += count
        except ConnectionError:
            if not filled:  # otherwise the next read meets the error again
                raise
        return filled

    def close(self) -> None:
        self._outer.close()

    def _decrypt_record(self, view: memoryview) -> int:
        while True:
            try:
                if count := self._read(_RECORD_BYTES, view):
                    return count
                raise ConnectionResetError("the connection closed early")
            except ssl.SSLWantReadError:
                if not self._take_records():
                    return 0

    def _take_records(self) -> int:
        return self._incoming.write(self._records[: self._outer.decrypt_into(self._records)])

    def _send_records(self) -> None:
        if records := self._outgoing.read():
            self._outer.send(records)


class TlsSocket:
    """A TLS connection with the same `send`, `receive` and `close` as a `PlainSocket`."""

    def __init__(self, session: TlsSession) -> None:
        self.session = session
        self._wake_bytes = 0  # unknown: a session with a proxy may have set SO_RCVLOWAT
        self.send, self.close = session.send, session.close
        self._poll = select.poll()
        self._poll.register(session.link, select.POLLIN)

    def do_handshake(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while True:
            try:
                return self.session.do_handshake()
            except ssl.SSLWantReadError:
                if not self._wait(1, deadline):
                    raise TimeoutError from None

    def receive(self, view: memoryview, *, fill: bool = False) -> int:
        size, deadline = len(view), time.monotonic() + TICK_SECONDS
        filled, in_time = self.session.decrypt_into(view), True
        while filled < (size if fill else 1) and in_time:
            # Part of a record may have left the socket already.
            on_its_way = size - filled - 2 * _RECORD_BYTES if fill else 1
            in_time = self._wait(min(max(on_its_way, 1), _WAKE_BYTES), deadline)
            filled += self.session.decrypt_into(view[filled:])
        return filled

    def _wait(self, count: int, deadline: float) -> bool:
        """Waits for `count` bytes to arrive in the socket. Returns False at the deadline.

        Waking up for each packet would cost more than decrypting the packet does.
        """
        if count != self._wake_bytes:
            self.session.link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, count)
            self._wake_bytes = count
        left = deadline - time.monotonic()
        return left > 0 and bool(self._poll.poll(left * 1000))


def _general_ca_bundle() -> str:
    """Returns the CA bundle that botocore and requests use for a store that has none of its own."""
    return str(os.environ.get("REQUESTS_CA_BUNDLE") or get_cert_path(True))


def proxy_ca_bundles(store_bundle: str | None) -> tuple[str, ...]:
    """Returns the CA bundles that verify a TLS proxy: the general one, and the store's own."""
    return (_general_ca_bundle(), *filter(None, [store_bundle]))


def start_tls(
    link: socket.socket | TlsSocket, host: str, ca_bundle: str | None, timeout: float
) -> TlsSocket:
    """Starts a TLS session with a store, whose certificate is checked as botocore checks it."""
    return _start(link, host, (ca_bundle or _general_ca_bundle(),), timeout, untrusted(host))


def start_proxy_tls(
    link: socket.socket, host: str, ca_bundle: str | None, timeout: float
) -> TlsSocket:
    """Starts a TLS session with a forward proxy. `ca_bundle` is that of the store behind it."""
    return _start(link, host, proxy_ca_bundles(ca_bundle), timeout, untrusted_proxy())


def _start(
    link: socket.socket | TlsSocket,
    host: str,
    ca_bundles: tuple[str, ...],
    timeout: float,
    unverified: ShardliftError,
) -> TlsSocket:
    name = host.rstrip(".")  # the dot of an absolute DNS name is in no certificate
    with _context_lock:  # otherwise each of the first connections would parse the bundles
        if isinstance(link, TlsSocket):
            session: TlsSession = NestedSession(_python_context(ca_bundles), link.session, name)
        else:
            link.setblocking(False)
            session = _session_maker(ca_bundles)(link, name)
    wire = TlsSocket(session)
    try:
        wire.do_handshake(timeout)
    except BaseException as error:
        wire.close()
        if isinstance(error, ssl.SSLCertVerificationError):
            raise unverified from None
        raise
    return wire


@functools.cache
def _session_maker(ca_bundles: tuple[str, ...]) -> Callable[[socket.socket, str], TlsSession]:
    if calls := openssl.library():
        context = openssl.OpenSslContext(calls, _python_context(()), *ca_bundles)
        return functools.partial(openssl.OpenSslSession, context)
    semaphore = threading.Semaphore(_DECRYPTING_AT_ONCE)
    return functools.partial(PythonSession, _python_context(ca_bundles), semaphore)


@functools.cache
def _python_context(ca_bundles: tuple[str, ...]) -> ssl.SSLContext:
    # From Python 3.13 on, `ssl.create_default_context` rejects many companies' private CAs.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a bundle may hold an intermediate
    for file in ca_bundles:
        context.load_verify_locations(file)
    return context


def _reset_after_fork() -> None:
    global _context_lock
    _context_lock = threading.Lock()
    _session_maker.cache_clear()


_context_lock = threading.Lock()
os.register_at_fork(after_in_child=_reset_after_fork)
