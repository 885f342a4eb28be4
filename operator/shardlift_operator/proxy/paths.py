"""The routes of vLLM's API that a proxy tells apart."""

import re

MODELS = "/v1/models"
RESPONSES = "/v1/responses"
FORMS = frozenset({"/v1/audio/transcriptions", "/v1/audio/translations"})
"""The engine reads these routes' bodies as forms, and all others as JSON."""
STREAMS = FORMS | {"/v1/chat/completions", "/v1/completions", RESPONSES, "/v1/messages"}
INFERENCE = STREAMS | {
    *("/v1/chat/completions/batch", "/v1/embeddings", "/v2/embed", "/pooling", "/classify"),
    *("/rerank", "/v1/rerank", "/v2/rerank", "/score", "/v1/score"),
    *("/tokenize", "/detokenize", "/v1/messages/count_tokens"),
}
"""The POST routes that a gateway passes on. Others could change an engine for every caller."""

RESPONSE_ID = re.compile(r"\w[\w.:-]{0,127}", re.ASCII)
_STORED = {
    "GET": re.compile(rf"{RESPONSES}/({RESPONSE_ID.pattern})", re.ASCII),
    "POST": re.compile(rf"{RESPONSES}/({RESPONSE_ID.pattern})/cancel", re.ASCII),
}


def stored_response(method: str, raw_path: str) -> str | None:
    """Returns the id of the stored response that a request reads or cancels, or else None."""
    match = _STORED[method].fullmatch(raw_path) if method in _STORED else None
    return match[1] if match else None
