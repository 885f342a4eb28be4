"""The files in which a pod's loader and launcher tell each other their state."""

from pathlib import Path

from shardlift.contract.assignments import EngineName
from shardlift.contract.record import Record
from shardlift.contract.reports import CompileCache, Problem, StartKind, Weights, WorkerStart


class LoaderState(Record):
    """The loader's state: what it has fetched and verified. The launcher reads it."""

    model: Path | None = None
    """The folder with the shards' manifest, config and tokenizer. The weights are streamed."""
    copy_folder: Path | None = None
    """The same folder for the copy of the checkpoint. It has only each weight file's header."""
    has_no_copy: bool = False
    """Whether the artifact has no copy of the checkpoint, and none will be made."""
    draft: Path | None = None
    checkpoint: Path | None = None
    """The folder of the checkpoint, if it was downloaded from its source."""
    streaming: Weights | None = None
    """The kind of weights that the loader is set up to stream."""
    adapters: dict[str, Path] = {}  # noqa: RUF012
    adapter_problems: dict[str, Problem] = {}  # noqa: RUF012
    """This and `adapters` are keyed by each adapter's `content_key`."""
    cache_key: str | None = None
    """The key whose start-up caches the loader has looked for, whether or not it found any."""
    caches_in_store: bool = False
    mismatch_key: str | None = None
    mismatch: str | None = None
    """Why the shards did not fit an earlier engine whose cache key was `mismatch_key`."""


class EngineState(Record):
    """The launcher's state: what the engine needs, and how far its start has come."""

    started_at: float | None = None
    ready_at: float | None = None
    phases: dict[str, float] = {}  # noqa: RUF012
    device: str | None = None
    max_length: int | None = None
    fallback: str | None = None
    """Why the shards do not fit. Setting it asks for other weights, and it survives restarts."""
    place: int | None = None
    """The pod's position in its replica, once a worker has reported it. Ray may choose its own."""
    workers: WorkerStart | None = None
    why_spawned: str | None = None
    cache_key: str | None = None
    using_caches: bool = False
    compile_cache: CompileCache | None = None
    speed_ups_left_out: tuple[str, ...] = ()
    cold: bool = False
    """Whether start-up caches are distrusted, because a start that used them failed."""
    spawn: bool = False
    """Whether workers must be spawned, because a forked worker could not use its device."""
    waiting_for: str | None = None
    """Describes the other pods of the group, while the engine cannot go on without them."""
    failure: Problem | None = None
    """Why the engine has ended."""
    start: StartKind = "Cold"
    why_not_woken: str | None = None
    assigned_at: float | None = None
    adapters: str | None = None
    adapter_problem: Problem | None = None
    adapters_in_use: tuple[str, ...] = ()
    """The content keys of the adapters whose folders vLLM may still read."""


class AssignedEngine(Record):
    """The engine that the launcher considers to be assigned.

    The default value means the only engine in an ordinary pod, and no engine in a pool's pod.
    """

    engine: EngineName | None = None
    serial: int = 0
    """The number that names the engine's folders. No other engine ever has the same number."""
