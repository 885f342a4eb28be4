"""Downloads the LoRA adapters that the engine should have, and deletes unused ones."""

import shutil
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from shardlift.container.assignment import content_key
from shardlift.contract.model import Source
from shardlift.contract.pod_state import LoaderState
from shardlift.contract.reports import Problem
from shardlift.contract.tasks import Adapter
from shardlift.loader.fetches import Fetches

Change = Callable[[Callable[[LoaderState], dict[str, object]]], None]
"""A function that updates the loader state. Its argument maps the latest state to the new fields.
"""


class AdapterFolders:
    """Keeps one folder for each adapter, named after a key of the adapter's content."""

    def __init__(self, scratch: Path, change: Change) -> None:
        self._scratch, self._change = scratch, change
        self._fetching: dict[Source, Fetches] = {}

    def reconcile(
        self, assigned: Collection[Adapter], have: LoaderState, in_use: Collection[str]
    ) -> None:
        """Starts to fetch the assigned adapters that are missing, and records their problems.

        A folder is deleted once its adapter is neither assigned nor among the keys `in_use`.
        """
        wanted = {content_key(each): each for each in assigned}
        for source in self._fetching.keys() - {each.source for each in wanted.values()}:
            self._fetching.pop(source).end()
        problems = {}
        for key, adapter in wanted.items():
            if key not in have.adapters:
                fetches = self._fetching.setdefault(adapter.source, Fetches())
                fetches.begin(f"adapter {adapter.name}", partial(self._fetch, adapter.source, key))
                if error := fetches.current_error():
                    problems[key] = Problem(reason=error.reason, message=str(error))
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
