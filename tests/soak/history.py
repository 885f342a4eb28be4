"""What happened during a soak. Times are in seconds from its start."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from tests.soak.schedule import Fault
from tests.soak.specs import GatewaySpec

SPEC_LAG_SECONDS = 10
"""For how long after a gateway is Ready its draining pods may still follow the previous spec."""


@dataclass(frozen=True)
class Request:
    """One streamed request, as its client saw it."""

    token: str
    model: str
    began: float
    ended: float
    status: int | None = None
    error: str | None = None
    """None if the whole stream arrived."""
    disconnected: bool = False
    """Whether the error is a connection that was refused or broke."""
    first_token: float | None = None
    backend: str | None = None
    pod: str | None = None
    overdue: tuple[tuple[float, float], ...] = ()
    """The spans in which its next token was more than OVERDUE_SECONDS late."""


@dataclass
class Injection:
    """A fault as it was carried out."""

    fault: Fault
    began: float
    pod: str | None = None
    ended: float = math.inf
    """When the action was complete. Its effects may last longer."""
    deployment: str | None = None
    """For a hang or a freeze, the deployment whose engine it hits."""


@dataclass
class SpecVersion:
    spec: GatewaySpec
    applied: float
    """Just before it was sent to the API server."""
    generation: float = math.inf
    """Infinite until the API server has answered."""


@dataclass(frozen=True)
class Status:
    """What the resources said from this time until the next Status."""

    at: float
    problems: Mapping[str, str] = field(default_factory=dict)
    """By the name of a resource, or of the operator, why its status is not clean."""
    ready_generation: int = 0
    """The generation of the gateway's spec, if the gateway is Ready with it."""


@dataclass
class History:
    versions: list[SpecVersion] = field(default_factory=list)
    injections: list[Injection] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)

    def specs_during(self, began: float, ended: float) -> list[GatewaySpec]:
        """Returns every spec that the gateway may have followed between these times."""
        old_enough = (each for each in self.statuses if each.at + SPEC_LAG_SECONDS < began)
        settled = max((each.ready_generation for each in old_enough), default=0)
        return [
            version.spec
            for version in self.versions
            if version.applied <= ended and version.generation >= settled
        ]

    def statuses_during(self, began: float, ended: float) -> list[Status]:
        earlier = [each for each in self.statuses if each.at <= began]
        return earlier[-1:] + [each for each in self.statuses if began < each.at <= ended]

    def last_injection(self, at: float) -> Injection | None:
        return next((each for each in reversed(self.injections) if each.began <= at), None)
