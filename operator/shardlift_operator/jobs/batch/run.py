"""Runs a batch from end to end: checks the input, answers the missing rows, and publishes."""

import hashlib
import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.layout import API_KEY_VARIABLE
from shardlift.contract.record import Record
from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location
from shardlift_operator.contract.batch import (
    ALL_ROWS_FAILED,
    EMBED_API_KEY_VARIABLE,
    BatchTask,
    RowCounts,
    output_files,
    split_uri,
)
from shardlift_operator.jobs.batch import index
from shardlift_operator.jobs.batch.documents import read_documents
from shardlift_operator.jobs.batch.in_process import answer_in_process
from shardlift_operator.jobs.batch.parts import (
    BatchPart,
    PartStore,
    Spool,
    clear_parts,
    count,
    parse_results,
    write_spool,
)
from shardlift_operator.jobs.batch.preview import render_preview
from shardlift_operator.jobs.batch.requests import RequestBuilder
from shardlift_operator.jobs.batch.rows import read_rows
from shardlift_operator.jobs.batch.scratch import scratch_folder
from shardlift_operator.jobs.batch.text import invalid_input
from shardlift_operator.jobs.batch.unique_ids import with_unique_ids
from shardlift_operator.jobs.batch.worker import Search, WorkerConfig
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig, Json, base_url

log = logging.getLogger(__name__)


class RunState(Record):
    """A file beside the output that says which parts may be reused, and if the output is whole."""

    format_version: Literal[1, 2] = 2
    key: str
    """A digest of the requests and of all else that shapes their answers."""
    endpoint: str | None = None
    """The server's URL, since two servers may give one name to different models.

    Format version 1 lacks it.
    """
    embedder: index.Embedder | None = None
    finished: RowCounts | None = None

    def continues(self, other: "RunState") -> bool:
        """Whether this run may reuse the results of the earlier run `other`."""
        if self.embedder and other.embedder and not self.embedder.matches(other.embedder):
            return False
        return self.key == other.key and other.endpoint in (None, self.endpoint)


def run_batch(task: BatchTask, show: Callable[[RowCounts], None]) -> RowCounts:
    """Runs or resumes a batch, and returns its final counts. `show` is called with its progress."""
    with scratch_folder() as scratch:
        return _BatchRunner(task, scratch, show).complete()


class _BatchRunner:
    def __init__(self, task: BatchTask, scratch: Path, show: Callable[[RowCounts], None]) -> None:
        self._task, self._scratch, self._show = task, scratch, show
        self._files = output_files(task.mode, task.output)
        self._folder = open_location(self._files.folder)
        self._server = self._server_at(task.endpoint, task.model, API_KEY_VARIABLE)

    def complete(self) -> RowCounts:
        self._refuse_misplaced_output()
        spool = self._spool()
        self._show(RowCounts(total=spool.rows))
        embedder = self._check_server(self._server, embeds=self._task.mode == "Index")
        search = self._search()
        # An embedder is recognised by its vectors, wherever it is served.
        endpoint = None if embedder else self._server.url
        state = RunState(key=self._key(spool, search), endpoint=endpoint, embedder=embedder)
        earlier = self._read_state()
        if earlier is None or not state.continues(earlier):
            clear_parts(self._folder, self._files.parts)
        elif earlier.finished and self._folder.stat(self._files.main):
            log.info("This batch is already complete. To repeat it, delete its output.")
            clear_parts(self._folder, self._files.parts)
            return earlier.finished
        self._write_state(state)
        try:
            return self._answer_and_publish(state, spool, search)
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise
            return self._yield_to_other_run(state, error)

    def _yield_to_other_run(self, state: RunState, lost: ShardliftError) -> RowCounts:
        """Returns the counts of an equal run that has finished first, and removed the parts.

        It raises an error if a different run has removed them, and `lost` if no run has.
        """
        other = self._read_state()
        if other and not state.continues(other):
            raise ShardliftError(
                f"another run with other input or settings writes {self._task.output} too. "
                "Give each run its own output",
                "OutputInUse",
            )
        if not (other and other.finished):
            raise lost
        log.info("Another run of this batch has completed it")
        clear_parts(self._folder, self._files.parts)
        return other.finished

    def _answer_and_publish(
        self, state: RunState, spool: Spool, search: Search | None
    ) -> RowCounts:
        store = PartStore(self._folder.child(f"{self._files.parts}/{state.key}"))
        parts = spool.parts()
        config = WorkerConfig(store.location.uri, self._server, self._task.concurrency, search)
        tally = self._answer(config, store, spool, parts)
        if state.embedder:
            self._publish_index(store, parts, state.embedder, tally)
        else:
            self._publish_answers(store, parts)
        rows = zip(spool.requests(), _results(store, parts), strict=True)
        self._folder.write(self._files.preview, render_preview(self._task, rows, tally))
        if not tally.done:
            first = next(_results(store, parts))["error"]["message"]
            clear_parts(self._folder, self._files.parts)
            raise ShardliftError(
                f"every row failed; see {self._files.uri(self._files.preview)}. "
                f"The first says: {first}",
                ALL_ROWS_FAILED,
            )
        self._write_state(state.model_copy(update={"finished": tally}))
        clear_parts(self._folder, self._files.parts)
        return tally

    def _refuse_misplaced_output(self) -> None:
        task = self._task
        if open_location(task.input).uri == open_location(task.output).uri:
            raise ShardliftError(
                f"{task.output} is both the input and the output. Choose another output",
                "InvalidOutput",
            )
        if task.ray_address and not task.ray_address.startswith("ray://"):
            raise ShardliftError(
                f"{task.ray_address} is no Ray Client address. Write ray://HOST:10001",
                "InvalidRayAddress",
            )

    def _spool(self) -> Spool:
        task = self._task
        if task.mode == "Index":
            documents = open_location(task.input, source=True)
            requests = read_documents(documents, self._folder, task, self._scratch)
        else:
            builder = RequestBuilder(task)
            rows = read_rows(self._local_input(), task.input, task.column)
            built = ((row.place, builder.build(row, n)) for n, row in enumerate(rows, 1))
            requests = with_unique_ids(built, task.input, self._scratch / "ids.sqlite")
        spool = write_spool(requests, self._scratch / "requests.jsonl")
        if spool.first_problem and not spool.valid_rows:
            raise invalid_input(task.input, f"has no usable row; {spool.first_problem}")
        if not spool.rows:
            wanted = "is no folder with text files" if task.mode == "Index" else "has no rows"
            raise invalid_input(task.input, f"{wanted}. Check the path")
        return spool

    def _local_input(self) -> Path:
        folder, name = split_uri(self._task.input)
        location = open_location(folder, source=True)
        if not name or location.stat(name) is None:
            raise ShardliftError(
                f"there is no file at {self._task.input}. Check the path, or use mode Index",
                "InputNotFound",
            )
        location.download(name, self._scratch / "input")
        return self._scratch / "input"

    def _server_at(self, url: str, model: str, key_variable: str) -> EndpointConfig:
        keys = ApiKeys.from_environment(key_variable)
        return EndpointConfig(base_url(url), model, keys, self._task.wait_seconds)

    def _check_server(self, server: EndpointConfig, *, embeds: bool) -> index.Embedder | None:
        """Checks that the server has the model. If `embeds`, it also identifies that model."""
        with EndpointClient(
            replace(server, outage_timeout_seconds=self._task.first_wait_seconds), 1
        ) as endpoint:
            endpoint.check_model()
        if not embeds:
            return None
        with EndpointClient(server, 1) as endpoint:
            return index.identify(endpoint)

    def _search(self) -> Search | None:
        if (retrieval := self._task.retrieval) is None:
            return None
        location = open_location(retrieval.index)
        manifest = index.read_manifest(location)
        server = self._server_at(retrieval.endpoint, retrieval.model, EMBED_API_KEY_VARIABLE)
        if embedder := self._check_server(server, embeds=True):
            index.require_same_model(manifest, embedder, location)
        return Search(location.uri, manifest, server, retrieval.top_k)

    def _key(self, spool: Spool, search: Search | None) -> str:
        searched = search and (search.manifest.folder, search.top_k)
        facts = (spool.digest, self._task.model, self._task.run, searched)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]

    def _read_state(self) -> RunState | None:
        if self._folder.stat(self._files.state) is None:
            return None
        try:
            return RunState.model_validate_json(self._folder.read(self._files.state))
        except ValidationError:
            raise ShardliftError(
                f"{self._folder.uri}/{self._files.state} is not a run state that this version "
                "reads. Upgrade Shardlift, choose another output, or delete it to start afresh",
                "InvalidRunState",
            ) from None

    def _write_state(self, state: RunState) -> None:
        self._folder.write(self._files.state, state.model_dump_json(exclude_none=True).encode())

    def _answer(
        self, config: WorkerConfig, store: PartStore, spool: Spool, parts: list[BatchPart]
    ) -> RowCounts:
        answered = store.answered(parts)
        tally = RowCounts(total=spool.rows)
        for lines in store.read_results(answered):
            tally = tally.plus(count(parse_results(lines)))
        if answered:
            log.info("Resuming after %d of %d rows", tally.done + tally.failed, tally.total)
            self._show(tally)
        if pending := sorted(set(parts) - set(answered), key=lambda part: part.first_row):
            with closing(self._answer_parts(config, store, spool, pending)) as tallies:
                for more in tallies:
                    self._show(tally := tally.plus(more))
        return tally

    def _answer_parts(
        self, config: WorkerConfig, store: PartStore, spool: Spool, parts: list[BatchPart]
    ) -> Generator[RowCounts, None, None]:
        if not self._task.ray_address:
            return answer_in_process(config, spool, parts)
        from shardlift_operator.jobs.batch.ray_cluster import answer_on_ray  # Ray imports slowly

        store.stage(spool, parts)
        return answer_on_ray(config, parts, self._task.ray_address)

    def _publish_answers(self, store: PartStore, parts: list[BatchPart]) -> None:
        joined = self._scratch / "answers.jsonl"
        with joined.open("wb") as file:
            file.writelines(store.read_results(parts))
        self._folder.upload(joined, self._files.main)

    def _publish_index(
        self, store: PartStore, parts: list[BatchPart], embedder: index.Embedder, tally: RowCounts
    ) -> None:
        """Publishes the index, unless a chunk failed or the model changed during the run.

        An index with missing chunks would give wrong answers with no error.
        """
        if tally.failed:
            first = next(result for result in _results(store, parts) if result["error"])
            for part, lines in zip(parts, store.read_results(parts), strict=True):
                if count(parse_results(lines)).failed:
                    store.forget_results(part)
            raise ShardliftError(
                f"{tally.failed} chunks could not be embedded, so the index is unchanged. "
                f"{first['custom_id']}: {first['error']['message']}. Run again to retry them",
                "EmbeddingFailed",
                transient=True,
            )
        if not embedder.matches(self._check_server(self._server, embeds=True) or embedder):
            raise ShardliftError(
                f"{self._server.model} became another model during the run. Run again",
                "EmbeddingModelChanged",
                transient=True,
            )
        index.publish(_results(store, parts), embedder, self._folder, self._scratch)


def _results(store: PartStore, parts: list[BatchPart]) -> Iterator[Json]:
    return (result for lines in store.read_results(parts) for result in parse_results(lines))
