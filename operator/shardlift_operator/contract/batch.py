"""The task that the operator gives a batch Job, the Job's progress, and its output files."""

from typing import Literal

from shardlift.contract.record import Record

BATCH_COMMAND = ("python", "-m", "shardlift_operator.jobs.batch")
EMBED_API_KEY_VARIABLE = "EMBED_API_KEY"
DEFAULT_COLUMN = "prompt"
INDEX_MANIFEST = "index.json"
ALL_ROWS_FAILED = "AllRowsFailed"
"""The reason for a run in which every row failed. No other failed run leaves a preview."""


class RetrievalSettings(Record):
    """The index that a batch searches, and the embedding server that embeds its queries."""

    index: str
    endpoint: str
    model: str
    top_k: int = 4


class BatchTask(Record):
    """The settings of one run of a batch, from a ModelBatch's spec or from `shardlift batch`."""

    mode: Literal["Generate", "Index"] = "Generate"
    input: str
    output: str
    endpoint: str
    model: str
    column: str = DEFAULT_COLUMN
    template: str | None = None
    answer_schema: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    retrieval: RetrievalSettings | None = None
    chunk_size: int = 800
    chunk_overlap: int = 150
    concurrency: int = 64
    ray_address: str | None = None
    wait_seconds: float = 900
    """How long a server may be unavailable before the run stops."""
    first_wait_seconds: float = 900
    """The same timeout for the first contact with a server.

    The command line shortens it, so that a wrong URL is reported at once.
    """
    run: str = ""
    """The run's name. Runs with different names share no results."""


class RowCounts(Record):
    """The row counts of a run. Every row is eventually counted in either `done` or `failed`."""

    done: int = 0
    failed: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.done:,} done and {self.failed:,} failed of {self.total:,} rows"

    def plus(self, more: "RowCounts") -> "RowCounts":
        """Returns these counts with the `done` and `failed` of `more` added. `total` is kept."""
        return RowCounts(
            done=self.done + more.done, failed=self.failed + more.failed, total=self.total
        )


class OutputFiles(Record):
    """The files that a run writes. The other fields are names within `folder`."""

    folder: str
    main: str
    """The file of answers, or the manifest of an index."""
    preview: str
    state: str
    """The file that records the run's state."""
    parts: str
    """The folder of partial results, from which an interrupted run resumes."""

    def uri(self, name: str) -> str:
        return f"{self.folder.rstrip('/')}/{name}"


def split_uri(uri: str) -> tuple[str, str]:
    """Splits a file's URI or path into its folder and its name."""
    folder, slash, name = uri.rpartition("/")
    if folder.endswith(":/"):
        return uri, ""
    return folder or slash or ".", name


def output_files(mode: str, output: str) -> OutputFiles:
    """Returns the files that a run in this mode writes for this `output`."""
    if mode == "Index":
        return OutputFiles(
            folder=output,
            main=INDEX_MANIFEST,
            preview="preview.html",
            state="run.json",
            parts="parts",
        )
    folder, name = split_uri(output)
    name = name or "answers.jsonl"
    stem = name.removesuffix(".jsonl")
    return OutputFiles(
        folder=folder,
        main=name,
        preview=f"{stem}.html",
        state=f"{stem}.run.json",
        parts=f"{stem}.parts",
    )
