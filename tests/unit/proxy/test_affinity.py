import asyncio
import json

import pytest

from shardlift_operator.proxy.affinity import read_affinity
from shardlift_operator.proxy.json_body import read_json

SYSTEM = {"role": "system", "content": "s" * 5000}
CACHED = {"cache_control": {"type": "ephemeral"}}


def affinity(**fields):
    body = json.dumps({"model": "chat"} | fields).encode()
    return read_affinity(body, asyncio.run(read_json(body, len(body), asyncio.Lock())))


def user(content):
    return {"role": "user", "content": content}


def block(text, **more):
    return {"type": "text", "text": text} | more


def test_a_billing_line_and_a_moving_cache_marker_leave_a_conversation_the_same():
    def billing(turn):
        return f"x-anthropic-billing-header: cc_version=2.1; cch={turn};"

    turns = {
        affinity(system=[block(billing(1)), block("s", **CACHED)], messages=[user("a")]),
        affinity(system=[block(billing(2)), block("s")], messages=[user([block("a", **CACHED)])]),
        affinity(system=f"{billing(3)}\ns", messages=[user([block("a")]), user("b")]),
        affinity(messages=[{"role": "system", "content": f"{billing(4)}\n\ns"}, user("a")]),
    }
    assert len(turns) == 1
    assert affinity(system=[block(billing(1)), block("t")], messages=[user("a")]) not in turns


def test_conversations_that_open_with_the_same_long_block_differ_by_the_next():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    nexts = (block("a"), block("b"), image, image | CACHED)
    found = [affinity(messages=[user([block("r" * 5000), each])]) for each in nexts]
    assert len(set(found)) == 3 and found[2] == found[3]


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
