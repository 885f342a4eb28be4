"""What pods tell the operator."""

from typing import Literal

from pydantic import ConfigDict, Field

from shardlift.contract.model import ModelFacts
from shardlift.contract.record import Record

PERMANENT_FAILURE = 3
"""The exit status of a container whose failure no retry can mend."""

UNSLICEABLE = "Unsliceable"
"""The reason with which preprocessing says: serve a copy of the checkpoint instead."""
SCRATCH_NEEDED = "ScratchNeeded"
"""The reason with which it says: run me again with more disk."""
ENGINE_HUNG = "EngineHung"
"""The reason of a replica whose engine had requests and made no progress, and was ended."""


Weights = Literal["Shards", "Copy", "Checkpoint"]
"""What a replica loads: its ranks' shards, the store's verified copy of the checkpoint, or the
checkpoint as downloaded from its source."""
WorkerStart = Literal["Forked", "Spawned", "Ray"]
StartKind = Literal["Cold", "Warm", "Parked"]
"""In a new pod; as a fork of a pool's imported vLLM; or by waking an engine that was asleep."""
CompileCache = Literal["Hit", "Miss"]
"""Whether vLLM loaded all that torch.compile makes, or compiled some of it."""
NODE_CACHE_REASONS = ("NodeCacheDamaged", "NodeCacheFull", "NodeCacheSlow", "NodeCacheUnwritable")


def shard_reason(reason: str) -> str:
    """A replica's name for the library's reason."""
    return "DamagedShard" if reason == "DamagedArtifact" else reason


class Problem(Record):
    reason: str
    message: str


class Outcome(Record):
    """A container's termination message."""

    problem: Problem | None = None
    model: ModelFacts | None = None
    adapter_sources: dict[str, "PinnedAdapter"] = {}  # noqa: RUF012
    draft: "PinnedDraft | None" = None


class Pinned(Record):
    identity: str
    revision: str | None = None


class PinnedAdapter(Pinned):
    rank: int | None = None


class PinnedDraft(Pinned):
    weight_bytes: int
    staging_bytes: int | None = None


class NodeCacheUse(Record):
    """Where the chunks that a pod's loader has verified came from."""

    bytes_from_cache: int = Field(default=0, ge=0, lt=2**63)
    """Also those that another pod fetched while this one waited."""
    bytes_from_store: int = Field(default=0, ge=0, lt=2**63)
    problem: Problem | None = None
    """Why it gave or kept less than it could have. It never holds up a start."""


class ReplicaReport(Record):
    """A replica's account of its start."""

    model_config = ConfigDict(allow_inf_nan=False)

    loader_started_at: float | None = None
    engine_started_at: float | None = None
    ready_at: float | None = None
    """When the first real request succeeded. All three are Unix times."""
    phases: dict[str, float] = {}  # noqa: RUF012
    """Seconds by phase. The transfer overlaps the others."""
    bytes_done: int = 0
    bytes_total: int = 0
    node_cache: NodeCacheUse | None = None
    weights: Weights = "Shards"
    fallback: str | None = None
    """Why the shards do not fit this engine. It is reported as soon as it is known."""
    compile_cache: CompileCache | None = None
    speed_ups_left_out: tuple[str, ...] = ()
    workers: WorkerStart | None = None
    why_spawned: str | None = None
    device: str | None = None
    """Where the engine computes: cuda, cpu and so on."""
    max_length: int | None = Field(default=None, gt=0, lt=2**31)
    """The `max_model_len` that the ready engine gives at /v1/models."""
    problem: Problem | None = None
    """What keeps the start from going on, while it lasts."""
    start: StartKind = "Cold"
    why_not_woken: str | None = None
    """Why the model was started afresh, although it had a parked engine."""
    assigned_at: float | None = None
    """In a pool's pod: the `at` of the assignment that all this describes."""
    adapters: str | None = None
    """With `lora_rank`: the `adapters_digest` of those that the engine has loaded."""
    adapter_problem: Problem | None = None
    """Why a ready engine lacks an adapter of its assignment."""
