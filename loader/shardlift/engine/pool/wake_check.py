"""Tells whether an engine answers after a wake as it did when it started. No I/O.

vLLM has had bugs after which a woken engine answers nonsense, with no error. So one fixed request
is sent when the engine is first ready, and again after each wake.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from shardlift.contract.model import Task
from shardlift.engine.launch.first_request import Post, first_requests

_PROMPT = "The capital of France is"
"""It is shorter than a block of the KV cache, so no prefix cache can answer for the weights."""
_CANDIDATES = 5
_LOG_PROBABILITY_NOISE = 0.25
"""Two steps of bfloat16 at the size of a large logit."""
_VECTOR_NOISE, _SCORE_NOISE = 0.05, 0.001
"""As a share of the vector's length, and the least that is allowed for a score near zero."""
_VECTORS = ("embedding", "relevance_score", "probs", "data")


@dataclass(frozen=True)
class Sample:
    """What an answer says of the weights."""

    log_probabilities: dict[str, float] = field(default_factory=dict)
    """Of the likeliest next tokens."""
    vector: tuple[float, ...] = ()
    text: str = ""
    """It counts only for an answer with no numbers, such as a transcription."""


def sample_requests(task: Task, model: str) -> list[Post]:
    """The first of these that the engine accepts is the one to use."""
    if task != "Generate":
        return first_requests(task, model)
    body = {"model": model, "prompt": _PROMPT, "max_tokens": 1, "temperature": 0}
    # --max-logprobs may forbid the first.
    bodies = (body | {"logprobs": _CANDIDATES}, body)
    return [Post("/v1/completions", json.dumps(each).encode()) for each in bodies]


def read_sample(answer: str) -> Sample:
    """Empty if the answer is not JSON."""
    try:
        fields = list(_fields(json.loads(answer), ""))
    except ValueError:
        return Sample()
    likeliest = (value for name, value in fields if name == "top_logprobs" and value)
    return Sample(
        log_probabilities=next(likeliest, {}),
        vector=tuple(v for name, v in fields if name in _VECTORS and isinstance(v, int | float)),
        text="".join(v for name, v in fields if name == "text" and isinstance(v, str)),
    )


def difference(before: Sample, after: Sample) -> str | None:
    """How two samples differ by more than numerical noise, if they do."""
    if before.log_probabilities:
        return _token_difference(before.log_probabilities, after.log_probabilities)
    if before.vector:
        if len(after.vector) != len(before.vector):
            return f"its vector has {len(after.vector)} numbers, and had {len(before.vector)}"
        distance, length = math.dist(before.vector, after.vector), math.hypot(*before.vector)
        if distance <= max(_VECTOR_NOISE * length, _SCORE_NOISE):  # false for NaN
            return None
        return f"its vector of length {length:.3g} has moved by {distance:.3g}"
    return None if after.text == before.text else f"it says {after.text!r}, not {before.text!r}"


def _token_difference(before: dict[str, float], after: dict[str, float]) -> str | None:
    """Noise may swap the last candidate for one that was nearly as likely."""
    if not after:
        return "it gives no log-probabilities"
    for token in dict.fromkeys([*before, *after]):
        old, new = before.get(token, min(before.values())), after.get(token, min(after.values()))
        if not abs(new - old) <= _LOG_PROBABILITY_NOISE:  # true for NaN
            return f"the log-probability of {token!r} has gone from {old:.2f} to {new:.2f}"
    return None


def _fields(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Every value in a JSON document, with the name of the field that it is in."""
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, name)
    elif isinstance(value, dict) and name != "top_logprobs":
        for key, item in value.items():
            yield from _fields(item, key)
    else:
        yield name, value
