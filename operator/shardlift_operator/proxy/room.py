"""The limits on what waits: so many requests, and so many bytes of their bodies.

A request past the first limit is refused. A body is charged as it arrives, and past the second
limit its rest is left unread until there is room, which slows its client down. Bodies that a
replica has, and that are only kept in case it dies, make way first.

Unfinished bodies must never fill the room so that none can finish. So a long one grows only while
it could reach its full size beside the other long ones, as in the banker's algorithm. Then the one
that grew last can always finish. A chunked body may come to any size, so that rule alone would make
short ones wait needlessly. A part of the room is therefore kept for bodies that are still short.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from shardlift_operator.proxy.refusal import Refusal

SMALL_BYTES = 32 << 10
"""A whole body of this size may take any bytes that are free."""
_SHORT_BYTES = 1 << 20
_KEPT_FOR_SMALL, _KEPT_FOR_SHORT = 1 / 32, 1 / 32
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
    """Keeps the limits. Of several keys, each may take half of what the others leave free."""

    def __init__(self, places: int, size: int, is_shared: Callable[[], bool]) -> None:
        self._most_places, self._size, self._is_shared = places, size, is_shared
        self._places = Tally()
        self._short, self._long = Tally(), Tally()
        """The bytes of unfinished bodies."""
        self._whole, self._spare = Tally(), Tally()
        self._droppers: dict[Claim, Callable[[], None]] = {}
        self._waiting: dict[Claim, tuple[int, int, asyncio.Future[None]]] = {}
        self._serving: asyncio.TimerHandle | None = None
        self._is_full = False
        """Whether a body waits for bytes to be freed. Newer ones then do not take them first."""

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
        """Raises a body's charge to `size`, if there is room now. `most` bounds its final size."""
        if size > SMALL_BYTES and (self._serving or (self._is_full and not claim.bytes)):
            return False
        return self._grant(claim, size, most)

    async def wait_to_grow(self, claim: Claim, size: int, most: int) -> None:
        """The same, after `try_grow` has failed."""
        granted = asyncio.get_running_loop().create_future()
        self._waiting[claim] = size, most, granted
        self._is_full |= self._left_after(claim, size) < self._size * _KEPT_FOR_SMALL
        try:
            await granted
        finally:
            del self._waiting[claim]
            self._is_full &= bool(self._waiting)
            if granted.cancelled():
                self._serve_soon()

    def settle(self, claim: Claim, size: int) -> None:
        """The body will not grow again, and keeps `size` of its bytes."""
        self._droppers.pop(claim, None)
        if (claim.bytes, claim.tally) != (size, self._whole):
            self._charge(claim, size, self._whole)
        self._serve_soon()

    def allow_drop(self, claim: Claim, drop: Callable[[], None]) -> None:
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

    def _left_after(self, claim: Claim, size: int) -> int:
        """The bytes that are free or can be dropped, once the claim has `size`."""
        used = self._short.total + self._long.total + self._whole.total
        return self._size - used - (size - claim.bytes)

    def _tally_for(self, claim: Claim, size: int, most: int) -> Tally | None:
        """Where the grown body is counted. None if it must wait."""
        key, more = claim.key, size - claim.bytes
        left: float = self._left_after(claim, size)
        if left + size == self._size or (most <= SMALL_BYTES and left >= 0):
            return self._long if size < most else self._whole
        left -= self._size * _KEPT_FOR_SMALL
        # Whole bodies go in time. If only unfinished ones held a key back, none might ever finish.
        own = self._whole.of(key) and self._whole.of(key) + self._long.of(key)
        if not self._fits(own, more, left):
            return None
        if size == most:
            return self._whole
        if size <= _SHORT_BYTES and claim.tally is not self._long:
            left_for_short = self._size * _KEPT_FOR_SHORT - self._short.total - more
            if self._fits(self._short.of(key), more, left_for_short):
                return self._short
        return self._long if self._could_finish(claim, most) else None

    def _could_finish(self, claim: Claim, most: int) -> bool:
        capacity = self._size * (1 - _KEPT_FOR_SMALL - _KEPT_FOR_SHORT)
        counted = claim.bytes if claim.tally is self._long else 0
        others, own_others = self._long.total - counted, self._long.of(claim.key) - counted
        if own_others and own_others + most > capacity / 2 and self._is_shared():
            return False
        return not others or others + most <= capacity

    def _grant(self, claim: Claim, size: int, most: int) -> bool:
        if (tally := self._tally_for(claim, size, most)) is None:
            return False
        self._charge(claim, size, tally)
        while self._droppers and self._spare.total > self._left_after(claim, size):
            largest = max(self._droppers, key=lambda c: (self._spare.of(c.key), c.bytes))
            self._droppers.pop(largest)()
            self._charge(largest, 0, self._whole)
        return True

    def _charge(self, claim: Claim, size: int, tally: Tally) -> None:
        if claim.tally:
            claim.tally.add(claim.key, -claim.bytes)
        claim.bytes, claim.tally = size, tally
        tally.add(claim.key, size)

    def _serve_soon(self) -> None:
        if self._waiting and not self._serving:
            self._serving = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._serve)

    def _serve(self) -> None:
        self._serving, self._is_full = None, False
        for claim, (size, most, granted) in self._waiting.items():
            if granted.done() or (self._is_full and size > SMALL_BYTES and not claim.bytes):
                continue
            if self._grant(claim, size, most):
                granted.set_result(None)
            else:
                self._is_full |= self._left_after(claim, size) < self._size * _KEPT_FOR_SMALL
