"""What one proxy knows of one replica."""

from collections.abc import Callable
from dataclasses import dataclass, field

from yarl import URL

from shardlift_operator.proxy.upstream import Pool

OFFERS = 8
_FULL_SECONDS = 1
_REST_SECONDS = 0.25
_DOUBT_SECONDS = 1


@dataclass(eq=False)
class Replica:
    pool: Pool
    authority: str
    """Its host and port, which every proxy spells alike."""
    names: tuple[str, ...] | None = None
    in_flight: int = 0
    """Requests that it has been offered or has taken."""
    offers: int = 0
    chosen_at: float = 0
    full_at: float = float("-inf")
    away_at: float = float("-inf")
    is_frozen: bool = False
    """Its server takes connections, and answers none."""
    withdrawals: set[Callable[[bool], None]] = field(default_factory=set)
    """The `withdraw` of each exchange that is under way with it."""

    def url(self, path: str) -> URL:
        return URL.build(scheme="http", host=self.pool.address, port=self.pool.port, path=path)

    def holds(self, name: str | None) -> bool:
        return name is None or self.names is None or name in self.names

    def is_full(self, now: float) -> bool:
        return now - self.full_at < _FULL_SECONDS

    def is_resting(self, now: float) -> bool:
        return self.is_frozen or now - self.away_at < _REST_SECONDS

    def is_sound(self, now: float) -> bool:
        """False while the replica is frozen, and for one second after it was away."""
        return not self.is_frozen and now - self.away_at >= _DOUBT_SECONDS

    def is_open(self, now: float) -> bool:
        """Whether it can be sent an offer. A full replica has one pending, so it never idles."""
        return self.offers < (1 if self.is_full(now) else OFFERS) and not self.is_resting(now)
