"""Supplies whichever engine a pool's pod is assigned.

The launcher says only which folder is that engine's. What is fetched, and from where, comes from
the assignment, so nothing that runs in the engine's container can aim the store's credentials.
"""

import logging
import time

from shardlift.container.assignment import LOOK_SECONDS, AssignmentFile, engine_name, task_in_pool
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import Assignment, PoolTask
from shardlift.contract.pod_state import Tenant
from shardlift.contract.reports import ReplicaReport
from shardlift.errors import ShardliftError
from shardlift.loader.supplier import Supplier

_QUIET_SECONDS, _BUSY_SECONDS = 0.1, 0.01

log = logging.getLogger(__name__)


class PoolSupplier:
    def __init__(self, pool: PoolTask, workspace: Workspace) -> None:
        self._pool, self._workspace = pool, workspace
        self._file = AssignmentFile(workspace.assignment)
        self._suppliers: dict[Tenant, Supplier] = {}
        self._current: tuple[Assignment | None, Supplier | None] = (None, None)
        self._due = 0.0

    def tend(self) -> float:
        """Returns the seconds until the next call is due."""
        assignment, (before, last) = self._file.read(), self._current
        if assignment is before and time.monotonic() < self._due:
            return LOOK_SECONDS
        supplier = self._supplier_for(assignment) if assignment else None
        self._current = (assignment, supplier)
        if last and last is not supplier:
            last.rest()
        self._forget_ended()
        pause = supplier.tend() if supplier else 0 if assignment else _QUIET_SECONDS
        self._due = time.monotonic() + min(pause, _QUIET_SECONDS)
        return LOOK_SECONDS if pause else _BUSY_SECONDS

    def trouble(self) -> ShardliftError | None:
        _, supplier = self._current
        return supplier.trouble() if supplier else None

    def report(self) -> ReplicaReport:
        assignment, supplier = self._current
        if assignment is None:
            return ReplicaReport()
        if supplier and (report := supplier.report()).assigned_at == assignment.at:
            return report
        return ReplicaReport(assigned_at=assignment.at, start="Warm")

    def _supplier_for(self, assignment: Assignment) -> Supplier | None:
        tenant = self._workspace.read(Tenant)
        if tenant.engine != engine_name(assignment):
            return None
        if tenant not in self._suppliers:
            log.info("supplying %s", assignment.task.deployment)
            task, workspace = task_in_pool(assignment, self._pool), self._workspace.of(tenant)
            self._suppliers[tenant] = Supplier(task, workspace, time.time())
        return self._suppliers[tenant]

    def _forget_ended(self) -> None:
        for tenant, supplier in list(self._suppliers.items()):
            if supplier is not self._current[1] and not self._workspace.of(tenant).run.exists():
                self._suppliers.pop(tenant).end()
