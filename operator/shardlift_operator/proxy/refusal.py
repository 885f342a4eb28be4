"""The proxy's own errors, in the shapes that OpenAI's clients expect."""

from collections.abc import Iterable

from aiohttp import web

from shardlift_operator.proxy.wire import HEAD_BYTES

REFUSED_HEADER = "shardlift-refused"
"""Tells a gateway in front of this proxy that sending the request again would not help."""

_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_RETRY_SECONDS = 5
_NONE_ALLOWED = (
    "No model that you may use has started. Ask the gateway's owner to check its status, and your "
    "key's `models`."
)


class Refusal(Exception):
    """An error that the proxy itself answers a request with."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def error(self) -> dict[str, object]:
        """Returns the `error` object of the response's body."""
        usual = "invalid_request_error" if self.status < 500 else "server_error"
        kind = _TYPES.get(self.status, usual)
        return {"message": str(self), "type": kind, "param": None, "code": self.code}

    def response(self) -> web.Response:
        retry = {"Retry-After": str(_RETRY_SECONDS)} if self.status in (429, 503) else {}
        return web.json_response({"error": self.error()}, status=self.status, headers=retry)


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


def no_backend(reason: str | None) -> Refusal:
    usual = "The model has no backend that can answer. The ModelGateway's status says why."
    return Refusal(503, "no_backend", reason or usual)


def model_not_found(known: Iterable[str]) -> Refusal:
    names = ", ".join(known)
    advice = f"Use one of: {names}." if names else _NONE_ALLOWED
    return Refusal(404, "model_not_found", f"There is no such model. {advice}")


def wrong_key(whose: str) -> Refusal:
    advice = f"Send {whose} key as `Authorization: Bearer KEY`, or as `x-api-key: KEY`."
    return Refusal(401, "invalid_api_key", f"The API key is missing or wrong. {advice}")


def headers_too_large() -> Refusal:
    return Refusal(431, "headers_too_large", f"The headers are over {HEAD_BYTES} bytes.")
