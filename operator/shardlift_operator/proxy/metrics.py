"""What Prometheus reads. No label takes a value that a client chose."""

import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from shardlift_operator.proxy.answer import Answer

_SECONDS = (0.01, 0.03, 0.1, 0.3, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600)
_HUNG_UP = 499


@dataclass
class Visit:
    """What is known of a request so far."""

    answer: Answer
    key: str = ""
    model: str = ""
    backend: str = ""
    arrived: float = field(default_factory=time.monotonic)
    own_status: int | None = None
    """If the proxy answered by itself."""
    error: str | None = None


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._series = functools.cache(lambda metric, *labels: metric.labels(*labels))
        registry = self._registry = CollectorRegistry()
        self._requests = Counter(
            "shardlift_proxy_requests_total",
            "Requests that have ended, by their status.",
            ("key", "model", "backend", "code"),
            registry=registry,
        )
        self._errors = Counter(
            "shardlift_proxy_errors_total",
            "Requests that were refused, failed or were cut.",
            ("key", "model", "reason"),
            registry=registry,
        )
        self._first_token = Histogram(
            "shardlift_proxy_first_token_seconds",
            "From a request's arrival to the first byte of a good answer.",
            ("key", "model"),
            buckets=_SECONDS,
            registry=registry,
        )
        self._queue = Histogram(
            "shardlift_proxy_queue_seconds",
            "How long a request waited until a replica took it.",
            ("backend",),
            buckets=_SECONDS,
            registry=registry,
        )
        self._tokens = Counter(
            "shardlift_proxy_tokens_total",
            "Tokens of prompts and of completions.",
            ("key", "model", "kind"),
            registry=registry,
        )
        self._waiting = Gauge(
            "shardlift_proxy_waiting",
            "Requests that wait for a replica.",
            ("backend",),
            registry=registry,
        )

    def note_wait(self, backend: str, seconds: float) -> None:
        self._series(self._queue, backend).observe(seconds)

    def note_end(self, visit: Visit) -> None:
        answer, key, model = visit.answer, visit.key, visit.model
        status = visit.own_status or answer.status or _HUNG_UP
        self._series(self._requests, key, model, visit.backend, status).inc()
        if error := visit.error or _error_of(answer):
            self._series(self._errors, key, model, error).inc()
        if answer.status is not None and answer.status < 300 and answer.is_inference:
            prompt, completion = answer.tokens.totals()
            self._series(self._first_token, key, model).observe(answer.began - visit.arrived)
            self._series(self._tokens, key, model, "prompt").inc(prompt)
            self._series(self._tokens, key, model, "completion").inc(completion)

    def page(self, waiting: Mapping[str, int]) -> bytes:
        self._waiting.clear()
        for backend, count in waiting.items():
            self._waiting.labels(backend).set(count)
        return prometheus_client.generate_latest(self._registry)


def _error_of(answer: Answer) -> str | None:
    if answer.is_cut:
        return "stream_cut"
    if answer.status is None or answer.status < 400:
        return None
    return "engine_refused" if answer.status < 500 else "engine_failed"
