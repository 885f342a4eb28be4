"""Tells a serving pod's loader and launcher what the pod should serve.

A pool's pod serves whatever its assignment file says. An ordinary pod is always assigned its own
task, and takes only the adapters from that file. Each container reads the file on its own.
"""

import contextlib
import hashlib
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from shardlift.contract.assignments import EngineName, PodAssignment, PoolTask
from shardlift.contract.tasks import TASK_VARIABLE, Adapter, ServeTask

PodTask = ServeTask | PoolTask
"""The task of an ordinary pod, or that of a pool's pod."""

log = logging.getLogger(__name__)


def pod_task_class() -> type[PodTask]:
    """Returns the class of the task in this container's environment."""
    return PoolTask if "parked" in json.loads(os.environ[TASK_VARIABLE]) else ServeTask


@dataclass(frozen=True)
class Assignment:
    """What a pod should serve."""

    task: ServeTask
    engine: EngineName | None = None
    """Tells a pool pod's engines apart. An ordinary pod's only engine needs no name."""
    at: float | None = None
    """The time when a pool's pod was claimed."""


class Assignments:
    """Follows one pod's assignment."""

    def __init__(self, task: PodTask, file: Path) -> None:
        self._task, self._file, self._content = task, file, b""
        self._current = Assignment(task) if isinstance(task, ServeTask) else None
        # In a pool, requests wait for a change to be noticed.
        self.poll_seconds = 0.25 if self._current else 0.03
        """How often `read` should be called."""

    def read(self) -> Assignment | None:
        """Returns the assignment, or None. The same object is returned until the file changes."""
        # The kubelet may be replacing the file, or this pod may have none.
        with contextlib.suppress(OSError):
            if (content := self._file.read_bytes().strip()) != self._content:
                self._content, self._current = content, self._combine(_parse(content))
        return self._current

    def _combine(self, given: PodAssignment | None) -> Assignment | None:
        """Returns the assignment that follows from the pod's task and the file's content."""
        own = self._task
        if isinstance(own, ServeTask):
            if given and own.lora_rank:
                return Assignment(own.model_copy(update={"adapters": given.task.adapters}))
            return self._current
        if given is None:
            return None
        # The buffer and the node cache belong to the pool.
        sizes = {"buffer_bytes": own.buffer_bytes, "node_cache_bytes": own.node_cache_bytes}
        name = EngineName(deployment=given.task.deployment or "", revision=given.revision)
        return Assignment(given.task.model_copy(update=sizes), name, given.at)


def content_key(adapter: Adapter) -> str:
    """Returns a key that two adapters share only if they are the same version of one source."""
    source = adapter.source
    content = f"{source.uri} {source.identity or source.revision}"
    return hashlib.sha256(content.encode()).hexdigest()[:16]


def _parse(content: bytes) -> PodAssignment | None:
    try:
        return PodAssignment.model_validate_json(content) if content else None
    except ValidationError as error:
        log.error("treating the assignment file as empty, since it is invalid: %s", error)
        return None
