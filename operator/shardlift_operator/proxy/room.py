"""The limits on what waits: so many requests, and so many bytes of their bodies.

A request past the first limit is refused. A body past the second is left unread until there is
room, which slows its client down. Bodies that a replica has, and that are only kept in case it
dies, make way first. Large bodies wait in order, and small ones pass them.
"""

import asyncio
import contextlib
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from shardlift_operator.proxy.refusal import Refusal

SMALL_BYTES = 32 << 10
_KEPT_FOR_SMALL = 1 / 16


class Allowance:
    """An amount that keys draw on. Where it is shared, none takes more than it leaves free."""

    def __init__(self, total: int, is_shared: Callable[[], bool]) -> None:
        self.total = total
        self.used = 0
        self._is_shared = is_shared
        self._by_key: Counter[str] = Counter()

    def has_room(self, key: str, amount: int, spared: float = 0) -> bool:
        left, own = self.total - self.used - amount, self._by_key[key]
        if not self.used:
            return True
        return left >= spared and not (own and own + amount > left and self._is_shared())

    def add(self, key: str, amount: int) -> None:
        self.used += amount
        self._by_key[key] += amount


@dataclass(eq=False)
class Claim:
    """One request's part of the room."""

    key: str
    has_place: bool = False
    bytes: int = 0
    wanted: int = 0
    granted: asyncio.Future[None] | None = field(default=None, repr=False)


class Room:
    def __init__(self, places: int, size: int, is_shared: Callable[[], bool]) -> None:
        self._places = Allowance(places, is_shared)
        self._bytes = Allowance(size, is_shared)
        self._lines: dict[tuple[bool, str], deque[Claim]] = {}
        self._spare: dict[Claim, Callable[[], None]] = {}

    def enter(self, key: str, must_fit: bool = True) -> Claim:
        if must_fit and not self._places.has_room(key, 1):
            raise Refusal(
                429,
                "too_many_held",
                f"{self._places.used} requests already wait for a replica. Try again soon.",
            )
        claim = Claim(key)
        self.set_waiting(claim, True)
        return claim

    def set_waiting(self, claim: Claim, waiting: bool) -> None:
        """A request that must be sent again gets its place back, even in a full room."""
        self._places.add(claim.key, waiting - claim.has_place)
        claim.has_place = waiting

    def try_reserve(self, claim: Claim, size: int) -> bool:
        """Exchange the bytes that the claim has for `size`, if its turn has come."""
        self.shrink(claim, 0)
        claim.wanted = size
        return _line_of(claim) not in self._lines and self._grant(claim)

    async def wait_for_bytes(self, claim: Claim) -> None:
        """After `try_reserve` has failed."""
        claim.granted = asyncio.get_running_loop().create_future()
        line = self._lines.setdefault(_line_of(claim), deque())
        line.append(claim)
        try:
            await claim.granted
        except asyncio.CancelledError:
            with contextlib.suppress(ValueError):
                line.remove(claim)
            self._serve_lines()
            raise

    def shrink(self, claim: Claim, size: int) -> None:
        self._spare.pop(claim, None)
        if size < claim.bytes:
            self._resize(claim, size)
            self._serve_lines()

    def offer_up(self, claim: Claim, drop: Callable[[], None]) -> None:
        """`drop` is called if another body needs these bytes before `keep` is."""
        self._spare[claim] = drop
        self._serve_lines()

    def keep(self, claim: Claim) -> None:
        self._spare.pop(claim, None)

    def _resize(self, claim: Claim, size: int) -> None:
        self._bytes.add(claim.key, size - claim.bytes)
        claim.bytes = size

    def _grant(self, claim: Claim) -> bool:
        spared = self._bytes.total * _KEPT_FOR_SMALL if claim.wanted > SMALL_BYTES else 0
        while not self._bytes.has_room(claim.key, claim.wanted, spared):
            if not self._spare:
                return False
            oldest = next(iter(self._spare))
            self._spare.pop(oldest)()
            self._resize(oldest, 0)
        self._resize(claim, claim.wanted)
        return True

    def _serve_lines(self) -> None:
        for name in sorted(self._lines):
            line = self._lines[name]
            while line and self._grant(line[0]):
                granted = line.popleft().granted
                if granted and not granted.done():
                    granted.set_result(None)
            if not line:
                del self._lines[name]


def _line_of(claim: Claim) -> tuple[bool, str]:
    return claim.wanted > SMALL_BYTES, claim.key
