"""Checks that an engine gives the same answer after a wake as it did when it started. No I/O.

vLLM has had bugs that make a woken engine answer nonsense, with no error. So one fixed request is
sent when the engine is first ready, and again after each wake.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shardlift.contract.model import Task
from shardlift.launcher.first_request import Post, first_requests

_PROMPT = "The capital of France is"
"""The prompt is shorter than a KV cache block, so the prefix cache cannot hide wrong weights."""
_TOKENS = 2
"""One token comes from the prefill, and one from a decode step, which has its own CUDA graphs."""
_CANDIDATES = 5
_LOG_PROBABILITY_NOISE = 0.25
"""The largest change that counts as noise: twice the precision of a large logit in bfloat16."""
_VECTOR_NOISE = 0.05
"""How far a vector may move, as a share of its length."""
_SCORE_NOISE = 0.001
"""How far any vector may move, even a single score near zero."""
_VECTORS = ("embedding", "relevance_score", "probs", "data")


@dataclass(frozen=True)
class Sample:
    """The parts of an engine's answer that depend on its weights."""

    log_probabilities: tuple[dict[str, float], ...] = ()
    """For each generated token, the log-probabilities of the likeliest candidates."""
    vector: tuple[float, ...] = ()
    text: str = ""
    """The answer's text. It is compared only if there are no numbers, as in a transcription."""


def sample_requests(task: Task, model: str) -> list[Post]:
    """Returns the requests that can produce a sample, best first. An engine may refuse some."""
    if task != "Generate":
        return first_requests(task, model)
    body = {"model": model, "prompt": _PROMPT, "max_tokens": _TOKENS, "temperature": 0}
    # An engine with a low --max-logprobs refuses the request for log-probabilities.
    bodies = (body | {"logprobs": _CANDIDATES}, body)
    return [Post("/v1/completions", json.dumps(each).encode()) for each in bodies]


def read_sample(answer: str) -> Sample:
    """Extracts a sample from a response's body. The sample is empty if the body is not JSON."""
    try:
        fields = list(_fields(json.loads(answer), ""))
    except ValueError:
        return Sample()
    likeliest = (value for name, value in fields if name == "top_logprobs" and value)
    return Sample(
        log_probabilities=tuple(likeliest),
        vector=tuple(v for name, v in fields if name in _VECTORS and isinstance(v, int | float)),
        text="".join(v for name, v in fields if name == "text" and isinstance(v, str)),
    )


def difference(before: Sample, after: Sample) -> str | None:
    """Describes how two samples differ, or returns None if they differ only by numerical noise."""
    if before.log_probabilities:
        return _completion_difference(before.log_probabilities, after.log_probabilities)
    if before.vector:
        if len(after.vector) != len(before.vector):
            return f"its vector has {len(after.vector)} numbers, and had {len(before.vector)}"
        distance, length = math.dist(before.vector, after.vector), math.hypot(*before.vector)
        if distance <= max(_VECTOR_NOISE * length, _SCORE_NOISE):  # false for NaN
            return None
        return f"its vector of length {length:.3g} has moved by {distance:.3g}"
    return None if after.text == before.text else f"it says {after.text!r}, not {before.text!r}"


def _completion_difference(
    before: Sequence[dict[str, float]], after: Sequence[dict[str, float]]
) -> str | None:
    """Compares token by token, until a near tie may have sent the completions different ways."""
    if not after:
        return "it gives no log-probabilities"
    for old, new in zip(before, after, strict=False):
        if how := _token_difference(old, new):
            return how
        best = sorted(old.values(), reverse=True)[:2]
        if best[0] - best[-1] <= 2 * _LOG_PROBABILITY_NOISE:
            break
    return None


def _token_difference(before: dict[str, float], after: dict[str, float]) -> str | None:
    """Compares the candidates for one token.

    A candidate that one sample lacks is given the lowest log-probability in that sample.
    """
    for token in dict.fromkeys([*before, *after]):
        old, new = before.get(token, min(before.values())), after.get(token, min(after.values()))
        if not abs(new - old) <= _LOG_PROBABILITY_NOISE:  # true for NaN
            return f"the log-probability of {token!r} has gone from {old:.2f} to {new:.2f}"
    return None


def _fields(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yields every value in a JSON document, with the name of the field that contains it."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif isinstance(value, dict) and name != "top_logprobs":
        for key, item in value.items():
            yield from _fields(item, key)
    else:
        yield name, value
