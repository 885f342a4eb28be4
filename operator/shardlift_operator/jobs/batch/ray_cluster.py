"""Answers the parts of a batch with Ray Data, on a Ray cluster that the user runs.

Part numbers go in, and counts of finished rows come out. Ray's workers read requests from the store
and write results to it, so no row passes through Ray.
"""

import logging
import math
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import ray

from shardlift.errors import ShardliftError
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.parts import BatchPart
from shardlift_operator.jobs.batch.worker import Worker, WorkerConfig, parts_at_once
from shardlift_operator.jobs.endpoint import Json

_REQUESTS_PER_WORKER = 512
_TRIES_TO_JOIN = 5
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


class WorkerActor:
    """A Worker in the form that Ray Data calls: on several threads, with one part in each call."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._worker: Worker | None = None
        self._lock = threading.Lock()

    def __call__(self, batch: Json) -> Json:
        [first_row] = batch["first_row"].tolist()
        try:
            with self._lock:  # the Worker is made here, since its errors must be returned too
                worker = self._worker = self._worker or Worker(self._config)
            counts = worker.answer(first_row, worker.store.read_requests(first_row))
        except ShardliftError as error:
            # The error is returned as data, since Ray would wrap an exception in tracebacks.
            return {"error": [str(error)], "reason": [error.reason], "transient": [error.transient]}
        return {name: [value] for name, value in counts}


class Driver:
    """Runs the dataset. It is an actor, since Ray Data cannot run over Ray Client."""

    def __init__(self, config: WorkerConfig, parts: list[BatchPart]) -> None:
        import pyarrow
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = -1  # the client's outage timeout applies instead
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        workers = math.ceil(config.concurrency / _REQUESTS_PER_WORKER)
        share = config.concurrency // workers
        at_once = parts_at_once(share, parts[0].rows)
        blocks = [pyarrow.table({"first_row": [part.first_row]}) for part in parts]
        dataset = ray.data.from_blocks(blocks).map_batches(
            WorkerActor,
            fn_constructor_args=(replace(config, concurrency=share),),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(
                size=workers,
                max_concurrent_calls_per_actor=at_once,
                max_tasks_in_flight_per_actor=at_once,
                enable_true_multi_threading=True,
            ),
            num_cpus=1,
        )
        self._batches = iter(
            dataset.iter_batches(batch_size=None, prefetch_batches=0, batch_format="pyarrow")
        )

    def next_outcomes(self) -> list[Json] | None:
        """Returns the counts or errors of the next finished parts, or None when all are done."""
        batch = next(self._batches, None)
        return None if batch is None else list(batch.to_pylist())


def answer_on_ray(
    config: WorkerConfig, parts: list[BatchPart], address: str
) -> Generator[RowCounts, None, None]:
    """Answers the parts, and yields each part's counts once its results are stored.

    The parts' requests must be in the store already.
    """
    with _connect(address):
        driver = ray.remote(num_cpus=0)(Driver).remote(config, parts)
        while (outcomes := ray.get(driver.next_outcomes.remote())) is not None:
            for outcome in outcomes:
                if outcome.get("error"):
                    raise ShardliftError(outcome["error"], outcome["reason"], outcome["transient"])
                yield RowCounts(**outcome)


def _join(address: str) -> None:
    """Connects to a Ray cluster, and retries if the connection is aborted.

    Ray's head forks a server for each client, and a race in gRPC sometimes kills that server.
    """
    for _ in range(_TRIES_TO_JOIN - 1):
        with suppress(ConnectionAbortedError):
            ray.init(address, **_QUIET)
            return
        ray.shutdown()
    ray.init(address, **_QUIET)


@contextmanager
def _connect(address: str) -> Iterator[None]:
    """Holds a connection to the cluster, and turns Ray's errors into a ShardliftError."""
    try:
        try:
            _join(address)
            yield
        finally:
            ray.shutdown()
    except (ray.exceptions.RayError, ConnectionError, RuntimeError) as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")
        raise ShardliftError(
            f"Ray failed: {cause}. Check that {address} is up, and has this version of "
            "shardlift[workloads] and Python, then run again: finished rows are kept",
            "RayFailed",
            transient=True,
        ) from None
