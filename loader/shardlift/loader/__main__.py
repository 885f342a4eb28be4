"""The entry point of a serving pod's loader, the only container with the store's credentials."""

import time

from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.tasks import ServeTask
from shardlift.loader.main_loop import begin, supply


def load(task: ServeTask, workspace: Workspace, started_at: float) -> None:
    from shardlift.loader.supplier import Supplier

    supply(Supplier(task, workspace, started_at), workspace)


def main() -> None:
    started_at = time.time()
    begin()
    run_task(ServeTask, lambda task: load(task, Workspace(), started_at))


if __name__ == "__main__":
    main()
