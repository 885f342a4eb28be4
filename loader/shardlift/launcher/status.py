"""What the launcher tells the kubelet and the loader."""

import logging
import time
from collections.abc import Iterable
from typing import Any

from shardlift.container.endpoints import Changes
from shardlift.container.workspace import Workspace
from shardlift.contract.pod_state import EngineState

STUCK_SECONDS = 120
_DIFFERENCE_LENGTH = 1000

log = logging.getLogger(__name__)


class Status:
    def __init__(
        self, workspace: Workspace, started_at: float, changes: Changes | None = None
    ) -> None:
        self.changes = changes or Changes()
        self._workspace = workspace
        self._awake_at = time.monotonic()
        self.ready = self.stalled = self.terminating = self.hurried = False
        self.adapter_names: tuple[str, ...] = ()
        before = workspace.read(EngineState)
        self.state = EngineState(
            started_at=started_at,
            fallback=before.fallback,
            spawn=before.spawn,
            # Caches may be what stopped the last start, or it may have left them half written.
            cold=before.cold or (before.using_caches and before.ready_at is None),
        )
        workspace.write(self.state)

    def set_ready(self, ready: bool) -> None:
        if ready != self.ready:
            self.ready = ready
            self.changes.announce()

    def set_stalled(self, stalled: bool) -> None:
        if stalled != self.stalled:
            self.stalled = stalled
            self.changes.announce()

    def set_adapter_names(self, names: Iterable[str]) -> None:
        if (new := tuple(names)) != self.adapter_names:
            self.adapter_names = new
            self.changes.announce()

    def terminate(self, hurried: bool = False) -> None:
        self.terminating, self.hurried = True, self.hurried or hurried
        self.changes.announce()

    def update(self, **changes: Any) -> None:
        state = self.state.model_copy(update=changes)
        if state != self.state:
            self.state = state
            self._workspace.write(state)

    def fall_back(self, difference: str) -> None:
        log.warning("giving up the shards, because %s", difference)
        self.update(fallback=difference[:_DIFFERENCE_LENGTH])

    def stay_awake(self) -> None:
        self._awake_at = time.monotonic()

    def is_serving(self) -> bool:
        return self.ready and not self.stalled and not self.terminating

    def is_stuck(self) -> bool:
        """A dead or hung vLLM makes the launcher exit. This covers the launcher itself."""
        return time.monotonic() - self._awake_at > STUCK_SECONDS
