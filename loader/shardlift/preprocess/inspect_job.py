"""The inspect Job: reports what a model is, and pins the versions of it, its adapters and draft."""

import logging

from shardlift.container.task import run_task
from shardlift.contract.reports import TerminationMessage
from shardlift.contract.tasks import InspectTask
from shardlift.errors import ShardliftError
from shardlift.sources.inspection import inspect_adapter, inspect_draft, inspect_model

log = logging.getLogger("shardlift.preprocess.inspect_job")

_MESSAGE_BYTES = 4096  # the kubelet cuts off the rest of a termination message


def inspect(task: InspectTask) -> TerminationMessage:
    model = inspect_model(task.source, task.settings, task.engine_args)
    log.info("%s: %s", task.source.uri, model.facts.model_dump_json(exclude_none=True))
    outcome = TerminationMessage(
        model=model.facts,
        adapter_sources={each.name: inspect_adapter(each.source, model) for each in task.adapters},
        draft=inspect_draft(task.draft, model) if task.draft else None,
    )
    if (excess := len(outcome.model_dump_json(exclude_none=True).encode()) - _MESSAGE_BYTES) > 0:
        raise ShardliftError(
            f"The result for {len(task.adapters)} adapters does not fit in the 4 KiB that a Job "
            f"can report. Shorten their names by {excess} characters in all, or list fewer.",
            "TooManyAdapters",
        )
    return outcome


if __name__ == "__main__":
    run_task(InspectTask, inspect)
