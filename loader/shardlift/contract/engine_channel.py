"""What passes between the launcher and vLLM's processes."""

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
"""vLLM leaves tied embeddings as the config has them only under its own formats' names."""
CHECKPOINT_FORMAT = "shardlift"

MENDED_MEANWHILE = frozenset({
    "AccessDenied", "DamagedArtifact", "NoSuchBucket", "NoSuchRank", "StoreError",
    "StoreUnreachable", "VolumeFull",
})  # fmt: skip
"""The loader's failures that a worker waits out. The loader reports them."""


class Orders(Record):
    """What a vLLM that is already importing is told, once it is known."""

    arguments: tuple[str, ...]
    environment: dict[str, str]


class Platform(Record):
    """What a pool's importer leaves in its folder, once it listens there."""

    forks: bool
    sleeps: bool


class Event(Record):
    kind: Literal["Imported", "Spawned", "Loading", "Loaded", "Mismatch", "Failed"]
    at: float = Field(default_factory=time.time)
    device: str | None = None
    place: int | None = None
    """The pod's position among the replica's, by the ranks that vLLM gave its workers."""
    reason: str = ""
    message: str = ""
    left_out: tuple[str, ...] = ()
    """With Imported: the speed-ups that do not apply."""
