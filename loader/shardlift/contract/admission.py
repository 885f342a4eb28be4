"""The protocol between a proxy and a replica: admission of requests, token counts and readiness.

Only a replica knows when it can start a request, since several proxies and direct clients share it.
So a proxy *offers* a request, with `Expect: 100-continue`. The replica admits offers in order while
the engine has capacity, and signals that with `100 Continue`. An offer that has waited for
ADMISSION_SECONDS is declined, and goes back to the proxy's queue.
"""

from pydantic import Field

from shardlift.contract.layout import HTTP_PORT
from shardlift.contract.record import Record

ADMISSION_SECONDS = 0.25

OFFER_HEADER = "shardlift-offer"
"""Set on each request from a proxy. It names the intended deployment, as NAMESPACE/NAME."""
DECLINED_HEADER = "shardlift-declined"
"""Set on a 503 for a request that the engine has not seen. The connection is then closed."""
FULL = "full"
AWAY = "away"
"""The values of DECLINED_HEADER. FULL means that the engine has no capacity. AWAY means that it is
parked, or that the request is meant for another deployment.
"""

USAGE_HEADER = "shardlift-usage"
"""Set on a streamed response to an offer. The stream may end in USAGE_MARK and `"usage":{...}`,
which are for the proxy alone. This lets the proxy count tokens when the client did not ask for
usage.
"""
USAGE_MARK = b"\0"
TOKENS_HEADER = "shardlift-tokens"
"""Set on a response to an offer that is not streamed. It holds the engine's `TokenUsage`."""
TOKENS_LATER = "later"
"""The value of TOKENS_HEADER when the request is still running. Its counts are at USAGE_PATH."""
REQUEST_ID_HEADER = "shardlift-request"
"""Set on an offer. It holds 32 random hexadecimal digits, which name the request at USAGE_PATH."""
USAGE_PATH = "/shardlift/usage/"
"""A GET of this path plus a request's id gives the `TokenUsage` of a request whose proxy hung up.

The GET needs no key, since the id is secret, and it is answered while the replica drains or is
parked. The replica waits up to USAGE_WAIT_SECONDS for the request to end, and answers 404 for an id
that it does not know. A 202 has the counts so far of a request that still runs.
"""
USAGE_WAIT_SECONDS = 5

RESPONSE_NOT_FOUND = (
    "No replica has that response. vLLM keeps responses only if the ModelDeployment sets "
    "VLLM_ENABLE_RESPONSES_API_STORE=1 in engine.env, and only until the replica stops. Set that, "
    "or send the whole conversation in `input`."
)

WAIT_SECONDS = 10
"""How long a GET on the ready port is held while its `If-None-Match` equals the current ETag."""


class TokenUsage(Record):
    """The tokens of one request, as the engine counted them."""

    prompt_tokens: int = Field(default=0, ge=0, lt=1 << 32)
    completion_tokens: int = Field(default=0, ge=0, lt=1 << 32)


class Presence(Record):
    """The body of a pod's readiness response, which tells proxies what the pod serves."""

    deployment: str = ""
    """The deployment, as NAMESPACE/NAME. It is empty while the pod has no engine that serves."""
    port: int = HTTP_PORT
    names: tuple[str, ...] | None = None
    """The served model name, followed by the names of the loaded adapters.

    A server that leaves this out is offered requests for any name.
    """
