import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardlift_operator.proxy.scanning import WINDOW_BYTES
from shardlift_operator.proxy.subject import read_affinity, read_subject
from tests.support.fuzzing import SEEDED, damaged_bytes

SYSTEM = {"role": "system", "content": "s" * 5000}
FORM = b'--b\r\nContent-Disposition: form-data; name="model"\r\n\r\nchat\r\n'


def run(scan):
    """Its result, and how often it let others run."""
    pauses = 0
    while True:
        try:
            next(scan)
        except StopIteration as done:
            return done.value, pauses
        pauses += 1


def subject(body, content_type=""):
    return run(read_subject(body, len(body), content_type))[0]


def affinity(**fields):
    body = json.dumps({"model": "chat"} | fields).encode()
    return run(read_affinity(body, len(body), subject(body)))[0]


def user(content):
    return {"role": "user", "content": content}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("shift", range(-3, 3))
def test_an_escape_may_lie_across_the_edge_of_a_window(shift, nested):
    text = "a" * (WINDOW_BYTES + shift) + '\\"}' * 3
    assert (
        subject(json.dumps({"a": [text] if nested else text, "model": "m"}).encode()).model == "m"
    )


@pytest.mark.parametrize("filler", ["a" * (1 << 20), [0] * (1 << 19), [[]] * 20_000], ids=len)
def test_a_large_body_does_not_hold_up_other_work(filler):
    body = json.dumps({"input": filler, "model": "chat"}).encode()
    found, pauses = run(read_subject(body, len(body), ""))
    assert found.model == "chat" and pauses >= 15


def test_a_form_may_not_name_two_models_either():
    kind = "multipart/form-data; boundary=b"
    assert not subject(FORM + b"--b--", kind).named_twice
    for second in (FORM, FORM.replace(b'name="model"', b"name*=utf-8''model")):
        assert subject(FORM + second + b"--b--", kind).named_twice


@SEEDED
@given(
    body=st.sampled_from(
        [json.dumps({"messages": [SYSTEM | {"content": "s"}, user('"')], "model": "chat"}).encode()]
    ).flatmap(damaged_bytes)
    | damaged_bytes(FORM + b"--b--"),
    kind=st.sampled_from(["", "multipart/form-data; boundary=b"]),
)
def test_any_body_can_be_scanned_and_valid_json_is_read_as_python_reads_it(body, kind):
    found = subject(body, kind)
    run(read_affinity(body, len(body), found))
    try:
        model = json.loads(body.decode()).get("model")
    except (ValueError, AttributeError):
        return
    assert kind or found.model == (model if isinstance(model, str) else "")


def test_a_conversation_is_known_by_its_system_messages_and_its_opening():
    first = affinity(messages=[SYSTEM, user("é" * 1024)])
    assert first == affinity(messages=[SYSTEM, user("é" * 1024 + "more"), user("b")], seed=1)
    assert first != affinity(messages=[SYSTEM, user("é" * 1023 + "e")])
    assert first != affinity(messages=[SYSTEM | {"content": "s" * 5001}, user("é" * 1024)])
    assert first != affinity(messages=[SYSTEM, user("é" * 1024)], model="pirate")


@pytest.mark.parametrize("name", ["prompt", "input"])
@pytest.mark.parametrize("shape", [str, lambda text: [text], lambda text: [user(text)]])
def test_other_prompts_are_known_by_their_opening(name, shape):
    a, longer, b = (affinity(**{name: shape(t)}) for t in ("a" * 2000, "a" * 3000, "b" * 2000))
    assert a == longer != b


def test_a_cache_key_outranks_the_prompt_and_with_neither_there_is_no_affinity():
    keyed = [affinity(prompt_cache_key=k, prompt=p) for k, p in ("ka", "kb", "la")]
    assert keyed[0] == keyed[1] != keyed[2]
    assert affinity(prompt_cache_key=None, query="a") is None
