"""The limit on a client's requests in flight, which adapts to the server's load."""

import asyncio
import time
from collections import deque


class Window:
    """Bounds the requests in flight. Like TCP's congestion window, it halves on 429 and regrows."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._size = float(ceiling)
        self._used = 0
        self._shrunk_at = 0.0
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def enter(self, *, first: bool) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.insert(0 if first else len(self._waiting), turn)
        self._admit()
        await turn

    def leave(self) -> None:
        self._used -= 1
        self._admit()

    def grow(self) -> None:
        self._size = min(self._ceiling, self._size + 0.05)

    def shrink(self, sent_at: float) -> None:
        # Shrink once for a burst: ignore requests that were sent before the last shrink.
        if sent_at >= self._shrunk_at:
            self._size = max(1, min(self._size, self._used) / 2)
            self._shrunk_at = time.monotonic()

    def _admit(self) -> None:
        while self._waiting and self._used < int(self._size):
            if not (turn := self._waiting.popleft()).cancelled():
                self._used += 1
                turn.set_result(None)
