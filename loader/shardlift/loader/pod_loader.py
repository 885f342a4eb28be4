"""The loader of a serving pod, which fetches for whichever engine the pod is assigned.

In a pool's pod, the launcher says which folder is that engine's. What is fetched, and from where,
comes from the assignment, so nothing in the engine's container can choose what the store's
credentials read.
"""

import importlib
import logging
import time
from functools import partial

from shardlift.container.assignment import Assignment, Assignments, PodTask
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PoolTask
from shardlift.contract.pod_state import AssignedEngine
from shardlift.contract.reports import ReplicaReport
from shardlift.errors import ShardliftError
from shardlift.loader.engine_loader import EngineLoader
from shardlift.loader.node_cache.cache import NodeCache
from shardlift.loader.pool_prefetch import PoolPrefetcher

_COLD_START_POLL_SECONDS, _WARM_START_POLL_SECONDS = 0.03, 0.01
"""A cold start needs the CPU for its imports, whereas a warm start is waiting for the loader."""
_NEEDED_BY_MOST_STARTS = "shardlift.transfer.s3.location"

log = logging.getLogger(__name__)


class PodLoader:
    """Keeps an `EngineLoader` for each engine of the pod, and runs only the assigned engine's."""

    def __init__(self, task: PodTask, workspace: Workspace, started_at: float) -> None:
        """Begins to fetch for the pod's assignment, if it has one."""
        self._workspace, self._started_at = workspace, started_at
        self._assignments = Assignments(task, workspace.assignment)
        self._loaders: dict[AssignedEngine, EngineLoader] = {}
        self._current: tuple[Assignment | None, EngineLoader | None] = (None, None)
        self._is_starting = False
        self._prefetcher: PoolPrefetcher | None = None
        self.reconcile()
        if isinstance(task, PoolTask) and task.node_cache_bytes:
            new_cache = partial(NodeCache, task, workspace, may_evict=False)
            self._prefetcher = PoolPrefetcher(workspace, new_cache, lambda: self._is_starting)
        if not self._loaders:  # the pod has time to spare before its first model
            importlib.import_module(_NEEDED_BY_MOST_STARTS)

    def reconcile(self) -> float:
        """Follows the pod's assignment, and returns the seconds until the next call is due."""
        assignment, (_, last) = self._assignments.read(), self._current
        loader = self._loader_for(assignment) if assignment else None
        self._current = (assignment, loader)
        if last and last is not loader:
            last.suspend()
        self._forget_ended()
        if assignment is None or (loader and loader.reconcile(assignment.task.adapters)):
            self._is_starting = False
            return self._assignments.poll_seconds
        self._is_starting = True
        return _WARM_START_POLL_SECONDS if assignment.engine else _COLD_START_POLL_SECONDS

    def current_error(self) -> ShardliftError | None:
        _, loader = self._current
        return loader.current_error() if loader else None

    def report(self) -> ReplicaReport:
        assignment, loader = self._current
        if assignment is None:
            return ReplicaReport()
        if loader and (report := loader.report()).assigned_at == assignment.at:
            return report
        return ReplicaReport(assigned_at=assignment.at, start="Warm")

    def close(self) -> None:
        """Stops streaming and all retries."""
        if self._prefetcher:
            self._prefetcher.close()
        for loader in self._loaders.values():
            loader.end()

    def _loader_for(self, assignment: Assignment) -> EngineLoader | None:
        """Returns the assigned engine's loader, or None until the launcher has named its folder.

        An ordinary pod's engine has no name and uses the pod's folders, so it is never waited for.
        """
        identity = self._workspace.read(AssignedEngine)
        if identity.engine != assignment.engine:
            return None
        if identity not in self._loaders:
            log.info("loading for %s", assignment.task.deployment or assignment.task.served_name)
            began = time.time() if identity.engine else self._started_at
            own = self._workspace.of(identity)
            self._loaders[identity] = EngineLoader(assignment.task, own, began)
        return self._loaders[identity]

    def _forget_ended(self) -> None:
        for identity, loader in list(self._loaders.items()):
            if loader is not self._current[1] and not self._workspace.of(identity).run.exists():
                self._loaders.pop(identity).end()
