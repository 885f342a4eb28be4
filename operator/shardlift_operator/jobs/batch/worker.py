"""Answers the parts of a batch and stores their results, in the batch's process or on Ray."""

import math
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from shardlift.transfer.factory import open_location
from shardlift_operator.contract.batch import RowCounts
from shardlift_operator.jobs.batch.answers import answer_all
from shardlift_operator.jobs.batch.index import Index, IndexManifest
from shardlift_operator.jobs.batch.parts import PartStore, count
from shardlift_operator.jobs.batch.requests import BatchRequest
from shardlift_operator.jobs.batch.retrieval import Retriever
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig

_MOST_PARTS_AT_ONCE = 128


@dataclass(frozen=True)
class Search:
    """The index and the embedding server that a batch with retrieval uses."""

    index: str
    manifest: IndexManifest
    embedder: EndpointConfig
    top_k: int


@dataclass(frozen=True)
class WorkerConfig:
    """All that a worker needs to answer parts."""

    parts: str
    """The URI of the folder that holds the run's parts."""
    server: EndpointConfig
    concurrency: int
    """The most requests in flight."""
    search: Search | None


def parts_at_once(concurrency: int, rows_per_part: int) -> int:
    """Returns how many parts a worker should answer at the same time.

    That is more than it takes to fill `concurrency`, so that the server stays busy while some
    parts wait for their last row. Each of these parts is held in memory.
    """
    needed = math.ceil(concurrency / rows_per_part)
    return min(4 * needed + 2, max(_MOST_PARTS_AT_ONCE, needed + 2))


class Worker:
    """Answers parts for several threads, which share one limit on the requests in flight."""

    def __init__(self, config: WorkerConfig) -> None:
        self.store = PartStore(open_location(config.parts))
        self._clients = ExitStack()
        self._retriever: Retriever | None = None
        if search := config.search:
            with tempfile.TemporaryDirectory() as scratch:
                index = Index(open_location(search.index), search.manifest, Path(scratch))
            embedder = EndpointClient(search.embedder, config.concurrency)
            self._retriever = Retriever(index, self._clients.enter_context(embedder), search.top_k)
        endpoint = EndpointClient(config.server, config.concurrency)
        self._endpoint = self._clients.enter_context(endpoint)

    def answer(self, first_row: int, requests: Sequence[BatchRequest]) -> RowCounts:
        """Answers one part, stores its results, and returns their counts."""
        results = answer_all(requests, first_row, self._endpoint, self._retriever)
        self.store.write_results(first_row, results)
        return count(results)

    def close(self) -> None:
        """Cancels the requests in flight. A part that still lacks an answer is not stored."""
        self._clients.close()
