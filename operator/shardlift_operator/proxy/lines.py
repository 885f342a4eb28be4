"""One deployment's queue, which is fair between keys.

Each key has a line for each model name, so a request for an adapter that no replica has yet
blocks no other. The next request is from the key with the fewest in flight; among equals, from
the one whose last request started longest ago.
"""

import asyncio
import itertools
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shardlift_operator.proxy.replica import Replica

_numbers = itertools.count(1)


class Wish(NamedTuple):
    """The fields of a ticket that decide which backends and replicas can serve it."""

    model: str
    is_alias: bool
    pinned_to: Replica | None
    needs: str | None

    def is_met_by(self, replica: Replica) -> bool:
        return replica.holds(self.needs) and self.pinned_to in (None, replica)


@dataclass(eq=False)
class Ticket:
    key: str
    model: str
    """Empty if the name is not a known one."""
    is_alias: bool = False
    """Whether the name was an alias in the routes that chose the backend."""
    pinned_to: Replica | None = None
    """The only replica that can answer, since it has the response that this request continues."""
    needs: str | None = None
    """The name that its replica must hold."""
    affinity: bytes | None = None
    number: int = field(default_factory=_numbers.__next__)
    starved_seconds: float = 0
    """For how long it has waited with no replica ready for it."""
    failed_on: Replica | None = None
    replica: Replica | None = None
    is_queued: bool = False
    is_offered: bool = False
    is_demand: bool = False
    called: asyncio.Future[Replica | None] | None = None

    @property
    def wish(self) -> Wish:
        return Wish(self.model, self.is_alias, self.pinned_to, self.needs)


@dataclass
class _Caller:
    lines: dict[Wish, deque[Ticket]] = field(default_factory=dict)
    in_flight: int = 0
    last_start: int = 0


class Lines:
    def __init__(self) -> None:
        self._callers: dict[str, _Caller] = {}
        self._waiting: dict[str, _Caller] = {}
        self.wishes: Counter[Wish] = Counter()
        """Those of the tickets that wait."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def in_turn(self) -> Iterator[deque[Ticket]]:
        for caller in sorted(self._waiting.values(), key=lambda c: (c.in_flight, c.last_start)):
            yield from sorted(caller.lines.values(), key=lambda line: line[0].number)

    def tickets(self, wishes: Collection[Wish]) -> list[Ticket]:
        """All that wait with one of these wishes."""
        lines = (each for caller in self._waiting.values() for each in caller.lines.items())
        return [t for wish, line in lines if wish in wishes for t in line] if wishes else []

    def add(self, ticket: Ticket) -> None:
        """A request that comes back goes ahead of all that arrived after it."""
        caller = self._waiting[ticket.key] = self._callers.setdefault(ticket.key, _Caller())
        line = caller.lines.setdefault(wish := ticket.wish, deque())
        self.wishes[wish] += 1
        if not line or line[-1].number < ticket.number:
            line.append(ticket)
        else:
            line.insert(next(i for i, t in enumerate(line) if t.number > ticket.number), ticket)
        ticket.is_queued = True

    def remove(self, ticket: Ticket) -> None:
        caller, wish = self._callers[ticket.key], ticket.wish
        caller.lines[wish].remove(ticket)
        ticket.is_queued = False
        self.wishes[wish] -= 1
        if not self.wishes[wish]:
            del self.wishes[wish]
        if not caller.lines[wish]:
            del caller.lines[wish]
        if not caller.lines:
            del self._waiting[ticket.key]
        self._tidy(ticket.key)

    def send_off(self, ticket: Ticket) -> None:
        self._callers[ticket.key].in_flight += 1
        self.remove(ticket)

    def note_start(self, ticket: Ticket) -> None:
        self._callers[ticket.key].last_start = next(_numbers)

    def note_end(self, ticket: Ticket) -> None:
        self._callers[ticket.key].in_flight -= 1
        self._tidy(ticket.key)

    def _tidy(self, key: str) -> None:
        if not self._callers[key].in_flight and key not in self._waiting:
            del self._callers[key]
