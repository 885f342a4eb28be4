"""Waits for what the pod's loader fetches, and settles which weights are served."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shardlift.artifact.compatibility import release_difference, settings_difference
from shardlift.artifact.manifest import (
    MANIFEST_NAME,
    CopyManifest,
    Manifest,
    parse_copy_manifest,
    parse_manifest,
)
from shardlift.container.assignment import content_key
from shardlift.container.memory import read_ahead_limit, spare_memory
from shardlift.container.packages import installed_version
from shardlift.container.placement import weights_to_serve, workers_per_node
from shardlift.container.workspace import Workspace
from shardlift.contract.pod_state import Supplies
from shardlift.contract.tasks import ServeTask
from shardlift.errors import ShardliftError
from shardlift.feed.read_ahead import start_read_ahead
from shardlift.launcher.arguments import LocalAdapter
from shardlift.launcher.status import Status
from shardlift.launcher.supervision import Supervisor

_CACHE_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Model:
    folder: Path
    manifest: Manifest | CopyManifest | None
    """None for a checkpoint that was downloaded from its source."""

    def weight_bytes(self) -> int:
        if manifest := self.manifest:
            return sum(manifest.file(path).size for path in manifest.weight_files)
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())


class Receiver:
    def __init__(
        self, task: ServeTask, workspace: Workspace, status: Status, supervisor: Supervisor
    ) -> None:
        self._task, self._workspace = task, workspace
        self._status, self._wait = status, supervisor.wait

    def model(self) -> Model:
        """Shards that are known not to fit are given up here, which costs vLLM no restart."""
        if weights_to_serve(self._task, self._status.state.fallback) == "Shards":
            folder = self._wait(lambda: self._supplies().model)
            manifest = parse_manifest((folder / MANIFEST_NAME).read_bytes())
            if (difference := self._known_difference(manifest)) is None:
                return Model(folder, manifest)
            self._status.fall_back(difference)
        if weights_to_serve(self._task, self._status.state.fallback) == "Checkpoint":
            return Model(self._wait(lambda: self._supplies().checkpoint), None)
        self._wait(lambda: self._supplies().copy_folder or self._supplies().has_no_copy)
        if (copy := self._supplies().copy_folder) is None:
            raise ShardliftError(
                f"the shards under {self._task.artifact} do not fit this engine: "
                f"{self._status.state.fallback}. There is no copy of the checkpoint to serve "
                "instead. Use the checkpoint as the source, or preprocess it again: with these "
                "settings and this vLLM, or with --copy.",
                "LayoutMismatch",
            )
        return Model(copy, parse_copy_manifest((copy / MANIFEST_NAME).read_bytes()))

    @contextlib.contextmanager
    def reading_ahead(self, model: Model) -> Iterator[None]:
        """What no worker has taken by the end is given back."""
        task = self._task
        weights = weights_to_serve(task, self._status.state.fallback)
        if weights == "Checkpoint":
            yield
            return
        self._wait(lambda: self._supplies().streaming == weights)
        if model.weight_bytes() + self._draft_bytes() <= task.buffer_bytes // 2:
            yield  # the buffer holds it all, however its streams divide it
            return
        limit = read_ahead_limit(spare_memory(), task.memory_bytes, workers_per_node(task))
        with start_read_ahead(self._workspace.run, limit) as reading:
            try:
                yield
            finally:
                reading.kill()

    def draft(self) -> Path | None:
        return self._wait(lambda: self._supplies().draft) if self._task.draft else None

    def _draft_bytes(self) -> int:
        if (folder := self.draft()) is None:
            return 0
        return Model(
            folder, parse_copy_manifest((folder / MANIFEST_NAME).read_bytes())
        ).weight_bytes()

    def adapters(self) -> dict[str, LocalAdapter]:
        """Those that vLLM is started with."""
        fixed = () if self._task.lora_rank else self._task.adapters
        self._wait(lambda: set(map(content_key, fixed)) <= self._supplies().adapters.keys())
        folders = self._supplies().adapters
        return {each.name: read_adapter(each.name, folders[content_key(each)]) for each in fixed}

    def caches(self) -> None:
        if self._status.state.cache_key:
            self._wait_for_key("cache_key")
            self._status.update(using_caches=True)

    def _known_difference(self, manifest: Manifest) -> str | None:
        difference = release_difference(manifest.vllm_version, installed_version("vllm"))
        if difference := difference or settings_difference(self._task, manifest):
            return difference
        if self._status.state.cache_key and self._wait_for_key("mismatch_key"):
            return self._supplies().mismatch
        return None

    def _wait_for_key(self, field: str) -> bool:
        """Whether the loader has looked under our key in time. A slow store costs only time."""
        deadline = time.monotonic() + _CACHE_WAIT_SECONDS

        def looked() -> bool:
            return bool(getattr(self._supplies(), field) == self._status.state.cache_key)

        self._wait(lambda: looked() or time.monotonic() > deadline)
        return looked()

    def _supplies(self) -> Supplies:
        return self._workspace.read(Supplies)


def read_adapter(name: str, folder: Path) -> LocalAdapter:
    try:
        config = json.loads((folder / "adapter_config.json").read_bytes())
        ranks = [config["r"], *(config.get("rank_pattern") or {}).values()]
        return LocalAdapter(folder, max(map(int, ranks)))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise ShardliftError(
            f"adapter {name} has no adapter_config.json that gives its rank, r. Point its source "
            "at a LoRA adapter as PEFT saves it.",
            "InvalidAdapter",
        ) from None
