"""The ModelEvaluation kind, and the settings that it shares with `rollout.gate`."""

from typing import Annotated, Literal

from pydantic import Field

from shardlift_operator.api.base import Column, Resource, Rule, Schema, Spec, Status
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import EnvVar, NameRef, Resources
from shardlift_operator.api.sources import Uri, optional_uri_rules

TaskName = Annotated[str, Field(max_length=128, pattern=r"^[A-Za-z0-9_][-A-Za-z0-9_.:+=@]*$")]


class ModelRef(NameRef):
    candidate: bool = False
    """Whether to evaluate the deployment's candidate replica instead of its serving ones. The
    operator sets this for the evaluation of a `rollout.gate`.
    """


class TaskFiles(Schema):
    config_map_ref: NameRef | None = None
    """A ConfigMap that holds the files, with each file's name as its key."""
    source: Uri | None = None
    """A folder, as `store://path`, for files that are too large for a ConfigMap. It may be combined
    with `configMapRef`.
    """

    rules = optional_uri_rules("source", ("store",))


class Threshold(Schema):
    task: TaskName
    """The task or task group whose score is checked. It may be a member of a group in `tasks`."""
    metric: Annotated[str, Field(min_length=1, max_length=128)]
    """The metric to check, such as `acc`. The threshold applies to all of the task's filters,
    unless one is named after a comma, as in `exact_match,strict-match`.
    """
    min: float | None = None
    """The lowest score that passes."""
    max: float | None = None
    """The highest score that passes, for metrics such as perplexity."""

    rules = (
        Rule(
            "has(self.min) || has(self.max)",
            lambda threshold: threshold.min is not None or threshold.max is not None,
            "a threshold needs min, max or both",
        ),
    )


class EvaluationSettings(Schema):
    """The settings that a ModelEvaluation and a deployment's `rollout.gate` share."""

    tasks: list[TaskName] = Field(min_length=1, max_length=32)
    """The tasks to run: those of lm-evaluation-harness, such as `mmlu` and `gsm8k`, or your own
    from `taskFiles`.
    """
    task_files: TaskFiles | None = None
    """The YAML files that define your own tasks, together with their data files."""
    endpoint: Literal["Completions", "Chat"] = "Completions"
    """The OpenAI endpoint to call. Chat applies the model's chat template, and suits only tasks
    that generate text.
    """
    limit: Annotated[int, Field(ge=1)] | None = None
    """The maximum number of examples to evaluate from each task."""
    few_shot: Annotated[int, Field(ge=0, le=256)] | None = None
    """The number of solved examples in each prompt. By default the task's own number."""
    parallelism: int = Field(default=32, ge=1, le=4096)
    """The number of requests in flight, summed over all replicas."""
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """The sampling temperature for tasks that generate text. By default the task's own."""
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    """The `top_p` sampling parameter for tasks that generate text. By default the task's own."""
    thresholds: list[Threshold] = Field(default_factory=list, max_length=16)
    """Limits on the scores. The evaluation passes if all of them are met."""
    env: list[EnvVar] = Field(default_factory=list, max_length=32)
    """Environment variables for lm-evaluation-harness, such as HF_TOKEN for a gated data set or
    HF_ENDPOINT for a mirror.
    """
    resources: Resources | None = None
    """The resource requests and limits of the evaluation's container."""


class ModelEvaluationSpec(EvaluationSettings, Spec):
    model_ref: ModelRef
    """The ModelDeployment to evaluate."""
    pod: PodOptions = PodOptions()
    """Options for the Job's pod."""


class Score(Schema):
    task: str
    """The task or task group that was scored."""
    metric: str
    """The metric, followed by a comma and the filter if the task has one."""
    value: float
    """The score."""
    stderr: float | None = None
    """The standard error of the score."""


class ModelEvaluationStatus(Status):
    inputs: str | None = None
    """A digest of the spec that the scores belong to."""
    passed: bool | None = None
    """Whether every threshold is met. Unset until there are scores."""
    scores: list[Score] = Field(default_factory=list)
    """The scores of the tasks that `tasks` and `thresholds` name. The scores of a group's other
    members are in the `results` file.
    """
    summary: str | None = None
    """The first few scores on one line, for `kubectl get`."""
    results: str | None = None
    """The location of the file with the full results of lm-evaluation-harness."""


class ModelEvaluation(Resource):
    """Runs lm-evaluation-harness against a ModelDeployment, once for each spec."""

    plural = "modelevaluations"
    short_name = "sle"
    columns = (
        Column("Model", ".spec.modelRef.name"),
        Column("Phase", ".status.phase"),
        Column("Scores", ".status.summary"),
    )

    kind: Literal["ModelEvaluation"] = "ModelEvaluation"
    spec: ModelEvaluationSpec
    """What to evaluate, and what counts as passing."""
    status: ModelEvaluationStatus = ModelEvaluationStatus()
    """The evaluation's progress and scores."""
