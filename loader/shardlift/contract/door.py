"""What a proxy and a replica agree on.

Only a replica knows when it can start a request, since several proxies and direct clients share
it. So a proxy *offers* a request, with `Expect: 100-continue`. The replica's *door* lets offers in
by turns while the engine has room, which shows as `100 Continue`. One that has stood there for
DOOR_SECONDS is declined, and goes back to the proxy's queue.
"""

from pydantic import Field

from shardlift.contract.layout import HTTP_PORT
from shardlift.contract.record import Record

DOOR_SECONDS = 0.25

OFFER_HEADER = "shardlift-offer"
"""On each request from a proxy: the deployment that it is meant for, as NAMESPACE/NAME."""
DECLINED_HEADER = "shardlift-declined"
"""On a 503 for a request that the engine has not seen. The connection is closed after it."""
FULL = "full"
AWAY = "away"
"""Its values. An engine is away while it is parked, and for every deployment but its own."""

USAGE_HEADER = "shardlift-usage"
"""On a stream that answers an offer. It may end in USAGE_MARK and `"usage":{...}`, which are for
the proxy alone: so tokens are counted although the client did not ask for that."""
USAGE_MARK = b"\0"
TOKENS_HEADER = "shardlift-tokens"
"""On an answer to an offer that is not a stream: the engine's token counts, as a `Usage`."""
TOKENS_LATER = "later"
"""As the value of TOKENS_HEADER: the request still runs, and its counts are at USAGE_PATH."""
REQUEST_ID_HEADER = "shardlift-request"
"""On an offer: 32 random hexadecimal digits, which name the request at USAGE_PATH."""
USAGE_PATH = "/shardlift/usage/"
"""A GET of this path and a request's id gives the `Usage` of a request whose proxy hung up.

It needs no key, since the id is secret, and it is answered while the replica drains or is parked.
The replica waits up to USAGE_WAIT_SECONDS for the request to end, and answers 404 for an id that
it does not know. A 202 has the counts so far of a request that still runs."""
USAGE_WAIT_SECONDS = 5

RESPONSE_NOT_FOUND = (
    "No replica has that response. vLLM keeps responses only if the ModelDeployment sets "
    "VLLM_ENABLE_RESPONSES_API_STORE=1 in engine.env, and only until the replica stops. Set that, "
    "or send the whole conversation in `input`."
)

WAIT_SECONDS = 10
"""For how long a GET on the ready port is held while its `If-None-Match` is the answer's ETag."""


class Usage(Record):
    """The tokens of one request, as the engine counted them."""

    prompt_tokens: int = Field(default=0, ge=0, lt=1 << 32)
    completion_tokens: int = Field(default=0, ge=0, lt=1 << 32)


class Presence(Record):
    """The body of a pod's readiness. A pod of an earlier release leaves all of it out."""

    deployment: str | None = None
    """NAMESPACE/NAME. Empty in a pool's pod that has no engine awake."""
    port: int = HTTP_PORT
    names: tuple[str, ...] | None = None
    """The served name, then those of the adapters that are loaded."""
