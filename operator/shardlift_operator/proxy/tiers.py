"""Chooses which of a model's backends gets a request, by their weights and their states."""

import enum
import random
from collections.abc import Mapping, Sequence

from shardlift_operator.contract.proxy import Share


class Tier(enum.IntEnum):
    """A backend's state, ordered from the least to the most able to serve a request."""

    SUSPENDED = 0
    FAILING = 1
    ASLEEP = 2
    READY = 3


def best_shares(shares: Sequence[Share], tiers: Mapping[str, Tier]) -> list[Share]:
    """Returns the shares whose backends are in the best tier that any of them is in."""
    best = max((tiers[share.deployment] for share in shares), default=None)
    return [share for share in shares if tiers[share.deployment] == best]


def draw(shares: Sequence[Share], tiers: Mapping[str, Tier]) -> tuple[str, str]:
    """Returns the deployment that was drawn by weight, and the one that serves the request.

    They differ if the first is not in the best tier. The second is then drawn from those that are.
    """
    owner = _by_weight(shares)
    best = best_shares(shares, tiers)
    return owner.deployment, (owner if owner in best else _by_weight(best)).deployment


def _by_weight(shares: Sequence[Share]) -> Share:
    return random.choices(shares, [share.weight for share in shares])[0]
