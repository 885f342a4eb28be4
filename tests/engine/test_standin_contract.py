"""The stand-in engine behaves as real vLLM does, in all that other tests rely on."""

import contextlib
import http.client
import json
import secrets
import signal
import urllib.request

import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

from sandbox.paths import CHECKOUT, STANDIN
from sandbox.servers import answers, free_port, running
from sandbox.waiting import wait_for
from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.contract.admission import (
    DECLINED_HEADER,
    FULL,
    RESPONSE_NOT_FOUND,
    TOKENS_HEADER,
    USAGE_HEADER,
    USAGE_MARK,
)
from shardlift.launcher.arguments import MIDDLEWARE as OUR_MIDDLEWARE
from tests.engine.serve.offers import ask_usage, counts_in, offer, send_offer

KEY = "contract-key"
LONG = {"model": "tiny", "prompt": "a", "max_tokens": 30_000, "temperature": 0, "stream": True}
MIDDLEWARE = """
class Stamp:
    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        async def stamp(message):
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"x-stamp", b"seen")]
            await send(message)

        await self.app(scope, receive, stamp)
"""


class Engine:
    def __init__(self, process, url):
        self.process, self.url = process, url
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0)

    def sample(self, name, **labels):
        with urllib.request.urlopen(f"{self.url}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return next(s for s in samples if s.name == name and labels.items() <= s.labels.items())

    def tokens(self, since=(0, 0)):
        """The engine's own counts of prompt and completion tokens."""
        names = ("vllm:prompt_tokens_total", "vllm:generation_tokens_total")
        return tuple(self.sample(name).value - old for name, old in zip(names, since, strict=True))

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection(self.url.removeprefix("http://")))

    def wait_for_load(self, running, waiting):
        def load():
            return [
                self.sample(f"vllm:num_requests_{state}").value for state in ("running", "waiting")
            ]

        wait_for(lambda: load() == [running, waiting], f"{running} running, {waiting} waiting")


@pytest.fixture(scope="module", params=["standin", "real"])
def engine(request, engine_python, engine_environment, tiny_artifact, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contract")
    (folder / "stamp.py").write_text(MIDDLEWARE)
    port = free_port()
    command = [
        *(engine_python, "-m", "vllm.entrypoints.cli.main", "serve", tiny_artifact / "tp1"),
        *("--served-model-name", "tiny", "--host", "127.0.0.1", "--port", str(port)),
        *("--enforce-eager", "--dtype", "float32", "--load-format", "sharded_state"),
        *("--model-loader-extra-config", '{"pattern": "rank-{rank:05d}.safetensors"}'),
        *("--hf-overrides", '{"max_position_embeddings": 32768}', "--max-model-len", "32768"),
        *("--max-num-seqs", "2", "--middleware", "stamp.Stamp", "--middleware", OUR_MIDDLEWARE),
    ]
    path = f"{folder}:{STANDIN}" if request.param == "standin" else str(folder)
    variables = engine_environment | MiddlewareSettings(folder=folder, keys=ApiKeys()).environment()
    variables |= {"PYTHONPATH": f"{path}:{CHECKOUT / 'loader'}", "VLLM_API_KEY": KEY}
    url = f"http://127.0.0.1:{port}"
    with running(
        command, folder / "log", ready_url=f"{url}/health", environment=variables
    ) as server:
        yield Engine(server, url)


def test_lists_its_model(engine):
    assert [(model.id, model.max_model_len) for model in engine.client.models.list()] == [
        ("tiny", 32768)
    ]


def test_completes(engine):
    answer = engine.client.completions.create(
        model="tiny", prompt="abc", max_tokens=4, temperature=0
    )
    assert (answer.object, answer.model) == ("text_completion", "tiny")
    assert answer.choices[0].text
    assert answer.choices[0].finish_reason == "length"
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (3, 4)


def test_a_streamed_chat_adds_up_to_the_whole_one(engine):
    messages = [{"role": "user", "content": "hello"}]
    request = {"model": "tiny", "messages": messages, "max_tokens": 5, "temperature": 0}
    whole = engine.client.chat.completions.create(**request).choices[0].message
    *chunks, last = engine.client.chat.completions.create(
        **request, stream=True, stream_options={"include_usage": True}
    )
    assert {chunk.object for chunk in chunks} == {"chat.completion.chunk"}
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole.content
    assert (whole.role, chunks[-1].choices[0].finish_reason) == ("assistant", "length")
    assert (last.choices, last.usage.completion_tokens) == ([], 5)


@pytest.mark.parametrize(
    ("change", "status"), [({"model": "other"}, 404), ({"max_tokens": 40_000}, 400)]
)
def test_refuses_a_bad_request(engine, change, status):
    with pytest.raises(openai.APIStatusError) as refusal:
        engine.client.completions.create(**{"model": "tiny", "prompt": "a"} | change)
    assert refusal.value.status_code == refusal.value.body["code"] == status
    assert refusal.value.body["message"]


def test_the_key_guards_the_api_but_not_health_or_metrics(engine):
    with pytest.raises(openai.AuthenticationError):
        engine.client.with_options(api_key="wrong").models.list()
    assert answers(f"{engine.url}/health")
    assert answers(f"{engine.url}/metrics")


def test_applies_middleware(engine):
    assert engine.client.models.with_raw_response.list().headers["x-stamp"] == "seen"


@pytest.mark.parametrize(
    "name",
    [
        "vllm:kv_cache_usage_perc",
        "vllm:generation_tokens_total",
        "vllm:request_queue_time_seconds_count",
        "vllm:time_to_first_token_seconds_count",
    ],
)
def test_labels_its_metrics(engine, name):
    assert engine.sample(name).labels == {"engine": "0", "model_name": "tiny"}


def test_counts_finished_requests_by_reason(engine):
    def finished():
        name, labels = "vllm:request_success_total", {"engine": "0", "model_name": "tiny"}
        return engine.sample(name, **labels, finished_reason="length").value

    before = finished()
    engine.client.completions.create(model="tiny", prompt="a", max_tokens=2, temperature=0)
    wait_for(lambda: finished() > before, "the counter")


def test_queues_what_the_batch_cannot_hold_and_forgets_clients_that_leave(engine):
    with contextlib.ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(engine.client.completions.create(**LONG))
        engine.wait_for_load(running=2, waiting=1)
    engine.wait_for_load(running=0, waiting=0)


@pytest.mark.parametrize("route", ["completions", "chat/completions"])
def test_an_answer_to_an_offer_carries_its_tokens(engine, route):
    prompt = (
        {"messages": [{"role": "user", "content": "a"}]} if "chat" in route else {"prompt": "a"}
    )
    body = {"model": "tiny", "max_tokens": 3, "temperature": 0, **prompt}
    answer = offer(engine.url, body, route=route, key=KEY)
    whole = json.load(answer)["usage"]
    assert counts_in(answer.getheader(TOKENS_HEADER)) == (whole["prompt_tokens"], 3)
    answer = offer(engine.url, body | {"stream": True}, route=route, key=KEY)
    events, _, note = answer.read().partition(USAGE_MARK)
    assert answer.getheader(USAGE_HEADER)
    assert events.endswith(b"data: [DONE]\n\n")
    counts = {"prompt_tokens": whole["prompt_tokens"], "completion_tokens": 3}
    assert json.loads(b"{%b}" % note) == {"usage": counts}


@pytest.mark.parametrize("change", [{"stream": False}, {}, {"stream_interval": 20_000}])
def test_knows_the_tokens_of_an_offer_whose_proxy_hangs_up(engine, change):
    before, id = engine.tokens(), secrets.token_hex(16)
    link, _ = send_offer(engine.url, LONG | {"prompt": "abcde"} | change, key=KEY, id=id)
    with link:
        wait_for(lambda: engine.tokens(before)[1] > 10, "some tokens")
    counts = ask_usage(engine.url, id)
    engine.wait_for_load(running=0, waiting=0)
    assert counts == engine.tokens(before)
    assert counts[0] == 5


@pytest.mark.parametrize("stream", [False, True])
def test_an_offer_that_is_abandoned_in_the_queue_has_no_tokens(engine, stream):
    id = secrets.token_hex(16)
    with contextlib.ExitStack() as streams:
        for _ in range(2):
            streams.enter_context(engine.client.completions.create(**LONG))
        engine.wait_for_load(running=2, waiting=0)
        with send_offer(engine.url, LONG | {"stream": stream}, key=KEY, id=id)[0]:
            engine.wait_for_load(running=2, waiting=1)
        assert ask_usage(engine.url, id) == (0, 0)
    engine.wait_for_load(running=0, waiting=0)


def test_takes_the_key_as_anthropics_clients_send_it(engine):
    with engine.connect() as link:
        for key, status in ((KEY, 200), ("wrong", 401)):
            link.request("GET", "/v1/models", headers={"x-api-key": key})
            with link.getresponse() as answer:
                assert (answer.status, bool(answer.read())) == (status, True)


def test_answers_requests_that_offer_http2_on_one_connection(engine):
    headers = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAIA"}
    headers |= {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    body = json.dumps({"model": "tiny", "prompt": "abc", "max_tokens": 1})
    with engine.connect() as link:
        for padding in (0, 3 << 20, 0):
            link.request("POST", "/v1/completions", " " * padding + body, headers)
            answer = link.getresponse()
            assert (json.load(answer)["usage"]["prompt_tokens"], answer.will_close) == (3, False)


@pytest.mark.parametrize("call", ["retrieve", "cancel"])
def test_says_how_to_turn_on_the_store_of_responses(engine, call):
    with pytest.raises(openai.NotFoundError) as refusal:
        getattr(engine.client.responses, call)("resp_1")
    assert (refusal.value.body["message"], refusal.value.param) == (
        RESPONSE_NOT_FOUND,
        "response_id",
    )


def test_shows_its_queue_to_admission_control(engine):
    with contextlib.ExitStack() as streams:
        for _ in range(4):
            streams.enter_context(engine.client.completions.create(**LONG))
        engine.wait_for_load(running=2, waiting=2)
        assert offer(engine.url, LONG, key=KEY).getheader(DECLINED_HEADER) == FULL
    engine.wait_for_load(running=0, waiting=0)


def test_sigterm_cuts_a_stream_short(engine):
    """This test must come last, since it stops the engine."""
    stream = engine.client.completions.create(**LONG, timeout=20)
    next(stream)
    engine.process.send_signal(signal.SIGTERM)
    reasons = []
    # Real vLLM may die before it has sent the stream's end, or leave it open and silent.
    with contextlib.suppress(Exception), stream:
        reasons.extend(chunk.choices[0].finish_reason for chunk in stream)
    assert "length" not in reasons
    engine.process.wait(timeout=120)
