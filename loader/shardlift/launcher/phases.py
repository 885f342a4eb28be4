"""Computes the duration of each start-up phase from timestamps. No I/O."""

from dataclasses import dataclass


@dataclass
class StartTimes:
    """The Unix times at which a start reached each of its steps.

    With several ranks, `loading` is when the first began to load, and `loaded` when the last
    finished.
    """

    started: float
    imported: float | None = None
    loading: float | None = None
    loaded: float | None = None
    ready: float | None = None


def phases(moments: StartTimes, logged_load: float | None, compiling: float) -> dict[str, float]:
    """Returns the seconds that each finished phase took, by the phase's name.

    `logged_load` and `compiling` are seconds from vLLM's log. `logged_load` is used when vLLM loads
    the weights itself, since the plugin then reports no timestamps for them.
    """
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
