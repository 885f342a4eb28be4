"""Chooses which queued request goes to which replica.

A request with an affinity has a home replica, chosen by rendezvous hashing. So proxies agree
without talking, and a replica that comes or goes moves only its own conversations. When every
replica is full, the one that can take an offer prefers, among the next few requests, one whose home
it is.
"""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from shardlift_operator.proxy.fair_queue import QueuedRequest
from shardlift_operator.proxy.replica import ProxyReplica

_LOOK_AHEAD = 16
_FAR_BUSIER_BY, _FAR_BUSIER_TIMES = 16, 1.5


def home_of(affinity: bytes, replicas: Iterable[ProxyReplica]) -> ProxyReplica:
    return max(replicas, key=lambda r: hashlib.blake2b(affinity + r.authority.encode()).digest())


def least_loaded(replicas: Iterable[ProxyReplica], now: float) -> ProxyReplica | None:
    """Returns the least busy replica that can be sent an offer, preferring one that is not full."""
    return min(
        (replica for replica in replicas if replica.accepts_offer(now)),
        key=lambda replica: (replica.is_full(now), replica.in_flight, replica.chosen_at),
        default=None,
    )


def place(
    queue: Iterable[QueuedRequest], eligible: Sequence[ProxyReplica], now: float
) -> tuple[QueuedRequest, ProxyReplica] | None:
    """Returns the request of this queue to offer next and its replica, or None if all must wait."""
    fallback = None
    for request in itertools.islice(queue, _LOOK_AHEAD):
        replicas = eligible
        if request.failed_on:
            replicas = [r for r in eligible if r is not request.failed_on and r.is_healthy(now)]
            replicas = replicas or eligible
        if (best := least_loaded(replicas, now)) is None:
            continue
        if request.affinity is None:
            return request, best
        home = home_of(request.affinity, replicas)
        if _should_leave_home(home, best, now):
            return request, best
        if home.accepts_offer(now):
            return request, home
        if home.is_full(now):
            fallback = fallback or (request, best)
    return fallback


def _should_leave_home(home: ProxyReplica, other: ProxyReplica, now: float) -> bool:
    """Whether a request should go to `other`, since its home is unavailable or much busier."""
    if home.is_backing_off(now):
        return True
    if other.is_full(now):
        return False
    far_busier = max(other.in_flight + _FAR_BUSIER_BY, other.in_flight * _FAR_BUSIER_TIMES)
    return home.is_full(now) or home.in_flight > far_busier
