"""The start-up and exit code that Shardlift's containers share.

This module is safe to import in the engine's image.
"""

import contextlib
import logging
import os
import shutil
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeVar

import shardlift
from shardlift.container.authority import trust_private_authorities
from shardlift.contract.record import Record
from shardlift.contract.reports import PERMANENT_FAILURE, Problem, TerminationMessage
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift.errors import ShardliftError

TERMINATION_LOG = Path("/dev/termination-log")
_MESSAGE_BYTES = 1500  # the kubelet cuts the log at 4 KiB, and JSON escapes can double the text

Task = TypeVar("Task", bound=Record)
log = logging.getLogger(__name__)


def install_code(destination: Path) -> None:
    """Copies this package for the engine's container. The folder appears whole or not at all."""
    if destination.exists():
        return
    staging = destination.with_suffix(".partial")
    shutil.copytree(Path(shardlift.__file__).parent, staging / "shardlift", dirs_exist_ok=True)
    staging.rename(destination)


def report(outcome: Record) -> None:
    """Writes the termination message. Outside a container, it does nothing."""
    with contextlib.suppress(OSError), TERMINATION_LOG.open("r+", encoding="utf-8") as file:
        file.write(outcome.model_dump_json(exclude_none=True))
        file.truncate()


def run_task(kind: type[Task], work: Callable[[Task], Record | None]) -> NoReturn:
    """Runs `work` on the task in the environment, reports the result to the operator, and exits."""
    # Process 1 ignores a signal that has only the default handler.
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("shardlift").setLevel(logging.INFO)
    trust_private_authorities()
    try:
        outcome = work(kind.model_validate_json(os.environ[TASK_VARIABLE]))
    except ShardliftError as error:
        log.error("%s", error)
        message = str(error).encode()[:_MESSAGE_BYTES].decode(errors="ignore")
        report(TerminationMessage(problem=Problem(reason=error.reason, message=message)))
        sys.exit(1 if error.transient else PERMANENT_FAILURE)
    if outcome is not None:
        report(outcome)
    sys.exit(0)
