"""Tracks for how long requests have queued for a model although it has a ready replica."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

Model = TypeVar("Model", bound=Hashable)

LASTING_SECONDS = 10.0
"""How long a queue must last to count as overload. A shorter one is only a burst."""
_GAP_SECONDS, _CLEARING_SECONDS = 6.0, 30.0


@dataclass(frozen=True)
class Queue:
    """The first and the last time at which requests were seen to wait."""

    first_seen: float
    last_seen: float

    @property
    def lasts(self) -> bool:
        return self.last_seen - self.first_seen >= LASTING_SECONDS


def next_queues(
    queues: Mapping[Model, Queue], waiting: Collection[Model], now: float
) -> dict[Model, Queue]:
    """Returns the queues, updated with the models in `waiting`, whose requests wait at this time.

    A queue is forgotten some time after its last waiting request. A lasting queue is remembered for
    longer, so that its condition does not flap.
    """
    kept = {
        model: queue
        for model, queue in queues.items()
        if now - queue.last_seen <= (_CLEARING_SECONDS if queue.lasts else _GAP_SECONDS)
    }
    return kept | {m: Queue(kept[m].first_seen if m in kept else now, now) for m in waiting}
