"""Keeps a folder for the content of each adapter that the engine should have, or still uses."""

import shutil
from collections.abc import Callable, Collection
from functools import partial

from shardlift.container.assignment import AssignedAdapters, content_key
from shardlift.container.workspace import Workspace
from shardlift.contract.model import Source
from shardlift.contract.pod_state import Supplies
from shardlift.contract.reports import Problem
from shardlift.contract.tasks import ServeTask
from shardlift.loader.fetches import Fetches

Change = Callable[[Callable[[Supplies], dict[str, object]]], None]
"""Changes fields of the Supplies, given their latest values."""


class AdapterFolders:
    def __init__(self, task: ServeTask, workspace: Workspace, change: Change) -> None:
        self._assigned = AssignedAdapters(task, workspace)
        self._scratch, self._change = workspace.scratch, change
        self._fetching: dict[Source, Fetches] = {}

    def tend(self, have: Supplies, in_use: Collection[str]) -> None:
        wanted = {content_key(each): each for each in self._assigned.current()}
        for source in self._fetching.keys() - {each.source for each in wanted.values()}:
            self._fetching.pop(source).end()
        problems = {}
        for key, adapter in wanted.items():
            if key not in have.adapters:
                fetches = self._fetching.setdefault(adapter.source, Fetches())
                fetches.begin(f"adapter {adapter.name}", partial(self._fetch, adapter.source, key))
                if trouble := fetches.trouble():
                    problems[key] = Problem(reason=trouble.reason, message=str(trouble))
        unused = have.adapters.keys() - wanted.keys() - set(in_use)
        if unused or problems != have.adapter_problems:
            self._change(
                lambda now: {
                    "adapters": {k: v for k, v in now.adapters.items() if k not in unused},
                    "adapter_problems": problems,
                }
            )
        for key in unused:
            shutil.rmtree(self._scratch / f"adapter-{key}", ignore_errors=True)

    def fetches(self) -> list[Fetches]:
        return list(self._fetching.values())

    def _fetch(self, source: Source, key: str) -> None:
        from shardlift.sources.fetch import fetch_checkpoint  # most starts never need the hub

        folder = fetch_checkpoint(source, self._scratch / f"adapter-{key}")
        self._change(lambda now: {"adapters": now.adapters | {key: folder}})
