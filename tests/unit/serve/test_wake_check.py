import json
import math

import pytest

from shardlift.launcher.pool.wake_check import difference, read_sample

TOKENS = {" Paris": -0.5, " a": -2.0, " the": -2.5, " in": -4.0, " one": -4.1}


def completion(tokens, text=" Paris"):
    logprobs = tokens and {"tokens": [text], "top_logprobs": [tokens]}
    return {"id": "cmpl-1", "choices": [{"text": text, "logprobs": logprobs}]}


def two_tokens(first, second):
    return {"choices": [{"text": "", "logprobs": {"top_logprobs": [first, second]}}]}


def embedding(*vector):
    return {"created": 1, "data": [{"index": 0, "embedding": vector}], "usage": {"total_tokens": 3}}


def rerank(score):
    return {"results": [{"index": 0, "document": {"text": "Hello"}, "relevance_score": score}]}


def compare(before, after):
    return difference(*(read_sample(json.dumps(answer)) for answer in (before, after)))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (completion(TOKENS), completion({token: p + 0.125 for token, p in TOKENS.items()})),
        (completion(TOKENS), completion(dict(list(TOKENS.items())[:4]) | {" now": -4.05})),
        (completion({"a": -1.0, "b": -1.1}, "a"), completion({"b": -1.0, "a": -1.1}, "b")),
        (embedding(0.6, 0.8), embedding(0.61, 0.79) | {"created": 2}),
        (two_tokens({"a": -1, "b": -1.1}, TOKENS), two_tokens({"a": -1.1, "b": -1}, {"!": 0})),
        (rerank(1e-5), rerank(2e-5)),
        ({"text": " you"}, {"text": " you"}),
    ],
)
def test_numerical_noise_is_no_difference(before, after):
    assert compare(before, after) is None


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (completion(TOKENS), completion(TOKENS | {" Paris": -1.5}), "from -0.50 to -1.50"),
        (completion(TOKENS), completion(dict.fromkeys("!#$%&", -10.8)), "from -0.50 to -10.80"),
        (completion(TOKENS), completion(TOKENS | {" a": math.nan}), "to nan"),
        (two_tokens(TOKENS, TOKENS), two_tokens(TOKENS, TOKENS | {" a": -3}), "to -3.00"),
        (completion(TOKENS), completion(None), "no log-probabilities"),
        (completion(None), completion(None, "!"), "it says '!'"),
        (embedding(0.6, 0.8), embedding(0.8, 0.6), "has moved by 0.283"),
        (embedding(0.6, 0.8), embedding(math.nan, 0.8), "has moved by nan"),
        (embedding(0.6, 0.8), embedding(None, None), "has 0 numbers"),
        (rerank(0.9), rerank(0.5), "has moved by 0.4"),
        ({"data": [{"probs": [0.9, 0.1]}]}, {"data": [{"probs": [0.5, 0.5]}]}, "has moved"),
        ({"data": [{"data": [[0.9, 0.1]]}]}, {"data": [{"data": [[0.5, 0.5]]}]}, "has moved"),
    ],
)
def test_other_weights_are_a_difference(before, after, words):
    assert words in compare(before, after)
