"""Draws a soak's faults from a seed. A longer soak begins with the faults of a shorter one."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from tests.soak.specs import (
    ALIAS,
    DEPLOYMENTS,
    EDITED_TOKENS,
    PROBED_MODELS,
    STEADY_TOKEN,
    GatewaySpec,
    Key,
)

_GAP_SECONDS = (8, 28)


class Kind(StrEnum):
    DELETE = "delete"
    """A pod is deleted in the ordinary way, and drains."""
    KILL = "kill"
    """All processes of a pod get SIGKILL."""
    HANG = "hang"
    """An engine makes no more tokens, while its server still answers."""
    FREEZE = "freeze"
    """An engine's whole server gets SIGSTOP."""
    STOP = "stop"
    START = "start"
    """A part that was stopped comes back."""
    RESTART = "restart"
    ROLL_OUT = "roll out"
    SCALE = "scale"
    EDIT = "edit"


@dataclass(frozen=True)
class Fault:
    at: float
    kind: Kind
    target: str
    """A pod's role, a part of the cluster, a resource, or a field of the gateway."""
    number: int = 0
    """A random number, which chooses among pods or is the new value of a field."""
    spec: GatewaySpec | None = None
    """The gateway's spec after an edit."""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.target}"


_DECK = (
    *itertools.product((Kind.DELETE, Kind.KILL), ("engine", "pool", "gateway")),
    *itertools.product((Kind.HANG, Kind.FREEZE), ("engine", "pool")),
    *itertools.product((Kind.STOP,), ("operator", "apiserver", "store")),
    *itertools.product((Kind.RESTART,), ("pool", "gateway")),
    *itertools.product((Kind.EDIT,), ("aliases", "aliases", "aliases", "keys", "keys", "keys")),
    (Kind.EDIT, "no keys"),
    (Kind.KILL, "operator"),
    (Kind.ROLL_OUT, "chat"),
    (Kind.ROLL_OUT, "any"),
    (Kind.SCALE, "chat"),
)
"""Faults are dealt from a shuffled deck, so that about ten minutes have each of them."""
_OUTAGE_SECONDS = {"operator": (10, 45), "store": (10, 45), "apiserver": (3, 15), "no keys": (4, 8)}


def schedule(seed: int, seconds: float) -> list[Fault]:
    """Returns the faults that begin within `seconds`, and each outage's end, in order of time."""
    groups = itertools.takewhile(lambda group: group[0].at < seconds, _draw(random.Random(seed)))
    return sorted(itertools.chain.from_iterable(groups), key=lambda fault: fault.at)


def _draw(draws: random.Random) -> Iterator[list[Fault]]:
    """Yields each fault, together with the step that undoes it if it needs one."""
    now, spec, back_at = 0.0, GatewaySpec(), dict[str, float]()
    while True:
        for kind, target in draws.sample(_DECK, len(_DECK)):
            # Faults overlap with outages, but every step needs the API server.
            awaited = back_at if target == "apiserver" else (target, "apiserver")
            now = max([now, *(back_at.get(part, 0) for part in awaited)])
            now += draws.uniform(*_GAP_SECONDS)
            fault = Fault(now, kind, target, draws.randrange(1 << 16))
            if kind == Kind.STOP:
                back_at[target] = now + draws.uniform(*_OUTAGE_SECONDS[target])
                yield [fault, Fault(back_at[target], Kind.START, target)]
            elif target == "no keys":
                now += draws.uniform(*_OUTAGE_SECONDS[target])
                closed = replace(fault, spec=replace(spec, keys=()))
                yield [closed, Fault(now, Kind.EDIT, "keys", spec=spec)]
            elif kind == Kind.EDIT:
                spec = _edit_keys(spec, draws) if target == "keys" else _edit_aliases(spec, draws)
                yield [replace(fault, spec=spec)]
            elif target == "any":
                yield [replace(fault, target=draws.choice(DEPLOYMENTS))]
            else:
                yield [fault]


def _edit_keys(spec: GatewaySpec, draws: random.Random) -> GatewaySpec:
    """Returns the spec with random new keys. STEADY_TOKEN stays valid, but its name may change."""
    count = draws.randint(1, 2)
    names, tokens = draws.sample(("first", "second"), count), draws.sample(EDITED_TOKENS, count)
    edited = (
        Key(name, token, tuple(draws.sample(PROBED_MODELS, draws.randint(1, 2))))
        for name, token in zip(names, tokens, strict=True)
    )
    return replace(spec, keys=(Key(draws.choice(("steady", "renamed")), STEADY_TOKEN), *edited))


def _edit_aliases(spec: GatewaySpec, draws: random.Random) -> GatewaySpec:
    """Returns the spec with random backends for the alias.

    A second alias may hide a model for which requests wait.
    """
    first, *others = draws.sample(DEPLOYMENTS, draws.randint(1, 3))
    aliases = {ALIAS: {first: draws.randint(1, 9)} | {name: draws.randint(0, 2) for name in others}}
    if draws.random() < 0.5:
        aliases[draws.choice(("sleepy", "pooled-b", "pooled-c"))] = {"chat": 1}
    return replace(spec, aliases=aliases)
