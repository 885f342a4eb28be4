"""The bytes that hold a streaming client's connection open until a replica begins to answer.

Load balancers cut a connection that is silent for a minute. So the proxy begins the stream itself,
and sends SSE comment lines, which clients ignore. Status 200 has then been sent, so a failure can
only be reported as an error event.
"""

import json

from shardlift_operator.proxy.refusal import Refusal

SILENT_SECONDS = 30
COMMENT_SECONDS = 15
HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\n"
    b"Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n"
)
COMMENT = b": waiting for the model\n\n"
ERROR_BYTES = 64 << 10


def error_event(error: object) -> bytes:
    """Returns an SSE event at which both OpenAI's and Anthropic's clients raise an error."""
    return b"event: error\ndata: %b\n\n" % json.dumps({"type": "error", "error": error}).encode()


def engine_error(status: int, body: bytes) -> object:
    """Returns the error object for a replica's answer that should have been a stream."""
    try:
        if isinstance(error := json.loads(body)["error"], dict):
            return error
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    message = f"The replica answered {status} with no stream: {body[:500].decode(errors='replace')}"
    return Refusal(status, "engine_refused" if status < 500 else "engine_failed", message).error()
