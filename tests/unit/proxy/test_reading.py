"""The proxy reads a request's model as Starlette does for the engine, or refuses the request."""

import asyncio
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.requests import Request

from shardlift_operator.contract.proxy import ClientKey
from shardlift_operator.proxy.affinity import read_affinity
from shardlift_operator.proxy.form_body import read_form
from shardlift_operator.proxy.json_body import WINDOW_BYTES, read_json
from shardlift_operator.proxy.refusal import Refusal
from tests.support.fuzzing import SEEDED, damaged_bytes
from tests.unit.proxy.rig import bearer, refusal, route, routes

AUDIO, KIND = "/v1/audio/transcriptions", b"multipart/form-data; boundary=x"
FILE = (b'name="file"; filename="a.wav"', b"RIFF")
OURS, THEIRS = (b'name="model"', b"ours"), (b'name="model"', b"theirs")


def form(*parts, boundary=b"x"):
    head = b"--%b\r\nContent-Disposition: form-data; " % boundary
    return b"".join(head + b"%b\r\n\r\n%b\r\n" % part for part in parts) + b"--%b--\r\n" % boundary


def starlette_request(body, kind):
    async def receive():
        return {"type": "http.request", "body": body}

    return Request({"type": "http", "headers": [(b"content-type", kind)]}, receive)


def json_subject(body):
    return asyncio.run(read_json(body, len(body), asyncio.Lock()))


def renamed(body, body_info):
    return (
        body[: body_info.span.start] + body_info.encode_model("other") + body[body_info.span.end :]
    )


async def models_in_form(body, kind):
    async with starlette_request(body, kind).form() as fields:
        return fields.getlist("model")


NAMES = st.sampled_from(
    [
        *(b'name="model"', b"name=model", b'NAME="model"', b'name = "model"', b'name="mod\\el"'),
        *(b"name*=utf-8''model", b'name="a"; name="model"', b'name="model"; name="a"', FILE[0]),
        *(b'name="a; name=model;"', b'name="model"; filename=""', b'filename="x"; name="a"'),
        *(b'name="a"\r\nContent-Disposition: form-data; name="model"', b'name="+AG0-odel"'),
        *(b'name="a"\r\n ; name="model"', b'name="a"\nname="model"', b'name="language"'),
    ]
)
VALUES = st.sampled_from(
    [b"ours", b"theirs", b"", "é".encode(), b"\xe9", b"ours\r\n--x", b"a" * 16_330, b"\r\n--"]
) | st.sampled_from([form(THEIRS), b"\r\n" + form(THEIRS), form(THEIRS, boundary=b"y")])
PARTS = st.lists(st.sampled_from([OURS, FILE]) | st.tuples(NAMES, VALUES), min_size=1, max_size=3)
EDGES = st.just(b"") | st.sampled_from([b"\r\n", b"text\r\n", b'{"model":"a"}', form(THEIRS)])
FORMS = st.tuples(EDGES, PARTS.map(lambda parts: form(*parts)), EDGES).map(b"".join)
KINDS = st.just(KIND) | st.sampled_from(
    [
        *(b'Multipart/Form-Data; boundary="x"', b"application/x-www-form-urlencoded; boundary=x"),
        *(KIND + b"; " + more for more in (b"boundary=y", b"boundary*=''y", b"charset=utf-7")),
        *(KIND + b"; charset=ISO-8859-1", b'multipart/form-data; a="; boundary=y"; boundary=x'),
    ]
)


@settings(SEEDED, max_examples=1500)
@given(body=FORMS | FORMS.flatmap(damaged_bytes), kind=KINDS)
def test_a_form_is_read_and_renamed_as_starlette_reads_it_or_is_refused(body, kind):
    async def compare():
        try:
            body_info = await read_form(body, len(body), kind)
        except Refusal:
            return
        if body_info.model:
            assert await models_in_form(body, kind) == [body_info.model]
            assert await models_in_form(renamed(body, body_info), kind) == ["other"]

    asyncio.run(compare())


MEMBERS = st.sampled_from(
    [
        *(b'"model":"ours"', b'"model" :\t"the\\u0069rs"', b'"mod\\u0065l":"theirs"', b'"model":1'),
        *(b'"a":{"model":"theirs"}', b'"a\\"":"\\",\\"model\\":\\"b"', b'"b":[NaN,-Infinity]'),
        *(
            b'"\\ud800":"\\uDC00"',
            b'"model":"NaN\\ud83d\\ude00"',
            b'"Model":"theirs"',
            b'"c":1e999',
        ),
        *(b'"messages":[{"role":"user","content":[{"text":"\\ud800"},1]}]', b' "stream" : true '),
    ]
)
OBJECTS = st.tuples(
    st.sampled_from([b"{", b"\xef\xbb\xbf {\n"]), st.lists(MEMBERS, max_size=4).map(b",".join)
).map(lambda pieces: b"".join(pieces) + b"}")


@settings(SEEDED, max_examples=1500)
@given(body=OBJECTS | OBJECTS.flatmap(damaged_bytes))
def test_json_is_read_and_renamed_as_starlette_reads_it(body):
    def parsed(text):
        return asyncio.run(starlette_request(text, b"application/json").json())

    try:
        body_info, code = json_subject(body), None
        read_affinity(body, body_info)
    except Refusal as reason:
        body_info, code = None, reason.code
    try:
        theirs = parsed(body)
    except ValueError:
        return
    if not isinstance(theirs, dict):
        assert code == "model_missing"
    elif [name for name, _ in json.loads(body, object_pairs_hook=list)].count("model") > 1:
        assert code == "model_repeated"
    else:
        model = theirs.get("model")
        assert body_info.model == (model if isinstance(model, str) else "")
        assert body_info.is_stream == (theirs.get("stream") is True)
        if body_info.model:
            assert repr(parsed(renamed(body, body_info))) == repr(theirs | {"model": "other"})


@pytest.mark.parametrize(
    "filler", [b'"%b"' % (b"a" * (8 << 20)), b"[%b1]" % (b"[]," * (2 << 20))], ids=len
)
def test_reading_builds_none_of_a_large_bodys_values(filler):
    body = b'{"input":%b,"model":"chat"}' % filler
    tracemalloc.start()
    try:
        body_info = json_subject(body)
        assert body_info.model == "chat" and read_affinity(body, body_info)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"model":"chat","a":%b}' % (b"[" * 1_000_000), "nested too deeply"),
        (b'{%b"model":"chat"}' % (b'"a":1,' * 1000), "over 1000 fields"),
        (b'{"model":"chat",}', "trailing comma"),
        (b'["chat"]', "not a JSON object"),
        ('{"model":"chat"}'.encode("utf-16"), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_that_cannot_be_read_is_refused_with_the_cause(body, cause):
    with pytest.raises(Refusal, match=cause):
        json_subject(body)


@pytest.mark.parametrize("odd", [b"-Infinity", b'"\\ud83d"'])
@pytest.mark.parametrize("shift", range(-9, 1))
def test_what_only_the_engines_parser_takes_may_lie_across_the_edge_of_a_window(odd, shift):
    body = b'{"a":'.ljust(WINDOW_BYTES + shift) + odd + b',"model":"chat"}'
    assert json_subject(body).model == "chat"


@pytest.mark.parametrize("shift", range(-12, 4))
async def test_a_boundary_may_lie_across_the_edge_of_a_window(shift):
    padding = (16 << 10) - form((FILE[0], b"")).index(b"\r\n--x--") + shift
    body = form((FILE[0], b"a" * padding), OURS, (b'name="stream"', b"true"))
    body_info = await read_form(body, len(body), KIND)
    assert (body_info.model, body_info.is_stream) == ("ours", True)
    assert await models_in_form(renamed(body, body_info), KIND) == ["other"]


async def test_a_key_reaches_no_other_adapter_through_an_ambiguous_request(rig):
    replica, key = await rig.replica(), ClientKey(name="a", file="a", models=["ours"])
    way = route(replica, names=["base", "ours", "theirs"])
    gateway = await rig.gateway(routes(way, keys=[key]), {"a": "key"})

    async def send(body, kind=KIND, path=AUDIO, **more):
        headers = bearer("key") | {"Content-Type": kind.decode()} | more
        return await gateway.post(path, body, headers=headers)

    nested = form(THEIRS, (FILE[0], b"\r\n" + form(OURS)), boundary=b"y")
    for sent, code in (
        ((form(THEIRS, FILE, OURS),), "model_repeated"),
        ((nested, KIND + b"; boundary=y"), "invalid_form"),
        ((form(FILE, (b'name="note; name=model;"', b"ours")),), "invalid_form"),
        ((form(OURS, FILE)[:-2] + b"z\r\n" + form(THEIRS),), "invalid_form"),
        ((form(OURS, FILE)[:-9],), "invalid_form"),
        ((b'{"model":"ours"}', b"application/json"), "model_missing"),
        ((form(OURS), KIND, "/v1/completions"), "model_missing"),
    ):
        assert await refusal(await send(*sent)) == (400, code)
    assert not replica.offers
    assert (await send(form(FILE, OURS), Connection="Content-Type")).status == 200
    assert replica.received[0][1]["Content-Type"] == KIND.decode()
