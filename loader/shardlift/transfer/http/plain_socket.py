"""A connection without TLS, whose reads block for at most `TICK_SECONDS`."""

import socket
import struct

from shardlift.transfer.streams import TICK_SECONDS

_TICK = struct.pack("ll", 0, int(TICK_SECONDS * 1e6))


class PlainSocket:
    """Wraps a TCP socket so that a read blocks for at most `TICK_SECONDS`."""

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        # Python's own timeout would wake the thread for every packet; the kernel's does not.
        link.settimeout(None)
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _TICK)

    def send(self, data: bytes) -> None:
        """Sends a request. Requests are small and go one at a time, so this does not block."""
        self._link.sendall(data)

    def receive(self, view: memoryview, *, fill: bool = False) -> int:
        """Reads into `view`, and returns the count of bytes: 0 if none have come yet.

        Pass `fill` if enough bytes to fill the view are expected, so that the read waits for them.
        """
        try:
            count = self._link.recv_into(view, 0, socket.MSG_WAITALL if fill else 0)
        except BlockingIOError:
            return 0
        if not count:
            raise ConnectionResetError("the connection closed early")
        return count

    def close(self) -> None:
        self._link.close()
