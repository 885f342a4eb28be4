"""An activator or a router that several deployments share, each on its own port."""

import asyncio
import copy
import socket

import aiohttp
import pytest

from sandbox.servers import free_port
from shardlift_operator.contract.proxy import Routes
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, refusal, route, streamer


def on_port(proxy, replica, deployment, port=None):
    """Returns a client of the same proxy on another port, with the route for that port."""
    other, port = copy.copy(proxy), port or free_port()
    other.url, other.task = f"http://127.0.0.1:{port}", proxy.task.model_copy(update={"port": port})
    other.route = route(replica, deployment=deployment, port=port)
    return other


async def set_ports(*clients):
    async def are_open():
        ports = (await clients[0].demand()).ports
        return all(each.route.port in ports.get(each.route.deployment, ()) for each in clients)

    await clients[0].set_routes(Routes(routes=[each.route for each in clients]))
    await eventually(are_open)


async def test_each_port_leads_to_its_own_model_whatever_the_body_names(rig):
    first, second = await rig.replica(), await rig.replica()
    chat = await rig.proxy(route(first), "sesame")
    await set_ports(chat, other := on_port(chat, second, "other"))
    assert await answerer(await chat.ask("other", "sesame")) == first.host
    assert await answerer(await other.ask("other", "sesame")) == second.host
    assert await refusal(await other.ask("other", "wrong")) == (401, "invalid_api_key")
    for labels in ({"model": "other", "code": "200"}, {"code": "401"}):
        assert await chat.metric("requests_total", backend="other", **labels) == 1


async def test_a_stream_and_a_held_request_outlast_the_coming_and_going_of_other_routes(rig):
    streaming, asleep = await rig.replica(), await rig.replica(ready=False)
    chat = await rig.proxy(route(streaming))
    await set_ports(chat, waking := on_port(chat, asleep, "waking"))
    streaming.release.clear()
    stream, [held] = await chat.ask(), await waking.hold(1)
    assert await streamer(stream) == streaming.host
    await set_ports(chat, waking, passing := on_port(chat, await rig.replica(), "passing"))
    await answerer(await passing.ask())
    await set_ports(chat, waking)
    assert (await chat.demand()).by_deployment == {"waking": 1}
    streaming.release.set()
    asleep.announce()
    assert (await stream.text()).endswith("[DONE]\n\n")
    assert await answerer(await held) == asleep.host


async def test_a_removed_route_finishes_its_requests_and_only_then_is_forgotten(rig):
    asleep = await rig.replica(ready=False)
    chat = await rig.proxy(route(await rig.replica()), drain_seconds=60)
    await set_ports(chat, leaving := on_port(chat, asleep, "leaving"))
    [held] = await leaving.hold(1)
    await set_ports(chat)
    demand = await chat.demand()
    assert (demand.by_deployment, {*demand.ports}) == ({"leaving": 1}, {"chat", "leaving"})
    asleep.announce()
    assert await answerer(await held) == asleep.host

    async def is_forgotten():
        return {*(await chat.demand()).ports} == {"chat"}

    await eventually(is_forgotten)
    assert 'shardlift_proxy_waiting{backend="leaving"}' not in await chat.page()
    with pytest.raises(aiohttp.ClientConnectionError):
        await leaving.ask()


async def test_a_request_stays_with_its_model_when_the_port_goes_to_another(rig):
    old, new = await rig.replica(ready=False), await rig.replica()
    chat = await rig.proxy(route(old), drain_seconds=60)
    [held] = await chat.hold(1)
    await set_ports(successor := on_port(chat, new, "successor", chat.task.port))
    assert await answerer(await successor.ask()) == new.host
    old.announce()
    assert await answerer(await held) == old.host


async def test_a_port_that_is_taken_is_reported_and_opened_once_it_is_free(rig):
    replica, chat = await rig.replica(), await rig.proxy(route(await rig.replica()))
    with socket.create_server(("127.0.0.1", 0)) as sidecar:
        other = on_port(chat, replica, "other", sidecar.getsockname()[1])
        await chat.set_routes(Routes(routes=[chat.route, other.route]))

        async def is_reported():
            return (await chat.demand()).blocked_ports == (other.route.port,)

        await eventually(is_reported)
        await answerer(await chat.ask())
    await set_ports(chat, other)
    assert await answerer(await other.ask()) == replica.host
    assert not (await chat.demand()).blocked_ports


@pytest.mark.parametrize(
    ("limit", "error"),
    [("max_held", (429, "too_many_held")), ("max_connections", (503, "too_many_connections"))],
)
async def test_a_flood_for_one_model_leaves_half_of_each_limit_to_the_others(rig, limit, error):
    flooded = await rig.proxy(route(rig.stopped_replica()), **{limit: 16})
    await set_ports(flooded, other := on_port(flooded, replica := await rig.replica(False), "b"))
    flood = await flooded.hold(8)
    reader, writer = await flooded.connect(
        b"POST / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
    )
    answer = (await reader.read()).decode()
    assert (int(answer.split()[1]), error[1] in answer) == (error[0], True)
    writer.close()
    held = await other.hold(3)
    replica.announce()
    assert {await answerer(await request) for request in held} == {replica.host}
    for request in flood:
        request.cancel()


async def test_one_models_large_bodies_leave_memory_for_anothers(rig):
    flooded = await rig.proxy(route(rig.stopped_replica()), max_held_bytes=8 << 20)
    await set_ports(flooded, other := on_port(flooded, replica := await rig.replica(), "other"))
    flood = await flooded.hold(16, text="x" * 900_000)
    answer = await asyncio.wait_for(other.ask(text="x" * 900_000), 20)
    assert await answerer(answer) == replica.host
    for request in flood:
        request.cancel()


async def test_other_models_idle_connections_make_way_for_a_request(rig, monkeypatch):
    monkeypatch.setattr("shardlift_operator.proxy.clients.EVICTABLE_SECONDS", 0)
    replica = await rig.replica()
    chat = await rig.proxy(route(replica), max_connections=32)
    others = [on_port(chat, rig.stopped_replica(), f"other-{number}") for number in range(4)]
    await set_ports(chat, *others)
    idle = []
    for other, count in zip(others, (16, 8, 4, 2), strict=True):
        for _ in range(count):
            reader, writer = await other.connect(b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n")
            assert b"200 OK" in await reader.readline()
            idle.append(writer)
    replica.release.clear()
    streams = [await chat.ask() for _ in range(4)]
    assert [stream.status for stream in streams] == [200] * 4
    replica.release.set()
    for stream in streams:
        await answerer(stream)
    for writer in idle:
        writer.close()
