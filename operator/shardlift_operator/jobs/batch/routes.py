"""Maps the `url` of an input row to one of the server's routes."""

CHAT, COMPLETIONS, EMBEDDINGS = "/v1/chat/completions", "/v1/completions", "/v1/embeddings"
AUDIO = ("/v1/audio/transcriptions", "/v1/audio/translations")
ROUTES = (
    CHAT,  # before COMPLETIONS, which ends the same way
    COMPLETIONS,
    EMBEDDINGS,
    "/v1/responses",
    "/v1/rerank",
    "/v1/score",
    "/classify",
    "/pooling",
    *AUDIO,
)


def route_of(url: str) -> str | None:
    """Returns the route that `url` ends in, or None.

    Only the end counts, since Azure leaves out /v1 or names a deployment, and vLLM has /v2/rerank.
    The result is always one of ROUTES, so a row cannot name another host or an admin route.
    """
    path = "/" + url.partition("?")[0].strip().strip("/").lower()
    return next((route for route in ROUTES if path.endswith(route.removeprefix("/v1"))), None)
