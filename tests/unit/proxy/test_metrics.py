import pytest
from aiohttp import web

from shardlift_operator.proxy.protocol import ClientKey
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
        count = TokenCount(is_stream, has_note=is_stream)
        passed = count.read(PADDING + answer[:at]) + count.read(answer[at:])
        assert count.totals() == expected
        assert passed == PADDING + answer.partition(b"\0")[0]


def test_a_stream_with_no_usage_counts_a_token_an_event():
    count = TokenCount(is_stream=True, has_note=False)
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
