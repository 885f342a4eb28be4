"""The loader of a pool's pod, which fetches for whichever engine the pod is assigned.

The launcher says only which folder is that engine's. What is fetched, and from where, comes from
the assignment, so nothing in the engine's container can choose what the store's credentials read.
"""

import logging
import time

from shardlift.container.assignment import (
    ASSIGNMENT_POLL_SECONDS,
    AssignmentFile,
    engine_name,
    task_in_pool,
)
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PodAssignment, PoolTask
from shardlift.contract.pod_state import AssignedEngine
from shardlift.contract.reports import ReplicaReport
from shardlift.errors import ShardliftError
from shardlift.loader.replica_loader import ReplicaLoader

_QUIET_SECONDS, _BUSY_SECONDS = 0.1, 0.01

log = logging.getLogger(__name__)


class PoolLoader:
    """Keeps a `ReplicaLoader` for each engine of the pod, and runs that of the assigned engine."""

    def __init__(self, pool: PoolTask, workspace: Workspace) -> None:
        self._pool, self._workspace = pool, workspace
        self._file = AssignmentFile(workspace.assignment)
        self._loaders: dict[AssignedEngine, ReplicaLoader] = {}
        self._current: tuple[PodAssignment | None, ReplicaLoader | None] = (None, None)
        self._due = 0.0

    def reconcile(self) -> float:
        """Follows the pod's assignment, and returns the seconds until the next call is due."""
        assignment, (before, last) = self._file.read(), self._current
        if assignment is before and time.monotonic() < self._due:
            return ASSIGNMENT_POLL_SECONDS
        loader = self._loader_for(assignment) if assignment else None
        self._current = (assignment, loader)
        if last and last is not loader:
            last.suspend()
        self._forget_ended()
        pause = loader.reconcile() if loader else 0 if assignment else _QUIET_SECONDS
        self._due = time.monotonic() + min(pause, _QUIET_SECONDS)
        return ASSIGNMENT_POLL_SECONDS if pause else _BUSY_SECONDS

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

    def _loader_for(self, assignment: PodAssignment) -> ReplicaLoader | None:
        """Returns the assigned engine's loader, or None until the launcher has named its folder."""
        tenant = self._workspace.read(AssignedEngine)
        if tenant.engine != engine_name(assignment):
            return None
        if tenant not in self._loaders:
            log.info("loading for %s", assignment.task.deployment)
            task, workspace = task_in_pool(assignment, self._pool), self._workspace.of(tenant)
            self._loaders[tenant] = ReplicaLoader(task, workspace, time.time())
        return self._loaders[tenant]

    def _forget_ended(self) -> None:
        for tenant, loader in list(self._loaders.items()):
            if loader is not self._current[1] and not self._workspace.of(tenant).run.exists():
                self._loaders.pop(tenant).end()
