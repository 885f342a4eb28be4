"""Picks the scores to report from lm-evaluation-harness's results. No I/O."""

import math
from collections.abc import Mapping
from typing import Any

from shardlift.errors import ShardliftError
from shardlift_operator.contract.evaluation import EvaluationReport, EvaluationTask, Measurement

_REPORT_BYTES = 4000


def measurements(results: Mapping[str, Mapping[str, Any]]) -> list[Measurement]:
    """Returns each finite score in the harness's results, with its standard error.

    The results look like {"gsm8k": {"exact_match,strict": 0.5, "exact_match_stderr,strict": …}}.
    """
    found = []
    for task, values in results.items():
        for key, value in values.items():
            metric, comma, text_filter = key.partition(",")
            if comma and not metric.endswith("_stderr") and (score := _finite(value)) is not None:
                stderr = _finite(values.get(f"{metric}_stderr,{text_filter}"))
                name = key.removesuffix(",none")
                found.append(Measurement(task=task, metric=name, value=score, stderr=stderr))
    return found


def select_report(task: EvaluationTask, scores: list[Measurement]) -> EvaluationReport:
    """Returns the report for the evaluation's status, which has a limited size.

    It has the scores that thresholds need, and then as many of the requested tasks' scores as fit.
    """
    for measure in task.judged:
        if not any(map(measure.covers, scores)):
            metrics = [score.metric for score in scores if score.task == measure.task]
            raise ShardliftError(
                f"{measure.task} gave no finite score for the threshold's metric {measure.metric}. "
                f"It gave: {'; '.join(metrics) or 'none'}. Use one of those",
                "UnknownMetric",
            )
    needed = [score for score in scores if any(measure.covers(score) for measure in task.judged)]
    if not _fits(needed):
        raise ShardliftError(
            f"the thresholds cover {len(needed)} scores, more than a status can hold. Use fewer",
            "TooManyThresholds",
        )
    # A tag, unlike a group, has no score of its own: its tasks stand for it.
    asked = [score for score in scores if score.task in task.tasks]
    if {score.task for score in asked} != set(task.tasks):
        asked += [score for score in scores if score not in asked]
    for score in asked:
        if score not in needed and _fits([*needed, score]):
            needed.append(score)
    return EvaluationReport(scores=tuple(needed))


def _fits(scores: list[Measurement]) -> bool:
    return len(EvaluationReport(scores=tuple(scores)).model_dump_json().encode()) <= _REPORT_BYTES


def _finite(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None
