"""One deployment's request queue, which is fair between API keys.

Each key has a FIFO queue for each model name, so a request for an adapter that no replica has yet
blocks no other. The next request is from the key with the fewest in flight; among equals, from the
one whose last request started longest ago.
"""

import asyncio
import itertools
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shardlift_operator.proxy.replica import ProxyReplica

_numbers = itertools.count(1)


class RequestConstraints(NamedTuple):
    """The fields of a queued request that decide which backends and replicas can serve it."""

    model: str
    is_alias: bool
    pinned_to: ProxyReplica | None
    required_name: str | None

    def is_met_by(self, replica: ProxyReplica) -> bool:
        return replica.serves(self.required_name) and self.pinned_to in (None, replica)


@dataclass(eq=False)
class QueuedRequest:
    """One request's state, from when it is first queued until it has been answered."""

    key: str
    model: str
    """The model's name. Empty if the name is not a known one."""
    is_alias: bool = False
    """Whether the name was an alias in the routes that chose the backend."""
    pinned_to: ProxyReplica | None = None
    """The only replica that can answer, since it has the response that this request continues."""
    required_name: str | None = None
    """The model name that its replica must serve. None if any replica will do."""
    affinity: bytes | None = None
    """The digest of its conversation, under the PrefixAware policy."""
    number: int = field(default_factory=_numbers.__next__)
    """Its position in the order of arrival."""
    unserved_seconds: float = 0
    """How long it has waited with no replica ready for it. The wake timeout limits this."""
    failed_on: ProxyReplica | None = None
    replica: ProxyReplica | None = None
    is_queued: bool = False
    is_offered: bool = False
    is_demand: bool = False
    """Whether it counts among the waiting requests that are reported to the operator."""
    assigned: asyncio.Future[ProxyReplica | None] | None = None

    @property
    def constraints(self) -> RequestConstraints:
        return RequestConstraints(self.model, self.is_alias, self.pinned_to, self.required_name)


@dataclass
class _CallerQueues:
    queues: dict[RequestConstraints, deque[QueuedRequest]] = field(default_factory=dict)
    in_flight: int = 0
    last_start: int = 0


class FairQueue:
    """The queued requests of one backend, by key and then by their constraints."""

    def __init__(self) -> None:
        self._callers: dict[str, _CallerQueues] = {}
        self._waiting: dict[str, _CallerQueues] = {}
        self.queued_constraints: Counter[RequestConstraints] = Counter()
        """How many queued requests have each set of constraints."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def in_serving_order(self) -> Iterator[deque[QueuedRequest]]:
        """Yields the non-empty FIFO queues, in the order in which they should be served."""
        for caller in sorted(self._waiting.values(), key=lambda c: (c.in_flight, c.last_start)):
            yield from sorted(caller.queues.values(), key=lambda queue: queue[0].number)

    def requests_with(
        self, queued_constraints: Collection[RequestConstraints]
    ) -> list[QueuedRequest]:
        """Returns all queued requests that have one of these sets of constraints."""
        queues = (each for caller in self._waiting.values() for each in caller.queues.items())
        return (
            [r for constraints, queue in queues if constraints in queued_constraints for r in queue]
            if queued_constraints
            else []
        )

    def add(self, request: QueuedRequest) -> None:
        """Queues a request. One that is queued again goes ahead of all that arrived after it."""
        caller = self._waiting[request.key] = self._callers.setdefault(request.key, _CallerQueues())
        queue = caller.queues.setdefault(constraints := request.constraints, deque())
        self.queued_constraints[constraints] += 1
        if not queue or queue[-1].number < request.number:
            queue.append(request)
        else:
            queue.insert(next(i for i, r in enumerate(queue) if r.number > request.number), request)
        request.is_queued = True

    def remove(self, request: QueuedRequest) -> None:
        caller, constraints = self._callers[request.key], request.constraints
        caller.queues[constraints].remove(request)
        request.is_queued = False
        self.queued_constraints[constraints] -= 1
        if not self.queued_constraints[constraints]:
            del self.queued_constraints[constraints]
        if not caller.queues[constraints]:
            del caller.queues[constraints]
        if not caller.queues:
            del self._waiting[request.key]
        self._forget_if_idle(request.key)

    def dequeue_for_offer(self, request: QueuedRequest) -> None:
        """Removes a request from the queue, and counts it as in flight until `note_end`."""
        self._callers[request.key].in_flight += 1
        self.remove(request)

    def note_start(self, request: QueuedRequest) -> None:
        self._callers[request.key].last_start = next(_numbers)

    def note_end(self, request: QueuedRequest) -> None:
        self._callers[request.key].in_flight -= 1
        self._forget_if_idle(request.key)

    def _forget_if_idle(self, key: str) -> None:
        if not self._callers[key].in_flight and key not in self._waiting:
            del self._callers[key]
