"""One engine's status, which the launcher's main loop and the pod's loader read."""

import logging
import time
from collections.abc import Iterable
from typing import Any

from shardlift.container.endpoints import ChangeNotifier
from shardlift.container.workspace import Workspace
from shardlift.contract.pod_state import EngineState

STUCK_SECONDS = 120
_DIFFERENCE_LENGTH = 1000

log = logging.getLogger(__name__)


class LauncherStatus:
    """Holds an engine's flags for the probes, and the EngineState file that the loader reads.

    The reason for a fallback, and the `spawn` and `cold` flags, survive a restart of the container.
    `changes` wakes waiting threads when the readiness or the adapter names change.
    """

    def __init__(
        self, workspace: Workspace, started_at: float, changes: ChangeNotifier | None = None
    ) -> None:
        self.changes = changes or ChangeNotifier()
        self._workspace = workspace
        self._loop_ran_at = time.monotonic()
        self.ready = self.stalled = self.terminating = self.hurried = False
        self.adapter_names: tuple[str, ...] = ()
        before = workspace.read(EngineState)
        self.state = EngineState(
            started_at=started_at,
            fallback=before.fallback,
            spawn=before.spawn,
            # If the last start used caches and never became ready, they may have been the cause, or
            # may be half written.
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

    def terminate(self, hurried: bool) -> None:
        """Asks the engine to drain and end. With `hurried`, the drain waits for nothing."""
        if not self.terminating or hurried != self.hurried:
            self.terminating, self.hurried = True, hurried
            self.changes.announce()

    def update(self, **changes: Any) -> None:
        """Sets fields of the EngineState, and writes the file if anything has changed."""
        state = self.state.model_copy(update=changes)
        if state != self.state:
            self.state = state
            self._workspace.write(state)

    def fall_back(self, difference: str) -> None:
        """Records why the shards do not fit, which makes the loader provide other weights."""
        log.warning("giving up the shards, because %s", difference)
        self.update(fallback=difference[:_DIFFERENCE_LENGTH])

    def note_loop_ran(self) -> None:
        """Records that the launcher's loop is still running, for `is_stuck`."""
        self._loop_ran_at = time.monotonic()

    def is_serving(self) -> bool:
        return self.ready and not self.stalled and not self.terminating

    def is_stuck(self) -> bool:
        """Whether the launcher's own loop has stopped running, which fails the liveness probe.

        A dead or hung vLLM does not need that probe, since it makes the launcher exit.
        """
        return time.monotonic() - self._loop_ran_at > STUCK_SECONDS
