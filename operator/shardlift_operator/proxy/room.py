"""The limits on what waits: so many requests, and so many bytes of their bodies.

A request past the first limit is refused. A body is charged as it arrives, and past the second
limit its rest is left unread until there is room, which slows its client down. Bodies that a
replica has, and that are only kept in case it dies, make way first.

Unfinished bodies must never fill the room so that none can finish. So one grows only while it
could reach its full size beside the other unfinished ones, as in the banker's algorithm. Then the
one that grew last can always finish.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from shardlift_operator.proxy.refusal import Refusal

SMALL_BYTES = 32 << 10
_KEPT_FOR_SMALL = 1 / 16
_GATHER_SECONDS = 0.01
"""Releases are gathered for this long, since thousands of bodies may wait for them."""


class Tally:
    """An amount, in all and by key."""

    def __init__(self) -> None:
        self.total = 0
        self._by_key: dict[str, int] = {}

    def of(self, key: str) -> int:
        return self._by_key.get(key, 0)

    def add(self, key: str, amount: int) -> None:
        self.total += amount
        if own := self._by_key.pop(key, 0) + amount:
            self._by_key[key] = own


@dataclass(eq=False)
class Claim:
    """One request's part of the room."""

    key: str
    has_place: bool = False
    bytes: int = 0
    tally: Tally | None = None
    """Where its bytes are counted."""


class Room:
    """Where it is shared between keys, none takes more than it leaves free."""

    def __init__(self, places: int, size: int, is_shared: Callable[[], bool]) -> None:
        self._most_places, self._size, self._is_shared = places, size, is_shared
        self._places = Tally()
        self._unfinished, self._whole, self._spare = Tally(), Tally(), Tally()
        self._growing: dict[str, dict[Claim, None]] = {}
        """Each key's unfinished bodies, in the order in which they last grew."""
        self._droppers: dict[Claim, Callable[[], None]] = {}
        self._waiting: dict[Claim, tuple[int, int, asyncio.Future[None]]] = {}
        self._serving: asyncio.TimerHandle | None = None

    def enter(self, key: str, must_fit: bool = True) -> Claim:
        held = self._places.total
        if must_fit and not self._fits(self._places.of(key), 1, self._most_places - held - 1):
            message = f"{held} requests already wait for a replica. Try again soon."
            raise Refusal(429, "too_many_held", message)
        claim = Claim(key)
        self.set_waiting(claim, True)
        return claim

    def set_waiting(self, claim: Claim, waiting: bool) -> None:
        """A request that must be sent again gets its place back, even in a full room."""
        self._places.add(claim.key, waiting - claim.has_place)
        claim.has_place = waiting

    def try_grow(self, claim: Claim, size: int, most: int) -> bool:
        """Charges `size` bytes in all to a body that can come to `most`, if there is room now."""
        others_go_first = self._serving is not None and size > SMALL_BYTES
        return not others_go_first and self._grant(claim, size, most)

    async def wait_to_grow(self, claim: Claim, size: int, most: int) -> None:
        """The same, after `try_grow` has failed."""
        granted = asyncio.get_running_loop().create_future()
        self._waiting[claim] = size, most, granted
        try:
            await granted
        finally:
            self._waiting.pop(claim, None)

    def settle(self, claim: Claim, size: int) -> None:
        """The body will not grow again, and keeps `size` of its bytes."""
        self._droppers.pop(claim, None)
        if (claim.bytes, claim.tally) != (size, self._whole):
            self._charge(claim, size, self._whole)
            self._serve_soon()

    def offer_up(self, claim: Claim, drop: Callable[[], None]) -> None:
        """`drop` is called if another body needs these bytes before `keep` is."""
        if claim.bytes:
            self._droppers[claim] = drop
            self._charge(claim, claim.bytes, self._spare)
            self._serve_soon()

    def keep(self, claim: Claim) -> None:
        if self._droppers.pop(claim, None):
            self._charge(claim, claim.bytes, self._whole)

    def _fits(self, own: int, more: int, left: float) -> bool:
        return left >= 0 and not (own and own + more > left and self._is_shared())

    def _may_grow(self, claim: Claim, size: int, most: int) -> bool:
        key, more = claim.key, size - claim.bytes
        used = self._unfinished.total + self._whole.total
        if used == claim.bytes:
            return True
        if most <= SMALL_BYTES:
            return self._fits(self._whole.of(key), more, self._size - used - more)
        capacity = self._size * (1 - _KEPT_FOR_SMALL)
        others = self._unfinished.total - claim.bytes
        if size < most and others and others + most > capacity:
            return False
        # If a key's unfinished bodies counted against all of them, none might ever finish.
        grew_last = next(reversed(self._growing.get(key, {})), None) is claim
        own = self._whole.of(key) + (0 if grew_last else self._unfinished.of(key))
        return self._fits(own, more, capacity - used - more)

    def _grant(self, claim: Claim, size: int, most: int) -> bool:
        if not self._may_grow(claim, size, most):
            return False
        self._charge(claim, size, self._unfinished if size < most else self._whole)
        needed = self._unfinished.total + self._whole.total
        while self._droppers and needed + self._spare.total > self._size:
            largest = max(self._droppers, key=lambda c: (self._spare.of(c.key), c.bytes))
            self._droppers.pop(largest)()
            self._charge(largest, 0, self._whole)
        return True

    def _charge(self, claim: Claim, size: int, tally: Tally) -> None:
        if claim.tally:
            claim.tally.add(claim.key, -claim.bytes)
        if claim.tally is self._unfinished:
            del self._growing[claim.key][claim]
            if not self._growing[claim.key]:
                del self._growing[claim.key]
        claim.bytes, claim.tally = size, tally
        tally.add(claim.key, size)
        if tally is self._unfinished:
            self._growing.setdefault(claim.key, {})[claim] = None

    def _serve_soon(self) -> None:
        if self._waiting and not self._serving:
            self._serving = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._serve)

    def _serve(self) -> None:
        self._serving = None
        for claim, (size, most, granted) in self._waiting.items():
            if not granted.done() and self._grant(claim, size, most):
                granted.set_result(None)
