"""The reports that pods give the operator: termination messages and a replica's start-up report."""

from typing import Literal

from pydantic import ConfigDict, Field

from shardlift.contract.model import ModelFacts
from shardlift.contract.record import Record

PERMANENT_FAILURE = 3
"""The exit status of a container whose failure no retry can fix."""

UNSLICEABLE = "Unsliceable"
"""The reason that preprocessing reports when a copy of the checkpoint must be served instead."""
SCRATCH_NEEDED = "ScratchNeeded"
"""The reason that preprocessing reports when it must be run again with more disk space."""
ENGINE_HUNG = "EngineHung"
"""The reason of a replica whose engine had requests and made no progress, and was ended."""


Weights = Literal["Shards", "Copy", "Checkpoint"]
"""What a replica loads: its ranks' shards, the store's verified copy of the checkpoint, or the
checkpoint as downloaded from its source."""
WorkerStart = Literal["Forked", "Spawned", "Ray"]
StartKind = Literal["Cold", "Warm", "Parked"]
"""How an engine started. Cold is in a new pod, Warm is as a fork of the vLLM that a pool's pod has
imported, and Parked is by waking an engine that was asleep.
"""
CompileCache = Literal["Hit", "Miss"]
"""Whether vLLM loaded all that torch.compile makes, or compiled some of it."""
NODE_CACHE_REASONS = ("NodeCacheDamaged", "NodeCacheFull", "NodeCacheSlow", "NodeCacheUnwritable")


def shard_reason(reason: str) -> str:
    """Translates an error's reason into the one that a replica reports."""
    return "DamagedShard" if reason == "DamagedArtifact" else reason


class Problem(Record):
    """A failure as it is reported: a CamelCase reason and a message for the user."""

    reason: str
    message: str


class TerminationMessage(Record):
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
    """How many of a loader's verified bytes came from the node cache and from the store."""

    bytes_from_cache: int = Field(default=0, ge=0, lt=2**63)
    """This includes the bytes that another pod fetched while this one waited."""
    bytes_from_store: int = Field(default=0, ge=0, lt=2**63)
    problem: Problem | None = None
    """Why the cache served or stored less than it could have. This never delays a start."""


class ReplicaReport(Record):
    """A replica's report on its start, which the operator reads from the loader's port."""

    model_config = ConfigDict(allow_inf_nan=False)

    loader_started_at: float | None = None
    engine_started_at: float | None = None
    ready_at: float | None = None
    """When the first real request succeeded. This and the two fields above are Unix times."""
    phases: dict[str, float] = {}  # noqa: RUF012
    """The seconds that each phase took. The transfer overlaps the other phases."""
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
    """The problem that currently blocks the start, if any."""
    start: StartKind = "Cold"
    why_not_woken: str | None = None
    """Why the model was started afresh, although it had a parked engine."""
    assigned_at: float | None = None
    """In a pool's pod, the `at` of the assignment that this report describes."""
    adapters: str | None = None
    """The `adapters_digest` of the adapters that the engine has loaded, if the task has
    `lora_rank`.
    """
    adapter_problem: Problem | None = None
    """Why a ready engine lacks an adapter of its assignment."""
