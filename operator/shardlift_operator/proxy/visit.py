"""What is known of one request so far."""

import time
from dataclasses import dataclass, field

from shardlift_operator.proxy.answer import Answer
from shardlift_operator.proxy.replica import Replica


@dataclass
class Visit:
    answer: Answer
    key: str = ""
    model: str = ""
    backend: str = ""
    arrived: float = field(default_factory=time.monotonic)
    offered: tuple[Replica, str] | None = None
    """For an inference request: the replica that has it or has answered it, and its id there."""
    own_status: int | None = None
    """If the proxy answered by itself."""
    error: str | None = None
