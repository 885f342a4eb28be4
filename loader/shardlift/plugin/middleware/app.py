"""ASGI middleware in front of vLLM's routes: API keys, admission, tokens, draining and control.

A proxy sends each request as an offer: with `Expect: 100-continue`, so that the replica can decline
it. The HTTP server sends `100 Continue` when the app first reads the body. So the body of a request
that waits here, before the app is called, has not been sent yet, and the proxy can still send it to
another replica.
"""

import asyncio
import hmac
import json
import os

from shardlift.container.api_keys import ApiKeys
from shardlift.container.middleware_settings import MiddlewareSettings
from shardlift.container.traffic import TrafficState
from shardlift.contract.admission import (
    AWAY,
    DECLINED_HEADER,
    FULL,
    OFFER_HEADER,
    REQUEST_ID_HEADER,
    USAGE_PATH,
)
from shardlift.contract.engine_control import CONTROL_PATH, SECRET_HEADER
from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift.plugin.middleware.accounting import RequestTracker
from shardlift.plugin.middleware.adapter_use import AdapterUse
from shardlift.plugin.middleware.admission import AdmissionControl
from shardlift.plugin.middleware.asgi import CLOSE, START, App, Message, Receive, Send, respond
from shardlift.plugin.middleware.control import answer_order
from shardlift.plugin.middleware.default_adapters import limit_default_adapters
from shardlift.plugin.middleware.protocol_upgrades import ignore_unsupported_upgrades
from shardlift.plugin.middleware.response_relay import ResponseRelay
from shardlift.plugin.middleware.responses_api import (
    RESPONSES_PATH,
    explaining_missing_responses,
    is_cancellation,
    store_is_off,
)
from shardlift.plugin.middleware.token_counts import TokenCounter
from shardlift.plugin.middleware.usage_ledger import UsageLedger

OPEN_PATHS = frozenset({"/health", "/metrics", "/metrics/", "/ping", "/version"})
"""The only paths that need no API key.

vLLM's own check covers a few prefixes, and leaves /invocations, /pooling, /score and more open.
"""
KEEP_ALIVE_SECONDS = 5.5
"""How long a drain waits for a kept-alive connection. vLLM closes an idle one after 5 s."""
_REFUSAL = json.dumps(
    {
        "error": {
            "message": (
                "The API key is missing or wrong. "
                "Send it as `Authorization: Bearer KEY` or `x-api-key: KEY`."
            ),
            "type": "invalid_request_error",
            "param": None,
            "code": "invalid_api_key",
        }
    }
).encode()

# This runs at import: vLLM imports this module before it configures uvicorn, but may create the
# middleware only afterwards.
ignore_unsupported_upgrades()


class Middleware:
    """Authenticates, admits and tracks each request. The launcher names it in --middleware."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._settings = settings = MiddlewareSettings.from_environment()
        self._keys = [settings.keys]
        if file := os.environ.get(GATEWAY_KEY_VARIABLE):
            self._keys.append(ApiKeys(file=file))
        self._traffic = TrafficState(settings.folder)
        self._admission = AdmissionControl(settings.slots)
        self._adapter_use = AdapterUse()
        self._counter = TokenCounter()
        self._accounting = RequestTracker(
            self._counter, UsageLedger(settings.folder), self._traffic
        )
        self._is_attached = False

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if not self._is_attached:  # the app has no engine yet when `__init__` runs
            self._is_attached = True
            self._counter.attach(scope)
            limit_default_adapters(scope)
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        closing = False

        async def send_closing_if_draining(message: Message) -> None:
            nonlocal closing
            if message["type"] == START and self._traffic.is_draining():
                closing = True
                kept = [h for h in message.get("headers", ()) if h[0].lower() != b"connection"]
                message = {**message, "headers": [*kept, CLOSE]}
            await send(message)

        path = scope["path"].removeprefix(scope.get("root_path") or "")
        headers = dict(scope["headers"])
        offer, is_ours = headers.get(OFFER_HEADER.encode()), self._is_from_launcher(headers)
        if is_ours and path == CONTROL_PATH:
            return await answer_order(scope, receive, send, self._adapter_use)
        if scope.get("method") == "GET" and path.startswith(USAGE_PATH):
            request_id = path.removeprefix(USAGE_PATH).encode(errors="replace")
            return await self._accounting.answer_usage_query(
                scope, send_closing_if_draining, request_id
            )
        if not is_ours and self._is_for_another_deployment(offer):
            return await _decline(scope, send, AWAY)
        if path in OPEN_PATHS:
            return await self._app(scope, receive, send_closing_if_draining)
        if not self._authenticate(scope, headers):
            challenge = (b"www-authenticate", b"Bearer")
            return await respond(scope, send_closing_if_draining, 401, _REFUSAL, challenge)
        self._traffic.enter()
        try:
            if self._settings.pooled and not is_ours and self._traffic.is_declining():
                return await _decline(scope, send_closing_if_draining, AWAY)
            reply: Send = send_closing_if_draining
            if path.startswith(RESPONSES_PATH) and store_is_off():
                reply = explaining_missing_responses(scope, reply)
            if scope.get("method") == "POST" and not is_cancellation(path):
                await self._pass_on(scope, receive, reply, headers)
            else:  # these add no work, so they need not wait while the engine is full
                await self._app(scope, receive, reply)
        finally:
            if not closing and self._traffic.is_draining():
                # This response had no `Connection: close`, so the client may send another request
                # on its connection.
                asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, self._traffic.leave)
            else:
                self._traffic.leave()

    async def _pass_on(
        self, scope: Message, receive: Receive, send: Send, headers: dict[bytes, bytes]
    ) -> None:
        """Passes a POST to vLLM and counts its tokens. An offer must first pass admission."""
        offered = OFFER_HEADER.encode() in headers
        if (
            offered
            and not self._settings.by_priority
            and not await self._admission.wait_for_capacity()
        ):
            return await _decline(scope, send, FULL)
        request_id = headers.get(REQUEST_ID_HEADER.encode(), b"") if offered else b""
        with self._accounting.account(scope, request_id) as account:
            if self._settings.late_adapters:
                receive = account.held.enter_context(self._adapter_use.watching(headers, receive))
            answer = ResponseRelay(self._admission, scope, send, account.tally, offered)
            try:
                await self._app(scope, receive, answer.send)
            finally:
                await answer.end()

    def _is_from_launcher(self, headers: dict[bytes, bytes]) -> bool:
        given = headers.get(SECRET_HEADER.encode(), b"")
        return hmac.compare_digest(given, self._settings.secret.encode())

    def _is_for_another_deployment(self, offer: bytes | None) -> bool:
        """Whether the request may be meant for another deployment than this engine's.

        In a pool's pod, that includes any request that is not an offer, since the port may have
        belonged to another model.
        """
        if offer is None:
            return self._settings.pooled
        ours = self._settings.deployment
        return ours is not None and offer != ours.encode()

    def _authenticate(self, scope: Message, headers: dict[bytes, bytes]) -> bool:
        """Whether the request has a valid API key.

        A key in `x-api-key` is passed on as a bearer token, for vLLM's own check.
        """
        if scope.get("method") == "OPTIONS":  # browsers send no key with these
            return True
        authorization, api_key = headers.get(b"authorization", b""), headers.get(b"x-api-key")
        if api_key and not (authorization and self._is_valid_key(authorization)):
            authorization = b"Bearer " + api_key
            kept = [header for header in scope["headers"] if header[0] != b"authorization"]
            scope["headers"] = [*kept, (b"authorization", authorization)]
        return self._is_valid_key(authorization)

    def _is_valid_key(self, authorization: bytes) -> bool:
        return any(keys.admits(authorization) for keys in self._keys)


async def _decline(scope: Message, send: Send, why: str) -> None:
    await respond(scope, send, 503, b"", (DECLINED_HEADER.encode(), why.encode()), CLOSE)
