"""Builds a replica's report from what its loader and its engine each know. No I/O."""

from dataclasses import dataclass

from shardlift.contract.pod_state import EngineState
from shardlift.contract.reports import NodeCacheUse, Problem, ReplicaReport, Weights

_GROUP_WAIT_SECONDS = 60
"""How long an engine may wait for its group before that is reported: pods never start together."""


@dataclass(frozen=True)
class TransferProgress:
    """How far the transfer of the weights has come."""

    bytes_done: int = 0
    bytes_total: int = 0
    seconds: float | None = None
    """How long the transfer took. None until it has ended."""


def replica_report(
    *,
    started_at: float,
    weights: Weights,
    transfer: TransferProgress,
    problem: Problem | None,
    engine: EngineState,
    now: float,
    node_cache: NodeCacheUse | None = None,
) -> ReplicaReport:
    if (
        not problem
        and engine.waiting_for
        and now - (engine.started_at or now) > _GROUP_WAIT_SECONDS
    ):
        problem = Problem(reason="GroupIncomplete", message=f"waiting for {engine.waiting_for}")
    if engine.start == "Parked":  # a parked engine is woken without fetching anything
        started_at, transfer, node_cache = engine.started_at or started_at, TransferProgress(), None
    # In a pool's pod no container ends when an engine fails, so the report must carry the failure.
    failure = engine.failure if engine.assigned_at is not None else None
    transferred = {} if transfer.seconds is None else {"transfer": round(transfer.seconds, 3)}
    return ReplicaReport(
        loader_started_at=started_at,
        engine_started_at=engine.started_at,
        ready_at=None if failure else engine.ready_at,
        phases=transferred | engine.phases,
        bytes_done=transfer.bytes_done,
        bytes_total=transfer.bytes_total,
        node_cache=node_cache,
        weights=weights,
        fallback=engine.fallback,
        compile_cache=None if engine.start == "Parked" else engine.compile_cache,
        speed_ups_left_out=engine.speed_ups_left_out,
        workers=engine.workers,
        why_spawned=engine.why_spawned,
        device=engine.device,
        max_length=engine.max_length,
        problem=failure or (None if engine.ready_at else problem),
        start=engine.start,
        why_not_woken=engine.why_not_woken,
        assigned_at=engine.assigned_at,
        adapters=engine.adapters,
        adapter_problem=engine.adapter_problem,
    )
