"""The proxy's own answers, in the shapes that OpenAI's clients expect."""

import time
from collections.abc import Iterable

from aiohttp import web

REFUSED_HEADER = "shardlift-refused"
"""Tells a proxy in front of this one that sending the request again would not help."""

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_RETRY_SECONDS = 5
_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def response(self) -> web.Response:
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _TYPES.get(self.status, usual)
        error = {"message": str(self), "type": kind, "param": None, "code": self.code}
        retry = {"Retry-After": str(_RETRY_SECONDS)} if self.status in (429, 503) else {}
        return web.json_response({"error": error}, status=self.status, headers=_ANY_ORIGIN | retry)


def suspended() -> Refusal:
    return Refusal(
        503,
        "model_suspended",
        "The model is suspended at zero replicas, so no request wakes it. Set spec.suspend to "
        "false in its ModelDeployment.",
    )


def wake_timeout(seconds: float) -> Refusal:
    return Refusal(
        503,
        "wake_timeout",
        f"No replica was ready within {seconds:g} s. Try again; if this goes on, the "
        "ModelDeployment's status says why.",
    )


def model_not_found(known: Iterable[str]) -> Refusal:
    names = ", ".join(known)
    advice = f"Use one of: {names}." if names else "There is none that you may use."
    return Refusal(404, "model_not_found", f"There is no such model. {advice}")


def healthy() -> web.Response:
    return web.Response(headers=_ANY_ORIGIN)


def _card(name: str) -> dict[str, object]:
    return {"id": name, "object": "model", "created": int(time.time()), "owned_by": "vllm"}


def model_card(name: str) -> web.Response:
    return web.json_response(_card(name), headers=_ANY_ORIGIN)


def model_list(names: Iterable[str]) -> web.Response:
    cards = [_card(name) for name in names]
    return web.json_response({"object": "list", "data": cards}, headers=_ANY_ORIGIN)


def preflight(request: web.BaseRequest) -> web.Response:
    """As vLLM does by default. Otherwise a browser could never send the request that wakes."""
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST",
        "Access-Control-Allow-Headers": request.headers.get("Access-Control-Request-Headers", "*"),
    }
    return web.Response(headers=_ANY_ORIGIN | allowed)
