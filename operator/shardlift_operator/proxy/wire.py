"""HTTP header filtering and TCP socket options, for both clients' and replicas' connections."""

import asyncio
import contextlib
import socket
from collections.abc import Sequence

Headers = Sequence[tuple[bytes, bytes]]

HEAD_BYTES = 32 << 10
_OUR_PREFIX = b"shardlift-"
_HOP_BY_HOP = frozenset(
    b"connection content-length expect host keep-alive proxy-authenticate proxy-authorization "
    b"proxy-connection te trailer transfer-encoding upgrade".split()
)
_UNSENT_BYTES = 16 << 10
_TCP_NOTSENT_LOWAT = 25
"""Linux's number for the option. A Python that was built with old C headers lacks the name."""


def end_to_end(headers: Headers, *, without: tuple[bytes, ...] = ()) -> bytes:
    """Returns the end-to-end headers as HTTP lines, unchanged.

    Hop-by-hop headers, Shardlift's own, and those whose names start with one of `without` are left
    out.
    """
    named = [(name.lower(), name, value) for name, value in headers]
    local = _HOP_BY_HOP
    for lower, _, value in named:
        if lower == b"connection":
            # The Content-Type stays, so that the engine reads the body as the proxy did.
            local |= {word.strip() for word in value.lower().split(b",")} - {b"content-type"}
    prefixes = (_OUR_PREFIX, *without)
    return b"".join(
        [
            b"%b: %b\r\n" % (name, value)
            for lower, name, value in named
            if not (lower in local or lower.startswith(prefixes))
        ]
    )


def bound_writes(transport: asyncio.Transport, timeout_seconds: int) -> None:
    """Limits the bytes buffered for a peer that does not read, and times out a vanished peer."""
    transport.set_write_buffer_limits(_UNSENT_BYTES)
    connection = transport.get_extra_info("socket")
    for level, option, value in (
        (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
        (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, timeout_seconds // 3),
        (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5),
        (socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, timeout_seconds * 1000),
        (socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, _UNSENT_BYTES),
    ):
        with contextlib.suppress(OSError):  # sandboxed kernels lack some
            connection.setsockopt(level, option, value)


def delay_acknowledgements(connection: socket.socket) -> None:
    """Makes Linux acknowledge every second token and not each, until the stream next pauses."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
