"""The planner of a ModelBatch: one run at a time, and a new one for each spec or scheduled time."""

from dataclasses import dataclass

from shardlift.contract.model import Task
from shardlift_operator.api.batch import ModelBatch, ModelBatchStatus, Rows, Run
from shardlift_operator.api.cron import next_firing
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.batch import ALL_ROWS_FAILED, RowCounts, output_files
from shardlift_operator.controller.plan.base import Plan, Verdict
from shardlift_operator.controller.plan.diagnose import pods_to_clear
from shardlift_operator.controller.plan.model_jobs import (
    POLL_SECONDS,
    JobObservations,
    kept_job,
    model_obstacle,
    unfinished_verdict,
    waiting,
)
from shardlift_operator.controller.render.batch import batch_job, output_uri
from shardlift_operator.controller.render.locations import resolve
from shardlift_operator.controller.render.naming import digest
from shardlift_operator.controller.render.objects import (
    REFRESH_ANNOTATION,
    Object,
    to_seconds,
    to_timestamp,
)


@dataclass(frozen=True)
class ObservedBatch:
    """Everything that the planner of a ModelBatch may look at."""

    batch: ModelBatch
    observations: JobObservations
    progress: RowCounts | None = None
    """The row counts that the running pod last reported."""
    awaited_indexer: str | None = None
    """The name of the ModelBatch that has yet to build the index for this batch's retrieval."""


def plan_batch(observed: ObservedBatch, settings: Settings, now: float) -> Plan:
    batch = observed.batch
    try:
        upcoming = _upcoming(batch.spec.schedule, now)
    except ValueError as error:
        message = (
            f"schedule {batch.spec.schedule!r} is no cron expression that ever fires "
            f'({error}). Write one like "0 6 * * *".'
        )
        return Plan(batch.status, Verdict("Stalled", "Failed", "InvalidSchedule", message), None)
    run, due = _current_run(observed, upcoming, now)
    status = batch.status.model_copy(update={"run": run, "next_schedule_time": due})
    if batch.status.run is None or batch.status.run.name != run.name:
        status = status.model_copy(update={"rows": None})
    status, verdict, children = _advance(observed, status, run, settings)
    requeue = max(to_seconds(due) - now, 1) if due else None
    at_rest = verdict.state == "Ready" or (verdict.phase == "Failed" and children)
    requeue = requeue if at_rest else POLL_SECONDS
    cleared = tuple(pods_to_clear(batch, observed.observations.children))
    return Plan(status, verdict, children, pod_deletions=cleared, requeue=requeue)


def _upcoming(schedule: str | None, now: float) -> str | None:
    return None if schedule is None else to_timestamp(next_firing(schedule, now))


def _current_run(
    observed: ObservedBatch, upcoming: str | None, now: float
) -> tuple[Run, str | None]:
    """Returns the run that should be under way or done, and the time at which the next is due.

    A run's name depends only on stored state, so a repeated reconciliation starts no second run.
    """
    metadata, status = observed.batch.metadata, observed.batch.status
    explicit = observed.batch.spec.without_defaults() | {"schedule": None}
    inputs = digest(explicit, metadata.annotations.get(REFRESH_ANNOTATION))
    edited = status.observed_generation != metadata.generation
    due = upcoming if edited else status.next_schedule_time or upcoming
    run = status.run
    if run and due and to_seconds(due) <= now:
        found = observed.observations.job(observed.batch, _job_inputs(run))
        if run.finished or not found or found[1].phase == "Failed":
            name = f"{due.replace('-', '').replace(':', '')}-{digest(metadata.uid, length=6)}"
            return Run(name=name, inputs=inputs), upcoming
    if run is None or (run.finished and run.inputs != inputs):
        unique = digest(metadata.uid, inputs, run and run.name, length=6)
        return Run(name=f"run-{metadata.generation}-{unique}", inputs=inputs), due
    # An unfinished run keeps its name, and so its results, through an edit such as more memory.
    return run.model_copy(update={"inputs": inputs}), due


def _job_inputs(run: Run) -> str:
    return digest(run.name, run.inputs)


def _advance(
    observed: ObservedBatch, status: ModelBatchStatus, run: Run, settings: Settings
) -> tuple[ModelBatchStatus, Verdict, tuple[Object, ...]]:
    """Returns the run's new status and verdict, and the Job that should exist for it."""
    batch = observed.batch
    found = observed.observations.job(batch, _job_inputs(run))
    kept = kept_job(found)
    if run.finished:
        return status, _finished_verdict(status), kept
    if found is None:
        if obstacle := _obstacle(observed):
            return status, obstacle, ()
        job = batch_job(batch, run.name, observed.observations.models, settings, _job_inputs(run))
        return status, unfinished_verdict(job, None), (job,)
    job, state = found
    output = output_uri(batch, run.name, settings)
    files = output_files(batch.spec.mode, output)
    if state.message and (tally := state.result(RowCounts)):
        update = {
            "run": run.model_copy(update={"finished": True}),
            "rows": Rows(**tally.model_dump()),
            "output": output,
            "preview": files.uri(files.preview),
        }
        status = status.model_copy(update=update)
        return status, _finished_verdict(status), kept
    if observed.progress and observed.progress.total:
        status = status.model_copy(update={"rows": Rows(**observed.progress.model_dump())})
    if state.problem and state.problem.reason == ALL_ROWS_FAILED:
        rows = status.rows and Rows(failed=status.rows.total, total=status.rows.total)
        status = status.model_copy(update={"rows": rows, "preview": files.uri(files.preview)})
    # The Job's pod is gone, and the row counts with it. Deleting the Job starts a new one, which
    # only reads the counts back from the output.
    lost = state.phase == "Succeeded"
    return status, unfinished_verdict(job, state), () if lost else kept


def _obstacle(observed: ObservedBatch) -> Verdict | None:
    """Returns why the Job cannot start: a model is unusable, or the index is missing."""
    spec = observed.batch.spec
    # A row in OpenAI's batch format names its own route, so it can suit any task.
    needs: list[tuple[str, Task | None]]
    needs = [(spec.model_ref.name, "Embed" if spec.mode == "Index" else None)]
    if spec.retrieval:
        needs = [(spec.model_ref.name, "Generate"), (spec.retrieval.model_ref.name, "Embed")]
    for name, task in needs:
        if obstacle := model_obstacle(
            name, observed.observations.models.get(name), task, settled=False
        ):
            return obstacle
    if indexer := observed.awaited_indexer:
        return waiting("WaitingForIndex", f"waiting for ModelBatch {indexer} to make the index.")
    return None


def _finished_verdict(status: ModelBatchStatus) -> Verdict:
    tally = RowCounts(**(status.rows or Rows()).model_dump())
    reason = "CompletedWithFailures" if tally.failed else "Completed"
    return Verdict("Ready", "Completed", reason, f"{tally}. The output is at {status.output}")


def awaited_indexer(
    batch: ModelBatch, neighbours: list[ModelBatch], settings: Settings
) -> str | None:
    """Returns the name of the ModelBatch that has yet to build the index that `batch` reads.

    A batch that builds an index and the batches that read it may be applied together. The readers
    wait only for the first run that builds it.
    """
    if batch.spec.retrieval is None:
        return None
    index = resolve(batch.spec.retrieval.index, batch.metadata.namespace, settings.store)
    for other in neighbours:
        makes_it = other.spec.mode == "Index" and output_uri(other, "", settings) == index
        if makes_it and other.status.output != index:
            return other.metadata.name
    return None
