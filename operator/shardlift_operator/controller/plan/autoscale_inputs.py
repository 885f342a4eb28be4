"""What the autoscaling algorithm decides from: a deployment's policy, replicas and load."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    min_replicas: int = 1
    max_replicas: int = 1
    target_requests: float = 16
    scale_down_delay_seconds: float = 60
    idle_seconds: float = 300


@dataclass(frozen=True)
class Load:
    """One scrape of one engine."""

    running: float
    waiting: float
    cache_usage: float
    finished: float
    """The number of requests that have ended since the engine started."""
    sampled_at: float


@dataclass(frozen=True)
class FleetReplica:
    name: str
    ready: bool
    created_at: float
    load: Load | None = None


@dataclass(frozen=True)
class Fleet:
    """A deployment's replicas and queued requests, as one step of the autoscaler sees them."""

    replicas: int
    """The replica count that is currently requested."""
    members: tuple[FleetReplica, ...] = ()
    """The replicas that exist and are not terminating."""
    held: int = 0
    """The number of requests that wait in a proxy, whether or not a replica is ready."""
    start_seconds: float | None = None
    """How long the last replica took from creation to ready."""
    metrics_error: str | None = None
    """Why no load could be read, if the source of the metrics gave a reason."""
    can_wake: bool = True
    """False while no activator is reachable, so that a request at zero would go unnoticed."""
    failing: bool = False
    """Whether a known cause keeps replicas from starting."""
