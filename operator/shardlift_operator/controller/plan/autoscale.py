"""The autoscaling algorithm: how many replicas a deployment needs.

It is predictive target tracking with scale-down stabilization. `step` runs about once a second.

1. Measure. The load is the number of running and waiting requests or, if that is higher, the KV
   cache usage converted to requests. A backlog that starting replicas will absorb is left out.
2. Predict. The demand is the load forecast for when a new replica would be ready, plus one
   standard deviation, capped at the recent peak. It is at least the current load if that is far
   above the forecast, if the KV cache is too full, or while the forecast has little history.
3. Scale up at once, to `ceil(demand / target_requests)` replicas.
4. Scale down to the highest recommendation of a stabilization window, as the Horizontal Pod
   Autoscaler does. Bursty traffic keeps enough replicas for its next burst, which would be over
   before a new replica could start. The recommendation does not fall while requests wait or a
   ready replica has no metrics.
5. Scale to zero, if the policy allows it, after `idle_seconds` without a request.

Replicas that are starting are left alone until their start is so overdue that they may never be
ready. They are then removed as idle replicas are.
"""

import math
from dataclasses import dataclass, field, replace

from shardlift.contract.reports import Problem
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica, Load, Policy
from shardlift_operator.controller.plan.forecast import Forecast, Peak

FIRST_SAMPLE_SECONDS = 90.0
"""How long a replica may be ready before Prometheus has found and scraped it."""
METRICS_GAP_SECONDS = 5.0
"""How long metrics may be missing, after an error or an earlier sample, before that is reported."""
CACHE_TARGET = 0.85
"""The share of its KV cache that a replica should use at most."""
ASSUMED_START_SECONDS = 60.0
"""How long a replica is assumed to take to start, until a start has been measured."""
LONGEST_START_SECONDS, LONGEST_FAILING_SECONDS = 1800.0, 300.0
"""After how long a start is overdue: with no sign of a problem, and with a known one."""

_HEADROOM, _BURST = 1, 6  # in standard deviations of the forecast
_SLACK = 1.03  # a replica is removed only if the rest would do with this much more load
_BURST_MARGIN = 1.2
_PEAK_DELAYS, _LULL_DELAYS = 5, 10
_FRESH_QUEUE_SECONDS = 5.0
_LEAST_HORIZON_SECONDS = 70.0  # a shorter one would favour averages that chase every swing
_LEARNING_SECONDS = 180.0
_OVERDUE_STARTS = 3  # in measured start times; extends the limits for a model that starts slowly
_HANDOVER_SECONDS = 15.0  # until a request that has left the proxy shows in its replica's metrics


@dataclass(frozen=True)
class Decision:
    replicas: int
    reason: str
    message: str
    problem: Problem | None = None
    idlest: tuple[str, ...] = ()
    """The names of all replicas, in the order in which to remove them."""


@dataclass(frozen=True)
class AutoscalerState:
    """The state between steps. Losing it is safe: delays restart, so nothing shrinks early."""

    began_at: float | None = None
    stepped_at: float | None = None
    loads: dict[str, Load] = field(default_factory=dict)
    """The last sample of each ready replica that ever had one."""
    unseen_since: dict[str, float] = field(default_factory=dict)
    quiet_since: float | None = None
    """When the deployment became idle, on the clock of the samples."""
    backlog: float = 0.0
    """The number of waiting requests for which replicas have already been added."""
    forecast: Forecast = field(default_factory=Forecast)
    peak_requests: Peak = field(default_factory=Peak)
    peak_replicas: Peak = field(default_factory=Peak)
    """The highest recommendation in the stabilization window."""
    peak_burst: Peak = field(default_factory=Peak)
    """The peak load over the longest gap between bursts for which replicas are kept."""
    held_at: float = -math.inf
    """When a proxy last held a request."""
    starting: int = 0
    starting_since: float = 0.0
    """When the number of replicas that are not ready last rose."""


@dataclass(frozen=True)
class _Reading:
    loads: dict[str, Load]
    unseen: list[str]
    """Ready replicas whose load is unknown."""
    starting: int
    running: float
    waiting: float
    cache_usage: float
    """The sum of the replicas' KV cache usage."""
    start_seconds: float
    overdue: bool = False
    """Whether the replicas that are starting have had all the time that a start may take."""


def step(
    policy: Policy, memory: AutoscalerState, fleet: Fleet, now: float
) -> tuple[AutoscalerState, Decision]:
    """Returns the autoscaler's next state, and the replica count that it recommends."""
    if not fleet.replicas:
        memory = AutoscalerState()  # earlier traffic says little about what follows a scale to zero
    memory, reading = _track_starts(memory, _read(fleet), fleet.failing, now)
    seconds = 1.0 if memory.stepped_at is None else max(now - memory.stepped_at, 1e-3)
    requests = reading.running + max(0.0, reading.waiting - memory.backlog)
    cache_requests = policy.target_requests * reading.cache_usage / CACHE_TARGET
    load = max(requests, cache_requests)
    is_noise = _is_noise(load, memory.forecast) and reading.cache_usage <= CACHE_TARGET * len(
        reading.loads
    )
    memory = _track_replicas(memory, reading, now)
    memory = _track_load(policy, memory, reading, load, seconds, now)

    forecast, peak = memory.forecast, memory.peak_requests.value
    demand = min(forecast.expected + _HEADROOM * forecast.upside_deviation, peak)
    if not is_noise:
        demand = max(demand, load)
    awake = 1 if fleet.replicas or fleet.held else 0
    needed = max(_replicas_for(policy, demand), awake)
    for_bursts = min(_replicas_for(policy, _next_burst(memory)), fleet.replicas)
    kept = max(_replicas_for(policy, min(demand * _SLACK, peak)), needed, for_bursts)
    if reading.waiting or reading.unseen or not (reading.loads or reading.overdue):
        kept = fleet.replicas
    lately = memory.peak_replicas.after(kept, now, _delay_seconds(policy, reading))
    memory = replace(memory, peak_replicas=lately, held_at=now if fleet.held else memory.held_at)

    may_sleep = not policy.min_replicas and fleet.can_wake
    if may_sleep and _idle_seconds(memory, reading, now) >= policy.idle_seconds:
        wanted, reason = 0, "Idle"
    elif needed > fleet.replicas:
        reason = "CachePressure" if cache_requests > requests else "LoadRose"
        wanted, reason = needed, reason if fleet.replicas else "Woken"
    elif _may_shrink(policy, memory, reading, now):
        wanted, reason = min(int(lately.value), fleet.replicas), "LoadFell"
    else:
        wanted, reason = fleet.replicas, "Steady"
    replicas = min(max(wanted, policy.min_replicas), policy.max_replicas)
    if replicas == fleet.replicas:
        reason = "AtMaximum" if wanted > replicas else "Steady"
    elif not policy.min_replicas <= fleet.replicas <= policy.max_replicas and replicas != wanted:
        reason = "OutOfBounds"
    message = _explain(policy, fleet, reading, demand, reason)
    problem = _metrics_problem(memory, fleet, now)
    return memory, Decision(replicas, reason, message, problem, _idlest_first(fleet, reading))


def _read(fleet: Fleet) -> _Reading:
    ready = [member for member in fleet.members if member.ready]
    loads = {member.name: member.load for member in ready if member.load and _is_own(member)}
    return _Reading(
        loads=loads,
        unseen=[member.name for member in ready if member.name not in loads],
        starting=max(0, fleet.replicas - len(ready)),
        running=sum(load.running for load in loads.values()),
        waiting=sum(load.waiting for load in loads.values()) + fleet.held,
        cache_usage=sum(load.cache_usage for load in loads.values()),
        start_seconds=fleet.start_seconds or ASSUMED_START_SECONDS,
    )


def _is_own(member: FleetReplica) -> bool:
    """Whether the sample is this pod's. An older one is from a dead pod of the same name."""
    return member.load is not None and member.load.sampled_at >= member.created_at


def _may_shrink(policy: Policy, memory: AutoscalerState, reading: _Reading, now: float) -> bool:
    has_watched = now - (memory.began_at or 0) >= _peak_seconds(policy, reading)
    return has_watched and now - memory.held_at >= _HANDOVER_SECONDS


def _next_burst(memory: AutoscalerState) -> float:
    """Returns the load to stay ready for between bursts."""
    if memory.forecast.seen_seconds < _LEARNING_SECONDS:
        return 0.0
    return min(_BURST_MARGIN * memory.forecast.burst_height, memory.peak_burst.value)


def _is_noise(load: float, forecast: Forecast) -> bool:
    """Whether the load is within the usual variation. False until enough traffic has been seen."""
    usual = forecast.expected + _BURST * forecast.upside_deviation
    return forecast.seen_seconds >= _LEARNING_SECONDS and load <= usual


def _track_starts(
    memory: AutoscalerState, reading: _Reading, failing: bool, now: float
) -> tuple[AutoscalerState, _Reading]:
    since = now if reading.starting > memory.starting else memory.starting_since
    limit = LONGEST_FAILING_SECONDS if failing else LONGEST_START_SECONDS
    is_late = now - since >= max(limit, _OVERDUE_STARTS * reading.start_seconds)
    return (
        replace(memory, starting=reading.starting, starting_since=since),
        replace(reading, overdue=bool(reading.starting) and is_late),
    )


def _track_replicas(memory: AutoscalerState, reading: _Reading, now: float) -> AutoscalerState:
    # The counter of finished requests reveals those that began and ended between two scrapes.
    quiet = (
        (reading.overdue or (reading.loads and not reading.starting))
        and not (reading.running or reading.waiting or reading.unseen)
        and all(
            name in memory.loads and memory.loads[name].finished == load.finished
            for name, load in reading.loads.items()
        )
    )
    quiet_since = memory.quiet_since if quiet else None
    if quiet and quiet_since is None:
        quiet_since = max((load.sampled_at for load in reading.loads.values()), default=now)
    return replace(
        memory,
        began_at=now if memory.began_at is None else memory.began_at,
        stepped_at=now,
        loads={n: memory.loads[n] for n in reading.unseen if n in memory.loads} | reading.loads,
        unseen_since={name: memory.unseen_since.get(name, now) for name in reading.unseen},
        quiet_since=quiet_since,
    )


def _track_load(
    policy: Policy,
    memory: AutoscalerState,
    reading: _Reading,
    load: float,
    seconds: float,
    now: float,
) -> AutoscalerState:
    # While replicas start, the queue grows whether or not enough were added, so only its recent
    # growth counts as load. A queue that outlasts their start gradually counts in full again.
    if reading.starting:
        backlog = reading.waiting - (reading.waiting - memory.backlog) * math.exp(
            -seconds / _FRESH_QUEUE_SECONDS
        )
    else:
        backlog = memory.backlog * math.exp(-seconds / reading.start_seconds)
    forecast = memory.forecast
    if not reading.unseen:
        forecast = forecast.after(load, seconds, max(reading.start_seconds, _LEAST_HORIZON_SECONDS))
    lull = _LULL_DELAYS * policy.scale_down_delay_seconds + reading.start_seconds
    return replace(
        memory,
        backlog=min(backlog, reading.waiting),
        forecast=forecast,
        peak_requests=memory.peak_requests.after(load, now, _peak_seconds(policy, reading)),
        peak_burst=memory.peak_burst.after(load, now, lull),
    )


def _delay_seconds(policy: Policy, reading: _Reading) -> float:
    """Returns the stabilization window: the scale-down delay, at most doubled for a slow start."""
    delay = policy.scale_down_delay_seconds
    return delay + min(reading.start_seconds / 2, delay)


def _peak_seconds(policy: Policy, reading: _Reading) -> float:
    """Returns how long a peak is remembered. A slow start makes a shortage of replicas costlier."""
    return _PEAK_DELAYS * policy.scale_down_delay_seconds + reading.start_seconds


def _replicas_for(policy: Policy, requests: float) -> int:
    return math.ceil(requests / policy.target_requests - 1e-6)


def _idle_seconds(memory: AutoscalerState, reading: _Reading, now: float) -> float:
    """Returns for how long scrapes have shown the deployment to be idle."""
    if memory.quiet_since is None:
        return -math.inf
    shown_until = min((load.sampled_at for load in reading.loads.values()), default=now)
    return shown_until - memory.quiet_since


def _idlest_first(fleet: Fleet, reading: _Reading) -> tuple[str, ...]:
    def cost(member: FleetReplica) -> tuple[bool, float, float]:
        load = reading.loads.get(member.name)
        requests = load.running + load.waiting if load else math.inf
        return member.ready, requests, -member.created_at

    return tuple(member.name for member in sorted(fleet.members, key=cost))


def _explain(policy: Policy, fleet: Fleet, reading: _Reading, demand: float, reason: str) -> str:
    if reason == "Idle" and reading.overdue:
        return f"Replicas did not become ready, and no request came for {policy.idle_seconds:g} s."
    if reason == "Idle":
        return f"No request came for {policy.idle_seconds:g} s."
    if reason == "OutOfBounds":
        return f"The spec allows {policy.min_replicas} to {policy.max_replicas} replicas."
    cache = reading.cache_usage / max(1, len(reading.loads))
    return (
        f"Requests: {reading.running:g} running, {reading.waiting - fleet.held:g} waiting, "
        f"{fleet.held} held. KV cache: {cache:.0%}. Replicas: "
        f"{len(reading.loads) + len(reading.unseen)} ready, {reading.starting} starting. "
        f"Sized for {demand:.1f} requests at {policy.target_requests:g} a replica."
    )


def _metrics_problem(memory: AutoscalerState, fleet: Fleet, now: float) -> Problem | None:
    overdue = sorted(
        name
        for name, since in memory.unseen_since.items()
        if now - since
        >= (
            METRICS_GAP_SECONDS
            if fleet.metrics_error or name in memory.loads
            else FIRST_SAMPLE_SECONDS
        )
    )
    if not overdue:
        return None
    cause = fleet.metrics_error or (
        f"The load of {', '.join(overdue[:3])} is missing, stale or NaN. Check that the engines "
        "are scraped, with the labels `namespace` and `pod`, and run without --disable-log-stats."
    )
    return Problem(reason="MetricsUnavailable", message=f"{cause} No replica is removed meanwhile.")
