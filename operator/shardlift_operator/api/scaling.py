"""How many replicas a ModelDeployment runs."""

from typing import Annotated

from pydantic import Field

from shardlift_operator.api.base import Rule, Schema
from shardlift_operator.api.cron import Cron, TimeZone

Seconds = Annotated[int, Field(ge=0, le=7 * 86400)]


class Schedule(Schema):
    cron: Cron
    """When a window opens, such as `0 8 * * MON-FRI`. Replicas are started ahead of that."""
    duration_minutes: Annotated[int, Field(ge=1, le=31 * 24 * 60)]
    """How long it stays open."""
    time_zone: TimeZone = "UTC"
    """The zone of `cron`, such as `Europe/Berlin`."""
    min_replicas: Annotated[int, Field(ge=1, le=10_000)]
    """The fewest replicas while it is open."""


class Scaling(Schema):
    min_replicas: Annotated[int, Field(ge=0, le=10_000)] = 1
    """The fewest replicas. With 0, an idle model gives back its GPUs. `kubectl scale` sets it."""
    max_replicas: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The most replicas. By default the fewest that apply at the time, and at least 1."""
    target_requests: Annotated[int, Field(ge=1, le=100_000)] = 16
    """The running and waiting requests that one replica should carry."""
    scale_down_delay_seconds: Seconds = 60
    """How long the load must stay low before replicas are removed. Slow starts and bursty traffic
    lengthen the wait."""
    idle_seconds: Seconds = 300
    """How long there must be no request before the last replica is removed."""
    wake_timeout_seconds: Annotated[Seconds, Field(ge=1)] = 600
    """How long a request is held at zero replicas before it gets a 503."""
    schedules: list[Schedule] = Field(default_factory=list, max_length=16)
    """Recurring windows in which `minReplicas` is raised. Where they overlap, the highest holds."""

    rules = (
        Rule(
            "!has(self.maxReplicas) || self.maxReplicas >= self.minReplicas",
            lambda scaling: scaling.ceiling >= scaling.min_replicas,
            "maxReplicas must be at least minReplicas",
        ),
        Rule(
            "!has(self.maxReplicas) || !has(self.schedules)"
            " || self.schedules.all(each, each.minReplicas <= self.maxReplicas)",
            lambda scaling: (
                scaling.max_replicas is None
                or all(each.min_replicas <= scaling.max_replicas for each in scaling.schedules)
            ),
            "maxReplicas must be at least every schedule's minReplicas",
        ),
    )

    @property
    def ceiling(self) -> int:
        """Outside the schedules' windows."""
        return self.max_replicas or max(self.min_replicas, 1)

    @property
    def automatic(self) -> bool:
        return self.ceiling > self.min_replicas
