"""The vLLM arguments that select a model's task, such as generating or embedding."""

from shardlift.contract.model import Task

POOLING_TASKS: tuple[Task, ...] = ("Embed", "Rerank", "Classify")
"""The tasks that answer from one pass over the input, and generate no tokens."""


def task_arguments(task: Task) -> tuple[str, ...]:
    """Returns the vLLM arguments for a task.

    Slicing and serving both use them, since they decide which layers are built.
    """
    return ("--runner=pooling",) if task in POOLING_TASKS else ()
