"""The files in which a pod's loader and launcher tell each other their state."""

from pathlib import Path

from shardlift.contract.assignments import (
    EngineName,
)
from shardlift.contract.record import Record
from shardlift.contract.reports import CompileCache, Problem, StartKind, Weights, WorkerStart


class Supplies(Record):
    """What the loader has fetched and verified."""

    model: Path | None = None
    """The artifact's manifest, config and tokenizer. The weights come through the feed."""
    copy_folder: Path | None = None
    """The same for the copy of the checkpoint. Each weight file is there as its header alone."""
    has_no_copy: bool = False
    """There is none, and none will be made."""
    draft: Path | None = None
    checkpoint: Path | None = None
    """Downloaded from its source."""
    streaming: Weights | None = None
    """The weights for which the feed has been set up."""
    adapters: dict[str, Path] = {}  # noqa: RUF012
    adapter_problems: dict[str, Problem] = {}  # noqa: RUF012
    """Both are by the key of an adapter's content."""
    cache_key: str | None = None
    """The key whose caches have been looked for, whether or not there were any."""
    caches_in_store: bool = False
    mismatch_key: str | None = None
    mismatch: str | None = None
    """Why the shards did not fit an earlier engine with that key."""


class EngineState(Record):
    """What the engine needs, and how far it has come."""

    started_at: float | None = None
    ready_at: float | None = None
    phases: dict[str, float] = {}  # noqa: RUF012
    device: str | None = None
    max_length: int | None = None
    fallback: str | None = None
    """Why the shards do not fit. It outlives restarts, and asks for other weights."""
    place: int | None = None
    """The pod's position among the replica's, once a worker has said. Ray may choose its own."""
    workers: WorkerStart | None = None
    why_spawned: str | None = None
    cache_key: str | None = None
    using_caches: bool = False
    compile_cache: CompileCache | None = None
    speed_ups_left_out: tuple[str, ...] = ()
    cold: bool = False
    """A start with caches failed, so they are no longer trusted."""
    spawn: bool = False
    """A forked worker could not use its device, so workers start afresh."""
    waiting_for: str | None = None
    """The rest of the group, while the engine cannot go on without it."""
    failure: Problem | None = None
    """Why the engine has ended."""
    start: StartKind = "Cold"
    why_not_woken: str | None = None
    assigned_at: float | None = None
    adapters: str | None = None
    adapter_problem: Problem | None = None
    adapters_in_use: tuple[str, ...] = ()
    """The keys of the folders that vLLM may still read."""


class Tenant(Record):
    """In a pool's pod, the engine that the launcher takes to be assigned."""

    engine: EngineName | None = None
    serial: int = 0
    """Names its folders. No other engine ever has the same."""
