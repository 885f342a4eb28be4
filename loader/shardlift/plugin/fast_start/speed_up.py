"""Applies a speed-up, or skips it and records why if it does not work here."""

import inspect
from collections.abc import Callable

_CAUSE_LENGTH = 300
LEFT_OUT = "shardlift: starting without the speed-up"

left_out: list[str] = []
"""The name and cause of each skipped speed-up. A pool's engines inherit the importer's list."""


class DoesNotApply(Exception):
    """Raised by a speed-up that cannot be used with this vLLM, Python, device or configuration."""


def attempt(name: str, apply: Callable[[], object]) -> str | None:
    """Calls `apply` for the speed-up `name`. Returns why it was skipped, or None if it applied.

    If `apply` fails, it must do so before it has changed anything.
    """
    try:
        apply()
    except (DoesNotApply, ImportError, AttributeError) as error:
        print(f"{LEFT_OUT} '{name}': {error}", flush=True)
        left_out.append(f"{name}: {error}"[:_CAUSE_LENGTH])
        return str(error)
    return None


def require_parameters(function: Callable[..., object], *names: str) -> None:
    """Raises DoesNotApply unless the function has parameters with all of these names."""
    if absent := set(names) - inspect.signature(function).parameters.keys():
        raise DoesNotApply(f"{function.__qualname__} takes no {', '.join(sorted(absent))}")
