"""Finds and loads the lm-evaluation-harness tasks that an evaluation names."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nltk
import yaml
from datasets.exceptions import DatasetNotFoundError
from lm_eval.tasks import TaskManager

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift_operator.contract.evaluation import EvaluationTask

_SPLIT_SENTENCES = ("ifeval", "leaderboard_ifeval")
_NLTK_FOLDER, _SENTENCE_DATA = "nltk_data", "tokenizers/punkt_tab"


def gather_files(sources: Iterable[str], folder: Path) -> None:
    """Downloads the user's task files into `folder`, renaming each .yml file to .yaml."""
    for source in sources:
        location = open_location(source)
        # A mounted ConfigMap keeps second copies in hidden folders.
        paths = [entry.path for entry in location.list() if not entry.path.startswith(".")]
        if not paths:
            raise ShardliftError(
                f"there are no task files at {source}. Create the ConfigMap or the folder that "
                "taskFiles names",
                "TaskFilesMissing",
                transient=True,
            )
        for path in paths:
            copy = folder / (path.removesuffix(".yml") + ".yaml" if path.endswith(".yml") else path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            location.download(path, copy)


def load_tasks(task: EvaluationTask, folder: Path) -> tuple[TaskManager, list[Any]]:
    """Returns the harness's task manager, and the requested tasks and groups with their data."""
    catalogue = _catalogue(task.tasks, folder)
    nltk.data.path.append(str(folder / _NLTK_FOLDER))
    try:
        loaded = catalogue.load(list(task.tasks))
    except Exception as error:  # tasks run the users' own code, and any data set's loader
        raise _load_failure(task, error) from None
    _check_sentence_data(loaded["tasks"])
    _check_fit(task, loaded["tasks"], loaded["groups"])
    groups = [group for name, group in loaded["groups"].items() if name in task.tasks]
    grouped = {member.task_name for group in groups for member in group.get_all_tasks()}
    loose = [member for name, member in loaded["tasks"].items() if name not in grouped]
    return catalogue, [*groups, *loose]


def _load_failure(task: EvaluationTask, error: Exception) -> ShardliftError:
    cause = f"cannot load {', '.join(task.tasks)}: {type(error).__name__}: {error}"
    match error:
        case ConnectionError():
            return ShardliftError(
                f"{cause}. The harness's own tasks fetch their data from the Hugging Face hub: "
                "let the pod reach it, set HF_ENDPOINT in env, or bring the data in taskFiles",
                "TaskDataUnreachable",
                transient=True,
            )
        case ImportError():
            return ShardliftError(
                f"{cause}. Add the package to an image that is built from the chart's "
                "workloads.image, and use that instead",
                "TaskPackageMissing",
            )
        case DatasetNotFoundError():
            fix = "Check the data set's name; a gated or private one needs HF_TOKEN in env"
        case _:
            fix = "Check the task's file and data"
    return ShardliftError(f"{cause}. {fix}", "InvalidTask")


def _check_sentence_data(members: Iterable[str]) -> None:
    """Raises if a task needs NLTK's sentence data and that is missing.

    Such tasks ignore a failed download, and would fail only after the last answer.
    """
    for name in filter(_SPLIT_SENTENCES.__contains__, members):
        try:
            nltk.data.find(_SENTENCE_DATA)
        except LookupError:
            raise ShardliftError(
                f"{name} needs NLTK's punkt_tab data, which it could not download from "
                "raw.githubusercontent.com. Let the pod reach that, or bring the data in "
                f"taskFiles.source as {_NLTK_FOLDER}/{_SENTENCE_DATA}",
                "TaskDataUnreachable",
                transient=True,
            ) from None


def _catalogue(names: Iterable[str], folder: Path) -> TaskManager:
    _check_syntax(folder)
    own = TaskManager(include_path=folder, include_defaults=False)
    if set(names) <= set(own.all_subtasks):
        return own  # which saves reading the harness's 14,000 task files
    catalogue = TaskManager(include_path=folder)
    for name in names:
        if name not in catalogue.all_tasks:
            close = difflib.get_close_matches(name, catalogue.all_tasks)
            raise ShardliftError(
                f"neither the harness nor taskFiles has a task named {name}. "
                + (f"Did you mean {' or '.join(close)}? " if close else "")
                + (f"taskFiles has: {', '.join(own.all_tasks)}. " if own.all_tasks else "")
                + "`lm-eval ls tasks` lists the harness's",
                "UnknownTask",
            )
    return catalogue


def _check_syntax(folder: Path) -> None:
    """Raises for a task file that is not valid YAML.

    The harness would skip the file silently, and then find no such task.
    """
    for file in folder.rglob("*.yaml"):
        try:
            yaml.compose(file.read_bytes(), yaml.SafeLoader)
        except yaml.YAMLError as error:
            cause = " ".join(str(error).replace('"<byte string>", ', "").split())
            raise ShardliftError(
                f"{file.relative_to(folder)} is not valid YAML: {cause}. Correct it", "InvalidTask"
            ) from None


def _check_fit(task: EvaluationTask, members: dict[str, Any], groups: dict[str, Any]) -> None:
    """Raises if a task cannot run in this evaluation, or a threshold names one that is not run."""
    for name, member in members.items():
        if task.chat and member.get_config("output_type") != "generate_until":
            raise ShardliftError(
                f"{name} scores log-likelihoods, which the chat endpoint does not give. Set "
                "endpoint: Completions, or choose a task that generates, such as mmlu_generative",
                "TaskNeedsCompletions",
            )
        if getattr(member, "UNSAFE_CODE", False) or getattr(member, "MULTIMODAL", False):
            raise ShardliftError(
                f"{name} runs the model's code or needs images or sound, which a ModelEvaluation "
                "does not do. Choose another task",
                "UnsupportedTask",
            )
    for measure in task.judged:
        if measure.task not in members and measure.task not in groups:
            raise ShardliftError(
                f"a threshold is about {measure.task}, which is not evaluated. Add it to tasks, or "
                f"use one of: {', '.join([*groups, *members][:20])}",
                "UnknownTask",
            )
