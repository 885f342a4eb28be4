"""A batch's worker, called directly."""

import numpy as np

from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.pipeline import Worker


def without_ray(assignment, parts, _):
    worker = Worker(assignment)
    with worker._endpoint:
        for part in parts:
            outcome = worker({"first_row": np.array([part.first_row])})
            yield RowCounts(done=outcome["done"][0], failed=outcome["failed"][0])
