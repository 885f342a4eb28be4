"""`shardlift batch`, which runs a batch against any OpenAI-compatible server, with no cluster."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from shardlift_operator.contract.batch import RowCounts

_LOG_EVERY_SECONDS = 10
_FIRST_CONTACT_SECONDS = 10
_EXTRA_PACKAGES = ("faiss", "pyarrow", "jsonschema", "referencing", "numpy")

log = logging.getLogger(__name__)


class Mode(StrEnum):
    GENERATE = "Generate"
    INDEX = "Index"


def command(
    input: Annotated[
        str, Argument(help="A .txt, .jsonl, .csv, .tsv or .parquet file; for Index, a folder.")
    ],
    output: Annotated[str, Argument(help="The .jsonl file to write; for Index, a folder.")],
    endpoint: Annotated[str, Option(help="The server's URL. Its key comes from VLLM_API_KEY.")],
    model: Annotated[str, Option(help="The model name to send in requests.")],
    mode: Annotated[Mode, Option(case_sensitive=False)] = Mode.GENERATE,
    column: Annotated[str, Option(help="The column or field of the prompts.")] = "prompt",
    template: Annotated[
        str | None, Option(help="A prompt template, with {prompt}, {COLUMN} and {context}.")
    ] = None,
    answer_schema: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A JSON Schema for the answers.")
    ] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="The most tokens in an answer.")] = None,
    temperature: Annotated[float | None, Option(min=0, max=2)] = None,
    index: Annotated[str | None, Option(help="Put this index's best chunks into prompts.")] = None,
    embed_endpoint: Annotated[
        str | None, Option(help="The embedding server for --index. Key: EMBED_API_KEY.")
    ] = None,
    embed_model: Annotated[str | None, Option(help="The embedding model for --index.")] = None,
    top_k: Annotated[int, Option(min=1, max=100, help="The most chunks in a prompt.")] = 4,
    chunk_size: Annotated[
        int, Option(min=50, help="For Index: the most characters in a chunk.")
    ] = 800,
    chunk_overlap: Annotated[
        int, Option(min=0, help="For Index: the most characters that two chunks share.")
    ] = 150,
    concurrency: Annotated[int, Option(min=1, max=4096, help="The most requests in flight.")] = 64,
    ray_address: Annotated[
        str | None, Option(help="Run on this Ray cluster, not in this process: ray://HOST:10001.")
    ] = None,
    wait: Annotated[
        float, Option(min=0, help="Seconds that the server may be unavailable during the run.")
    ] = 900,
) -> None:
    """Answer a file of prompts, or index a folder of documents. Paths may be in s3://, gs:// or az://.

    If a run is interrupted, the same command resumes it.
    """
    from shardlift_operator.contract.batch import BatchTask, RetrievalSettings, output_files

    retrieval = None
    if index and embed_endpoint and embed_model:
        retrieval = RetrievalSettings(
            index=index, endpoint=embed_endpoint, model=embed_model, top_k=top_k
        )
    elif index or embed_endpoint or embed_model:
        raise typer.BadParameter("--index, --embed-endpoint and --embed-model go together")
    if mode is Mode.INDEX and (retrieval or template or answer_schema):
        raise typer.BadParameter("--index, --template and --answer-schema belong to mode Generate")
    if mode is Mode.GENERATE and Path(output).is_dir():
        output = f"{output.rstrip('/')}/"
    _require_extra(("ray", *_EXTRA_PACKAGES) if ray_address else _EXTRA_PACKAGES)
    from shardlift_operator.jobs.batch.run import run_batch
    from shardlift_operator.jobs.batch.text import read_lines
    from shardlift_operator.jobs.entry import exit_on_sigterm

    schema = "".join(read_lines(answer_schema, str(answer_schema))) if answer_schema else None
    task = BatchTask(
        mode=mode.value,
        input=input,
        output=output,
        endpoint=endpoint,
        model=model,
        column=column,
        template=template,
        answer_schema=schema,
        max_tokens=max_tokens,
        temperature=temperature,
        retrieval=retrieval,
        chunk_size=chunk_size,
        chunk_overlap=chunk_overlap,
        concurrency=concurrency,
        ray_address=ray_address,
        wait_seconds=wait,
        first_wait_seconds=min(wait, _FIRST_CONTACT_SECONDS),
    )
    exit_on_sigterm()
    with _bar() if sys.stderr.isatty() else _log_lines() as show:
        tally = run_batch(task, show)
    files = output_files(task.mode, task.output)
    print(f"{tally}. Wrote {files.uri(files.main)}; preview: {files.uri(files.preview)}")


def _require_extra(packages: tuple[str, ...]) -> None:
    """Raises an error if these packages of the `workloads` extra are not installed."""
    from importlib.util import find_spec

    from shardlift.errors import ShardliftError

    if missing := [name for name in packages if find_spec(name) is None]:
        raise ShardliftError(
            f"batches need {', '.join(missing)}. Install Shardlift with its `workloads` extra",
            "ExtraMissing",
        )


@contextmanager
def _bar() -> Iterator[Callable[["RowCounts"], None]]:
    """Yields a callback that shows progress as a bar on the terminal."""
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), "{task.description}", progress.TimeRemainingColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Reading the input", total=None)
        yield lambda tally: bar.update(
            task, description=str(tally), completed=tally.done + tally.failed, total=tally.total
        )


@contextmanager
def _log_lines() -> Iterator[Callable[["RowCounts"], None]]:
    """Yields a callback that logs progress at intervals, for output that is not a terminal."""
    logged_at = time.monotonic()

    def show(tally: "RowCounts") -> None:
        nonlocal logged_at
        if time.monotonic() - logged_at >= _LOG_EVERY_SECONDS:
            logged_at = time.monotonic()
            log.info("%s", tally)

    yield show
