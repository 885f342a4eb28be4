"""Runs an evaluation from end to end: loads its tasks, runs the harness, and stores the results."""

import contextlib
import json
import logging
import tempfile
from pathlib import Path

import lm_eval
from lm_eval.utils import handle_non_serializable

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.layout import API_KEY_VARIABLE
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift_operator.contract.evaluation import EvaluationReport, EvaluationTask
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig, Json
from shardlift_operator.jobs.evaluation.catalogue import gather_files, load_tasks
from shardlift_operator.jobs.evaluation.scores import measurements, select_report
from shardlift_operator.jobs.evaluation.served_model import ServedModel

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


def run_evaluation(task: EvaluationTask) -> EvaluationReport:
    # The harness runs in the task files' folder, since they name their data by relative paths.
    with tempfile.TemporaryDirectory() as scratch:
        gather_files(task.task_folders, Path(scratch))
        with contextlib.chdir(scratch):
            results = _run_harness(task, Path(scratch))
    scores = measurements(results["results"])
    document = {
        "formatVersion": FORMAT_VERSION,
        "model": task.model,
        "scores": [score.model_dump() for score in scores],
        "harness": results,
    }
    text = json.dumps(document, indent=1, default=handle_non_serializable)
    folder, _, name = task.results.rpartition("/")
    open_location(folder).write(name, text.encode())
    report = select_report(task, scores)
    for score in report.scores:
        log.info("%s %s: %.4g", score.task, score.metric, score.value)
    return report


def _run_harness(task: EvaluationTask, folder: Path) -> Json:
    catalogue, tasks = load_tasks(task, folder)
    keys = ApiKeys.from_environment(API_KEY_VARIABLE)
    server = EndpointConfig(task.endpoint, task.model, keys, task.wait_seconds)
    with EndpointClient(server, task.parallelism) as endpoint:
        endpoint.check_model()
        try:
            results: Json = lm_eval.simple_evaluate(
                model=ServedModel(endpoint, task.chat),
                tasks=tasks,
                task_manager=catalogue,
                limit=task.limit,
                num_fewshot=task.few_shot,
                apply_chat_template=task.chat,
                gen_kwargs=_sampling(task),
                log_samples=False,
                torch_random_seed=None,
            )
        except ShardliftError:
            raise
        except Exception as error:  # a task's templates and metrics are the user's own code
            log.exception("The harness failed")
            raise ShardliftError(
                f"the harness failed: {type(error).__name__}: {error}. Check that the task's "
                "file fits its data; the Job's log shows where it failed",
                "InvalidTask",
            ) from None
    return results


def _sampling(task: EvaluationTask) -> Json:
    settings: Json = {} if task.top_p is None else {"top_p": task.top_p}
    if task.temperature is not None:
        settings |= {"temperature": task.temperature, "do_sample": task.temperature > 0}
    return settings
