import asyncio
import json

import pytest

from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.container.traffic import TrafficState
from shardlift.contract.admission import OFFER_HEADER, RESPONSE_NOT_FOUND
from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift.plugin.middleware import app as middleware
from shardlift.plugin.middleware.admission import Gauges, has_capacity
from shardlift.plugin.middleware.asgi import respond


async def answer(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": []})


@pytest.fixture
def traffic(tmp_path, monkeypatch):
    settings = MiddlewareSettings(folder=tmp_path, keys=ApiKeys("first\nsecond"))
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    return TrafficState(tmp_path)


async def call(
    app, path="/score", token=b"Bearer second", receive=None, headers=(), sent=None, **scope
):
    sent = sent or asyncio.Queue()
    scope = {"type": "http", "method": "POST", "path": path} | scope
    scope["headers"] = [(b"authorization", token), *headers] if token else [*headers]
    await middleware.Middleware(app)(scope, receive or (lambda: asyncio.sleep(0)), sent.put)
    return sent.get_nowait()


@pytest.mark.parametrize("token", [None, b"Bearer ", b"Bearer third", b"Basic first", b"\xff \xff"])
async def test_a_wrong_key_is_refused(traffic, token):
    assert (await call(answer, token=token))["status"] == 401


@pytest.mark.parametrize(
    ("token", "api_key", "passed_on"),
    [
        (None, b"first", b"Bearer first"),
        (b"Bearer wrong", b"first", b"Bearer first"),
        (b"Bearer second", b"wrong", b"Bearer second"),
        (None, b"wrong", None),
        (None, b"Bearer first", None),
        (b"Bearer wrong", b"", None),
    ],
)
async def test_the_key_may_be_in_either_header(traffic, token, api_key, passed_on):
    seen = []

    async def app(scope, receive, send):
        seen.extend(value for name, value in scope["headers"] if name == b"authorization")
        await answer(scope, receive, send)

    start = await call(app, token=token, headers=[(b"x-api-key", api_key)])
    assert (start["status"], seen) == ((200, [passed_on]) if passed_on else (401, []))


@pytest.mark.parametrize(
    ("store", "param", "explained"),
    [("0", "response_id", True), ("1", "response_id", False), ("0", "model", False)],
)
async def test_only_a_response_that_is_missing_for_want_of_a_store_is_explained(
    traffic, monkeypatch, store, param, explained
):
    async def app(scope, receive, send):
        body = json.dumps({"error": {"message": "Not found.", "param": param}}).encode()
        await respond(scope, send, 404, body)

    monkeypatch.setenv("VLLM_ENABLE_RESPONSES_API_STORE", store)
    sent = asyncio.Queue()
    await call(app, "/v1/responses", sent=sent)
    message = json.loads(sent.get_nowait()["body"])["error"]["message"]
    assert message == (RESPONSE_NOT_FOUND if explained else "Not found.")


@pytest.mark.parametrize(
    ("path", "status"),
    [("/v1/responses/resp_1/cancel", 200), ("/v1/responses", 503), ("/v1/cancel", 503)],
)
async def test_a_full_engine_still_takes_a_cancellation(traffic, monkeypatch, path, status):
    monkeypatch.setattr("shardlift.plugin.middleware.admission.has_capacity", lambda *_: False)
    start = await call(answer, path, headers=[(OFFER_HEADER.encode(), b"team/model")])
    assert start["status"] == status


async def test_only_health_and_metrics_are_open(traffic):
    paths = ["/health", "/metrics", "/health/../score", "/healthy", "//score", "/docs"]
    statuses = [(await call(answer, path, None))["status"] for path in paths]
    assert statuses == [200, 200, 401, 401, 401, 401]
    assert (await call(answer, token=None, type="websocket"))["type"] == "websocket.close"


async def test_a_request_counts_until_it_ends_however_it_ends(traffic):
    running = asyncio.create_task(call(answer, receive=asyncio.Event().wait))
    await asyncio.sleep(0)
    assert not traffic.is_idle()
    running.cancel()
    await asyncio.wait([running])
    assert traffic.is_idle()


async def test_a_client_that_missed_connection_close_is_waited_for(traffic, monkeypatch):
    async def stream_into_the_drain(scope, receive, send):
        await answer(scope, receive, send)
        traffic.begin_draining()

    monkeypatch.setattr(middleware, "KEEP_ALIVE_SECONDS", 0.01)
    assert (await call(stream_into_the_drain))["headers"] == []
    assert not traffic.is_idle()
    await asyncio.sleep(0.02)
    assert (await call(answer))["headers"] == [(b"connection", b"close")]
    assert traffic.is_idle()


async def test_the_gateways_key_is_admitted_once_its_file_is_there(traffic, tmp_path, monkeypatch):
    monkeypatch.setenv(GATEWAY_KEY_VARIABLE, str(tmp_path / "gateway"))

    async def statuses():
        tokens = (b"Bearer gate", b"Bearer first", b"Bearer ")
        return [(await call(answer, token=token))["status"] for token in tokens]

    assert await statuses() == [401, 200, 401]
    (tmp_path / "gateway").write_text("gate")
    assert await statuses() == [200, 200, 401]


@pytest.mark.parametrize(
    ("in_flight", "silent", "gauges", "slots", "expected"),
    [
        (0, 0, Gauges(9, 9), 4, True),  # gauges that an idle engine has left
        (3, 3, Gauges(0, 0), 4, True),
        (4, 4, Gauges(0, 0), 4, False),
        (4, 0, Gauges(4, 0), 4, False),
        (4, 0, Gauges(3, 0), 4, True),  # one has finished, and its client reads slowly
        (15, 15, Gauges(0, 0), None, True),
        (16, 16, Gauges(0, 0), None, False),
        (79, 39, Gauges(40, 0), None, True),
        (80, 40, Gauges(40, 0), None, False),
        (40, 40, Gauges(40, 0), None, True),  # answers that are not streamed
        (41, 1, Gauges(40, 1), None, True),
        (42, 2, Gauges(40, 1), None, False),
        (500, 500, None, None, True),
        (4, 0, None, 4, False),
    ],
)
def test_there_is_capacity_while_the_engine_could_start_a_request(
    in_flight, silent, gauges, slots, expected
):
    assert has_capacity(in_flight, silent, gauges, slots) is expected
