import asyncio
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from prometheus_client.parser import text_string_to_metric_families

from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.proxy.answer import AnswerWriter
from shardlift_operator.proxy.metrics import Metrics
from shardlift_operator.proxy.request_record import RequestRecord
from shardlift_operator.proxy.usage import TokenCount
from tests.unit.proxy.rig import alias, answerer, route, routes

WORD, DONE = b'data: {"text":"\\"usage\\":{","usage":null}\n\n', b"data: [DONE]\n\n"
PADDING = b" " * 10_000
USAGE = b'"usage":{"prompt_tokens":7,"details":{"cached_tokens":1},"completion_tokens":5}'


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (b'{"choices":[],%b}' % USAGE, (7, 5)),
        (b'{"usage": {"input_tokens": 7, "output_tokens": 5}}', (7, 5)),
        (b'{"usage":{"total_tokens":7},"results":[]}', (7, 0)),
        (b'{"usage":{"prompt_tokens":-1,"completion_tokens":"5"}}', (0, 0)),
        (WORD + b"data: {%b}\n\n" % USAGE + DONE, (7, 5)),
        (b'data: {"usage":{"input_tokens":7}}\n\ndata: {"usage":{"output_tokens":5}}\n\n', (7, 5)),
        (WORD + DONE + b"\0" + USAGE, (7, 5)),
    ],
)
def test_usage_is_found_wherever_the_answer_is_split(answer, expected):
    is_stream = answer.startswith(b"data")
    for at in range(len(answer)):
        count = TokenCount(is_stream, has_suffix=is_stream)
        passed = count.read(PADDING + answer[:at]) + count.read(answer[at:])
        assert count.totals() == expected
        assert passed == PADDING + answer.partition(b"\0")[0]


def test_a_stream_with_no_usage_counts_a_token_an_event():
    count = TokenCount(is_stream=True, has_suffix=False)
    for piece in (WORD, WORD * 2, DONE):
        count.read(piece)
    assert count.totals() == (0, 3)


async def test_requests_errors_times_and_tokens_are_counted_by_key_and_model(rig):
    async def with_usage(request):
        return web.Response(body=b"{%b}" % USAGE)

    replica = await rig.replica()
    served = routes(route(replica), keys=[ClientKey(name="team", file="k")], best=alias(chat=1))
    gateway = await rig.gateway(served, {"k": "sesame"})
    replica.faults = [None, 500]
    await answerer(await gateway.ask("best", "sesame"))
    await gateway.ask("best", "sesame")
    replica.answer = with_usage
    for model, key in (("best", "sesame"), ("invented", "sesame"), ("best", "wrong")):
        await (await gateway.ask(model, key)).read()
    ours = {"key": "team", "model": "best"}
    for name, labels, expected in (
        ("requests_total", {**ours, "backend": "chat", "code": "200"}, 2),
        ("requests_total", {**ours, "backend": "chat", "code": "500"}, 1),
        ("errors_total", {**ours, "reason": "engine_failed"}, 1),
        ("errors_total", {"key": "team", "model": "", "reason": "model_not_found"}, 1),
        ("errors_total", {"key": "", "model": "", "reason": "invalid_api_key"}, 1),
        ("first_token_seconds_count", ours, 2),
        ("queue_seconds_count", {"backend": "chat"}, 3),
        ("queue_seconds_bucket", {"backend": "chat", "le": "5.0"}, 3),
        ("tokens_total", {**ours, "kind": "prompt"}, 7),
        ("tokens_total", {**ours, "kind": "completion"}, 1 + 5),
    ):
        assert await gateway.metric(name, **labels) == expected, name


PROMETHEUS = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}


def value(metrics, scraper, current=None):
    """Scrapes the metrics, and returns the count of prompt tokens, or None if there is none."""
    page = "".join(metrics.page({}, current or {}, scraper))
    samples = (s for family in text_string_to_metric_families(page) for s in family.samples)
    return next((s.value for s in samples if s.labels.get("kind") == "prompt"), None)


def request_record(key="team", model="chat"):
    answer = AnswerWriter(make_mocked_request("POST", "/"), None, is_for_gateway=False)
    answer.status = 200
    return RequestRecord(answer, key, model, model, offered=(None, ""))


def test_each_prometheus_sees_a_new_series_start_from_zero_and_never_fall():
    metrics = Metrics()
    assert [value(metrics, scraper) for scraper in "ab"] == [None, None]
    metrics.note_tokens(request_record(), 7, 5)
    assert value(metrics, None) == 7
    assert [value(metrics, scraper) for scraper in "aababc"] == [0, 7, 0, 7, 7, 7]


def test_the_series_of_a_removed_key_goes_once_each_prometheus_has_its_last_value():
    metrics, gone = Metrics(), {"key": {"other"}}
    assert [value(metrics, scraper) for scraper in "ab"] == [None, None]
    metrics.note_tokens(request_record(), 7, 5)
    scrapes = [value(metrics, scraper, gone) for scraper in ("a", None, None, "b", "a", "b", "a")]
    assert scrapes == [0, 7, 7, 0, 7, 7, None]


def test_a_label_is_text():
    metrics, name = Metrics(), 'a"} 1\n\\'
    metrics.note_end(request_record(model=name))
    families = text_string_to_metric_families("".join(metrics.page({name: 1}, {})))
    labels = [sample.labels for family in families for sample in family.samples]
    assert {each.get("model") or each["backend"] for each in labels} == {name}


def test_no_piece_of_a_large_page_takes_long():
    metrics, one = Metrics(), request_record()
    for one.key in map(str, range(100)):
        for one.model in map(str, range(200)):
            metrics.note_end(one)
            metrics.note_tokens(one, 7, 5)
    lines, longest, began = 0, 0, time.thread_time()
    for piece in metrics.page({}, {}):
        lines, longest = lines + piece.count("\n"), max(longest, time.thread_time() - began)
        began = time.thread_time()
    assert lines > 400_000 and longest < 0.05


async def test_a_gateway_starts_a_series_at_zero_and_drops_those_of_what_is_gone(rig):
    replica, keys = await rig.replica(), [ClientKey(name=name, file=name) for name in "ab"]
    ways = route(replica), route(await rig.replica(), deployment="other")
    gateway = await rig.gateway(routes(*ways, keys=keys), {"a": "a", "b": "b"})
    for model, key in (("chat", "a"), ("chat", "b"), ("other", "a")):
        await answerer(await gateway.ask(model, key))
    await asyncio.sleep(0.05)
    assert [await gateway.metric("requests_total", PROMETHEUS) for _ in range(2)] == [0, 3]
    await gateway.set_routes(routes(ways[0], keys=keys[:1]))
    page = await gateway.page(PROMETHEUS)
    assert 'key="a",model="chat"' in page and '"b"' not in page and '"other"' not in page
