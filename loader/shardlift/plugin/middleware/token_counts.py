"""Counts each HTTP request's tokens as vLLM's own counters do.

One HTTP request becomes any number of sequences in the engine: one for each prompt, choice, beam
step or piece of audio. vLLM keeps a state for each sequence, and updates it even for tokens that
never reach the client. These states are collected as they are added, and read when the counts are
needed, so there is no work for each token. A prompt counts once its sequence has had an output.

Private vLLM names, tried on 0.33.0: `engine_client` of the app's state, with `errored` and
`output_processor`; that processor's `add_request` and `request_states`; and a state's
`is_prefilling`, `prompt_len`, `stats` and `detokenizer`. If they are missing, requests are served
without counts.
"""

import contextvars
from typing import Any

from shardlift.contract.admission import TokenUsage
from shardlift.plugin.middleware.asgi import Message

_LARGEST_COUNT = (1 << 32) - 1
_FIRST_SWEEP = 64
_current: contextvars.ContextVar["RequestTokens"] = contextvars.ContextVar("tally")


def engine_has_died(scope: Message) -> bool:
    return bool(getattr(_engine_client(scope), "errored", False))


class TokenCounter:
    """Attributes each new sequence to the HTTP request whose asyncio task added it."""

    def __init__(self) -> None:
        self._processor: Any = None
        self._is_attached = False

    def attach(self, scope: Message) -> None:
        """Hooks into vLLM's output processor. Call it once, when the app has its engine."""
        try:
            self._processor = processor = _engine_client(scope).output_processor
            add_request, _ = processor.add_request, processor.request_states
        except AttributeError as error:
            self._give_up(error)
            return

        def add_and_count(*arguments: Any, **options: Any) -> Any:
            result = add_request(*arguments, **options)
            if self._is_attached and (tally := _current.get(None)):
                try:
                    request = arguments[0] if arguments else options["request"]
                    tally.add(request.request_id)
                except (AttributeError, KeyError) as error:
                    self._give_up(error)
            return result

        processor.add_request, self._is_attached = add_and_count, True

    def begin(self) -> "RequestTokens":
        """Starts counting the sequences that the calling task, or any task that it starts, adds."""
        tally = RequestTokens(self._processor.request_states if self._is_attached else None)
        _current.set(tally)
        return tally

    def _give_up(self, error: Exception) -> None:
        self._is_attached = False
        print(f"shardlift: the engine's token counts cannot be read: {error!r}", flush=True)


class RequestTokens:
    """The token counts of one HTTP request, summed over its sequences."""

    def __init__(self, unfinished: dict[str, Any] | None) -> None:
        self.is_known = unfinished is not None
        self._unfinished = {} if unfinished is None else unfinished
        """vLLM's own table of the sequences that have neither finished nor been aborted."""
        self._states: dict[str, Any] = {}
        self._prompt = self._completion = 0
        """The prompt and completion tokens of ended sequences, whose states have been dropped."""
        self._sweep_at = _FIRST_SWEEP

    def add(self, sequence_id: str) -> None:
        self.is_known = False  # stays False if one of vLLM's private names is missing
        state = self._unfinished[sequence_id]
        _counts_of(state)
        self._states[sequence_id], self.is_known = state, True
        # A beam search keeps adding sequences, each with a copy of the prompt, so drop the ended
        # ones regularly.
        if len(self._states) >= self._sweep_at:
            self._sweep()
            self._sweep_at = _FIRST_SWEEP + 2 * len(self._states)

    def is_running(self) -> bool:
        self._sweep()
        return bool(self._states)

    def usage(self) -> TokenUsage | None:
        """Returns the counts so far, or None if they cannot be read from this vLLM."""
        if not self.is_known:
            return None
        counts = [(self._prompt, self._completion), *map(_counts_of, self._states.values())]
        prompt, completion = (min(sum(each), _LARGEST_COUNT) for each in zip(*counts, strict=True))
        return TokenUsage(prompt_tokens=prompt, completion_tokens=completion)

    def _sweep(self) -> None:
        """Adds the counts of ended sequences to the totals, and drops their states."""
        for sequence_id in [each for each in self._states if each not in self._unfinished]:
            prompt, completion = _counts_of(self._states.pop(sequence_id))
            self._prompt += prompt
            self._completion += completion


def _counts_of(state: Any) -> tuple[int, int]:
    if state.stats is not None:
        completion = state.stats.num_generation_tokens
    else:  # with --disable-log-stats. A pooling request has no detokenizer.
        completion = 0 if state.detokenizer is None else state.detokenizer.num_output_tokens()
    prompt = state.prompt_len
    return 0 if state.is_prefilling else prompt, completion


def _engine_client(scope: Message) -> Any:
    return getattr(getattr(scope.get("app"), "state", None), "engine_client", None)
