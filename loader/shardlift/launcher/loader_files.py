"""Waits for the files that the pod's loader fetches, and decides which weights are served."""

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
from shardlift.contract.pod_state import LoaderState
from shardlift.contract.tasks import ServeTask
from shardlift.errors import ShardliftError
from shardlift.feed.read_ahead import start_read_ahead
from shardlift.launcher.arguments import LocalAdapter
from shardlift.launcher.status import LauncherStatus
from shardlift.launcher.supervision import Supervisor

_CACHE_WAIT_SECONDS = 30


@dataclass(frozen=True)
class LocalModel:
    """The folder in this pod that vLLM is given as its model, with the folder's manifest."""

    folder: Path
    manifest: Manifest | CopyManifest | None
    """None for a checkpoint that was downloaded from its source."""

    def weight_bytes(self) -> int:
        if manifest := self.manifest:
            return sum(manifest.file(path).size for path in manifest.weight_files)
        return sum(file.stat().st_size for file in self.folder.rglob("*") if file.is_file())


class LoaderFiles:
    """Waits for the loader's state file to list the model, draft model, adapters and caches."""

    def __init__(
        self, task: ServeTask, workspace: Workspace, status: LauncherStatus, supervisor: Supervisor
    ) -> None:
        self._task, self._workspace = task, workspace
        self._status, self._wait = status, supervisor.wait

    def model(self) -> LocalModel:
        """Waits for the model to serve: the shards, the artifact's copy or the source checkpoint.

        Shards that are already known not to fit are rejected here, which saves a restart of vLLM.
        """
        weights = weights_to_serve(self._task, self._status.state.fallback)
        if weights == "Checkpoint":
            return LocalModel(self._wait(lambda: self._loader_state().checkpoint), None)
        if weights == "Shards":
            folder = self._wait(lambda: self._loader_state().model)
            manifest = parse_manifest((folder / MANIFEST_NAME).read_bytes())
            if (difference := self._known_difference(manifest)) is None:
                return LocalModel(folder, manifest)
            self._status.fall_back(difference)
        self._wait(lambda: self._loader_state().copy_folder or self._loader_state().has_no_copy)
        if (copy := self._loader_state().copy_folder) is None:
            raise ShardliftError(
                f"the shards under {self._task.artifact} do not fit this engine: "
                f"{self._status.state.fallback}. There is no copy of the checkpoint to serve "
                "instead. Use the checkpoint as the source, or preprocess it again: with these "
                "settings and this vLLM, or with --copy.",
                "LayoutMismatch",
            )
        return LocalModel(copy, parse_copy_manifest((copy / MANIFEST_NAME).read_bytes()))

    @contextlib.contextmanager
    def reading_ahead(self, model: LocalModel) -> Iterator[None]:
        """Reads the weights into spare host memory while the `with` block starts vLLM.

        When the block ends, whatever no worker has taken is freed.
        """
        task = self._task
        weights = weights_to_serve(task, self._status.state.fallback)
        if weights == "Checkpoint":
            yield
            return
        self._wait(lambda: self._loader_state().streaming == weights)
        if model.weight_bytes() + self._draft_bytes() <= task.buffer_bytes // 2:
            yield  # the feed's buffer holds all the weights, however its streams divide it
            return
        limit = read_ahead_limit(spare_memory(), task.memory_bytes, workers_per_node(task))
        with start_read_ahead(self._workspace.run, limit) as reading:
            try:
                yield
            finally:
                reading.kill()

    def draft(self) -> Path | None:
        return self._wait(lambda: self._loader_state().draft) if self._task.draft else None

    def _draft_bytes(self) -> int:
        if (folder := self.draft()) is None:
            return 0
        return LocalModel(
            folder, parse_copy_manifest((folder / MANIFEST_NAME).read_bytes())
        ).weight_bytes()

    def adapters(self) -> dict[str, LocalAdapter]:
        """Waits for the adapters that go on vLLM's command line, and returns them by name."""
        fixed = () if self._task.lora_rank else self._task.adapters
        self._wait(lambda: set(map(content_key, fixed)) <= self._loader_state().adapters.keys())
        folders = self._loader_state().adapters
        return {each.name: read_adapter(each.name, folders[content_key(each)]) for each in fixed}

    def caches(self) -> None:
        """Waits, for a limited time, until the loader has fetched any start-up caches."""
        if self._status.state.cache_key:
            self._wait_for_key("cache_key")
            self._status.update(using_caches=True)

    def _known_difference(self, manifest: Manifest) -> str | None:
        """Returns why the shards do not fit, if the manifest or an earlier replica shows that."""
        difference = release_difference(manifest.vllm_version, installed_version("vllm"))
        if difference := difference or settings_difference(self._task, manifest):
            return difference
        if self._status.state.cache_key and self._wait_for_key("mismatch_key"):
            return self._loader_state().mismatch
        return None

    def _wait_for_key(self, field: str) -> bool:
        """Waits until `field` of the loader's state equals our cache key. False on a timeout.

        The field shows that the loader has looked that key up in the store. The timeout means that
        a slow store can delay a start but not fail it.
        """
        deadline = time.monotonic() + _CACHE_WAIT_SECONDS

        def looked() -> bool:
            return bool(getattr(self._loader_state(), field) == self._status.state.cache_key)

        self._wait(lambda: looked() or time.monotonic() > deadline)
        return looked()

    def _loader_state(self) -> LoaderState:
        return self._workspace.read(LoaderState)


def read_adapter(name: str, folder: Path) -> LocalAdapter:
    """Reads an adapter's highest LoRA rank from the adapter_config.json in its folder."""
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
