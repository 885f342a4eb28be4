"""Where a replica's loader and engine meet. Safe to import in the engine's image.

Each side writes one small file and reads the other's, so either may restart at any time.
"""

import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shardlift.contract import layout
from shardlift.contract.assignments import (
    ASSIGNMENT_DIR,
    ASSIGNMENT_NAME,
    FIRST_ENGINE_PORT,
    EngineName,
)
from shardlift.contract.record import Record
from shardlift.contract.reports import CompileCache, Problem, StartKind, Weights, WorkerStart

SHARDS_NAME, COPY_NAME, DRAFT_NAME = "model", "checkpoint", "draft"
"""Folders in the run folder. The last two also name their streams."""
ENGINES_NAME = "engines"
"""In a pool's pod, it holds a run folder or a scratch folder for each engine."""

State = TypeVar("State", bound=Record)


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


class Workspace(Record):
    """Folders and ports. The defaults are a pod's."""

    run: Path = Path(layout.RUN_DIR)
    buffer: Path = Path(layout.BUFFER_DIR)
    scratch: Path = Path(layout.SCRATCH_DIR)
    node_cache: Path = Path(layout.NODE_CACHE_DIR)
    assignment: Path = Path(ASSIGNMENT_DIR, ASSIGNMENT_NAME)
    http_port: int = layout.HTTP_PORT
    first_engine_port: int = FIRST_ENGINE_PORT
    report_port: int = layout.REPORT_PORT
    probe_port: int | None = layout.READY_PORT
    unroute_seconds: float = layout.UNROUTE_SECONDS
    engine: EngineName | None = None
    """In a pool's pod, the engine whose folders these are."""

    def of(self, tenant: Tenant) -> "Workspace":
        own = Path(ENGINES_NAME, str(tenant.serial))
        folders = {"run": self.run / own, "scratch": self.scratch / own}
        return self.model_copy(update={"engine": tenant.engine, **folders})

    def caches(self, key: str) -> Path:
        return self.scratch / f"caches-{key}"

    def read(self, kind: type[State]) -> State:
        try:
            return kind.model_validate_json(self._file(kind).read_bytes())
        except (FileNotFoundError, ValidationError):
            return kind()

    def write(self, state: Record) -> None:
        file = self._file(type(state))
        staging = file.with_suffix(".partial")
        staging.write_text(state.model_dump_json())
        os.replace(staging, file)

    def _file(self, kind: type[Record]) -> Path:
        return self.run / f"{kind.__name__}.json"
