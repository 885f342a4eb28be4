"""The planner of a ModelEvaluation: one Job for each spec, and a verdict on its scores."""

from collections.abc import Sequence

from shardlift_operator.api.evaluation import (
    ModelEvaluation,
    ModelEvaluationStatus,
    Score,
    Threshold,
)
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.evaluation import EvaluationReport, Measure
from shardlift_operator.controller.plan.base import Plan, Verdict
from shardlift_operator.controller.plan.diagnose import pods_to_clear
from shardlift_operator.controller.plan.model_jobs import (
    POLL_SECONDS,
    JobObservations,
    kept_job,
    model_obstacle,
    unfinished_verdict,
)
from shardlift_operator.controller.render.evaluation import evaluation_job
from shardlift_operator.controller.render.locations import resolve
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import REFRESH_ANNOTATION, Object

_SCORES_IN_SUMMARY = 3


def plan_evaluation(
    evaluation: ModelEvaluation, observations: JobObservations, settings: Settings
) -> Plan:
    spec, metadata = evaluation.spec, evaluation.metadata
    inputs = digest(
        metadata.uid, spec.without_defaults(), metadata.annotations.get(REFRESH_ANNOTATION)
    )
    results = resolve(
        f"store://evaluations/{metadata.name}/{inputs}.json", metadata.namespace, settings.store
    )
    found = observations.job(evaluation, inputs)
    kept = kept_job(found)
    # Scores outlive their Job, which users and clean-up tools may delete.
    if evaluation.status.inputs == inputs:
        return _judged(evaluation, evaluation.status, kept)

    unscored = ModelEvaluationStatus()
    if found:
        job, state = found
        if report := state.result(EvaluationReport):
            scores = [Score(**score.model_dump()) for score in report.scores]
            scored = ModelEvaluationStatus(inputs=inputs, scores=scores, results=results)
            return _judged(evaluation, scored, kept)
        lost = state.phase == "Succeeded"  # its pod is gone with the scores, so it runs again
        requeue = None if state.phase == "Failed" else POLL_SECONDS
        verdict, cleared = (
            unfinished_verdict(job, state),
            pods_to_clear(evaluation, observations.children),
        )
        return Plan(
            unscored, verdict, () if lost else kept, pod_deletions=tuple(cleared), requeue=requeue
        )

    model = observations.models.get(spec.model_ref.name)
    obstacle = model_obstacle(spec.model_ref.name, model, "Generate", settled=True)
    # A deployment is not ready while its candidate waits for this very evaluation.
    if obstacle and not (spec.model_ref.candidate and obstacle.reason == "WaitingForModel"):
        return Plan(unscored, obstacle, (), requeue=POLL_SECONDS)
    job = evaluation_job(
        evaluation, observations.models[spec.model_ref.name], results, settings, inputs
    )
    return Plan(unscored, unfinished_verdict(job, None), (job,), requeue=POLL_SECONDS)


def _judged(
    evaluation: ModelEvaluation, status: ModelEvaluationStatus, children: tuple[Object, ...]
) -> Plan:
    """Returns the plan for a scored evaluation, whose verdict compares scores with thresholds."""
    thresholds = evaluation.spec.thresholds
    misses = [miss for threshold in thresholds for miss in _misses(threshold, status.scores)]
    summary = ", ".join(map(describe_score, status.scores[:_SCORES_IN_SUMMARY]))
    summary += ", …" if len(status.scores) > _SCORES_IN_SUMMARY else ""
    if misses:
        verdict = Verdict("Stalled", "BelowThreshold", "BelowThreshold", f"{'; '.join(misses)}.")
    elif thresholds:
        verdict = Verdict("Ready", "Passed", "Passed", f"every threshold is met: {summary}.")
    else:
        verdict = Verdict("Ready", "Completed", "Completed", f"scored {summary}.")
    status = status.model_copy(update={"passed": not misses, "summary": summary})
    return Plan(status, verdict, children)


def _misses(threshold: Threshold, scores: Sequence[Score]) -> list[str]:
    wanted = Measure(task=threshold.task, metric=threshold.metric)
    covered = [s for s in scores if wanted.covers(Measure(task=s.task, metric=s.metric))]
    misses = [] if covered else [f"{threshold.task} has no score for {threshold.metric}"]
    for score in covered:
        if threshold.min is not None and not score.value >= threshold.min:
            misses.append(f"{describe_score(score)} is under the minimum of {threshold.min:g}")
        if threshold.max is not None and not score.value <= threshold.max:
            misses.append(f"{describe_score(score)} is over the maximum of {threshold.max:g}")
    return misses


def describe_score(score: Score) -> str:
    error = "" if score.stderr is None else f" ± {score.stderr:.2g}"
    return f"{score.task} {score.metric} {score.value:.4g}{error}"
