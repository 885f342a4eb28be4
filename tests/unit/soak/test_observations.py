"""What a soak makes of a server's answers and of the resources' conditions."""

import itertools
import json

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.soak.accounting import OPERATOR, OVERDUE_SECONDS
from tests.soak.clients import Call
from tests.soak.status import status_of

DONE, COMMENT, ERROR = "data: [DONE]", ": waiting", 'data: {"error": {"message": "no replica"}}'
LEASE = {"holderIdentity": "a", "renewTime": "1970-01-01T00:00:00Z", "leaseDurationSeconds": 15}


def token(reason=None):
    fields = {"model": "chat", "system_fingerprint": "chat-1"}
    return f"data: {json.dumps(fields | {'choices': [{'finish_reason': reason}]})}"


async def two_tokens_from(*events, breaks=False, clock=lambda: 0):
    async def answer(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write("".join(f"{event}\n\n" for event in events).encode())
        if breaks:
            request.transport.close()
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    async with TestServer(app) as server, aiohttp.ClientSession(server.make_url("")) as session:
        return await Call("key", "assistant", clock).send(session, length=2)


async def test_a_whole_stream_names_its_backend_and_pod_and_may_have_comments():
    request = await two_tokens_from(COMMENT, token(), token("length"), DONE)
    assert (request.error, request.backend, request.pod) == (None, "chat", "chat-1")


@pytest.mark.parametrize(
    "events",
    [
        (token(), token("length")),
        (token(), token("abort"), DONE),
        (token("length"), DONE),
        (token(), ERROR, DONE),
        (token(), "data: {"),
    ],
)
async def test_a_stream_that_lacks_anything_is_an_error(events):
    request = await two_tokens_from(*events)
    assert request.error
    assert (request.first_token, request.disconnected) == (0, False)


async def test_comments_are_no_tokens():
    request = await two_tokens_from(COMMENT, ERROR)
    assert (request.status, request.first_token) == (200, None)
    assert "no replica" in request.error


async def test_a_broken_connection_is_told_from_an_error_answer():
    assert (await two_tokens_from(token(), breaks=True)).disconnected


async def test_the_wait_for_a_late_token_is_recorded():
    times = itertools.chain([0], itertools.repeat(100))
    request = await two_tokens_from(token(), token("length"), DONE, clock=lambda: next(times))
    assert request.overdue == ((OVERDUE_SECONDS, 100),)


def read(name, generation=1, now=1, reason="Why", **states):
    conditions = [{"type": kind, "status": s, "reason": reason} for kind, s in states.items()]
    hang = {"reason": "EngineHung", "time": "1969-12-31T23:59:10Z"}
    said = {"observedGeneration": 1, "conditions": conditions, "lastHang": hang}
    resource = {"metadata": {"name": name, "generation": generation}, "status": said}
    status = status_of([resource], [{"spec": LEASE}], now)
    return set(status.problems), status.ready_generation


def test_status_is_clean_if_it_is_current_ready_not_degraded_and_an_operator_holds_the_lease():
    assert read("chat", Ready="True", Degraded="False") == (set(), 0)
    assert read("chat", Ready="True", Degraded="True") == ({"chat"}, 0)
    assert read("chat", Ready="False") == read("chat", generation=2, Ready="True") == ({"chat"}, 0)
    assert read("chat", now=16, Ready="True") == ({OPERATOR}, 0)


def test_a_hang_explains_failures_for_a_minute():
    hung = {"Ready": "True", "Degraded": "True", "reason": "EngineHung"}
    assert read("chat", now=9, **hung) == ({"chat"}, 0)
    assert read("chat", now=11, **hung) == (set(), 0)


def test_a_gateway_explains_no_failure_by_updating_or_by_another_models_problem():
    assert read("llm", Ready="True", Degraded="True", reason="ModelUnavailable") == (set(), 1)
    assert read("llm", Ready="True") == (set(), 1)
    assert read("llm", Ready="False") == read("llm", generation=2, Ready="True") == (set(), 0)
    assert read("llm", Ready="False", Available="False") == ({"llm"}, 0)
