"""CORS headers and preflight answers, which say which web pages may call the proxy."""

from collections.abc import Collection

from aiohttp import web

from shardlift_operator.proxy.refusal import Refusal

ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
"""The header on an activator's or a router's own answers. It is vLLM's default too."""


def answer_headers(origin: str | None, origins: Collection[str]) -> dict[str, str]:
    """Returns the CORS headers for a gateway's answer to a request from `origin`."""
    if not origins:
        return {}
    headers = {"Vary": "Origin"}
    if origin is not None and _allows(origin, origins):
        headers["Access-Control-Allow-Origin"] = "*" if "*" in origins else origin
        headers["Access-Control-Expose-Headers"] = "*"
    return headers


def preflight(request: web.BaseRequest, origins: Collection[str]) -> web.Response:
    """Answers a browser's preflight request. Raises a Refusal if its origin is not allowed."""
    if not _allows(request.headers.get("Origin", ""), origins):
        raise Refusal(
            403,
            "origin_not_allowed",
            "Pages of this origin may not call the gateway. Add it to the ModelGateway's "
            "spec.cors.origins.",
        )
    asked = request.headers.get("Access-Control-Request-Headers", "*")
    return web.Response(
        headers={
            "Access-Control-Allow-Methods": "GET, POST",
            "Access-Control-Allow-Headers": asked if asked.isascii() else "*",
        }
    )


def _allows(origin: str, origins: Collection[str]) -> bool:
    return "*" in origins or origin in origins
