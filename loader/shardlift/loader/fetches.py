"""Background fetches that are retried until they succeed."""

import logging
import threading
from collections.abc import Callable

from shardlift.errors import ShardliftError

WAITING_FOR_COPY = "WaitingForCopy"
_LONGEST_PAUSE_SECONDS = 15

log = logging.getLogger(__name__)


class Fetches:
    """Runs each named fetch on a thread of its own, and retries it with exponential back-off."""

    def __init__(self) -> None:
        self._begun: set[str] = set()
        self._errors: dict[str, ShardliftError] = {}
        self._ended = threading.Event()

    def end(self) -> None:
        """Stops all retries. An attempt that is in progress runs to its end."""
        self._ended.set()

    def current_error(self) -> ShardliftError | None:
        """Returns the latest error of one fetch that is failing, or None if none is."""
        return next(iter(list(self._errors.values())), None)

    def begin(self, name: str, fetch: Callable[[], None]) -> None:
        """Starts `fetch`, unless a fetch with this name has been started before."""
        if name not in self._begun:
            self._begun.add(name)
            threading.Thread(target=self._retry_until_done, args=(name, fetch), daemon=True).start()

    def _retry_until_done(self, name: str, fetch: Callable[[], None]) -> None:
        pause = 1
        while True:
            try:
                fetch()
                self._errors.pop(name, None)
                return
            except ShardliftError as error:
                failure = error
            except Exception as error:  # a dead thread would leave the engine waiting forever
                log.exception("fetching the %s failed", name)
                failure = ShardliftError(f"fetching the {name} failed: {error!r}", "LoaderFailed")
            is_new_error = str(failure) != str(self._errors.get(name))
            self._errors[name] = failure
            if self._ended.wait(pause):
                return
            if is_new_error:
                log.warning("trying the %s again: %s", name, failure)
            # No back-off while a Job makes the copy: a GPU idles until the copy is noticed.
            if failure.reason != WAITING_FOR_COPY:
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
