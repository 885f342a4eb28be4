"""The proxy as the kubelet runs it."""

import asyncio
import re
import resource
import signal
import socket
from pathlib import Path

import aiohttp
from aiohttp import web

from shardlift.contract.layout import API_KEY_VARIABLE
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, route

MIB = 1 << 20
ACTIVATOR = {
    "keeps_connections": False,
    "max_connections": 1024,
    "max_held": 512,
    "max_body_bytes": 26 * MIB,
    "max_held_bytes": 128 * MIB,
}
POST = b"POST /v1/completions HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"


def memory(proxy, field):
    status = Path(f"/proc/{proxy.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10


async def upload(proxy, size):
    """Posts a body of `size` bytes, and returns the response's status.

    The body is sent in slices, so that the test holds no copy of it.
    """
    reader, writer = await proxy.connect(POST % size)
    for at in range(0, size, 1 << 16):
        writer.write(bytes(min(1 << 16, size - at)))
        await writer.drain()
    answer = await reader.read()
    writer.close()
    return int(answer.split()[1])


async def test_memory_is_bounded_at_all_of_an_activators_limits_at_once(rig):
    async def flood(request):
        connection = request.transport.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 15)
        await (response := web.StreamResponse()).prepare(request)
        while True:
            await response.write(bytes(1 << 16))

    async def forget(request):
        replica.received.clear()
        return web.Response(text="done")

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    replica = await rig.replica()
    replica.answer = flood
    proxy = rig.process(route(replica), **ACTIVATOR)
    at_rest = memory(proxy, "VmRSS")
    deaf = [await proxy.connect(POST % 2 + b"{}") for _ in range(512)]
    for _, writer in deaf:
        writer.transport.pause_reading()
    await eventually(lambda: len(replica.received) == 512)
    replica.slots, replica.answer = 0, forget
    uploads = [asyncio.create_task(upload(proxy, 15_000_000)) for _ in range(6)]
    await proxy.until_held(6)
    uploads += [asyncio.create_task(upload(proxy, size)) for size in [26 * MIB] + [260_000] * 505]
    await proxy.until_held(512)
    replica.slots = None
    assert set(await asyncio.gather(*uploads)) == {200}
    print(f"{at_rest / MIB:.0f} MiB at rest, {memory(proxy, 'VmHWM') / MIB:.0f} MiB at most")
    assert at_rest + 100 * MIB < memory(proxy, "VmHWM") < 384 * MIB
    for _, writer in deaf:
        writer.transport.abort()


async def test_with_a_replica_ready_more_bodies_than_the_budget_holds_are_all_answered(rig):
    async def when_all_are_here(request):
        replica.received.clear()
        request._read_bytes = None  # or the test would hold them all
        await everyone.wait()
        return web.Response(text="done")

    replica, everyone = await rig.replica(), asyncio.Barrier(32)
    replica.answer = when_all_are_here
    proxy = rig.process(route(replica), keeps_connections=False)
    assert await asyncio.gather(*(upload(proxy, 10_000_000) for _ in range(32))) == [200] * 32
    assert memory(proxy, "VmHWM") < proxy.task.max_held_bytes + 100 * MIB


async def test_on_sigterm_streams_finish_held_requests_are_answered_and_clients_sent_away(rig):
    async def refuses_connections():
        try:
            connection_headers.append((await proxy.get("/health")).headers.get("Connection"))
        except aiohttp.ClientError:
            return True
        return False

    replica, connection_headers = await rig.replica(), []
    replica.release.clear()
    replica.slots = 1
    limits = {"unroute_seconds": 1, "drain_seconds": 600, "max_held_bytes": MIB}
    proxy = rig.process(route(replica), **limits)
    stream = await proxy.ask()
    assert "Connection" not in stream.headers
    held = await proxy.hold(2, text="a" * MIB)
    proxy.process.send_signal(signal.SIGTERM)
    await eventually(refuses_connections)
    assert "close" in connection_headers
    assert await proxy.held() == 2
    replica.release.set()
    for response in (stream, *await asyncio.gather(*held)):
        await answerer(response)
    await eventually(lambda: proxy.process.poll() is not None)
    assert proxy.process.returncode == 0


async def test_no_prompt_or_key_is_logged(rig):
    replica = await rig.replica()
    replica.faults = ["drop", "cut"]
    proxy = rig.process(route(replica), {API_KEY_VARIABLE: "sesame"})
    head = b"POST /v1/completions HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer sesame"
    for rest in (
        b"\r\nContent-Length: 6\r\n\r\nsesame",
        b"\0\r\n\r\n",
        b"\r\nTransfer-Encoding: chunked\r\n\r\nsesame\r\n",
        b"\r\nX: " + b"sesame" * 6000 + b"\r\n\r\n",
    ):
        reader, writer = await proxy.connect(head + rest)
        assert (await reader.read()).startswith(b"HTTP/1.")
        writer.close()
    page = await (await rig.session.get(f"{proxy.control_url}/metrics")).text()
    assert "sesame" not in proxy.log.read_text() + page
    assert "Traceback" not in proxy.log.read_text()
