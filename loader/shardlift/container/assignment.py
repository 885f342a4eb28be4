"""The pod's assignment, which the loader and the launcher each read for themselves."""

import contextlib
import hashlib
import logging
from pathlib import Path

from pydantic import ValidationError

from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import Assignment, EngineName, PoolTask
from shardlift.contract.tasks import Adapter, ServeTask

LOOK_SECONDS = 0.03

log = logging.getLogger(__name__)


class AssignmentFile:
    def __init__(self, path: Path) -> None:
        self._path, self._content = path, b""
        self._assignment: Assignment | None = None

    def read(self) -> Assignment | None:
        """The same object until the file changes."""
        with contextlib.suppress(OSError):  # the kubelet is swapping it, or this pod has none
            if (content := self._path.read_bytes().strip()) != self._content:
                self._content, self._assignment = content, _parse(content)
        return self._assignment


class AssignedAdapters:
    """Those that one engine should have. They stay as they were while another is assigned."""

    def __init__(self, task: ServeTask, workspace: Workspace) -> None:
        self._file = AssignmentFile(workspace.assignment) if task.lora_rank else None
        self._engine, self._adapters = workspace.engine, task.adapters

    def current(self) -> tuple[Adapter, ...]:
        assignment = self._file.read() if self._file else None
        if assignment and self._engine in (None, engine_name(assignment)):
            self._adapters = assignment.task.adapters
        return self._adapters


def engine_name(assignment: Assignment) -> EngineName:
    return EngineName(deployment=assignment.task.deployment or "", revision=assignment.revision)


def task_in_pool(assignment: Assignment, pool: PoolTask) -> ServeTask:
    """The volumes are the pool's."""
    sizes = {"buffer_bytes": pool.buffer_bytes, "node_cache_bytes": pool.node_cache_bytes}
    return assignment.task.model_copy(update=sizes)


def content_key(adapter: Adapter) -> str:
    """A key that two adapters share only if they are one version of one source."""
    source = adapter.source
    content = f"{source.uri} {source.identity or source.revision}"
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _parse(content: bytes) -> Assignment | None:
    try:
        return Assignment.model_validate_json(content) if content else None
    except ValidationError as error:
        log.error("taking the pod for unassigned, since its assignment is invalid: %s", error)
        return None
