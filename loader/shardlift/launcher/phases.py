"""The seconds of each phase of a start, from the moments at which things happened. No I/O."""

from dataclasses import dataclass


@dataclass
class Moments:
    """Unix times. With several ranks, loading lasts from the first claim to the last tensor."""

    started: float
    imported: float | None = None
    loading: float | None = None
    loaded: float | None = None
    ready: float | None = None


def phases(moments: Moments, logged_load: float | None, compiling: float) -> dict[str, float]:
    """The phases that have ended. Where vLLM loads the weights itself, its log has the time."""
    seconds = {
        "imports": _between(moments.started, moments.imported),
        "engineInit": _between(moments.imported, moments.loading),
        "weightLoad": _between(moments.loading, moments.loaded) or logged_load,
    }
    if moments.ready:
        seconds["compile"] = compiling
        if rest := _between(moments.loaded, moments.ready):
            seconds["warmUp"] = max(rest - compiling, 0)
        else:
            known = sum(filter(None, seconds.values()))
            seconds["engineInit"] = max(moments.ready - moments.started - known, 0)
    return {name: round(value, 3) for name, value in seconds.items() if value is not None}


def _between(start: float | None, end: float | None) -> float | None:
    return end - start if start and end else None
