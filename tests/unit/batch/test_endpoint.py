import asyncio
import threading
import time
from collections import Counter
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest
from aiohttp import web

from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.container.api_keys import ApiKeys
from shardlift.errors import ShardliftError
from shardlift_operator.jobs import endpoint as client
from shardlift_operator.jobs.batch.answers import result_row
from shardlift_operator.jobs.batch.requests import BatchRequest, user_message
from shardlift_operator.jobs.batch.routes import CHAT
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig, EndpointReply, base_url
from tests.support.mounted_secrets import sync_secret
from tests.support.scripted_endpoint import MODEL, error, scripted_endpoint


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "_LONGEST_PAUSE", 0.01)
    with scripted_endpoint() as running:
        yield running


def ask(url, prompts, concurrency=8, model=MODEL, **settings):
    with EndpointClient(EndpointConfig(url, model, **settings), concurrency) as endpoint:
        endpoint.check_model()
        return endpoint.post_all([(CHAT, user_message(str(prompt))) for prompt in prompts])


def test_replies_keep_their_order_within_the_concurrency_on_changing_connections(server):
    async def dawdle(_, body):
        await asyncio.sleep(int(body["messages"][0]["content"]) % 3 / 1000)

    server.intercept = dawdle
    replies = ask(server.url, range(300), concurrency=4)
    assert [int(r.body["choices"][0]["message"]["content"]) for r in replies] == list(range(300))
    assert server.most_in_flight <= 4
    assert len(server.client_ports) > 8


def test_refusals_shrink_the_load_and_lose_no_row(server):
    refusals, admitted, overloaded = [], [], asyncio.Event()

    async def admit_four(*_):
        if len(admitted) == 4:
            refusals.append(1)
            overloaded.set()
            return error(429, "busy")
        admitted.append(1)
        await overloaded.wait()
        await asyncio.sleep(0.004)
        admitted.pop()
        return None

    server.intercept = admit_four
    assert all(reply.ok for reply in ask(server.url, range(200), concurrency=32))
    assert len(server.bodies) == 200
    assert 0 < len(refusals) < 200


def test_retry_after_is_honoured(server):
    times = []

    async def refuse_once(*_):
        times.append(time.monotonic())
        return error(429, "busy", **{"Retry-After": "0.2"}) if len(times) == 1 else None

    server.intercept = refuse_once
    assert ask(server.url, ["a"])[0].ok
    assert times[1] - times[0] >= 0.2


def test_a_row_that_always_breaks_fails_alone(server):
    async def sabotage(request, body):
        match body["messages"][0]["content"]:
            case "drop":
                request.transport.abort()
                return web.Response()
            case "crash":
                return web.Response(status=500, text="<html>oops")
            case "bad":
                return error(400, "too long")

    server.intercept = sabotage
    replies = ask(server.url, ["drop", "crash", "bad", "fine"])
    assert [reply.status for reply in replies] == [0, 500, 400, 200]
    assert replies[2].message == "too long"


def dropped_by_replicas():
    return web.json_response({"error": {"message": "", "code": "replica_failed"}}, status=502)


def test_a_row_that_replicas_drop_behind_a_proxy_fails_and_any_other_502_is_waited_out(server):
    outage = iter(range(20))

    async def proxy(_, body):
        if body["messages"][0]["content"] == "fatal":
            return dropped_by_replicas()
        return None if next(outage, None) is None else error(502, "no upstream")

    server.intercept = proxy
    assert [reply.status for reply in ask(server.url, ["fatal", "fine"])] == [502, 200]


def test_rows_that_crashed_beside_a_fatal_one_get_a_try_without_it(server):
    tries, running, overlaps = Counter(), set(), []

    async def crash(_, body):
        tries[prompt := body["messages"][0]["content"]] += 1
        if tries[prompt] <= 3:
            return dropped_by_replicas()
        running.add(prompt)
        await asyncio.sleep(0.02)
        overlaps.append(len(running))
        running.remove(prompt)
        return dropped_by_replicas() if prompt == "fatal" else None

    server.intercept = crash
    assert [reply.ok for reply in ask(server.url, ["a", "fatal", "b"])] == [True, False, True]
    assert overlaps == 4 * [1]


def test_a_server_that_is_waking_is_waited_for(server):
    refusals = iter(range(20))

    async def wake(*_):
        return None if next(refusals, None) is None else error(503, "starting")

    server.intercept = wake
    assert ask(server.url, ["a"])[0].ok


def test_a_server_that_stays_away_stops_the_run_instead_of_failing_its_rows(server):
    with pytest.raises(ShardliftError, match="has answered nothing") as raised:
        ask(f"http://127.0.0.1:{free_port()}", ["a"], outage_timeout_seconds=0.05)
    assert raised.value.transient


def test_a_wrong_key_or_model_stops_the_run(server):
    threads = threading.active_count()
    with pytest.raises(ShardliftError, match=f"Use one of: {MODEL}"):
        ask(server.url, ["a"], model="other")
    server.key = "right"
    with pytest.raises(ShardliftError, match="key is wrong") as raised:
        ask(server.url, ["a"], api_keys=ApiKeys("hunter2"))
    assert "hunter2" not in str(raised.value)
    assert ask(server.url, ["a"], api_keys=ApiKeys("wrong\nright\n"))[0].ok
    assert threading.active_count() == threads


def test_closing_the_client_cancels_waiting_and_later_calls(server):
    calls = [(CHAT, user_message("a"))]
    server.intercept = lambda *_: asyncio.Event().wait()
    with ThreadPoolExecutor() as threads:
        with EndpointClient(EndpointConfig(server.url, MODEL), 1) as endpoint:
            waiting = threads.submit(endpoint.post_all, calls)
            wait_for(lambda: server.in_flight, "the request")
        for call in (waiting, threads.submit(endpoint.post_all, calls)):
            assert isinstance(call.exception(), CancelledError)


@pytest.mark.parametrize("sooner", ["server", "client"])
def test_no_row_fails_whichever_pod_learns_of_a_new_key_sooner(server, tmp_path, sooner):
    steps = [lambda: setattr(server, "key", "new"), lambda: sync_secret(tmp_path, keys="new")]
    first, second = steps if sooner == "server" else reversed(steps)

    async def rotate(_, body):
        if body["messages"][0]["content"] == "10":
            first()
            asyncio.get_running_loop().call_later(0.1, second)
        await asyncio.sleep(0.02)

    server.key, server.intercept = "old", rotate
    sync_secret(tmp_path, keys="old")
    replies = ask(server.url, range(100), 4, api_keys=ApiKeys("old", str(tmp_path / "keys")))
    assert all(reply.ok for reply in replies)
    assert (server.key, len(server.prompts)) == ("new", 100)


def test_a_key_that_its_secret_never_mends_stops_the_run(server, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_SECRET_SYNC_SECONDS", 0.05)
    server.key = "right"
    with pytest.raises(ShardliftError, match="key is wrong") as raised:
        ask(server.url, ["a"], api_keys=ApiKeys("wrong", str(tmp_path / "keys")))
    assert not raised.value.transient


@pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
def test_an_endpoint_may_be_written_with_its_api_path(tail):
    assert base_url(f"http://chat:80{tail}") == "http://chat:80"


@pytest.mark.parametrize("url", ["localhost:8000", "http://", "http://a:b", "http://u:secret@a"])
def test_a_malformed_endpoint_is_refused(url):
    with pytest.raises(ShardliftError, match="must be a URL"):
        base_url(url)


@pytest.mark.parametrize(
    ("answer", "problem"),
    [('{"n": 1}', None), ('{"n": ', "not complete JSON"), ("{}", "'n' is a required property")],
)
def test_an_answer_is_checked_against_its_schema(answer, problem):
    request = BatchRequest(
        "a", body={"response_format": {"json_schema": {"schema": {"required": ["n"]}}}}
    )
    failure = result_row(1, request, EndpointReply(200, {"choices": [{"text": answer}]}))["error"]
    assert (failure and problem in failure["message"]) or failure is problem
