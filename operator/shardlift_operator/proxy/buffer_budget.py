"""Limits the number of waiting requests, and the memory that request bodies take.

A request past the first limit is refused. A body is charged as it arrives. Past the second limit,
the rest of it is left unread until bytes are freed, which slows its client down. Spare bodies,
which a replica already has and which are kept only in case it dies, are dropped first.

Unfinished bodies must never use up the budget so that none can finish. So a long one grows only
while it could reach its full size beside the other long ones, as in the banker's algorithm. Then
the one that grew last can always finish. A chunked body may come to any size, so that rule alone
would make short ones wait needlessly. A part of the budget is therefore kept for bodies that are
still short.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from shardlift_operator.proxy.refusal import Refusal

SMALL_BYTES = 32 << 10
"""A body of up to this size in all may take any bytes that are free."""
_SHORT_BYTES = 1 << 20
"""An unfinished body can count as short while it has no more than this many bytes."""
_KEPT_FOR_SMALL, _KEPT_FOR_SHORT = 1 / 32, 1 / 32
_GATHER_SECONDS = 0.01
"""Freed bytes are handed out in batches this far apart, since thousands of bodies may wait."""


class _Totals:
    """A running total, overall and for each key."""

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
class BufferReservation:
    """One request's share of the buffer budget."""

    key: str
    has_slot: bool = False
    """Whether the request counts against the limit on waiting requests."""
    bytes: int = 0
    totals: _Totals | None = None
    """The totals in which its bytes are counted: those of short, long, whole or spare bodies."""


class BufferBudget:
    """Allows `slots` waiting requests, and `size` bytes of bodies.

    Each request counts for a key: its API key in a gateway, and otherwise its deployment. While
    `is_shared()`, which means that there are several keys, each may take half of what the others
    leave free.
    """

    def __init__(self, slots: int, size: int, is_shared: Callable[[], bool]) -> None:
        self._most_slots, self._size, self._is_shared = slots, size, is_shared
        self._slots = _Totals()
        self._short, self._long = _Totals(), _Totals()
        """The bytes of unfinished bodies."""
        self._whole, self._spare = _Totals(), _Totals()
        self._droppers: dict[BufferReservation, Callable[[], None]] = {}
        self._waiting: dict[BufferReservation, tuple[int, int, asyncio.Future[None]]] = {}
        self._serving: asyncio.TimerHandle | None = None
        self._is_full = False
        """Whether a body waits for bytes to be freed. Newer bodies then may not take them first."""

    def reserve(self, key: str, must_fit: bool = True) -> BufferReservation:
        """Gives a new request a waiting slot. If `must_fit`, raises a 429 when there is none."""
        held = self._slots.total
        if must_fit and not self._fits(self._slots.of(key), 1, self._most_slots - held - 1):
            message = f"{held} requests already wait for a replica. Try again soon."
            raise Refusal(429, "too_many_held", message)
        reservation = BufferReservation(key)
        self.set_waiting(reservation, True)
        return reservation

    def set_waiting(self, reservation: BufferReservation, waiting: bool) -> None:
        """Takes or frees the request's slot. One that is resent gets a slot even past the limit."""
        self._slots.add(reservation.key, waiting - reservation.has_slot)
        reservation.has_slot = waiting

    def try_grow(self, reservation: BufferReservation, size: int, most: int) -> bool:
        """Grows a reservation to `size` bytes if it can at once. `most` bounds its final size."""
        if size > SMALL_BYTES and (self._serving or (self._is_full and not reservation.bytes)):
            return False
        return self._grant(reservation, size, most)

    async def wait_to_grow(self, reservation: BufferReservation, size: int, most: int) -> None:
        """Waits until the reservation has grown to `size`. Call it after `try_grow` has failed."""
        granted = asyncio.get_running_loop().create_future()
        self._waiting[reservation] = size, most, granted
        self._is_full |= self._left_after(reservation, size) < self._size * _KEPT_FOR_SMALL
        try:
            await granted
        finally:
            del self._waiting[reservation]
            self._is_full &= bool(self._waiting)
            if granted.cancelled():
                self._serve_soon()

    def settle(self, reservation: BufferReservation, size: int) -> None:
        """Fixes the reservation at `size` bytes, once its body is complete or has been freed."""
        self._droppers.pop(reservation, None)
        if (reservation.bytes, reservation.totals) != (size, self._whole):
            self._charge(reservation, size, self._whole)
        self._serve_soon()

    def allow_drop(self, reservation: BufferReservation, drop: Callable[[], None]) -> None:
        """Marks the body as spare: until `keep`, `drop` is called if another needs its bytes."""
        if reservation.bytes:
            self._droppers[reservation] = drop
            self._charge(reservation, reservation.bytes, self._spare)
            self._serve_soon()

    def keep(self, reservation: BufferReservation) -> None:
        """Marks a spare body as needed again, so that it is not dropped."""
        if self._droppers.pop(reservation, None):
            self._charge(reservation, reservation.bytes, self._whole)

    def _fits(self, own: int, more: int, left: float) -> bool:
        """Whether a key that has `own` may take `more`, which would leave `left` free."""
        return left >= 0 and not (own and own + more > left and self._is_shared())

    def _left_after(self, reservation: BufferReservation, size: int) -> int:
        """Returns the bytes that would be free or droppable if the reservation had `size`."""
        used = self._short.total + self._long.total + self._whole.total
        return self._size - used - (size - reservation.bytes)

    def _totals_for(self, reservation: BufferReservation, size: int, most: int) -> _Totals | None:
        """Returns the totals in which the grown body would be counted, or None if it must wait."""
        key, more = reservation.key, size - reservation.bytes
        left: float = self._left_after(reservation, size)
        if left + size == self._size or (most <= SMALL_BYTES and left >= 0):
            return self._long if size < most else self._whole
        left -= self._size * _KEPT_FOR_SMALL
        # A key is held to its share only while it has whole bodies, which are freed in time. If
        # unfinished ones alone could hold a key back, none of them might ever finish.
        own = self._whole.of(key) and self._whole.of(key) + self._long.of(key)
        if not self._fits(own, more, left):
            return None
        if size == most:
            return self._whole
        if size <= _SHORT_BYTES and reservation.totals is not self._long:
            left_for_short = self._size * _KEPT_FOR_SHORT - self._short.total - more
            if self._fits(self._short.of(key), more, left_for_short):
                return self._short
        return self._long if self._could_finish(reservation, most) else None

    def _could_finish(self, reservation: BufferReservation, most: int) -> bool:
        """Whether the body could reach `most` bytes beside the other long unfinished bodies."""
        capacity = self._size * (1 - _KEPT_FOR_SMALL - _KEPT_FOR_SHORT)
        counted = reservation.bytes if reservation.totals is self._long else 0
        others, own_others = self._long.total - counted, self._long.of(reservation.key) - counted
        if own_others and own_others + most > capacity / 2 and self._is_shared():
            return False
        return not others or others + most <= capacity

    def _grant(self, reservation: BufferReservation, size: int, most: int) -> bool:
        if (totals := self._totals_for(reservation, size, most)) is None:
            return False
        self._charge(reservation, size, totals)
        while self._droppers and self._spare.total > self._left_after(reservation, size):
            largest = max(self._droppers, key=lambda c: (self._spare.of(c.key), c.bytes))
            self._droppers.pop(largest)()
            self._charge(largest, 0, self._whole)
        return True

    def _charge(self, reservation: BufferReservation, size: int, totals: _Totals) -> None:
        if reservation.totals:
            reservation.totals.add(reservation.key, -reservation.bytes)
        reservation.bytes, reservation.totals = size, totals
        totals.add(reservation.key, size)

    def _serve_soon(self) -> None:
        if self._waiting and not self._serving:
            self._serving = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._serve)

    def _serve(self) -> None:
        """Grants what it can to the waiting bodies, in the order in which they began to wait."""
        self._serving, self._is_full = None, False
        for reservation, (size, most, granted) in self._waiting.items():
            if granted.done() or (self._is_full and size > SMALL_BYTES and not reservation.bytes):
                continue
            if self._grant(reservation, size, most):
                granted.set_result(None)
            else:
                self._is_full |= self._left_after(reservation, size) < self._size * _KEPT_FOR_SMALL
