"""Relays vLLM's response to one POST, and adds token counts if the request came from a proxy.

A request from a proxy is called an offer, since the replica may decline it.
"""

from shardlift.contract.admission import TOKENS_HEADER, TOKENS_LATER, USAGE_HEADER, USAGE_MARK
from shardlift.plugin.middleware.admission import AdmissionControl
from shardlift.plugin.middleware.asgi import BODY, CLOSE, START, Header, Message, Send, respond
from shardlift.plugin.middleware.responses_api import background_task
from shardlift.plugin.middleware.token_counts import RequestTokens, engine_has_died

_DONE = b"data: [DONE]\n\n"
_USAGE = b'"usage":{"prompt_tokens":%d,"completion_tokens":%d}'


class ResponseRelay:
    """Relays one response, and counts its request as in flight until `end()` is called."""

    def __init__(
        self,
        admission: AdmissionControl,
        scope: Message,
        send: Send,
        tally: RequestTokens,
        offered: bool,
    ) -> None:
        self._admission, self._scope, self._send = admission, scope, send
        self._tally, self._offered = tally, offered
        self._silent, self._started, self._owes_usage = True, False, False
        admission.in_flight += 1
        admission.silent += 1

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
                self._admission.silent -= 1
        # Clients disconnect once they have read [DONE], so the token counts go in the same chunk.
        if self._owes_usage and (message.get("body") == _DONE or not message.get("more_body")):
            message = {**message, "body": message.get("body", b"") + self._take_usage_suffix()}
        await self._send(message)

    async def end(self) -> None:
        """Stops counting the request, and sends what a proxy still needs if vLLM stopped early.

        That is a 503 if the engine died before the response began, or the counts of a broken
        stream. Such a stream is left unfinished, so that the HTTP server closes its connection.
        """
        self._admission.in_flight -= 1
        self._admission.silent -= self._silent
        if not self._started and self._is_lost():
            await respond(self._scope, self._send, 503, b"", CLOSE)
        elif self._owes_usage and not self._silent:  # a proxy can retry a stream with no bytes
            await self._send({"type": BODY, "body": self._take_usage_suffix(), "more_body": True})

    def _is_lost(self) -> bool:
        """Whether the engine has died under a request from a proxy.

        vLLM's error is then withheld from the client, so that the proxy can try another replica.
        """
        return self._offered and engine_has_died(self._scope)

    def _with_usage_header(self, start: Message) -> Message:
        if not self._offered or (usage := self._tally.usage()) is None:
            return start
        headers: list[Header] = list(start.get("headers", ()))
        if dict(headers).get(b"content-type", b"").startswith(b"text/event-stream"):
            self._owes_usage = True
            name, value = USAGE_HEADER, "1"
        elif background_task(self._scope):
            name, value = TOKENS_HEADER, TOKENS_LATER
        else:
            name, value = TOKENS_HEADER, usage.model_dump_json(by_alias=False)
        return {**start, "headers": [*headers, (name.encode(), value.encode())]}

    def _take_usage_suffix(self) -> bytes:
        self._owes_usage = False
        if (usage := self._tally.usage()) is None:
            return b""
        return USAGE_MARK + _USAGE % (usage.prompt_tokens, usage.completion_tokens)
