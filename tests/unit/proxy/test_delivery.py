"""What becomes of a request when a replica, or its client, fails."""

import asyncio

import aiohttp
import pytest

from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, refusal, route, routes, streamer

LARGE = bytes(range(256)) * 4000


@pytest.fixture
async def replica(rig):
    return await rig.replica()


@pytest.fixture
async def proxy(rig, replica):
    return await rig.proxy(route(replica))


@pytest.mark.parametrize("body", [b"{}", LARGE], ids=["small", "large"])
@pytest.mark.parametrize("fault", [503, "drop", "headless"])
async def test_a_request_whose_replica_dies_before_its_first_byte_is_sent_again(
    proxy, replica, fault, body
):
    replica.faults = [fault]
    await answerer(await proxy.post(data=body))
    assert [sent for *_, sent in replica.received] == [body, body]


async def test_it_is_sent_to_another_replica_if_there_is_one(rig):
    broken, sound = await rig.replica(), await rig.replica()
    proxy = await rig.proxy(route(broken, sound, prefix_aware=True))
    await proxy.until_routing_to(broken, sound)
    broken.faults = [503] * 100
    answers = await asyncio.gather(*(proxy.ask(text=str(n)) for n in range(12)))
    assert {await answerer(answer) for answer in answers} == {sound.host}


async def test_a_request_that_kills_every_replica_is_given_up(proxy, replica):
    replica.faults = ["drop"] * 10
    assert await refusal(await proxy.ask()) == (502, "replica_failed")
    assert len(replica.received) == 3


async def test_the_third_503_is_passed_on(proxy, replica):
    replica.faults = [503] * 10
    response = await proxy.ask()
    assert (response.status, await response.text(), len(replica.received)) == (503, "scripted", 3)


async def test_what_no_engine_saw_is_not_a_delivery(proxy, replica):
    replica.faults = ["refuse", "full", "away", "full", "drop", "drop"]
    await answerer(await proxy.post(data=LARGE))
    assert (replica.offers, len(replica.received)) == (7, 3)


async def test_a_replica_that_is_ready_but_always_away_does_not_hold_a_request_for_ever(
    rig, replica
):
    replica.faults = ["away"] * 1000
    proxy = await rig.proxy(route(replica, wake_timeout_seconds=0.5))
    assert await refusal(await proxy.ask()) == (503, "wake_timeout")
    assert replica.offers < 10


async def test_a_server_that_sends_no_100_gets_the_body_all_the_same(proxy, replica):
    replica.sends_continue = False
    await answerer(await proxy.post(data=LARGE))
    assert replica.received[0][2] == LARGE


@pytest.mark.parametrize("status", [400, 401, 500])
@pytest.mark.parametrize("body", [b"{}", LARGE], ids=["small", "large"])
async def test_an_engines_own_error_is_passed_on_once(proxy, replica, status, body):
    replica.faults = [status]
    assert (await proxy.post(data=body)).status == status
    await answerer(await proxy.ask())
    assert replica.offers == 2


async def test_the_refusal_of_a_proxy_behind_a_gateway_is_passed_on_once(rig):
    activator = await rig.proxy(route(rig.stopped_replica(), wake_timeout_seconds=0.1))
    gateway = await rig.gateway(routes(route(service=activator.url)))
    response = await gateway.ask()
    assert await refusal(response) == (503, "wake_timeout")
    assert not [name for name in response.headers if name.lower().startswith("shardlift")]
    assert await activator.metric("errors_total", reason="wake_timeout") == 1


async def test_replicas_that_vanish_without_notice_fail_no_new_request(rig):
    replicas, service = [await rig.replica(), await rig.replica()], await rig.replica()
    proxy = await rig.proxy(route(*replicas, service=service.url))
    await proxy.until_routing_to(*replicas)
    for replica in replicas:
        await replica.stop()
        answers = await asyncio.gather(*(proxy.ask() for _ in range(20)))
        assert replica.host not in {await answerer(answer) for answer in answers}


@pytest.mark.parametrize("fault", ["cut", "reset"])
async def test_a_stream_that_the_replica_cuts_does_not_look_whole(proxy, replica, fault):
    replica.faults = [fault]
    replica.release.clear()
    response = await proxy.ask()
    await streamer(response)
    replica.release.set()
    with pytest.raises(aiohttp.ClientPayloadError):
        await response.read()
    assert len(replica.received) == await proxy.metric("errors_total", reason="stream_cut") == 1


async def test_nor_does_it_to_a_client_of_http_1_0(proxy, replica):
    request = b"POST /v1/completions HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}"
    reader, whole = await proxy.connect(request)
    assert (await reader.read()).endswith(b"\r\n\r\ndata: 127.0.0.2\n\ndata: [DONE]\n\n")
    replica.faults = ["cut"]
    reader, cut = await proxy.connect(request)
    with pytest.raises(ConnectionResetError):
        await reader.read()
    whole.close()
    cut.close()


async def test_a_client_that_hangs_up_stops_its_generation(proxy, replica):
    replica.release.clear()
    response = await proxy.ask()
    assert replica.in_flight == 1
    response.close()
    await eventually(lambda: replica.in_flight == 0)


async def test_so_does_one_that_has_had_no_byte_yet(proxy, replica):
    replica.answer = lambda request: asyncio.Event().wait()
    request = asyncio.create_task(proxy.ask())
    await eventually(lambda: replica.received)
    request.cancel()
    await eventually(lambda: replica.in_flight == 0)
    assert await proxy.metric("requests_total", code="499") == 1
