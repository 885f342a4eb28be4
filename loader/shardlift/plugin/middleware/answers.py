"""vLLM's answer to one POST, on its way out. An answer to an offer gains its token counts."""

from shardlift.contract.door import TOKENS_HEADER, TOKENS_LATER, USAGE_HEADER, USAGE_MARK
from shardlift.plugin.middleware.asgi import BODY, CLOSE, START, Header, Message, Send, respond
from shardlift.plugin.middleware.door import Door
from shardlift.plugin.middleware.responses import background_task
from shardlift.plugin.middleware.token_counts import Tally, engine_has_died

_DONE = b"data: [DONE]\n\n"
_USAGE = b'"usage":{"prompt_tokens":%d,"completion_tokens":%d}'


class Answer:
    """Passes one answer on, and counts its request as in flight until `end()` is called."""

    def __init__(self, door: Door, scope: Message, send: Send, tally: Tally, offered: bool) -> None:
        self._door, self._scope, self._send = door, scope, send
        self._tally, self._offered = tally, offered
        self._silent, self._started, self._owes_note = True, False, False
        door.in_flight += 1
        door.silent += 1

    async def send(self, message: Message) -> None:
        if self._silent:
            if self._is_lost():
                return
            if message["type"] == START:
                self._started = True
                await self._send(self._with_usage_header(message))
                return
            if message.get("body"):
                self._silent = False
                self._door.silent -= 1
        # Clients hang up once they have read [DONE], so the note goes in the same piece.
        if self._owes_note and (message.get("body") == _DONE or not message.get("more_body")):
            message = {**message, "body": message.get("body", b"") + self._take_note()}
        await self._send(message)

    async def end(self) -> None:
        """The server closes a connection whose answer was begun and not finished."""
        self._door.in_flight -= 1
        self._door.silent -= self._silent
        if not self._started and self._is_lost():
            await respond(self._scope, self._send, 503, b"", CLOSE)
        elif self._owes_note and not self._silent:  # a stream with no byte can still be sent again
            await self._send({"type": BODY, "body": self._take_note(), "more_body": True})

    def _is_lost(self) -> bool:
        """vLLM would tell the client. A proxy that hears nothing tries another replica."""
        return self._offered and engine_has_died(self._scope)

    def _with_usage_header(self, start: Message) -> Message:
        if not self._offered or (usage := self._tally.usage()) is None:
            return start
        headers: list[Header] = list(start.get("headers", ()))
        if dict(headers).get(b"content-type", b"").startswith(b"text/event-stream"):
            self._owes_note = True
            name, value = USAGE_HEADER, "1"
        elif background_task(self._scope):
            name, value = TOKENS_HEADER, TOKENS_LATER
        else:
            name, value = TOKENS_HEADER, usage.model_dump_json(by_alias=False)
        return {**start, "headers": [*headers, (name.encode(), value.encode())]}

    def _take_note(self) -> bytes:
        self._owes_note = False
        if (usage := self._tally.usage()) is None:
            return b""
        return USAGE_MARK + _USAGE % (usage.prompt_tokens, usage.completion_tokens)
