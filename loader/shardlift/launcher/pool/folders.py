"""Creates each engine's folders in a pool's pod, and deletes them once the engine has gone."""

import shutil
import threading
import time

from shardlift.container.workspace import ENGINES_NAME, Workspace
from shardlift.contract.assignments import EngineName
from shardlift.contract.pod_state import AssignedEngine

_SWEEP_SECONDS = 1


class Folders:
    """Creates engines' folders, and deletes those that are not in use on a background thread.

    The thread never stops, because a late fetch by the loader can recreate a deleted folder.
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._kept = frozenset[AssignedEngine]()
        workspace.write(AssignedEngine())
        threading.Thread(target=self._sweep, daemon=True).start()

    def make(self, engine: EngineName) -> AssignedEngine:
        """Creates a new engine's run and scratch folders, and returns the record naming them."""
        identity = AssignedEngine(engine=engine, serial=time.time_ns())
        self._kept |= {identity}
        own = self._workspace.of(identity)
        for folder in (own.run, own.scratch):
            folder.mkdir(parents=True, exist_ok=True)
        return identity

    def keep_only(self, identities: frozenset[AssignedEngine]) -> None:
        self._kept = identities

    def _sweep(self) -> None:
        volumes = (self._workspace.run, self._workspace.scratch)
        while True:
            for folder in [each for v in volumes for each in (v / ENGINES_NAME).glob("*")]:
                if folder.name not in {str(identity.serial) for identity in self._kept}:
                    shutil.rmtree(folder, ignore_errors=True)
            time.sleep(_SWEEP_SECONDS)
