"""Answers the parts of a batch on threads of the batch's own process."""

import resource
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress

from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.parts import BatchPart, Spool, parse_requests
from shardlift_operator.jobs.batch.worker import Worker, WorkerConfig, parts_at_once


def answer_in_process(
    config: WorkerConfig, spool: Spool, parts: list[BatchPart]
) -> Generator[RowCounts, None, None]:
    """Answers the parts, and yields each part's counts once its results are stored."""
    _raise_open_file_limit()
    worker = Worker(config)

    def answer(part: BatchPart) -> RowCounts:
        return worker.answer(part.first_row, parse_requests(spool.read(part)))

    threads = ThreadPoolExecutor(parts_at_once(config.concurrency, parts[0].rows))
    try:
        for finished in as_completed([threads.submit(answer, part) for part in parts]):
            yield finished.result()
    finally:
        # After an error or a signal, no further part may start, and the threads that wait for
        # replies must be released before they are joined.
        threads.shutdown(wait=False, cancel_futures=True)
        worker.close()
        threads.shutdown()


def _raise_open_file_limit() -> None:
    """Lets this process open as many files as the system allows.

    Each request in flight needs a socket, and the usual limit is 1,024.
    """
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
