"""Waits out the Hugging Face hub's rate limits, which count requests in five-minute windows."""

import logging
import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from huggingface_hub.errors import HfHubHTTPError

from shardlift.transfer import retry

_WINDOW_SECONDS = 300
_SHORTEST_PAUSE_SECONDS = 0.5
_SECONDS = re.compile(r"(?:^|\bt=)(\d{1,9})\b")

Result = TypeVar("Result")
log = logging.getLogger(__name__)


def pause_after(response: Any, earlier_pauses: int) -> float:
    """Returns the seconds to wait after a response, or 0 if the response asks for no pause.

    A 429 that names no time gets a pause that doubles with each consecutive 429.
    """
    asked = response.headers.get("retry-after", "")
    if response.status_code == 429:
        asked = asked or response.headers.get("ratelimit", "")
    elif response.status_code != 503:
        return 0
    if seconds := _SECONDS.search(asked):
        return min(max(int(seconds[1]), _SHORTEST_PAUSE_SECONDS), _WINDOW_SECONDS)
    doubled = _SHORTEST_PAUSE_SECONDS * 2.0 ** min(earlier_pauses, 7)
    return doubled if response.status_code == 429 else 0


def log_pause(seconds: float) -> None:
    log.warning(
        "The hub asks for a pause of %.0f s. A token in HF_TOKEN raises its limits.", seconds
    )


def outlast_rate_limit(call: Callable[[], Result]) -> Result:
    """Calls the hub's API, and calls it again after each pause that the hub asks for."""
    pauses: list[float] = []
    while True:
        try:
            return call()
        except HfHubHTTPError as error:
            pauses.append(pause_after(error.response, len(pauses)))
            if not pauses[-1] or sum(pauses) > retry.RATE_LIMIT_SECONDS:
                raise
        log_pause(pauses[-1])
        time.sleep(pauses[-1])
