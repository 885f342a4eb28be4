"""The Ray Data pipeline of a batch. Part numbers go in, and counts of finished rows come out.

Workers read requests from the store and write results to it, so no row passes through the driver.
"""

import logging
import math
import os
import secrets
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.answers import answer_all
from shardlift_operator.jobs.batch.index import Index, IndexManifest
from shardlift_operator.jobs.batch.parts import BatchPart, PartStore, count
from shardlift_operator.jobs.batch.retrieval import Retriever
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig, Json

_REQUESTS_PER_WORKER = 512
_MOST_PARTS_PER_WORKER = 128
_TRIES_TO_JOIN = 5
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}
_LOCAL_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # the monitor would count other programs' memory too
    "RAY_raylet_start_wait_time_s": "300",  # a pod may have a fraction of a core
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_BACKEND_LOG_LEVEL": "fatal",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


@dataclass(frozen=True)
class Search:
    """The index and the embedding server that a batch with retrieval uses."""

    index: str
    manifest: IndexManifest
    embedder: EndpointConfig
    top_k: int


@dataclass(frozen=True)
class WorkerConfig:
    """All that a Ray worker needs to answer parts."""

    parts: str
    """The URI of the folder that holds the run's parts."""
    server: EndpointConfig
    concurrency: int
    search: Search | None

    @property
    def workers(self) -> int:
        return math.ceil(self.concurrency / _REQUESTS_PER_WORKER)

    @property
    def share(self) -> int:
        """The number of requests that each worker may have in flight."""
        return self.concurrency // self.workers


class Worker:
    """Answers several parts at once, on threads, so that a slow row never idles the server."""

    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        self._endpoint = EndpointClient(config.server, config.share)
        self._retriever: Retriever | None = None
        self._lock = threading.Lock()

    def __call__(self, batch: Json) -> Json:
        [first_row] = batch["first_row"].tolist()
        try:
            store = PartStore(open_location(self._config.parts))
            requests = store.read_requests(first_row)
            results = answer_all(requests, first_row, self._endpoint, self._open_index())
            store.write_results(first_row, results)
        except ShardliftError as error:
            # The error is returned as data, since Ray would wrap an exception in tracebacks.
            return {"error": [str(error)], "reason": [error.reason], "transient": [error.transient]}
        return {name: [value] for name, value in count(results)}

    def _open_index(self) -> Retriever | None:
        with self._lock:
            if (search := self._config.search) and not self._retriever:
                with tempfile.TemporaryDirectory() as scratch:
                    index = Index(open_location(search.index), search.manifest, Path(scratch))
                embedder = EndpointClient(search.embedder, self._config.share)
                self._retriever = Retriever(index, embedder, search.top_k)
        return self._retriever


class Driver:
    """Runs the dataset. On a remote cluster it is an actor: Ray Data cannot run over Ray Client."""

    def __init__(self, config: WorkerConfig, parts: list[BatchPart]) -> None:
        import pyarrow
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        context.execution_no_progress_timeout_s = -1  # the client's outage timeout applies instead
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        needed = math.ceil(config.share / parts[0].rows)
        at_once = min(4 * needed + 2, max(_MOST_PARTS_PER_WORKER, needed + 2))
        blocks = [pyarrow.table({"first_row": [part.first_row]}) for part in parts]
        dataset = ray.data.from_blocks(blocks).map_batches(
            Worker,
            fn_constructor_args=(config,),
            batch_size=1,
            compute=ray.data.ActorPoolStrategy(
                size=config.workers,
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


def answer_parts(
    config: WorkerConfig, parts: list[BatchPart], address: str | None
) -> Generator[RowCounts, None, None]:
    """Answers the parts on Ray, and yields each part's counts once its results are stored.

    `address` is that of a Ray cluster. Without one, Ray is started on this machine.
    """
    with _connect(config, address) as ray:
        if address:
            actor = ray.remote(num_cpus=0)(Driver).remote(config, parts)
            batches = iter(lambda: ray.get(actor.next_outcomes.remote()), None)
        else:
            batches = iter(Driver(config, parts).next_outcomes, None)
        for outcomes in batches:
            for outcome in outcomes:
                if outcome.get("error"):
                    raise ShardliftError(outcome["error"], outcome["reason"], outcome["transient"])
                yield RowCounts(**outcome)


def _join(ray: Any, address: str) -> None:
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
def _connect(config: WorkerConfig, address: str | None) -> Iterator[Any]:
    if not address:
        # Without a token of its own, Ray would leave one in the user's home folder.
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        os.environ.update(_LOCAL_ENVIRONMENT | token | dict(os.environ))
    import ray

    try:
        # Ray's sockets live here, and their paths may have only 107 bytes.
        with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as scratch:
            try:
                if address:
                    _join(ray, address)
                else:
                    ray.init(
                        "local",
                        num_cpus=config.workers,
                        num_gpus=0,
                        object_store_memory=80 << 20,
                        include_dashboard=False,
                        _temp_dir=scratch,
                        **_QUIET,
                    )
                yield ray
            finally:
                ray.shutdown()
    except (ray.exceptions.RayError, ConnectionError, RuntimeError) as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(".")
        advice = (
            f"Check that {address} is up, and has this version of shardlift[workloads] and Python"
            if address
            else "Check the machine's free memory"
        )
        raise ShardliftError(
            f"Ray failed: {cause}. {advice}, then run again: finished rows are kept",
            "RayFailed",
            transient=True,
        ) from None
