"""The entry point of a ModelEvaluation's container."""

import os

from shardlift_operator.contract.evaluation import EvaluationTask
from shardlift_operator.jobs.entry import run_job
from shardlift_operator.jobs.evaluation.run import run_evaluation

if __name__ == "__main__":
    # The harness would start a process for each core of the node, whatever the pod's share.
    os.environ.setdefault("DISABLE_MULTIPROC", "1")
    run_job(EvaluationTask, run_evaluation)
