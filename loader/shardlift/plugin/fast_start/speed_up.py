"""How a speed-up that does not apply is left out."""

import inspect
from collections.abc import Callable

_CAUSE_LENGTH = 300
LEFT_OUT = "shardlift: starting without the speed-up"

left_out: list[str] = []
"""Each speed-up that did not apply, with the cause. A pool's engines inherit the importer's."""


class DoesNotApply(Exception):
    pass


def attempt(name: str, apply: Callable[[], object]) -> str | None:
    """Returns why it was left out. `apply` must fail before it changes anything, if at all."""
    try:
        apply()
    except (DoesNotApply, ImportError, AttributeError) as error:
        print(f"{LEFT_OUT} '{name}': {error}", flush=True)
        left_out.append(f"{name}: {error}"[:_CAUSE_LENGTH])
        return str(error)
    return None


def require_parameters(function: Callable[..., object], *names: str) -> None:
    if absent := set(names) - inspect.signature(function).parameters.keys():
        raise DoesNotApply(f"{function.__qualname__} takes no {', '.join(sorted(absent))}")
