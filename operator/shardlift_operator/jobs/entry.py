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
    # A container's first process ignores SIGTERM unless it has a handler.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    run_task(kind, work)
