"""The entry point of a serving pod's loader, the only container with the store's credentials."""

import time

from shardlift.container.task import run_task
from shardlift.container.workspace import Workspace
from shardlift.contract.tasks import ServeTask
from shardlift.loader.main_loop import prepare_container, run_loader


def load(task: ServeTask, workspace: Workspace, started_at: float) -> None:
    from shardlift.loader.replica_loader import ReplicaLoader

    run_loader(ReplicaLoader(task, workspace, started_at), workspace)


def main() -> None:
    started_at = time.time()
    prepare_container()
    run_task(ServeTask, lambda task: load(task, Workspace(), started_at))


if __name__ == "__main__":
    main()
