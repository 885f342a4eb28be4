"""The entry point of the loader container in a pool's pod."""

import importlib

from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.assignments import PoolTask
from shardlift.loader.main_loop import prepare_container, run_loader

_NEEDED_BY_MOST_STARTS = ("shardlift.transfer.s3.location",)


def load(pool: PoolTask, workspace: Workspace) -> None:
    from shardlift.loader.pool_loader import PoolLoader

    for module in _NEEDED_BY_MOST_STARTS:
        importlib.import_module(module)
    run_loader(PoolLoader(pool, workspace), workspace)


def main() -> None:
    prepare_container()
    run_task(PoolTask, lambda pool: load(pool, Workspace()))


if __name__ == "__main__":
    main()
