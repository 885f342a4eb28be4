"""A replica whose server takes connections and answers none."""

import asyncio
import time

import pytest
from aiohttp import web

from shardlift_operator.proxy import responsiveness
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import answerer, route


async def test_within_seconds_its_requests_go_elsewhere_until_it_thaws(rig):
    frozen, sound = await rig.replica(), await rig.replica()
    proxy = await rig.proxy(route(frozen, sound))
    await proxy.until_routing_to(frozen, sound)
    frozen.thawed.clear()
    began = time.monotonic()
    responses = await asyncio.gather(*(proxy.ask() for _ in range(10)))
    assert {await answerer(response) for response in responses} == {sound.host}
    assert 1 < time.monotonic() - began < 10
    offers = frozen.offers
    await proxy.until_routing_to(sound)
    assert frozen.offers == offers
    frozen.thawed.set()
    await proxy.until_routing_to(frozen, sound)


@pytest.mark.parametrize(
    ("has_other", "size", "moves"), [(True, 1, True), (False, 1, False), (True, 2 << 20, False)]
)
async def test_a_request_that_it_had_taken_moves_if_it_is_small_and_there_is_another(
    rig, monkeypatch, has_other, size, moves
):
    async def freeze(request):
        frozen.thawed.clear()
        await frozen.thawed.wait()
        return web.Response(text=f"data: {frozen.host}\n\ndata: [DONE]\n\n")

    monkeypatch.setattr(responsiveness, "FROZEN_SECONDS", 0.1)
    monkeypatch.setattr(responsiveness, "MOVE_SECONDS", 0.3)
    frozen, other = await rig.replica(), await rig.replica(ready=False)
    proxy = await rig.proxy(route(frozen, other))
    frozen.answer = freeze
    taken = asyncio.create_task(proxy.ask(text="a" * size))
    await eventually(lambda: frozen.received)
    frozen.announce(ready=False)
    other.announce(ready=has_other)
    if not moves:
        await asyncio.sleep(1)
        frozen.thawed.set()
    assert await answerer(await taken) == (other if moves else frozen).host
    assert len(frozen.received) == 1


async def test_a_slow_answer_from_a_healthy_replica_is_waited_for(rig, monkeypatch):
    async def slowly(request):
        await asyncio.sleep(2)
        return web.Response(text="done")

    monkeypatch.setattr(responsiveness, "FROZEN_SECONDS", 0.5)
    replica = await rig.replica()
    replica.answer, replica.sends_continue = slowly, False
    assert await (await (await rig.proxy(route(replica))).ask()).text() == "done"
    assert replica.offers == 1


async def test_a_resent_request_goes_back_to_its_replica_if_the_other_is_frozen(rig, monkeypatch):
    monkeypatch.setattr(responsiveness, "FROZEN_SECONDS", 0.1)
    frozen, sound = await rig.replica(), await rig.replica()
    proxy = await rig.proxy(route(frozen, sound))
    await proxy.until_routing_to(frozen, sound)
    frozen.thawed.clear()
    await proxy.until_routing_to(sound)
    sound.faults = [503]
    async with asyncio.timeout(30):
        assert await answerer(await proxy.ask()) == sound.host
