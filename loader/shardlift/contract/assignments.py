"""What a pod is told after it has been made, and what a pool's pod says in return.

An assignment can name code to run, so it comes only through the API server: the kubelet keeps a
file equal to an annotation of a pool's pod, or to the ConfigMap of an ordinary pod's revision.
An ordinary pod takes only the adapters from it.
"""

import hashlib
from collections.abc import Iterable

from pydantic import ConfigDict

from shardlift.contract.record import Record
from shardlift.contract.reports import Problem, StartKind
from shardlift.contract.tasks import Adapter, ServeTask

ASSIGNMENT_DIR, ASSIGNMENT_NAME = "/shardlift/assignment", "assignment.json"
"""The file is empty in a pool's pod that is free."""
POOL_PATH = "/pool"
"""On the ready port of a pool's pod: its PoolState."""
FIRST_ENGINE_PORT = 8100
"""Each engine of a pool's pod has a port of its own, from this to this plus `parked`."""
IDLE_SECONDS = 1.0


class Assignment(Record):
    revision: str
    task: ServeTask
    at: float = 0
    """When a pool's pod was claimed. It stays the same when only the adapters change."""


class PoolTask(Record):
    """Given alike to the loader and the engine of a pool's pod."""

    parked: int
    """The most engines that are kept asleep."""
    buffer_bytes: int = 1 << 30
    node_cache_bytes: int | None = None


class EngineName(Record):
    deployment: str
    """NAMESPACE/NAME."""
    revision: str


class Failure(Record):
    engine: EngineName
    problem: Problem
    at: float


class PoolState(Record):
    model_config = ConfigDict(allow_inf_nan=False)

    assigned_at: float | None = None
    """The `at` of the assignment that the next three fields describe."""
    ready_at: float | None = None
    start: StartKind | None = None
    idle: bool = False
    """It is ready, and has had no request for IDLE_SECONDS."""
    vacating: bool = False
    """An engine that is no longer assigned is still finishing its requests."""
    parked: tuple[EngineName, ...] = ()
    """The least recently used first."""
    failures: tuple[Failure, ...] = ()
    """The last few engines that failed here, and have not been ready since."""


def adapters_digest(adapters: Iterable[Adapter]) -> str:
    texts = sorted(adapter.model_dump_json(exclude_defaults=True) for adapter in adapters)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
