"""What an evaluation is asked to do, and what it reports. The operator imports this too."""

from shardlift.contract.record import Record

EVALUATION_COMMAND = ("python", "-m", "shardlift_operator.jobs.evaluation")


class Measure(Record):
    task: str
    metric: str
    """With the task's filter after a comma, if it has one."""

    def covers(self, other: "Measure") -> bool:
        """A metric with no filter stands for all of its filters."""
        metric = self.metric.removesuffix(",none")
        return self.task == other.task and metric in (other.metric, other.metric.partition(",")[0])


class Measurement(Measure):
    value: float
    stderr: float | None = None


class EvaluationTask(Record):
    endpoint: str
    model: str
    tasks: tuple[str, ...]
    results: str
    """The file for the harness's full results."""
    task_folders: tuple[str, ...] = ()
    chat: bool = False
    limit: int | None = None
    few_shot: int | None = None
    parallelism: int = 32
    temperature: float | None = None
    top_p: float | None = None
    judged: tuple[Measure, ...] = ()
    """What the thresholds are about. These scores are always in the report."""
    wait_seconds: float = 900


class EvaluationReport(Record):
    """It fits in a 4 KiB termination message."""

    scores: tuple[Measurement, ...]
