"""The start-up code that the containers of a ModelBatch and a ModelEvaluation share."""

import logging
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from shardlift.container.task import Task, run_task
from shardlift.contract.record import Record


def run_job(kind: type[Task], work: Callable[[Task], Record]) -> NoReturn:
    """Runs `work` on the container's task, with logging and a SIGTERM handler set up, and exits."""
    logging.getLogger("shardlift_operator").setLevel(logging.INFO)
    exit_on_sigterm()
    run_task(kind, work)


def exit_on_sigterm() -> None:
    """Makes SIGTERM raise SystemExit, so that requests are cancelled and temporary files removed.

    Without a handler, a container's first process would also ignore the signal.
    """
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
