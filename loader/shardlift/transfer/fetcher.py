"""A pool of threads that fetches spans in parallel, and adapts its size to the throughput.

The threads hold the GIL only between pieces of data: receiving, decrypting, decompressing, hashing
and writing all release it.
"""

import mmap
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Self

from shardlift.transfer.sinks import Sink
from shardlift.transfer.span_reader import FetchMonitor, SpanReader
from shardlift.transfer.spans import ChunkSpan
from shardlift.transfer.streams import Interrupted, OpenFile, Throttled
from shardlift.transfer.throughput import Concurrency, Pace


class Fetcher(FetchMonitor):
    """Fetches the spans that are submitted to it, with one thread for each connection.

    `on_bytes` is called with the size of each chunk once the chunk is verified.
    """

    def __init__(self, on_bytes: Callable[[int], None] | None = None) -> None:
        self.pace = Pace()
        self.closed = threading.Event()
        self.problem: tuple[float, Interrupted] | None = None
        """When reads began to fail, and the latest error. None once a byte arrives."""
        self._on_bytes = on_bytes
        self._concurrency = Concurrency(time.monotonic())
        self._lock = threading.Lock()
        self._waiting: deque[tuple[SpanReader, Future[None]]] = deque()
        self._threads: set[threading.Thread] = set()
        self._received = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, file: OpenFile, span: ChunkSpan, sink: Sink) -> Future[None]:
        """Queues a span. The future succeeds once the whole span is in the sink and verified."""
        future: Future[None] = Future()
        with self._lock:
            if self.closed.is_set():
                future.cancel()
            else:
                self._waiting.append((SpanReader(self, file, span, sink), future))
                self._start_threads()
        return future

    def close(self) -> None:
        """Cancels unfinished spans without waiting. Running reads stop within `TICK_SECONDS`."""
        with self._lock:
            self.closed.set()
            dropped, self._waiting = self._waiting, deque()
        for _, future in dropped:
            future.cancel()

    def received(self, count: int, now: float) -> None:
        # This hot path never waits for the lock: a few miscounted bytes would not change a
        # decision.
        self._received += count
        self.problem = None
        if self._lock.acquire(blocking=False):
            try:
                # After the limit is lowered, the surplus connections first finish their spans.
                saturated = bool(self._waiting) and len(self._threads) <= self._concurrency.limit
                self._concurrency.observe(now, self._received, self.pace.latency, saturated)
                self._start_threads()
            finally:
                self._lock.release()

    def verified(self, count: int) -> None:
        if self._on_bytes:
            self._on_bytes(count)

    def answered(self, latency: float, size: int, seconds: float) -> None:
        with self._lock:
            self.pace.record(latency, size, seconds)

    def failed(self, error: Interrupted) -> None:
        now = time.monotonic()
        with self._lock:
            self.problem = ((self.problem or (now,))[0], error)
            if isinstance(error, Throttled):
                self._concurrency.throttle(now)

    def _start_threads(self) -> None:
        while self._waiting and len(self._threads) < self._concurrency.limit:
            thread = threading.Thread(
                target=self._work, args=self._waiting.popleft(), name="fetcher", daemon=True
            )
            self._threads.add(thread)
            thread.start()

    def _work(self, reader: SpanReader, future: Future[None]) -> None:
        scratch = memoryview(b"")
        while True:
            if future.set_running_or_notify_cancel():
                try:
                    if len(scratch) < (size := reader.scratch_bytes):
                        scratch = memoryview(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE))
                    reader.run(scratch)
                except Exception as error:
                    future.set_exception(error)
                else:
                    future.set_result(None)
            with self._lock:
                if not self._waiting or len(self._threads) > self._concurrency.limit:
                    self._threads.remove(threading.current_thread())
                    return
                reader, future = self._waiting.popleft()
