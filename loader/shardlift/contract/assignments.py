"""Assignments, which give a running pod its model or adapters, and a pool pod's reported state.

An assignment can name code to run, so it comes only through the API server: the kubelet keeps a
file equal to an annotation of a pool's pod, or to the ConfigMap of an ordinary pod's revision. An
ordinary pod takes only the adapters from the assignment.
"""

import hashlib
from collections.abc import Iterable

from pydantic import ConfigDict

from shardlift.contract.model import Degree
from shardlift.contract.record import Record
from shardlift.contract.reports import Problem, StartKind
from shardlift.contract.tasks import Adapter, ServeTask

ASSIGNMENT_DIR, ASSIGNMENT_NAME = "/shardlift/assignment", "assignment.json"
"""The file is empty in a pool's pod that is free."""
PREFETCH_DIR, PREFETCH_NAME = "/shardlift/prefetch", "prefetch.json"
"""The file with a `PrefetchList`, in the loader of a pool that has a node cache."""
POOL_PATH = "/pool"
"""The path on the ready port at which a pool's pod serves its PoolState."""
FIRST_ENGINE_PORT = 8100
"""Each engine of a pool's pod has its own port, from this one to this one plus `parked`."""
IDLE_SECONDS = 1.0


class PodAssignment(Record):
    revision: str
    task: ServeTask
    at: float = 0
    """The time when a pool's pod was claimed. It stays the same when only the adapters change."""


class PoolTask(Record):
    """The task of a pool's pod. The loader and the engine container both get it."""

    parked: int
    """The largest number of engines that are kept asleep."""
    buffer_bytes: int = 1 << 30
    node_cache_bytes: int | None = None


class PrefetchFolder(Record):
    """The stored weights of a model that uses a pool."""

    artifact: str
    is_source: bool = False
    """Whether the artifact is ready-made, and so is read as a source is."""
    degree: Degree | None = None
    """None for the copy of the checkpoint."""


class PrefetchList(Record):
    """What a pool's pods put in their node cache ahead of need, in order."""

    folders: tuple[PrefetchFolder, ...] = ()


class EngineName(Record):
    """Identifies an engine in a pool's pod by the deployment and revision that it serves."""

    deployment: str
    """The deployment, as NAMESPACE/NAME."""
    revision: str


class EngineFailure(Record):
    engine: EngineName
    problem: Problem
    at: float


class PoolState(Record):
    """The state that a pool's pod reports to the operator."""

    model_config = ConfigDict(allow_inf_nan=False)

    assigned_at: float | None = None
    """The `at` of the assignment that the next three fields describe."""
    ready_at: float | None = None
    start: StartKind | None = None
    idle: bool = False
    """Whether the engine is ready and has had no request for IDLE_SECONDS."""
    vacating: bool = False
    """Whether an engine that has lost its assignment is still finishing its requests."""
    parked: tuple[EngineName, ...] = ()
    """The parked engines, with the least recently used first."""
    failures: tuple[EngineFailure, ...] = ()
    """The last few engines that failed here, and have not been ready since."""


def adapters_digest(adapters: Iterable[Adapter]) -> str:
    texts = sorted(adapter.model_dump_json(exclude_defaults=True) for adapter in adapters)
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
