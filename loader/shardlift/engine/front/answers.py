"""vLLM's answer to one POST, on its way out.

Private vLLM names, tried on 0.33.0: `state.request_metadata.final_usage_info` of a request, and
`state.engine_client` of the app. Without them, no tokens are noted and no request is sent again.
"""

from shardlift.contract.door import USAGE_HEADER, USAGE_MARK
from shardlift.engine.front.asgi import BODY, CLOSE, START, Message, Send, respond
from shardlift.engine.front.door import Door

_DONE = b"data: [DONE]\n\n"
_USAGE = b'"usage":{"prompt_tokens":%d,"completion_tokens":%d}'


def engine_has_died(scope: Message) -> bool:
    state = getattr(scope.get("app"), "state", None)
    return bool(getattr(getattr(state, "engine_client", None), "errored", False))


class Answer:
    """It counts at the door from its making until `end`."""

    def __init__(self, door: Door, scope: Message, send: Send, offered: bool) -> None:
        self._door, self._scope, self._send, self._offered = door, scope, send, offered
        self._silent, self._started, self._notes_usage = True, False, False
        door.in_flight += 1
        door.silent += 1

    async def send(self, message: Message) -> None:
        if self._silent:
            if self._is_lost():
                return
            if message["type"] == START:
                self._started, message = True, self._announcing_usage(message)
            elif message.get("body"):
                self._silent = False
                self._door.silent -= 1
        if self._notes_usage and message["type"] == BODY and message.get("body") == _DONE:
            message = {**message, "body": _DONE + self._usage_note()}
        await self._send(message)

    async def end(self) -> None:
        """The server closes a connection whose answer was begun and not finished."""
        self._door.in_flight -= 1
        self._door.silent -= self._silent
        if not self._started and self._is_lost():
            await respond(self._scope, self._send, 503, b"", CLOSE)

    def _is_lost(self) -> bool:
        """vLLM would tell the client. A proxy that hears nothing tries another replica."""
        return self._offered and engine_has_died(self._scope)

    def _announcing_usage(self, start: Message) -> Message:
        headers = list(start.get("headers", ()))
        kind = dict(headers).get(b"content-type", b"")
        self._notes_usage = self._offered and kind.startswith(b"text/event-stream")
        if not self._notes_usage:
            return start
        return {**start, "headers": [*headers, (USAGE_HEADER.encode(), b"1")]}

    def _usage_note(self) -> bytes:
        metadata = self._scope.get("state", {}).get("request_metadata")
        if (usage := getattr(metadata, "final_usage_info", None)) is None:
            return b""
        return USAGE_MARK + _USAGE % (usage.prompt_tokens, usage.completion_tokens or 0)
