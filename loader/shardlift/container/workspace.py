"""The folders, ports and state files that a replica's loader and launcher share.

Each side writes one small file and reads the other's, so either may restart at any time. This
module is safe to import in the engine's image.
"""

import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shardlift.contract import layout
from shardlift.contract.assignments import (
    ASSIGNMENT_DIR,
    ASSIGNMENT_NAME,
    FIRST_ENGINE_PORT,
    PREFETCH_DIR,
    PREFETCH_NAME,
)
from shardlift.contract.pod_state import AssignedEngine
from shardlift.contract.record import Record

SHARDS_NAME, COPY_NAME, DRAFT_NAME = "model", "checkpoint", "draft"
"""Folders in the run folder. COPY_NAME and DRAFT_NAME also name the loader's weight streams."""
ENGINES_NAME = "engines"
"""In a pool's pod, the folder in the run and scratch volumes that has a folder for each engine."""

State = TypeVar("State", bound=Record)


class Workspace(Record):
    """A replica's folders and ports. The defaults are those of a pod."""

    run: Path = Path(layout.RUN_DIR)
    buffer: Path = Path(layout.BUFFER_DIR)
    scratch: Path = Path(layout.SCRATCH_DIR)
    node_cache: Path = Path(layout.NODE_CACHE_DIR)
    assignment: Path = Path(ASSIGNMENT_DIR, ASSIGNMENT_NAME)
    prefetch_list: Path = Path(PREFETCH_DIR, PREFETCH_NAME)
    http_port: int = layout.HTTP_PORT
    first_engine_port: int = FIRST_ENGINE_PORT
    report_port: int = layout.REPORT_PORT
    probe_port: int | None = layout.READY_PORT
    unroute_seconds: float = layout.UNROUTE_SECONDS
    pooled: bool = False
    """Whether this is the workspace of one engine among several, in a pool's pod."""

    def of(self, identity: AssignedEngine) -> "Workspace":
        """Returns one engine's workspace. Outside a pool, that is the pod's own workspace."""
        if identity.engine is None:
            return self
        own = Path(ENGINES_NAME, str(identity.serial))
        folders = {"run": self.run / own, "scratch": self.scratch / own}
        return self.model_copy(update={"pooled": True, **folders})

    def caches(self, key: str) -> Path:
        return self.scratch / f"caches-{key}"

    def read(self, kind: type[State]) -> State:
        """Reads the state file named after `kind`. A missing or invalid file gives the defaults."""
        try:
            return kind.model_validate_json(self._file(kind).read_bytes())
        except (FileNotFoundError, ValidationError):
            return kind()

    def write(self, state: Record) -> None:
        """Atomically replaces the state file that is named after the class of `state`."""
        file = self._file(type(state))
        staging = file.with_suffix(".partial")
        staging.write_text(state.model_dump_json())
        os.replace(staging, file)

    def _file(self, kind: type[Record]) -> Path:
        return self.run / f"{kind.__name__}.json"
