"""Helpers for vLLM's Responses API (/v1/responses): its store, and its background requests.

Private vLLM names, tried on 0.33.0: `request_metadata` of a request's state, and
`openai_serving_responses.background_tasks` of the app's state. If they are missing, the tokens of a
background response are not counted.
"""

import asyncio
import json
import os
import re

from shardlift.contract.admission import RESPONSE_NOT_FOUND
from shardlift.plugin.middleware.asgi import START, Message, Send, respond

RESPONSES_PATH = "/v1/responses"
_CANCELLATION = re.compile(rf"{RESPONSES_PATH}/[^/]+/cancel")
_STORE_VARIABLE = "VLLM_ENABLE_RESPONSES_API_STORE"
_BODY_HEADERS = (b"content-length", b"content-type")


def store_is_off() -> bool:
    return not int(os.environ.get(_STORE_VARIABLE) or 0)


def is_cancellation(path: str) -> bool:
    return _CANCELLATION.fullmatch(path) is not None


def background_task(scope: Message) -> asyncio.Task[None] | None:
    """Returns the task that still generates the response to a `background: true` request."""
    try:
        serving = scope["app"].state.openai_serving_responses
        tasks: dict[str, asyncio.Task[None]] = serving.background_tasks
        return tasks.get(scope["state"]["request_metadata"].request_id)
    except (AttributeError, KeyError):
        return None


def explaining_missing_responses(scope: Message, send: Send) -> Send:
    """Wraps `send` so that vLLM's 404 for a response's id says how to turn the store on."""
    start: Message | None = None
    body = b""

    async def send_explained(message: Message) -> None:
        nonlocal start, body
        if message["type"] == START and message["status"] == 404:
            start = message
        elif start is None:
            await send(message)
        else:
            body += message.get("body", b"")
            if not message.get("more_body"):
                kept = [h for h in start.get("headers", ()) if h[0].lower() not in _BODY_HEADERS]
                await respond(scope, send, 404, _explained(body), *kept)

    return send_explained


def _explained(body: bytes) -> bytes:
    try:
        answer = json.loads(body)
        if answer["error"]["param"] != "response_id":
            return body
    except (ValueError, KeyError, TypeError):
        return body
    answer["error"]["message"] = RESPONSE_NOT_FOUND
    return json.dumps(answer).encode()
