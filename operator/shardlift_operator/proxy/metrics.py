"""The proxy's Prometheus metrics. No label takes a value that a client chose."""

import time
from collections.abc import Collection, Iterator, Mapping

from shardlift_operator.proxy.answer import AnswerWriter
from shardlift_operator.proxy.request_record import RequestRecord
from shardlift_operator.proxy.series import Family, Histogram, heading, label_text

_HUNG_UP = 499
_SERIES_A_PIECE = 100
_SCRAPER_SECONDS = 600
"""A scraper that has not come back for this long is taken to be gone."""
_NEVER = float("-inf")
_WAITING = "shardlift_proxy_waiting"


class Metrics:
    def __init__(self) -> None:
        self._requests = Family(
            "shardlift_proxy_requests_total",
            "Requests that have ended, by their status.",
            *("key", "model", "backend", "code"),
        )
        self._errors = Family(
            "shardlift_proxy_errors_total",
            "Requests that were refused, failed or were cut.",
            *("key", "model", "reason"),
        )
        self._first_token = Histogram(
            "shardlift_proxy_first_token_seconds",
            "From a request's arrival to the first byte of a good answer.",
            *("key", "model"),
        )
        self._queue = Histogram(
            "shardlift_proxy_queue_seconds",
            "How long a request waited until a replica took it.",
            "backend",
        )
        self._tokens = Family(
            "shardlift_proxy_tokens_total",
            "Tokens of prompts and of completions.",
            *("key", "model", "kind"),
        )
        self._scraped_at: dict[str, float] = {}
        """When each scraper's last complete scrape began, by the scraper's address."""
        self._read_at = _NEVER
        """When the last complete read of the page began, whether by a scraper or not."""

    def note_wait(self, backend: str, seconds: float) -> None:
        self._queue.add(seconds, backend)

    def note_end(self, record: RequestRecord) -> None:
        answer, key, model = record.answer, record.key, record.model
        status = record.own_status or answer.status or _HUNG_UP
        self._requests.add(1, key, model, record.backend, str(status))
        if error := record.error or _error_of(answer):
            self._errors.add(1, key, model, error)
        if record.offered and answer.status is not None and answer.status < 300:
            self._first_token.add(answer.began - record.arrived, key, model)

    def note_tokens(self, record: RequestRecord, prompt: int, completion: int) -> None:
        if prompt or completion:
            self._tokens.add(prompt, record.key, record.model, "prompt")
            self._tokens.add(completion, record.key, record.model, "completion")

    def page(
        self,
        waiting: Mapping[str, int],
        current: Mapping[str, Collection[str]],
        scraper: str | None = None,
    ) -> Iterator[str]:
        """Yields the /metrics page, in pieces that each take about a millisecond to build.

        `current` has the keys, models and backends that exist. The series of others are dropped
        once their last values have been read. `scraper` is the address of a Prometheus. It is shown
        a new series as zero once, since `increase()` cannot count what a series starts with.
        """
        began = time.monotonic()
        scraped = {s: at for s, at in self._scraped_at.items() if began - at < _SCRAPER_SECONDS}
        read_by_all = min(scraped.values(), default=self._read_at)
        new_since = began
        if scraper is not None:
            new_since = scraped.get(scraper, max(self._scraped_at.values(), default=_NEVER))
        for family in (self._requests, self._errors, self._first_token, self._queue, self._tokens):
            yield family.heading
            every, zeros = list(family.series.values()), [0.0] * family.size
            for start in range(0, len(every), _SERIES_A_PIECE):
                lines = []
                for series in every[start : start + _SERIES_A_PIECE]:
                    if series.changed_at < read_by_all and family.is_gone(series, current):
                        family.series.pop(series.labels, None)
                    elif scraper is not None and series.created_at >= new_since:
                        series.changed_at = time.monotonic()  # its value is still to be read
                        lines.append(family.lines(series.text, zeros))
                    else:
                        lines.append(family.lines(series.text, series.values))
                yield "".join(lines)
        yield heading(_WAITING, "gauge", "Requests that wait for a replica.")
        yield "".join(
            f"{_WAITING}{{{label_text(['backend'], [name])}}} {count}\n"
            for name, count in waiting.items()
        )
        self._read_at = began
        if scraper is not None:
            recent = {s: at for s, at in self._scraped_at.items() if s in scraped or at > began}
            self._scraped_at = recent | {scraper: began}


def _error_of(answer: AnswerWriter) -> str | None:
    if answer.is_cut:
        return "stream_cut"
    if answer.status is None or answer.status < 400:
        return None
    return "engine_refused" if answer.status < 500 else "engine_failed"
