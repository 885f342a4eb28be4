"""Which request of a line goes to which replica.

A request with an affinity has a home: the replica that scores highest in a hash of the two. So
proxies agree without talking, and a replica that comes or goes moves only its own conversations.
When every replica is full, the one that can take an offer prefers, among the next few requests,
one whose home it is.
"""

import hashlib
import itertools
from collections.abc import Iterable, Sequence

from shardlift_operator.proxy.lines import Ticket
from shardlift_operator.proxy.replica import Replica

_LOOK_AHEAD = 16
_FAR_BUSIER_BY, _FAR_BUSIER_TIMES = 16, 1.5


def home_of(affinity: bytes, replicas: Iterable[Replica]) -> Replica:
    return max(replicas, key=lambda r: hashlib.blake2b(affinity + r.authority.encode()).digest())


def least_loaded(replicas: Iterable[Replica], now: float) -> Replica | None:
    return min(
        (replica for replica in replicas if replica.is_open(now)),
        key=lambda replica: (replica.is_full(now), replica.in_flight, replica.chosen_at),
        default=None,
    )


def place(
    line: Iterable[Ticket], eligible: Sequence[Replica], now: float
) -> tuple[Ticket, Replica] | None:
    stranger = None
    for ticket in itertools.islice(line, _LOOK_AHEAD):
        replicas = eligible
        if ticket.failed_on:
            replicas = [r for r in eligible if r is not ticket.failed_on and r.is_sound(now)]
            replicas = replicas or eligible
        if (best := least_loaded(replicas, now)) is None:
            continue
        if ticket.affinity is None:
            return ticket, best
        home = home_of(ticket.affinity, replicas)
        if _is_overtaken(home, best, now):
            return ticket, best
        if home.is_open(now):
            return ticket, home
        if home.is_full(now):
            stranger = stranger or (ticket, best)
    return stranger


def _is_overtaken(home: Replica, other: Replica, now: float) -> bool:
    if home.is_resting(now):
        return True
    if other.is_full(now):
        return False
    far_busier = max(other.in_flight + _FAR_BUSIER_BY, other.in_flight * _FAR_BUSIER_TIMES)
    return home.is_full(now) or home.in_flight > far_busier
