"""Adapts a vLLM endpoint to lm-evaluation-harness's model interface.

The harness's own API models need the tokenizer from a hub, cut prompts at 2,048 tokens, and give up
on a server that is waking. This one has the server tokenize, and asks it for the model's length.
"""

import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.api.model import TemplateLM
from lm_eval.models.utils import normalize_gen_kwargs
from lm_eval.utils import get_rolling_token_windows, make_disjoint_window

from shardlift.errors import ShardliftError
from shardlift_operator.jobs.endpoint import EndpointClient, Json

Tokens = list[int]

_COMPLETIONS = "/v1/completions"
_SLICE = 2048
"""The most requests whose replies are held in memory together."""

log = logging.getLogger(__name__)


class ServedModel(TemplateLM):  # type: ignore[misc]
    tokenizer_name = "served"

    def __init__(self, endpoint: EndpointClient, chat: bool) -> None:
        super().__init__()
        self._endpoint, self._chat = endpoint, chat
        self._tokens: dict[str, Tokens] = {}

    @cached_property
    def _empty_prompt(self) -> Json:
        return next(self._ask("/tokenize", [{"prompt": ""}], "tokenize"))

    @property
    def max_length(self) -> int:
        return int(self._empty_prompt["max_model_len"])

    @cached_property
    def eot_token_id(self) -> int:
        """The token that precedes text with no context: the start token, or else the end token."""
        if self._empty_prompt["tokens"]:
            return int(self._empty_prompt["tokens"][0])
        tokenizer = self._endpoint.get("/tokenizer_info").body
        if token := tokenizer.get("bos_token") or tokenizer.get("eos_token"):
            return self.tok_encode(token, add_special_tokens=False)[0]
        raise ShardliftError(
            "this task scores text with no context, which needs the tokenizer's start token. "
            "Add --enable-tokenizer-info-endpoint to the deployment's engine.args",
            "TokenizerInfoNeeded",
        )

    def tok_encode(self, string: str, add_special_tokens: bool | None = None, **_: Any) -> Tokens:
        if add_special_tokens is not False and string in self._tokens:
            return self._tokens[string]
        return self._tokenize([string], add_special_tokens is not False)[0]

    def apply_chat_template(self, chat_history: list[Json], **_: Any) -> str:
        return json.dumps(chat_history)  # the harness needs a string; the server has the template

    def loglikelihood(self, requests: list[Instance], **_: Any) -> list[tuple[float, bool]]:
        scores = []
        for start in range(0, len(requests), _SLICE):
            some = requests[start : start + _SLICE]
            # The harness tokenizes these one by one. Fetching them first makes that parallel.
            pairs = (request.args for request in some)
            texts = list({text for head, tail in pairs for text in (head.rstrip(), head + tail)})
            self._tokens = dict(zip(texts, self._tokenize(texts), strict=True))
            scores += super().loglikelihood(some, disable_tqdm=True)
            log.info("Scored %d of %d continuations", len(scores), len(requests))
        return scores

    def loglikelihood_rolling(self, requests: list[Instance], **_: Any) -> list[float]:
        windows: list[list[Any]] = [
            [
                (None, *make_disjoint_window(window))
                for window in get_rolling_token_windows(
                    tokens, self.prefix_token_id, self.max_length - 2, context_len=1
                )
            ]
            for tokens in self._tokenize([request.args[0] for request in requests])
        ]
        scores = iter(self._loglikelihood_tokens(list(itertools.chain.from_iterable(windows))))
        return [sum(next(scores)[0] for _ in document) for document in windows]

    def _loglikelihood_tokens(
        self, requests: Sequence[tuple[Any, Tokens, Tokens]], **_: Any
    ) -> list[tuple[float, bool]]:
        # The prompt's log-probabilities come back with one generated token, which must also fit.
        bodies: list[Json] = [
            {"prompt": (context + continuation)[1 - self.max_length :], "max_tokens": 1}
            | {"echo": True, "logprobs": 1, "temperature": 0}
            for _, context, continuation in requests
        ]
        replies = self._ask(_COMPLETIONS, bodies, "score text")
        return [
            _score(reply["choices"][0]["logprobs"], len(body["prompt"]), len(continuation))
            for (_, _, continuation), body, reply in zip(requests, bodies, replies, strict=True)
        ]

    def generate_until(self, requests: list[Instance], **_: Any) -> list[str]:
        bodies = [self._generation(*request.args) for request in requests]
        path = "/v1/chat/completions" if self._chat else _COMPLETIONS
        choices = (reply["choices"][0] for reply in self._ask(path, bodies, "generate"))
        return [
            (choice["message"]["content"] or "") if self._chat else choice["text"]
            for choice in choices
        ]

    def _generation(self, context: str, options: Json) -> Json:
        body: Json = {"temperature": 0} | dict(normalize_gen_kwargs(options))
        body["max_tokens"] = body.pop("max_gen_toks")
        body["stop"] = [text for text in body.pop("until") if text]
        del body["do_sample"]
        if self._chat:
            return body | {"messages": json.loads(context)}
        budget = max(self.max_length - body["max_tokens"], self.max_length // 2)
        return body | {
            "prompt": context,
            "truncate_prompt_tokens": budget,
            "truncation_side": "left",
        }

    def _tokenize(self, texts: list[str], special_tokens: bool = True) -> list[Tokens]:
        bodies = [{"prompt": text, "add_special_tokens": special_tokens} for text in texts]
        return [reply["tokens"] for reply in self._ask("/tokenize", bodies, "tokenize")]

    def _ask(self, path: str, bodies: list[Json], purpose: str) -> Iterator[Json]:
        for start in range(0, len(bodies), _SLICE):
            yield from self._endpoint.require_all(path, bodies[start : start + _SLICE], purpose)


def _score(logprobs: Json, prompt_length: int, continuation_length: int) -> tuple[float, bool]:
    """Returns the continuation's log-probability, and whether greedy decoding would write it."""
    span = slice(max(prompt_length - continuation_length, 1), prompt_length)
    chosen, best = logprobs["token_logprobs"][span], logprobs["top_logprobs"][span]
    greedy = all(value >= max(top.values()) for value, top in zip(chosen, best, strict=True))
    return sum(chosen), greedy
