"""Shows a transfer's progress: as a bar on a terminal, and as log lines elsewhere."""

import contextlib
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator

log = logging.getLogger(__name__)
_LOG_EVERY_SECONDS = 10.0


def format_size(size: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.2f} {unit}"
    return f"{size:.0f} B"


def format_transfer(size: int, seconds: float) -> str:
    return f"{format_size(size)} in {seconds:.2f} s ({size / 1e9 / max(seconds, 1e-9):.2f} GB/s)"


@contextlib.contextmanager
def show_progress(title: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
    """Shows progress, and yields a thread-safe function that adds to the count of bytes done.

    If the `with` block succeeds, the size, the duration and the rate are logged.
    """
    started, done, lock = time.monotonic(), 0, threading.Lock()
    display = _bar if sys.stderr.isatty() and log.isEnabledFor(logging.INFO) else _log_lines
    with display(title, total_bytes) as show:

        def advance(count: int) -> None:
            nonlocal done
            with lock:
                done += count
                show(done)

        yield advance
    log.info("%s: %s", title, format_transfer(done, time.monotonic() - started))


@contextlib.contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.update(task, completed=done)


@contextlib.contextmanager
def _log_lines(title: str, total: int) -> Iterator[Callable[[int], None]]:
    logged_at = time.monotonic()

    def show(done: int) -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            log.info("%s: %s of %s", title, format_size(done), format_size(total))

    yield show
