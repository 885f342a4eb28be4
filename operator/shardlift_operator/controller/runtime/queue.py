"""A work queue that merges repeated keys, and never gives one key to two workers.

It is fair between namespaces. Within a priority they take turns, and none gets all the workers. A
namespace whose reconciliations are slow to compute is throttled between them. While many resources
are changing, each has a short cooldown between its routine reconciliations, so that one
reconciliation handles several events.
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
_WORKERS_PER_NAMESPACE = 8
_SLOW_SECONDS = 0.025
_THROTTLE_FACTOR = 4  # so slow reconciliations take at most a fifth of the time
_COOLDOWN_SECONDS, _LONGEST_COOLDOWN_SECONDS = 0.2, 3.0
"""The cooldown added for each recently reconciled resource beyond `_FEW`, and the longest one."""
_FEW = 4


class Priority(Enum):
    """How urgent a reconciliation is. The members are in order, the most urgent first."""

    SCALING = auto()
    EDIT = auto()
    ROUTINE = auto()


class WorkQueue:
    def __init__(self) -> None:
        # The waiting keys, by priority and then by namespace. Every key is in the routine queue. A
        # key of a higher priority is in that priority's queue too.
        self._queues: dict[Priority, dict[str, dict[Key, None]]] = {level: {} for level in Priority}
        self._working: dict[Key, float] = {}
        self._busy: Counter[str] = Counter()
        self._quick: set[Key] = set()
        self._throttled: set[str] = set()
        self._finished_at: dict[Key, float] = {}
        self._cooldowns: dict[Key, asyncio.TimerHandle] = {}
        self._listeners: dict[Key, asyncio.Event] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._idle: list[asyncio.Future[None]] = []

    def __len__(self) -> int:
        return sum(map(len, self._queues[Priority.ROUTINE].values()))

    def add(self, key: Key, priority: Priority = Priority.ROUTINE) -> None:
        for level in (priority, Priority.ROUTINE):
            self._queues[level].setdefault(key.namespace, {})[key] = None
        if listener := self._listeners.get(key):
            listener.set()
        self._wake_one()

    async def wait_until_added(self, key: Key, seconds: float) -> bool:
        """Waits up to `seconds` for a key that is being reconciled to be added again.

        Returns whether it was.
        """
        if not (listener := self._listeners.get(key)):
            return False
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await listener.wait()
        was_added = listener.is_set()
        listener.clear()
        return was_added

    def clear(self) -> None:
        for timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
        self._quick.clear()
        self._queues = {level: {} for level in Priority}

    def forget(self, key: Key) -> None:
        self._quick.discard(key)

    def charge(self, key: Key, seconds: float) -> None:
        """Records how long a reconciliation blocked the event loop.

        If it was slow, its namespace is throttled, except for scaling and for keys that were quick.
        """
        if seconds < _SLOW_SECONDS:
            self._quick.add(key)
            return
        self._quick.discard(key)
        if key.namespace not in self._throttled:
            self._throttled.add(key.namespace)
            asyncio.get_running_loop().call_later(
                seconds * _THROTTLE_FACTOR, self._end_throttle, key
            )

    def longest_reconciliation(self) -> float:
        """Returns the age, in seconds, of the oldest reconciliation that is still running."""
        started = min(self._working.values(), default=math.inf)
        return max(asyncio.get_running_loop().time() - started, 0)

    def _end_throttle(self, key: Key) -> None:
        self._throttled.discard(key.namespace)
        self._wake_one()

    def _begin_cooldown(self, key: Key) -> None:
        loop = asyncio.get_running_loop()
        self._finished_at.pop(key, None)
        for other, finished_at in list(self._finished_at.items()):
            if loop.time() - finished_at < _LONGEST_COOLDOWN_SECONDS:
                break
            del self._finished_at[other]
        if pause := min(
            _COOLDOWN_SECONDS * max(len(self._finished_at) - _FEW, 0), _LONGEST_COOLDOWN_SECONDS
        ):
            self._cooldowns[key] = loop.call_later(pause, self._end_cooldown, key)
        self._finished_at[key] = loop.time()

    def _end_cooldown(self, key: Key) -> None:
        if timer := self._cooldowns.pop(key, None):
            timer.cancel()
            self._wake_one()

    def _wake_one(self) -> None:
        while self._idle:
            if not (worker := self._idle.pop()).done():
                return worker.set_result(None)
        return None

    def _may_start(self, key: Key, priority: Priority) -> bool:
        if priority is Priority.ROUTINE and key in self._cooldowns:
            return False
        is_throttled = key.namespace in self._throttled and key not in self._quick
        return key not in self._working and (priority is Priority.SCALING or not is_throttled)

    def _take(self) -> Key | None:
        for priority, queue in self._queues.items():
            for namespace, keys in queue.items():
                if self._busy[namespace] >= _WORKERS_PER_NAMESPACE:
                    continue
                if key := next((key for key in keys if self._may_start(key, priority)), None):
                    self._remove(key)
                    return key
        return None

    def _remove(self, key: Key) -> None:
        """Takes a key out of every queue, and moves its namespace to the back of each."""
        for queue in self._queues.values():
            keys = queue.pop(key.namespace, {})
            keys.pop(key, None)
            if keys:
                queue[key.namespace] = keys

    async def work(self, handle: Callable[[Key], Awaitable[float | None]]) -> NoReturn:
        """Runs one worker. `handle` returns the seconds after which to queue the key again."""
        loop = asyncio.get_running_loop()
        while True:
            while (key := self._take()) is None:
                self._idle.append(loop.create_future())
                await self._idle[-1]
            self._wake_one()  # more keys may be waiting
            if timer := self._timers.pop(key, None):
                timer.cancel()
            self._end_cooldown(key)
            self._working[key], self._listeners[key] = loop.time(), asyncio.Event()
            self._busy[key.namespace] += 1
            try:
                delay = await handle(key)
            finally:
                del self._working[key], self._listeners[key]
                self._busy -= Counter([key.namespace])
            self._begin_cooldown(key)
            if delay is not None:
                self._timers[key] = loop.call_later(delay, self.add, key)
            await asyncio.sleep(0)  # a reconciliation that writes nothing never yields
