"""The record of one request, which its metrics are taken from when it ends."""

import time
from dataclasses import dataclass, field

from shardlift_operator.proxy.answer import AnswerWriter
from shardlift_operator.proxy.replica import ProxyReplica


@dataclass
class RequestRecord:
    """What is known of one request so far. The handlers fill it in as the request proceeds."""

    answer: AnswerWriter
    key: str = ""
    """The name of the gateway's key that the caller sent. Otherwise empty."""
    model: str = ""
    backend: str = ""
    arrived: float = field(default_factory=time.monotonic)
    offered: tuple[ProxyReplica, str] | None = None
    """For an inference request: the replica that has it or has answered it, and its id there."""
    own_status: int | None = None
    """The HTTP status, if the proxy itself answered."""
    error: str | None = None
    """The error code, if the proxy refused the request."""
