"""The logic that the planners of ModelBatch and ModelEvaluation share.

Each waits for the ModelDeployments that its spec names, and then runs one Job against them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.model import Task
from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Resource
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.changes import belongs_to
from shardlift_operator.controller.plan.diagnose import JobState, job_state
from shardlift_operator.controller.render.objects import (
    INPUTS_ANNOTATION,
    REFRESH_ANNOTATION,
    Object,
    annotation,
    is_terminating,
    name_of,
    of_kind,
)

POLL_SECONDS = 2
"""The polling interval. No watch reports on the models, a Job's progress or why it has no pod."""


@dataclass(frozen=True)
class JobObservations:
    """The observed children of a ModelBatch or a ModelEvaluation, and the models that it uses."""

    children: Sequence[Object] = ()
    models: Mapping[str, ModelDeployment] = field(default_factory=dict)
    """The ModelDeployments that the spec names and that exist, by name."""
    refusals: Mapping[str, str] = field(default_factory=dict)

    def job(self, owner: Resource, inputs: str) -> tuple[Object, JobState] | None:
        """Returns the owner's Job whose inputs have this digest, with its state."""
        for job in of_kind(self.children, "Job"):
            current = annotation(job, INPUTS_ANNOTATION) == inputs and not is_terminating(job)
            if current and belongs_to(job, owner):
                refusal = self.refusals.get(job["metadata"]["uid"])
                return job, job_state(job, self.children, refusal)
        return None


def kept_job(found: tuple[Object, JobState] | None) -> tuple[Object, ...]:
    """Returns the Job as a child to keep for its log, unless a sidecar keeps its pod running."""
    return (found[0],) if found and not found[1].lingers else ()


def waiting(reason: str, message: str) -> Verdict:
    return Verdict("Reconciling", "Pending", reason, message)


def model_obstacle(
    name: str, model: ModelDeployment | None, task: Task | None, *, settled: bool
) -> Verdict | None:
    """Returns why a Job cannot use this model yet, or None if it can.

    A model at zero replicas is usable, since requests wake it. With `settled`, the model must be
    ready at its current spec: pods of an earlier spec do not count.
    """
    if model is None:
        return waiting(
            "ModelNotFound", f"there is no ModelDeployment {name} in this namespace. Create it."
        )
    if task and model.spec.model.task != task:
        message = (
            f"ModelDeployment {name} has model.task {model.spec.model.task}, but this needs "
            f"{task}. Refer to another."
        )
        return Verdict.stalled(Problem(reason="WrongModelTask", message=message), "Failed")
    status, available = model.status, model.status.condition("Available")
    if available and available.reason == "Suspended":
        return waiting("WaitingForModel", f"ModelDeployment {name}: {available.message}")
    ready = status.is_true("Ready") and status.observed_generation == model.metadata.generation
    if ready or (status.ready_revision and not settled):
        return None
    stalled = status.condition("Stalled") if status.is_true("Stalled") else None
    cause = f" It is stalled: {stalled.message}" if stalled else ""
    return waiting("WaitingForModel", f"waiting for ModelDeployment {name} to be ready.{cause}")


def unfinished_verdict(job: Object, state: JobState | None) -> Verdict:
    """Returns the verdict for a Job that has no result: it is running, stuck or failed."""
    if state is None or state.problem is None:
        return Verdict("Reconciling", "Running", "Running", f"Job {name_of(job)} is running.")
    if state.phase != "Failed":
        return Verdict.stalled(state.problem, "Pending")
    message = (
        f"{state.problem.message.rstrip('.')}. To try again with the same spec, give the "
        f"annotation {REFRESH_ANNOTATION} a new value."
    )
    return Verdict("Stalled", "Failed", state.problem.reason, message)
