"""Answers the parts of a batch on threads of the batch's own process."""

import logging
import resource
from collections import deque
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.parts import BatchPart, Spool, parse_requests
from shardlift_operator.jobs.batch.worker import Worker, WorkerConfig, parts_at_once

_OWN_FILES = 64
"""The open files that the process needs for itself, apart from those of its parts and requests."""

log = logging.getLogger(__name__)


def answer_in_process(
    config: WorkerConfig, spool: Spool, parts: list[BatchPart]
) -> Generator[RowCounts, None, None]:
    """Answers the parts, and yields each part's counts once its results are stored."""
    config = _within_open_file_limit(config)
    worker = Worker(config)
    waiting, running = deque(parts), dict[Future[RowCounts], BatchPart]()

    def answer(part: BatchPart) -> RowCounts:
        return worker.answer(part.first_row, parse_requests(spool.read(part)))

    def needs_more_parts() -> bool:
        # Parts of large rows have fewer of them, so the number of parts follows the input.
        if not running:
            return True
        mean_rows = sum(part.rows for part in running.values()) // len(running)
        return len(running) < parts_at_once(config.concurrency, mean_rows)

    threads = ThreadPoolExecutor(parts_at_once(config.concurrency, 1))
    try:
        while waiting or running:
            while waiting and needs_more_parts():
                part = waiting.popleft()
                running[threads.submit(answer, part)] = part
            for finished in wait(running, return_when=FIRST_COMPLETED).done:
                del running[finished]
                yield finished.result()
    finally:
        # After an error or a signal, no further part may start, and the threads that wait for
        # replies must be released before they are joined.
        threads.shutdown(wait=False, cancel_futures=True)
        worker.close()
        threads.shutdown()


def _within_open_file_limit(config: WorkerConfig) -> WorkerConfig:
    """Raises the limit on open files as far as it goes, and lowers the concurrency to fit in it.

    Each request in flight needs a socket, and the usual limit is 1,024.
    """
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    servers = 2 if config.search else 1
    # A quarter is left for the parts, which are read and stored meanwhile.
    possible = max((limit - _OWN_FILES) * 3 // 4 // servers, 1)
    if limit == resource.RLIM_INFINITY or config.concurrency <= possible:
        return config
    log.warning(
        "The concurrency is lowered to %d, since this process may open only %d files. "
        "Raise that limit with ulimit -n",
        possible,
        limit,
    )
    return replace(config, concurrency=possible)
