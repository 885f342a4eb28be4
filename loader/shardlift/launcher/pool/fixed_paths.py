"""Gives a pool's engine the paths that it would have in an ordinary pod.

vLLM finds its compile cache only if the model and the cache have the same paths on every start.
In a pool's pod, each engine keeps its files in folders with unique names. So vLLM is given symbolic
links at fixed paths, which point to the folders of the one engine that is starting or awake.
"""

from pathlib import Path

from shardlift.container.workspace import Workspace


class FixedPaths:
    """The symbolic links from the pod's fixed paths to one engine's folders."""

    def __init__(self, pod: Workspace, own: Workspace) -> None:
        # An ordinary pod's engine has its folders at the fixed paths, and needs no links.
        self._volumes = {own.run: pod.run, own.scratch: pod.scratch} if own.pooled else {}
        self._targets: dict[Path, Path] = {}

    def of(self, path: Path) -> Path:
        """Links a path in the engine's folders at its fixed place, and returns the fixed path."""
        for own, volume in self._volumes.items():
            if path.is_relative_to(own):
                top = path.relative_to(own).parts[0]
                self._targets[volume / top] = own / top
                self.point_links()
                return volume / path.relative_to(own)
        return path

    def point_links(self) -> None:
        """Points the links at this engine's folders, and removes those that other engines left."""
        for volume in self._volumes.values():
            for entry in volume.iterdir():
                if entry.is_symlink() and entry.readlink() != self._targets.get(entry):
                    entry.unlink()
        for link, target in self._targets.items():
            if not link.is_symlink():
                link.symlink_to(target)
