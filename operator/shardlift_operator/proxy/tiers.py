"""Which of a model's backends gets a request."""

import enum
import random
from collections.abc import Mapping, Sequence

from shardlift_operator.contract.proxy import Share


class Tier(enum.IntEnum):
    SUSPENDED = 0
    FAILING = 1
    ASLEEP = 2
    READY = 3


def best_shares(shares: Sequence[Share], tiers: Mapping[str, Tier]) -> list[Share]:
    best = max((tiers[share.deployment] for share in shares), default=None)
    return [share for share in shares if tiers[share.deployment] == best]


def draw(shares: Sequence[Share], tiers: Mapping[str, Tier]) -> tuple[str, str]:
    """The deployment drawn by weight, and the one that serves: another if that is better off."""
    owner = _by_weight(shares)
    best = best_shares(shares, tiers)
    return owner.deployment, (owner if owner in best else _by_weight(best)).deployment


def _by_weight(shares: Sequence[Share]) -> Share:
    return random.choices(shares, [share.weight for share in shares])[0]
