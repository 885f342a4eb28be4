"""The task that the operator gives an evaluation Job, and the scores that the Job reports."""

from shardlift.contract.record import Record

EVALUATION_COMMAND = ("python", "-m", "shardlift_operator.jobs.evaluation")


class Measure(Record):
    """Identifies a score by its lm-evaluation-harness task and metric."""

    task: str
    metric: str
    """The metric's name, followed by a comma and the task's filter if it has one."""

    def covers(self, other: "Measure") -> bool:
        """Whether this measure includes `other`. A metric with no filter includes all filters."""
        metric = self.metric.removesuffix(",none")
        return self.task == other.task and metric in (other.metric, other.metric.partition(",")[0])


class Measurement(Measure):
    """A measure with its score."""

    value: float
    stderr: float | None = None


class EvaluationTask(Record):
    """The settings of one evaluation Job."""

    endpoint: str
    model: str
    tasks: tuple[str, ...]
    results: str
    """The file to which the full results of lm-evaluation-harness are written."""
    task_folders: tuple[str, ...] = ()
    chat: bool = False
    limit: int | None = None
    few_shot: int | None = None
    parallelism: int = 32
    temperature: float | None = None
    top_p: float | None = None
    judged: tuple[Measure, ...] = ()
    """The measures that have thresholds. Their scores are always included in the report."""
    wait_seconds: float = 900


class EvaluationReport(Record):
    """The scores that an evaluation Job reports. They must fit in a 4 KiB termination message."""

    scores: tuple[Measurement, ...]
