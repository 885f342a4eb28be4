"""What SDKs, browsers and load balancers expect of a proxy."""

import asyncio
import json

import pytest
from aiohttp import web

from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.proxy import held_stream
from tests.unit.proxy.rig import alias, answerer, bearer, refusal, route, routes

BODY, APP = b'{"model":"chat"}', "https://app.example.com"


async def test_a_key_in_x_api_key_is_checked_and_reaches_no_replica(rig):
    replica, keys = await rig.replica(), [ClientKey(name="a", file="a")]
    gateway = await rig.gateway(routes(route(replica), keys=keys), {"a": "right"})
    right, wrong = {"X-Api-Key": "right"}, {"X-Api-Key": "wrong"}
    for headers in (right, right | bearer("wrong"), wrong | bearer("right")):
        await answerer(await gateway.post("/v1/messages", BODY, headers=headers))
    assert (await gateway.post("/v1/messages", BODY, headers=wrong)).status == 401
    assert not any(
        "x-api-key" in seen or "Authorization" in seen for _, seen, _ in replica.received
    )


async def test_an_activator_takes_the_models_key_in_x_api_key_and_passes_it_on(rig):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica), "right")
    statuses = [(await proxy.post(headers={"x-api-key": key})).status for key in ("right", "wrong")]
    assert statuses == [200, 401] and replica.received[0][1]["x-api-key"] == "right"
    assert (await proxy.post()).headers["Access-Control-Allow-Origin"] == "*"


@pytest.mark.parametrize(
    ("origins", "expected"), [((), []), (("https://other",), []), ((APP,), [APP]), (("*",), ["*"])]
)
async def test_the_gateway_alone_decides_which_origins_read_its_answers(rig, origins, expected):
    async def as_vllm_does(request):
        return web.Response(text="{}", headers={"Access-Control-Allow-Origin": "*"})

    replica = await rig.replica()
    replica.answer = as_vllm_does
    gateway = await rig.gateway(routes(route(replica)).model_copy(update={"cors_origins": origins}))
    page = {"Origin": APP}
    asking = page | {"Access-Control-Request-Headers": "authorization"}
    preflight = await rig.session.options(f"{gateway.url}/v1/completions", headers=asking)
    if expected:
        assert preflight.headers["Access-Control-Allow-Headers"] == "authorization"
    else:
        assert await refusal(preflight) == (403, "origin_not_allowed")
    for response in (
        preflight,
        await gateway.post(data=BODY, headers=page),
        await gateway.post(data=b"{}", headers=page),
        await gateway.get("/v1/models", headers=page),
    ):
        assert response.headers.getall("Access-Control-Allow-Origin", []) == expected
        assert ("Vary" in response.headers) == bool(origins)


async def test_the_list_of_models_has_the_engines_length_also_at_zero(rig):
    async def lengths(proxy):
        cards = (await (await proxy.get("/v1/models")).json())["data"]
        return {card["id"]: card["max_model_len"] for card in cards}

    async def card(request):
        return web.json_response({"data": [{"id": "new", "max_model_len": 512}]})

    replica, asleep = await rig.replica(), route(rig.stopped_replica(), max_length=4096)
    replica.answer = card
    ways = asleep, route(replica, deployment="new")
    gateway = await rig.gateway(routes(*ways, both=alias(chat=1, new=1)))
    await gateway.ask("new")
    assert await lengths(gateway) == {"chat": 4096, "new": 512, "both": 512}
    await replica.stop()
    assert (await lengths(gateway))["new"] == 512
    activator = await rig.proxy(route(rig.stopped_replica()))
    await activator.set_routes(routes(activator.route.model_copy(update={"max_length": 2048})))
    assert await lengths(activator) == {"chat": 2048}


@pytest.fixture
def soon(monkeypatch):
    monkeypatch.setattr(held_stream, "SILENT_SECONDS", 0.1)
    monkeypatch.setattr(held_stream, "COMMENT_SECONDS", 0.05)


async def events_after_comments(response):
    *events, end = (await response.read()).split(b"\n\n")
    assert end == b""
    return [event for event in events if not event.startswith(b":")]


async def held(proxy):
    """Starts a stream that has to wait, and returns it after two keep-alive comments."""
    response = await proxy.ask(stream=True)
    assert (response.status, response.content_type) == (200, "text/event-stream")
    for _ in range(2):
        assert (await response.content.readuntil(b"\n\n")).startswith(b":")
    return response


def error_of(event):
    name, data = event.split(b"\n")
    assert name == b"event: error"
    return json.loads(data.removeprefix(b"data: "))["error"]


@pytest.mark.parametrize("through_activator", [False, True])
async def test_a_held_stream_gets_comments_and_then_its_answer(rig, soon, through_activator):
    replica = await rig.replica(ready=False)
    way = route(service=(await rig.proxy(route(replica))).url) if through_activator else None
    gateway = await rig.gateway(routes(way or route(replica)))
    plain = asyncio.create_task(gateway.ask())
    response = await held(gateway)
    assert not plain.done()
    replica.announce()
    expected = [b"data: " + replica.host.encode(), b"data: [DONE]"]
    assert await events_after_comments(response) == expected
    await answerer(await plain)


async def test_a_held_stream_that_fails_ends_in_an_error_event(rig, soon):
    proxy = await rig.proxy(route(rig.stopped_replica(), wake_timeout_seconds=2))
    [event] = await events_after_comments(await held(proxy))
    assert error_of(event)["code"] == "wake_timeout"
    assert await proxy.metric("requests_total", code="503") == 1


@pytest.mark.parametrize("body", ['{"error": {"message": "too long"}}', "too long\n\n"])
async def test_an_engines_refusal_of_a_held_stream_becomes_an_error_event(rig, soon, body):
    async def refuse(request):
        return web.Response(status=400, text=body)

    replica = await rig.replica(ready=False)
    replica.answer = refuse
    response = await held(await rig.proxy(route(replica)))
    replica.announce()
    [event] = await events_after_comments(response)
    assert "too long" in error_of(event)["message"]
