"""Reads the pod's assignment file. The loader and the launcher each do so on their own."""

import contextlib
import hashlib
import logging
from pathlib import Path

from pydantic import ValidationError

from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import EngineName, PodAssignment, PoolTask
from shardlift.contract.tasks import Adapter, ServeTask

ASSIGNMENT_POLL_SECONDS = 0.03
"""How often the containers of a pool's pod check the file for a change."""

log = logging.getLogger(__name__)


class AssignmentFile:
    def __init__(self, path: Path) -> None:
        self._path, self._content = path, b""
        self._assignment: PodAssignment | None = None

    def read(self) -> PodAssignment | None:
        """Returns the assignment, or None. The same object is returned until the file changes."""
        # The kubelet may be replacing the file, or this pod may have none.
        with contextlib.suppress(OSError):
            if (content := self._path.read_bytes().strip()) != self._content:
                self._content, self._assignment = content, _parse(content)
        return self._assignment


class AssignedAdapters:
    """Tracks the adapters that one engine should have.

    They stay unchanged while the pod is assigned to another engine.
    """

    def __init__(self, task: ServeTask, workspace: Workspace) -> None:
        self._file = AssignmentFile(workspace.assignment) if task.lora_rank else None
        self._engine, self._adapters = workspace.engine, task.adapters

    def current(self) -> tuple[Adapter, ...]:
        assignment = self._file.read() if self._file else None
        if assignment and self._engine in (None, engine_name(assignment)):
            self._adapters = assignment.task.adapters
        return self._adapters


def engine_name(assignment: PodAssignment) -> EngineName:
    return EngineName(deployment=assignment.task.deployment or "", revision=assignment.revision)


def task_in_pool(assignment: PodAssignment, pool: PoolTask) -> ServeTask:
    """Returns the assigned task with the pool's buffer and cache sizes, as the pool owns both."""
    sizes = {"buffer_bytes": pool.buffer_bytes, "node_cache_bytes": pool.node_cache_bytes}
    return assignment.task.model_copy(update=sizes)


def content_key(adapter: Adapter) -> str:
    """Returns a key that two adapters share only if they are the same version of one source."""
    source = adapter.source
    content = f"{source.uri} {source.identity or source.revision}"
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _parse(content: bytes) -> PodAssignment | None:
    try:
        return PodAssignment.model_validate_json(content) if content else None
    except ValidationError as error:
        log.error("treating the pod as unassigned, since its assignment is invalid: %s", error)
        return None
