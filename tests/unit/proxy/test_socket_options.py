"""The TCP options that the proxy sets on its connections."""

import asyncio
import socket

from shardlift_operator.proxy.wire import bound_writes

TCP_NOTSENT_LOWAT = 25  # from linux/tcp.h


async def test_unsent_bytes_are_bounded_on_a_python_that_has_no_name_for_the_option(monkeypatch):
    monkeypatch.delattr(socket, "TCP_NOTSENT_LOWAT", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, writer = await asyncio.open_connection(*server.getsockname())
        try:
            bound_writes(writer.transport, 60)
            connection = writer.get_extra_info("socket")
            assert connection.getsockopt(socket.IPPROTO_TCP, TCP_NOTSENT_LOWAT) == 16 << 10
        finally:
            writer.close()
            await writer.wait_closed()
