"""The entry point of a ModelBatch's container. The operator reads its progress over HTTP."""

from shardlift.container.endpoints import serve_in_background
from shardlift.contract.layout import REPORT_PATH, REPORT_PORT
from shardlift_operator.contract.batch import BatchTask, RowCounts
from shardlift_operator.jobs.batch.run import run_batch
from shardlift_operator.jobs.entry import run_job


def _work(task: BatchTask) -> RowCounts:
    latest = RowCounts()

    def show(tally: RowCounts) -> None:
        nonlocal latest
        latest = tally

    serve_in_background(REPORT_PORT, {REPORT_PATH: lambda: (200, latest.model_dump_json())})
    return run_batch(task, show)


if __name__ == "__main__":
    run_job(BatchTask, _work)
