"""Loads and unloads a running engine's LoRA adapters, so that they match the pod's assignment.

At most one load or unload is in progress for each adapter name. The loader keeps an adapter's
folder for as long as the engine may read it. An adapter that cannot be fetched or loaded is
reported, and never stops the engine.
"""

import logging
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from shardlift.container.assignment import content_key
from shardlift.container.workspace import Workspace
from shardlift.contract.arguments import read_arguments
from shardlift.contract.assignments import adapters_digest
from shardlift.contract.engine_control import ControlRequest
from shardlift.contract.pod_state import LoaderState
from shardlift.contract.reports import Problem
from shardlift.contract.tasks import Adapter, ServeTask
from shardlift.errors import ShardliftError
from shardlift.launcher.arguments import allowed_rank
from shardlift.launcher.control import Call
from shardlift.launcher.health import VllmEndpoint
from shardlift.launcher.loader_files import read_adapter
from shardlift.launcher.status import LauncherStatus

AssignedAdapters = Callable[[], Collection[Adapter]]
"""Returns the adapters of the engine's latest assignment."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Change:
    """A load, unload or replacement of one adapter that vLLM has been asked to make."""

    call: Call
    old: Adapter | None
    new: Adapter | None


class Adapters:
    """Tracks which adapters vLLM has loaded, and requests the changes that the assignment needs.

    A task without `lora_rank` has its adapters on vLLM's command line, and they never change. That
    is always so in a replica that spans nodes.
    """

    def __init__(
        self,
        task: ServeTask,
        workspace: Workspace,
        status: LauncherStatus,
        endpoint: VllmEndpoint,
        assigned: AssignedAdapters,
    ) -> None:
        self._task, self._workspace, self._status = task, workspace, status
        self._endpoint, self._assigned = endpoint, assigned
        self._rank = read_arguments(task.engine_args).integer("--max-lora-rank")
        self._loaded: dict[str, Adapter] = {}
        self._changes: dict[str, _Change] = {}
        self._refused: dict[Adapter, Problem] = {}
        status.set_adapter_names(() if task.lora_rank else [each.name for each in task.adapters])

    def follow(self) -> bool:
        """Starts the loads and unloads that are due, and publishes the adapters' state.

        Returns True when no change is in progress, and each assigned adapter is loaded or has a
        known problem.
        """
        if not self._task.lora_rank:
            return True
        loader_state = self._workspace.read(LoaderState)
        self.is_changing()
        wanted = {each.name: each for each in self._assigned()}
        self._refused = {a: p for a, p in self._refused.items() if a in wanted.values()}
        for name in self._loaded.keys() - wanted.keys() - self._changes.keys():
            self._begin(ControlRequest(verb="Unload", name=name), self._loaded.pop(name), None)
        for adapter in wanted.values():
            if adapter.name not in self._changes and adapter not in self._refused:
                self._load_when_fetched(adapter, loader_state)
        problems = [
            self._refused.get(adapter) or loader_state.adapter_problems.get(content_key(adapter))
            for name, adapter in wanted.items()
            if self._loaded.get(name) != adapter
        ]
        self._publish(next(filter(None, problems), None))
        return all(problems) and not self._changes

    def is_changing(self) -> bool:
        """Records the results of finished changes, and returns whether any is still in progress."""
        for name, change in list(self._changes.items()):
            if change.call.ended:
                self._finish(name, self._changes.pop(name))
        return bool(self._changes)

    def _load_when_fetched(self, adapter: Adapter, loader_state: LoaderState) -> None:
        key, old = content_key(adapter), self._loaded.get(adapter.name)
        if old and content_key(old) == key:
            self._loaded[adapter.name] = adapter
        elif folder := loader_state.adapters.get(key):
            try:
                self._check_rank(adapter.name, folder)
            except ShardliftError as error:
                self._refuse(adapter, str(error))
            else:
                self._begin(
                    ControlRequest(verb="Load", name=adapter.name, folder=str(folder)), old, adapter
                )

    def _check_rank(self, name: str, folder: Path) -> None:
        limit = self._rank or allowed_rank(self._task.lora_rank or 0)
        if (rank := read_adapter(name, folder).rank) > limit:
            raise ShardliftError(
                f"adapter {name} has rank {rank}, and this engine takes up to {limit}. "
                "Raise --max-lora-rank in engine.args."
            )

    def _begin(self, order: ControlRequest, old: Adapter | None, new: Adapter | None) -> None:
        # The call has no timeout, since vLLM first waits for the requests that use the old adapter.
        call = Call(self._endpoint, order, None, self._status.changes.announce)
        self._changes[order.name] = _Change(call, old, new)

    def _finish(self, name: str, change: _Change) -> None:
        self._loaded.pop(name, None)
        if change.new and change.call.failure:
            self._refuse(change.new, f"vLLM could not load adapter {name}: {change.call.failure}")
        elif change.new:
            self._loaded[name] = change.new

    def _refuse(self, adapter: Adapter, message: str) -> None:
        log.warning("%s", message)
        self._refused[adapter] = Problem(reason="InvalidAdapter", message=message)

    def _publish(self, problem: Problem | None) -> None:
        changing = [each for c in self._changes.values() for each in (c.old, c.new) if each]
        in_use = tuple(sorted(map(content_key, {*self._loaded.values(), *changing})))
        self._status.update(
            adapters=adapters_digest(self._loaded.values()),
            adapter_problem=problem,
            adapters_in_use=in_use,
        )
        self._status.set_adapter_names(sorted(self._loaded))
