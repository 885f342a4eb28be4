"""Tokens are the engine's own counts, however a request ends."""

import asyncio
import json

import pytest
from aiohttp import web

from shardlift.contract.admission import (
    REQUEST_ID_HEADER,
    TOKENS_HEADER,
    TOKENS_LATER,
    USAGE_HEADER,
    TokenUsage,
)
from tests.support.scripted_replica import eventually
from tests.unit.proxy.rig import route, routes

COUNTS = '{"prompt_tokens":7,"completion_tokens":5}'
STREAM = {"Content-Type": "text/event-stream"}


@pytest.fixture
async def replica(rig):
    return await rig.replica()


@pytest.fixture(params=["direct", "through a router"])
async def gateway(rig, replica, request):
    if request.param == "direct":
        return await rig.gateway(routes(route(replica)))
    return await rig.gateway(routes(route(service=(await rig.proxy(route(replica))).url)))


async def counted(gateway):
    await eventually(lambda: gateway.metric("tokens_total"))
    return [await gateway.metric("tokens_total", kind=kind) for kind in ("prompt", "completion")]


@pytest.mark.parametrize(
    ("headers", "body", "note"),
    [
        (
            {TOKENS_HEADER: TokenUsage(**json.loads(COUNTS)).model_dump_json()},
            b'{"usage":{"prompt_tokens":1}}',
            b"",
        ),
        ({USAGE_HEADER: "1", **STREAM}, b"data: a\n\n", b'\0"usage":' + COUNTS.encode()),
        ({"metadata": json.dumps({"usage": json.loads(COUNTS)})}, b"\0\1", b""),
    ],
    ids=["header", "note", "raw embeddings"],
)
async def test_counts_beside_an_answer_are_taken_and_not_shown(
    gateway, replica, headers, body, note
):
    async def answer(request):
        return web.Response(body=body + note, headers=headers)

    replica.answer = answer
    response = await gateway.ask()
    assert await response.read() == body
    assert not any(name.startswith("shardlift") for name in response.headers)
    assert await counted(gateway) == [7, 5]


@pytest.mark.parametrize("has_begun", [False, True])
async def test_the_replica_is_asked_after_a_hang_up(gateway, replica, has_begun):
    async def answer(request):
        replica.usage[request.headers[REQUEST_ID_HEADER]] = [(200, 7, 5)] * 2  # a router asks too
        if has_begun:
            await (response := web.StreamResponse(headers=STREAM)).prepare(request)
            await response.write(b"data: a\n\n")
        await asyncio.Event().wait()

    replica.answer = answer
    request = asyncio.create_task(gateway.ask())
    if has_begun:
        (await request).close()
    else:
        await eventually(lambda: replica.usage)
        request.cancel()
    assert await counted(gateway) == [7, 5]


async def test_a_background_response_is_counted_when_it_ends(rig, replica):
    async def answer(request):
        replica.usage[request.headers[REQUEST_ID_HEADER]] = [(202, 7, 1), (202, 7, 2), (200, 7, 5)]
        return web.json_response({"status": "queued"}, headers={TOKENS_HEADER: TOKENS_LATER})

    replica.answer = answer
    gateway = await rig.gateway(routes(route(replica)))
    await (await gateway.ask()).read()
    assert await counted(gateway) == [7, 5]


async def test_without_the_replicas_counts_the_streamed_tokens_are_counted(gateway, replica):
    async def answer(request):
        await (response := web.StreamResponse(headers=STREAM)).prepare(request)
        await response.write(b'data: {"prompt_token_ids":[1,2],"token_ids":[3,4,5]}\n\n')
        await asyncio.Event().wait()

    replica.answer = answer
    (await gateway.ask()).close()
    assert await counted(gateway) == [2, 3]


async def test_a_client_cannot_name_its_request_to_the_replica(rig, replica):
    gateway, chosen = await rig.gateway(routes(route(replica))), "a" * 32
    headers = {REQUEST_ID_HEADER: chosen, "shardlift-offer": "team/chat"}
    await gateway.post(data=b'{"model":"chat"}', headers=headers)
    [given] = replica.received[0][1].getall(REQUEST_ID_HEADER)
    assert given != chosen
