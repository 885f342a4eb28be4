"""The environment variables and messages that the launcher and vLLM's processes exchange."""

import time
from typing import Literal

from pydantic import Field

from shardlift.contract.record import Record

CHANNEL_VARIABLE = "SHARDLIFT_CHANNEL"
RUN_VARIABLE = "SHARDLIFT_RUN_DIR"
ADDRESSES_VARIABLE = "SHARDLIFT_NODE_ADDRESSES"
WORKERS_VARIABLE = "SHARDLIFT_WORKERS_PER_NODE"
START_METHOD_VARIABLE = "VLLM_WORKER_MULTIPROC_METHOD"
IMPORTER_SOCKET, PLATFORM_FILE = "engines", "platform.json"

SHARDS_FORMAT = "sharded_state"
"""The load format for shards. It reuses one of vLLM's own names, because only under those does vLLM
leave tied embeddings as the config has them.
"""
CHECKPOINT_FORMAT = "shardlift"

RETRIED_REASONS = frozenset({
    "AccessDenied", "DamagedArtifact", "NoSuchBucket", "NoSuchRank", "StoreError",
    "StoreUnreachable", "VolumeFull",
})  # fmt: skip
"""The reasons of loader failures that a worker waits out and does not raise. The loader reports
them.
"""


class LaunchArguments(Record):
    """The arguments and environment for a vLLM that began importing before they were known."""

    arguments: tuple[str, ...]
    environment: dict[str, str]


class Platform(Record):
    """What vLLM's platform supports. A pool's importer process writes it once it is listening."""

    forks: bool
    """Whether engines can be forked from the importer."""
    sleeps: bool
    """Whether vLLM's sleep mode is available."""


class EngineEvent(Record):
    """A start-up milestone or a failure, which one of vLLM's processes sends to the launcher."""

    kind: Literal["Imported", "Spawned", "Loading", "Loaded", "Mismatch", "Failed"]
    at: float = Field(default_factory=time.time)
    device: str | None = None
    place: int | None = None
    """The pod's position among the replica's pods, by the ranks that vLLM gave its workers."""
    reason: str = ""
    message: str = ""
    left_out: tuple[str, ...] = ()
    """In an Imported event, the start-up speed-ups that do not apply."""
