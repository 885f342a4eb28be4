import asyncio

import aiohttp
import pytest
from aiohttp import web

from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.proxy import body, clients
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, refusal, route, routes

KIB = 1 << 10
POST = b"POST /v1/completions HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"


async def test_a_full_queue_refuses_until_a_client_hangs_up(rig):
    replica = rig.stopped_replica()
    proxy = await rig.proxy(route(replica), max_held=2)
    [leaving], [staying] = await proxy.hold(1), await proxy.hold(1)
    assert await refusal(await proxy.ask()) == (429, "too_many_held")
    assert (await proxy.get("/v1/models")).status == 200
    leaving.cancel()
    await proxy.until_held(1)
    [newcomer] = await proxy.hold(1)
    await replica.start()
    for request in (staying, newcomer):
        await answerer(await request)
    assert len(replica.received) == 2


async def test_one_key_cannot_fill_the_queue(rig):
    keys = [ClientKey(name=name, file=name) for name in "ab"]
    served = routes(route(rig.stopped_replica()), keys=keys)
    gateway = await rig.gateway(served, {"a": "a", "b": "b"}, max_held=8)
    await gateway.hold(4, key="a")
    assert await refusal(await gateway.ask(key="a")) == (429, "too_many_held")
    await gateway.hold(2, key="b")


@pytest.mark.parametrize("chunked", [None, True])
async def test_bodies_past_the_budget_wait_and_are_all_answered(rig, chunked):
    replica = rig.stopped_replica()
    proxy = await rig.proxy(route(replica), max_held_bytes=500 * KIB, max_body_bytes=300 * KIB)
    bodies = [bytes([n]) * 200 * KIB for n in range(8)]
    requests = [asyncio.create_task(proxy.post(data=data, chunked=chunked)) for data in bodies]
    await proxy.until_held(8)
    replica.release.clear()
    await replica.start()
    assert {response.status for response in await asyncio.gather(*requests)} == {200}
    assert sorted(data for *_, data in replica.received) == bodies


async def test_a_body_kept_for_a_resend_makes_way_and_its_request_is_then_not_resent(rig):
    async def die_late(request):
        await replica.release.wait()
        request.transport.close()
        return web.Response()

    replica = await rig.replica()
    replica.answer = die_late
    replica.release.clear()
    proxy, requests = await rig.proxy(route(replica), max_held_bytes=300 * KIB), []
    for _ in range(2):
        requests.append(asyncio.create_task(proxy.post(data=bytes(200 * KIB))))
        await eventually(lambda: len(replica.received) == len(requests))
    replica.answer = None
    replica.release.set()
    assert await refusal(await requests[0]) == (502, "replica_failed")
    await answerer(await requests[1])


async def slow_upload(proxy, key):
    """Sends the first 40 KiB of a chunked request, and returns the open connection's writer."""
    head = b"POST /v1/completions HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n"
    chunk = b"a000\r\n%b\r\n" % (b" " * 0xA000)
    _, writer = await proxy.connect(head + b"Authorization: Bearer %b\r\n\r\n%b" % (key, chunk))
    return writer


@pytest.mark.parametrize("names", ["", "ab"])
async def test_slow_uploads_cost_others_neither_buffer_space_nor_a_second_try(rig, names):
    replica, keys = await rig.replica(), [ClientKey(name=name, file=name) for name in names]
    gateway = await rig.gateway(routes(route(replica), keys=keys), {"a": "a", "b": "b"})
    uploads = [await slow_upload(gateway, b"a") for _ in range(40)]
    for size in (10, 40 * KIB, 4000 * KIB):
        replica.faults = ["drop"]
        await answerer(await gateway.ask(key="b", text="x" * size))
    for writer in uploads:
        writer.close()


async def test_a_wait_for_buffer_space_is_not_taken_for_a_slow_upload(rig, monkeypatch):
    monkeypatch.setattr(body, "STALLED_SECONDS", 2)
    monkeypatch.setattr(body, "_SLOWEST_BYTES_A_SECOND", 1 << 40)
    replica = rig.stopped_replica()
    proxy = await rig.proxy(route(replica), max_held_bytes=1000 * KIB)
    requests = await proxy.hold(3, text="x" * 900 * KIB)
    await asyncio.sleep(2.1)
    await replica.start()
    for request in requests:
        await answerer(await request)


@pytest.mark.parametrize("chunked", [None, True])
async def test_too_large_a_body_is_refused(rig, chunked):
    proxy = await rig.proxy(route(await rig.replica()), max_body_bytes=100)
    await answerer(await proxy.post(data=bytes(100), chunked=chunked))
    response = await proxy.post(data=bytes(101), chunked=chunked)
    assert await refusal(response) == (413, "request_too_large")


async def test_a_stalled_upload_gives_its_bytes_back(rig, monkeypatch):
    proxy = await rig.proxy(route(await rig.replica()), max_held_bytes=100 * KIB)
    with monkeypatch.context() as patch:
        patch.setattr(body, "STALLED_SECONDS", 0.1)
        reader, writer = await proxy.connect(POST % (100 * KIB) + b"{")
        assert b" 408 " in await reader.readline()
    await answerer(await proxy.post(data=bytes(100 * KIB)))
    writer.close()


async def test_a_head_is_bounded_whole_or_not(rig):
    proxy = await rig.proxy(route(await rig.replica()))
    headers = {f"X-{n}": "a" * 8 * KIB for n in range(5)}
    assert await refusal(await proxy.post(headers=headers)) == (431, "headers_too_large")
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    reader, writer = await proxy.connect(f"POST / HTTP/1.1\r\n{lines}".encode())
    assert await reader.read() == b""
    writer.close()


async def test_one_header_may_take_most_of_the_head(rig):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica))
    await answerer(await proxy.post(headers={"Cookie": "a" * 30 * KIB}))
    assert len(replica.received[0][1]["Cookie"]) == 30 * KIB
    too_long = await proxy.post(headers={"Cookie": "a" * 33 * KIB})
    assert await refusal(too_long) == (431, "headers_too_large")


@pytest.mark.parametrize("count", [5, 200])
@pytest.mark.parametrize("size", [10, 20 * KIB])
async def test_pipelined_requests_are_all_answered_in_order(rig, count, size):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica))
    bodies = [b"%*d" % (size, n) for n in range(count)]
    reader, writer = await proxy.connect(b"".join(POST % size + data for data in bodies))
    for _ in bodies:
        await reader.readuntil(b"[DONE]")
    assert [data for *_, data in replica.received] == bodies
    writer.close()


@pytest.mark.parametrize("size", [10, 200 * KIB])
async def test_an_offer_to_upgrade_is_ignored_on_a_kept_connection(rig, size):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica))
    offer = b"Host: a\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA"
    reader, writer = await proxy.connect()
    for _ in range(3):
        writer.write((POST % size).replace(b"Host: a", offer) + bytes(size))
        await reader.readuntil(b"[DONE]")
    assert [(len(data), "Upgrade" in seen) for _, seen, data in replica.received] == [
        (size, False)
    ] * 3
    writer.close()


async def test_at_the_limit_of_connections_only_an_idle_one_makes_way(rig, monkeypatch):
    monkeypatch.setattr(clients, "EVICTABLE_SECONDS", 0)
    replica = await rig.replica()
    replica.release.clear()
    proxy = await rig.proxy(route(replica), max_connections=2)
    idle, idle_writer = await proxy.connect()
    streams = [await proxy.ask(), await proxy.ask()]
    assert await idle.read() == b""
    refused, writer = await proxy.connect()
    assert b"too_many_connections" in await refused.read()
    replica.release.set()
    for stream in streams:
        await answerer(stream)
    idle_writer.close()
    writer.close()


class Flood:
    def __init__(self, size):
        self.size, self.sent = size, 0

    async def __call__(self, request):
        await (response := web.StreamResponse()).prepare(request)
        while self.sent < self.size:
            await response.write(bytes(64 * KIB))
            self.sent += 64 * KIB
        return response

    async def until_still(self):
        before = 0
        while not self.sent or self.sent != before:
            before = self.sent
            await asyncio.sleep(0.2)


async def test_a_client_that_does_not_read_holds_the_replica_back_until_it_does(rig):
    replica = await rig.replica()
    flood = replica.answer = Flood(48 << 20)
    proxy = await rig.proxy(route(replica))
    response = await proxy.ask()
    await flood.until_still()
    assert flood.sent < 16 << 20
    assert len(await response.read()) == flood.size
    replica.answer = None
    await answerer(await proxy.ask())


async def test_at_the_limit_of_connections_one_that_does_not_read_makes_way(rig, monkeypatch):
    monkeypatch.setattr(clients, "EVICTABLE_STALL_SECONDS", 0)
    replica = await rig.replica()
    flood = replica.answer = Flood(1 << 40)
    proxy = await rig.proxy(route(replica), max_connections=1)
    stalled = await proxy.ask()
    await flood.until_still()
    replica.answer = None
    await answerer(await proxy.ask())
    with pytest.raises(aiohttp.ClientPayloadError):
        await stalled.read()


async def test_one_that_never_does_is_dropped(rig, monkeypatch):
    monkeypatch.setattr(clients, "STALLED_SECONDS", 1)
    replica = await rig.replica()
    replica.answer = Flood(1 << 40)
    response = await (await rig.proxy(route(replica))).ask()
    await eventually(lambda: not replica.in_flight)
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.read()


async def test_pipelined_requests_wait_while_their_client_does_not_read(rig):
    async def answer(request):
        return web.Response(body=bytes(40 * KIB))

    replica = await rig.replica()
    replica.answer = answer
    reader, writer = await (await rig.proxy(route(replica))).connect((POST % 2 + b"{}") * 1000)
    before = 0
    while not replica.offers or replica.offers != before:
        before = replica.offers
        await asyncio.sleep(0.3)
    assert replica.offers < 500
    await reader.readexactly(1000 * 40 * KIB)
    writer.close()


async def test_a_fast_start_does_not_excuse_an_upload_that_then_trickles(rig, monkeypatch):
    monkeypatch.setattr(body, "STALLED_SECONDS", 1)
    proxy = await rig.proxy(route(await rig.replica()))
    reader, writer = await proxy.connect(POST % (9000 * KIB) + bytes(8000 * KIB))
    answer = asyncio.create_task(reader.readline())
    async with asyncio.timeout(60):
        while not (await asyncio.wait([answer], timeout=0.1))[0]:
            writer.write(b" ")
    assert b" 408 " in answer.result()
    writer.close()
