"""The `scaling` section of a ModelDeployment's spec."""

from typing import Annotated

from pydantic import Field

from shardlift_operator.api.base import Rule, Schema
from shardlift_operator.api.cron import Cron, TimeZone

Seconds = Annotated[int, Field(ge=0, le=7 * 86400)]


class Schedule(Schema):
    cron: Cron
    """A cron expression for when the window opens, such as `0 8 * * MON-FRI`. Replicas are started
    ahead of that time.
    """
    duration_minutes: Annotated[int, Field(ge=1, le=31 * 24 * 60)]
    """How long the window stays open."""
    time_zone: TimeZone = "UTC"
    """The IANA time zone in which `cron` is read, such as `Europe/Berlin`."""
    min_replicas: Annotated[int, Field(ge=1, le=10_000)]
    """The minimum number of replicas while the window is open."""


class Scaling(Schema):
    min_replicas: Annotated[int, Field(ge=0, le=10_000)] = 1
    """The minimum number of replicas. With 0, an idle model releases its GPUs, and the next request
    starts it again. `kubectl scale` sets this field.
    """
    max_replicas: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """The maximum number of replicas. By default it equals the minimum that applies at the time,
    including `schedules`, and is at least 1.
    """
    target_requests: Annotated[int, Field(ge=1, le=100_000)] = 16
    """The number of running and waiting requests per replica that the autoscaler aims for."""
    scale_down_delay_seconds: Seconds = 60
    """How long the load must stay low before replicas are removed. Slow starts and bursty traffic
    lengthen the wait."""
    idle_seconds: Seconds = 300
    """With `minReplicas: 0`, how long there must be no request before the last replica is removed.
    """
    wake_timeout_seconds: Annotated[Seconds, Field(ge=1)] = 600
    """How long a request is held at zero replicas before it gets a 503."""
    schedules: list[Schedule] = Field(default_factory=list, max_length=16)
    """Recurring time windows in which `minReplicas` is raised. Where windows overlap, the highest
    minimum applies.
    """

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
        """The maximum number of replicas outside the windows of `schedules`."""
        return self.max_replicas or max(self.min_replicas, 1)

    @property
    def automatic(self) -> bool:
        """Whether the autoscaler has more than one replica count to choose from."""
        return self.ceiling > self.min_replicas
