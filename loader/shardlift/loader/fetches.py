"""Fetches that each run on a thread of their own, begun once and repeated until they succeed."""

import logging
import threading
from collections.abc import Callable

from shardlift.errors import ShardliftError

WAITING_FOR_COPY = "WaitingForCopy"
_LONGEST_PAUSE_SECONDS = 15

log = logging.getLogger(__name__)


class Fetches:
    def __init__(self) -> None:
        self._begun: set[str] = set()
        self._troubles: dict[str, ShardliftError] = {}
        self._ended = threading.Event()

    def end(self) -> None:
        """Nothing is tried again."""
        self._ended.set()

    def trouble(self) -> ShardliftError | None:
        return next(iter(list(self._troubles.values())), None)

    def begin(self, name: str, fetch: Callable[[], None]) -> None:
        if name not in self._begun:
            self._begun.add(name)
            threading.Thread(target=self._persist, args=(name, fetch), daemon=True).start()

    def _persist(self, name: str, fetch: Callable[[], None]) -> None:
        pause = 1
        while True:
            try:
                fetch()
                self._troubles.pop(name, None)
                return
            except ShardliftError as error:
                trouble = error
            except Exception as error:  # a dead thread would leave the engine waiting in silence
                log.exception("fetching the %s failed", name)
                trouble = ShardliftError(f"fetching the {name} failed: {error!r}", "LoaderFailed")
            is_news = str(trouble) != str(self._troubles.get(name))
            self._troubles[name] = trouble
            if self._ended.wait(pause):
                return
            if is_news:
                log.warning("trying the %s again: %s", name, trouble)
            if trouble.reason != WAITING_FOR_COPY:  # a GPU idles for as long as that is missed
                pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
