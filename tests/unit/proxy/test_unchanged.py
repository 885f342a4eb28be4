"""The engine gets the client's bytes, and the client the engine's."""

import asyncio
import gzip
import json
from typing import NamedTuple

import pytest
import uvloop
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from shardlift.contract.admission import USAGE_HEADER, USAGE_MARK
from shardlift_operator.contract.proxy import ClientKey
from tests.support.fuzzing import SEEDED
from tests.unit.proxy.rig import alias, bearer, rigged, route, routes, streamer

PROMPTS = {
    "/v1/chat/completions": "messages",
    "/v1/completions": "prompt",
    "/v1/responses": "input",
    "/v1/embeddings": "input",
    "/v1/rerank": "documents",
}
AUDIO = "/v1/audio/transcriptions"
ONCE_DROPPED = {
    "tools": [{"type": "function", "function": {"name": "f", "strict": True}}],
    "truncate_prompt_tokens": -1,
    "priority": 3,
    "max_tokens": None,
}
TEXT = st.text(max_size=20) | st.sampled_from(['"model": "x"', "\\", "}]", "\ud800", 'é"' * 20_000])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["model", "role", "content"]) | TEXT, inner, max_size=3)
    ),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\r\n\t"])


class Request(NamedTuple):
    path: str
    content_type: str
    before: bytes
    after: bytes
    """These two are on either side of the model's name."""


@st.composite
def json_requests(draw):
    path, gap, ascii_only = draw(st.sampled_from(list(PROMPTS))), draw(GAPS), draw(st.booleans())
    prompt = draw(VALUES | VALUES.map(lambda content: [{"role": "user", "content": content}]))
    others = draw(st.dictionaries(TEXT.filter(lambda name: name != "model"), VALUES, max_size=2))
    members = [
        gap + json.dumps({name: value}, ensure_ascii=ascii_only)[1:-1] + gap
        for name, value in draw(
            st.permutations([*ONCE_DROPPED.items(), (PROMPTS[path], prompt), *others.items()])
        )
    ]
    place = draw(st.integers(0, len(members)))
    name = draw(st.sampled_from(['"model"', r'"\u006dodel"']))
    start = draw(st.sampled_from(["", "\ufeff"])) + gap + "{"
    before = start + ",".join([*members[:place], f'{name}{gap}:{gap}"'])
    after = ",".join(['"', *members[place:]]) + "}" + gap
    sides = (side.encode(errors="surrogatepass") for side in (before, after))
    return Request(path, "application/json", *sides)


@st.composite
def audio_requests(draw):
    decoy = b'\r\n--other\r\nContent-Disposition: form-data; name="model"\r\n\r\nx'
    sound = draw(st.binary(max_size=64)) * draw(st.sampled_from([1, 3000])) + decoy
    head = b"--b0und\r\nContent-Disposition: form-data; name="
    parts = [
        head + b'"file"; filename="model"\r\nContent-Type: audio/wav\r\n\r\n' + sound + b"\r\n",
        head + b'"language"\r\n\r\nen\r\n',
    ]
    place = draw(st.integers(0, len(parts)))
    before = b"".join(parts[:place]) + head + draw(st.sampled_from([b'"model"', b"model"]))
    after = b"\r\n" + b"".join(parts[place:]) + b"--b0und--\r\n"
    kind = "multipart/form-data; boundary=" + draw(st.sampled_from(["b0und", '"b0und"']))
    return Request(AUDIO, kind, before + b"\r\n\r\n", after)


class Reply(NamedTuple):
    status: int
    pieces: list
    framing: str

    async def __call__(self, request):
        pieces, response = self.pieces, web.StreamResponse(status=self.status)
        response.headers.extend([("X-Engine", "1"), ("X-Engine", "é")])
        if self.framing == "length":
            response.content_length = sum(map(len, pieces))
        if self.framing == "noted":
            response.headers[USAGE_HEADER] = "1"
            pieces = [*pieces, USAGE_MARK + b'"usage":', b'{"prompt_tokens":1}']
        await response.prepare(request)
        for piece in pieces:
            await response.write(piece)
            await asyncio.sleep(0)
        return response


@st.composite
def replies(draw):
    pieces = draw(st.lists(st.binary() | st.just(b'"usage":{\0\r\n0\r\n\r\n' * 9000), max_size=4))
    if (framing := draw(st.sampled_from(["length", "chunks", "noted"]))) == "noted":
        pieces = [piece.replace(USAGE_MARK, b"") for piece in pieces]
    return Reply(draw(st.sampled_from([200, 400, 429, 500])), pieces, framing)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    async def start(rig):
        replica = await rig.replica()
        way = route(replica, prefix_aware=True)
        served = routes(way, keys=[ClientKey(name="k", file="k")], assistant=alias(chat=1))
        return replica, await rig.proxy(way), await rig.gateway(served, {"k": "key"})

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        context = rigged(tmp_path_factory.mktemp("unchanged"))
        yield runner, *runner.run(start(runner.run(context.__aenter__())))
        runner.run(context.__aexit__(None, None, None))


@settings(SEEDED, max_examples=100)
@given(sent=json_requests() | audio_requests(), reply=replies(), chunked=st.booleans())
def test_only_an_aliass_name_is_changed(world, sent, reply, chunked):
    runner, replica, router, gateway = world
    replica.answer, headers = reply, bearer("key") | {"Content-Type": sent.content_type}

    async def exchange(proxy, name):
        body = sent.before + name + sent.after
        response = await proxy.post(sent.path, body, headers=headers, chunked=chunked or None)
        assert (response.status, await response.read()) == (reply.status, b"".join(reply.pieces))
        assert response.headers.getall("X-Engine") == ["1", "é"]
        path, seen, body = replica.received.pop()
        assert (path, seen["Content-Type"]) == (sent.path, sent.content_type)
        assert body == sent.before + b"chat" + sent.after

    for proxy, name in ((router, b"chat"), (gateway, b"chat"), (gateway, b"assistant")):
        runner.run(exchange(proxy, name))


@pytest.mark.parametrize("body", [b"", b"\x00\xff", b'{"messages": 1', b'{"model":1,"model":2}'])
async def test_what_a_router_cannot_read_is_left_for_the_engine_to_judge(rig, body):
    replica = await rig.replica()
    proxy = await rig.proxy(route(replica, prefix_aware=True))
    await rig.session.post(URL(f"{proxy.url}/any/%2e%2E?a=%26b", encoded=True), data=body)
    [(path, _, received)] = replica.received
    assert (path, received) == ("/any/%2e%2E?a=%26b", body)


async def test_headers_pass_unless_they_are_for_one_hop_or_are_ours(rig):
    replica, body = await rig.replica(), gzip.compress(b"{}")
    proxy = await rig.proxy(route(replica))
    kept = {"X-Request-Id": "7", "Content-Encoding": "gzip", "Cookie": "a=b"}
    local = {"Connection": "X-Hop", "X-Hop": "1", "TE": "trailers", "Shardlift-Declined": "full"}
    await proxy.post(data=body, headers=kept | local | {"Shardlift-Offer": "a/b"}, expect100=True)
    [(_, headers, received)] = replica.received
    assert ({name: headers[name] for name in kept}, received) == (kept, body)
    assert not any(name in headers for name in local)
    assert headers.getall("shardlift-offer") == ["team/chat"]


async def test_a_stream_is_not_buffered(rig):
    replica = await rig.replica()
    replica.release.clear()
    assert await streamer(await (await rig.proxy(route(replica))).ask()) == replica.host
