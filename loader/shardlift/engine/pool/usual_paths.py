"""Gives a pool's engine the paths that it would have in an ordinary pod.

vLLM's compile cache is keyed by the model's path, and holds paths of its own. But each engine of a
pool's pod has folders that no other start has. So vLLM is given links to them, at the usual paths.
The links belong to the one engine that is starting or awake.
"""

from pathlib import Path

from shardlift.container.workspace import Workspace


class UsualPaths:
    def __init__(self, pod: Workspace, own: Workspace) -> None:
        self._volumes = {own.run: pod.run, own.scratch: pod.scratch}
        self._targets: dict[Path, Path] = {}

    def of(self, path: Path) -> Path:
        """The usual path of something in the engine's folders, which now leads there."""
        for own, volume in self._volumes.items():
            if path.is_relative_to(own):
                top = path.relative_to(own).parts[0]
                self._targets[volume / top] = own / top
                self.take_back()
                return volume / path.relative_to(own)
        return path

    def take_back(self) -> None:
        """Points the links at this engine's folders, and removes those that other engines left."""
        for volume in self._volumes.values():
            for entry in volume.iterdir():
                if entry.is_symlink() and entry.readlink() != self._targets.get(entry):
                    entry.unlink()
        for link, target in self._targets.items():
            if not link.is_symlink():
                link.symlink_to(target)
