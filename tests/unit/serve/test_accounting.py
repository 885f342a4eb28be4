"""The token counts that the middleware gives a proxy, with a scripted app in place of vLLM."""

import asyncio
import json
import secrets
import weakref
from types import SimpleNamespace

import pytest

from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.container.traffic import TrafficState
from shardlift.contract import admission
from shardlift.plugin.middleware import accounting, response_relay, usage_ledger
from shardlift.plugin.middleware.app import Middleware
from shardlift.plugin.middleware.asgi import BODY, START, respond
from tests.engine.serve.offers import counts_in

ID = "0123456789abcdef" * 2
STREAM = {"type": START, "status": 200, "headers": [(b"content-type", b"text/event-stream")]}


class State(SimpleNamespace):
    """A sequence's state. Unlike its base, it can be referred to weakly."""


class Server:
    """One API process, whose app is whatever a test passes to `offer`."""

    def __init__(self):
        self.request_states, self.background_tasks = {}, {}
        engine = SimpleNamespace(output_processor=self, errored=False)
        self.state = SimpleNamespace(engine_client=engine, openai_serving_responses=self)
        self.middleware = Middleware(lambda scope, receive, send: scope["script"](scope, send))

    def add_request(self, request):
        self.request_states[request.request_id] = request

    def start(self, prompt, completion):
        stats = SimpleNamespace(num_generation_tokens=completion)
        state = State(prompt_len=prompt, is_prefilling=False, stats=stats)
        state.request_id = secrets.token_hex()
        self.add_request(state)
        return state

    def finish(self, state):
        del self.request_states[state.request_id]

    async def offer(self, script, id=ID):
        headers = {
            admission.OFFER_HEADER: "team/model",
            admission.REQUEST_ID_HEADER: id,
            "x-api-key": "key",
        }
        return await self.call("POST", "/v1/any", headers, script)

    async def ask(self, id=ID):
        answer = await self.call("GET", admission.USAGE_PATH + id, {}, None)
        return answer.status, answer.body and counts_in(answer.body)

    async def call(self, method, path, headers, script):
        self.answer = answer = SimpleNamespace(status=None, headers={}, body=b"")

        async def send(message):
            answer.status = message.get("status", answer.status)
            answer.headers |= {k.decode(): v.decode() for k, v in message.get("headers", ())}
            answer.body += message.get("body", b"")

        scope = {"type": "http", "method": method, "path": path, "app": self, "script": script}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
        await asyncio.create_task(self.middleware(scope, None, send))
        return answer

    def whole(self, *sequences):
        async def script(scope, send):
            for counts in sequences:
                state = self.start(*counts)
                await asyncio.sleep(0)
                self.finish(state)
            await respond(scope, send, 200)

        return script


@pytest.fixture
def server(tmp_path, monkeypatch):
    settings = MiddlewareSettings(folder=tmp_path, keys=ApiKeys("key"), pooled=True)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    return Server()


async def test_requests_that_run_together_each_get_the_sum_of_their_own_sequences(server):
    scripts = server.whole((1, 2), (10, 20)), server.whole(*[(3, 1)] * 500), server.whole()
    served = await asyncio.gather(*map(server.offer, scripts))
    counts = [counts_in(answer.headers[admission.TOKENS_HEADER]) for answer in served]
    assert counts == [(11, 22), (1500, 500), (0, 0)]


async def test_finished_sequences_are_let_go_while_the_request_runs(server):
    async def script(scope, send):
        first = weakref.ref(server.start(1, 1))
        server.finish(first())
        await server.whole(*[(1, 1)] * 100)(scope, send)
        assert first() is None

    await server.offer(script)
    assert await server.ask() == (200, (101, 101))


@pytest.mark.parametrize("fails", [False, True])
async def test_a_stream_ends_in_its_counts_also_with_no_done_event(server, fails):
    async def script(scope, send):
        await send(STREAM)
        server.finish(server.start(4, 2))
        await send({"type": BODY, "body": b"data: a\n\n", "more_body": True})
        if fails:
            raise RuntimeError
        await send({"type": BODY})

    await asyncio.gather(server.offer(script), return_exceptions=True)
    events, note = server.answer.body.split(admission.USAGE_MARK)
    assert (events, admission.USAGE_HEADER in server.answer.headers) == (b"data: a\n\n", True)
    assert json.loads(b"{%b}" % note) == {"usage": {"prompt_tokens": 4, "completion_tokens": 2}}


async def test_another_process_waits_for_the_abort_and_needs_no_key_while_parked(server, tmp_path):
    async def abandoned(scope, send):
        server.start(7, 1)

    await server.offer(abandoned)
    TrafficState(tmp_path).start_declining()
    question = asyncio.create_task(Server().ask())
    assert not (await asyncio.wait([question], timeout=0.05))[0]
    [state] = server.request_states.values()
    state.stats.num_generation_tokens = 9
    server.finish(state)
    assert await question == (200, (7, 9))


async def test_a_background_response_is_counted_and_keeps_the_replica_busy(
    server, tmp_path, monkeypatch
):
    finished = asyncio.Event()

    async def generate():
        state = server.start(5, 3)
        await finished.wait()
        server.finish(state)
        server.finish(server.start(1, 1))

    async def script(scope, send):
        scope["state"] = {"request_metadata": SimpleNamespace(request_id="resp_1")}
        server.background_tasks["resp_1"] = asyncio.create_task(generate())
        await respond(scope, send, 200)

    assert (await server.offer(script)).headers[
        admission.TOKENS_HEADER
    ] == response_relay.TOKENS_LATER
    with monkeypatch.context() as patch:
        patch.setattr(usage_ledger, "USAGE_WAIT_SECONDS", 0.02)
        assert await server.ask() == (202, (5, 3))
    assert not TrafficState(tmp_path).is_idle()
    finished.set()
    assert await server.ask() == (200, (6, 4))
    assert TrafficState(tmp_path).is_idle()


async def test_a_draining_replica_stays_for_the_proxys_question(server, tmp_path, monkeypatch):
    monkeypatch.setattr(accounting, "USAGE_QUERY_SECONDS", 600)
    TrafficState(tmp_path).begin_draining()
    await server.offer(server.whole((1, 1)))
    assert not TrafficState(tmp_path).is_idle()


async def test_the_tokens_of_an_engine_that_has_died_are_final(server):
    async def script(scope, send):
        server.start(2, 2)
        server.state.engine_client.errored = True

    await server.offer(script)
    assert await server.ask() == (200, (2, 2))


@pytest.mark.parametrize("id", ["", "../requests", ID[:-1], ID + "0", "g" * 32, "\0" * 32, "é"])
async def test_a_malformed_id_is_served_and_never_recorded(server, id):
    await server.offer(server.whole((1, 1)))
    assert (await server.offer(server.whole((2, 2)), id)).status == 200
    assert await server.ask(id) == (404, b"")


async def test_only_the_oldest_ended_requests_are_forgotten(server, tmp_path, monkeypatch):
    async def endless(scope, send):
        server.start(9, 9)

    monkeypatch.setattr(usage_ledger, "KEPT_REQUESTS", 4)
    await server.offer(endless)
    ids, sizes = [secrets.token_hex(16) for _ in range(40)], []
    for id in ids:
        await server.offer(server.whole((1, 2)), id)
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    assert sizes[10] == sizes[-1]
    assert [await server.ask(ids[n]) for n in (0, -4)] == [(404, b""), (200, (1, 2))]
    server.request_states.clear()
    assert await server.ask() == (200, (9, 9))


@pytest.mark.parametrize("missing", ["output_processor", "prompt_len"])
async def test_without_vllms_names_a_request_is_served_with_no_counts(server, missing):
    async def script(scope, send):
        server.add_request(State(request_id="a", is_prefilling=False, stats=None, detokenizer=None))
        await send(STREAM)
        await send({"type": BODY, "body": b"data: a\n\n"})

    vars(server.state.engine_client).pop(missing, None)
    for _ in range(2):
        answer = await server.offer(script)
        assert (list(answer.headers), answer.body) == (["content-type"], b"data: a\n\n")
        assert await server.ask() == (404, b"")
