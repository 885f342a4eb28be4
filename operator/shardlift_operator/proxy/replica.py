"""What one proxy knows of one replica."""

from collections.abc import Callable
from dataclasses import dataclass, field

from yarl import URL

from shardlift_operator.proxy.upstream import UpstreamPool

OFFERS = 8
"""The most unanswered offers that one proxy has at one replica."""
_FULL_SECONDS = 1
_BACKOFF_SECONDS = 0.25
_UNHEALTHY_SECONDS = 1


@dataclass(eq=False)
class ProxyReplica:
    """A ready replica's connections, load and recent declines, as this proxy has seen them."""

    pool: UpstreamPool
    authority: str
    """The replica's host and port, which every proxy spells alike."""
    names: tuple[str, ...] | None = None
    """The model names that the replica serves. None if it has not said."""
    in_flight: int = 0
    """The number of requests that the replica has been offered or has taken."""
    offers: int = 0
    """The number of offers that the replica has not yet taken or declined."""
    chosen_at: float = 0
    full_at: float = float("-inf")
    """When the replica last declined an offer because its engine was at capacity."""
    away_at: float = float("-inf")
    """When the replica last could not be reached, or would take no request at all."""
    is_frozen: bool = False
    """Whether the replica's server accepts connections but answers none."""
    withdrawals: set[Callable[[bool], None]] = field(default_factory=set)
    """The `withdraw` method of each exchange that is under way with this replica."""

    def url(self, path: str) -> URL:
        return URL.build(scheme="http", host=self.pool.address, port=self.pool.port, path=path)

    def serves(self, name: str | None) -> bool:
        return name is None or self.names is None or name in self.names

    def is_full(self, now: float) -> bool:
        return now - self.full_at < _FULL_SECONDS

    def is_backing_off(self, now: float) -> bool:
        """Whether offers are paused: while the replica is frozen, and just after it was away."""
        return self.is_frozen or now - self.away_at < _BACKOFF_SECONDS

    def is_healthy(self, now: float) -> bool:
        """False while the replica is frozen, and for one second after it was away."""
        return not self.is_frozen and now - self.away_at >= _UNHEALTHY_SECONDS

    def accepts_offer(self, now: float) -> bool:
        """Whether the replica can be sent an offer. A full one gets one, so that it never idles."""
        return self.offers < (1 if self.is_full(now) else OFFERS) and not self.is_backing_off(now)
