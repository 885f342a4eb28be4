"""A work queue that merges repeats, and never gives one key to two workers.

It is fair between namespaces. Within a priority they take turns, none gets all the workers, and
one whose passes are slow to compute rests between them. While many resources are changing, each
waits a little between its routine passes, so that one pass answers several events.
"""

import asyncio
import contextlib
import math
from collections import Counter
from collections.abc import Awaitable, Callable
from enum import Enum, auto
from typing import NoReturn

from shardlift_operator.controller.runtime.cache import Key

WORKERS = 32
_WORKERS_A_NAMESPACE = 8
_SLOW_SECONDS = 0.025
_REST_FACTOR = 4  # so slow passes take at most a fifth of the time
_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.2, 3.0
"""The wait grows by this much for each resource, beyond a few, that just had a pass."""
_FEW = 4


class Priority(Enum):
    """In the order of service."""

    SCALING = auto()
    EDIT = auto()
    ROUTINE = auto()


class WorkQueue:
    def __init__(self) -> None:
        # Every waiting key is in the routine line; one of a higher priority is in its own too.
        self._lines: dict[Priority, dict[str, dict[Key, None]]] = {level: {} for level in Priority}
        self._working: dict[Key, float] = {}
        self._busy: Counter[str] = Counter()
        self._quick: set[Key] = set()
        self._resting: set[str] = set()
        self._passed_at: dict[Key, float] = {}
        self._in_gap: dict[Key, asyncio.TimerHandle] = {}
        self._listeners: dict[Key, asyncio.Event] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._idle: list[asyncio.Future[None]] = []

    def __len__(self) -> int:
        return sum(map(len, self._lines[Priority.ROUTINE].values()))

    def add(self, key: Key, priority: Priority = Priority.ROUTINE) -> None:
        for level in (priority, Priority.ROUTINE):
            self._lines[level].setdefault(key.namespace, {})[key] = None
        if listener := self._listeners.get(key):
            listener.set()
        self._wake_one()

    async def news(self, key: Key, seconds: float) -> bool:
        """For a pass: wait until its key is added again, and return whether it was."""
        if not (listener := self._listeners.get(key)):
            return False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await listener.wait()
        heard = listener.is_set()
        listener.clear()
        return heard

    def clear(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
        self._quick.clear()
        self._lines = {level: {} for level in Priority}

    def forget(self, key: Key) -> None:
        self._quick.discard(key)

    def charge(self, key: Key, seconds: float) -> None:
        """Note for how long a pass kept the event loop to itself."""
        if seconds < _SLOW_SECONDS:
            self._quick.add(key)
            return
        self._quick.discard(key)
        if key.namespace not in self._resting:
            self._resting.add(key.namespace)
            asyncio.get_running_loop().call_later(seconds * _REST_FACTOR, self._end_rest, key)

    def longest_pass(self) -> float:
        started = min(self._working.values(), default=math.inf)
        return max(asyncio.get_running_loop().time() - started, 0)

    def _end_rest(self, key: Key) -> None:
        self._resting.discard(key.namespace)
        self._wake_one()

    def _begin_gap(self, key: Key) -> None:
        loop = asyncio.get_running_loop()
        self._passed_at.pop(key, None)
        for other, passed_at in list(self._passed_at.items()):
            if loop.time() - passed_at < _LONGEST_GAP_SECONDS:
                break
            del self._passed_at[other]
        if gap := min(_GAP_SECONDS * max(len(self._passed_at) - _FEW, 0), _LONGEST_GAP_SECONDS):
            self._in_gap[key] = loop.call_later(gap, self._end_gap, key)
        self._passed_at[key] = loop.time()

    def _end_gap(self, key: Key) -> None:
        if timer := self._in_gap.pop(key, None):
            timer.cancel()
            self._wake_one()

    def _wake_one(self) -> None:
        while self._idle:
            if not (worker := self._idle.pop()).done():
                return worker.set_result(None)
        return None

    def _may_start(self, key: Key, priority: Priority) -> bool:
        if priority is Priority.ROUTINE and key in self._in_gap:
            return False
        rests = key.namespace in self._resting and key not in self._quick
        return key not in self._working and (priority is Priority.SCALING or not rests)

    def _take(self) -> Key | None:
        for priority, line in self._lines.items():
            for namespace, keys in line.items():
                if self._busy[namespace] >= _WORKERS_A_NAMESPACE:
                    continue
                if key := next((key for key in keys if self._may_start(key, priority)), None):
                    self._remove(key)
                    return key
        return None

    def _remove(self, key: Key) -> None:
        """Its namespace goes to the back of each line."""
        for line in self._lines.values():
            keys = line.pop(key.namespace, {})
            keys.pop(key, None)
            if keys:
                line[key.namespace] = keys

    async def work(self, handle: Callable[[Key], Awaitable[float | None]]) -> NoReturn:
        """One worker. `handle` returns the seconds after which it wants the key again."""
        loop = asyncio.get_running_loop()
        while True:
            while (key := self._take()) is None:
                self._idle.append(loop.create_future())
                await self._idle[-1]
            self._wake_one()  # there may be more
            if timer := self._timers.pop(key, None):
                timer.cancel()
            self._end_gap(key)
            self._working[key], self._listeners[key] = loop.time(), asyncio.Event()
            self._busy[key.namespace] += 1
            try:
                delay = await handle(key)
            finally:
                del self._working[key], self._listeners[key]
                self._busy -= Counter([key.namespace])
            self._begin_gap(key)
            if delay is not None:
                self._timers[key] = loop.call_later(delay, self.add, key)
            await asyncio.sleep(0)  # a pass with nothing to write never yields by itself
