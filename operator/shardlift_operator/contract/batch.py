"""What a batch is asked to do, and what it reports. The operator imports this too."""

from typing import Literal

from shardlift.contract.record import Record

BATCH_COMMAND = ("python", "-m", "shardlift_operator.jobs.batch")
EMBED_API_KEY_VARIABLE = "EMBED_API_KEY"
DEFAULT_COLUMN = "prompt"
INDEX_MANIFEST = "index.json"
ALL_ROWS_FAILED = "AllRowsFailed"
"""The one failure that leaves a preview."""


class Retrieval(Record):
    index: str
    endpoint: str
    model: str
    top_k: int = 4


class BatchTask(Record):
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
    retrieval: Retrieval | None = None
    chunk_size: int = 800
    chunk_overlap: int = 150
    concurrency: int = 64
    ray_address: str | None = None
    wait_seconds: float = 900
    """How long a server may stay away before the run stops."""
    first_wait_seconds: float = 900
    """The same for the first contact, where a person wants a wrong URL reported at once."""
    run: str = ""
    """Runs with different names share no results."""


class Tally(Record):
    """Every row ends up in either `done` or `failed`."""

    done: int = 0
    failed: int = 0
    total: int = 0

    def __str__(self) -> str:
        return f"{self.done:,} done and {self.failed:,} failed of {self.total:,} rows"

    def plus(self, more: "Tally") -> "Tally":
        return Tally(done=self.done + more.done, failed=self.failed + more.failed, total=self.total)


class OutputFiles(Record):
    """What a run writes: names within one folder."""

    folder: str
    main: str
    preview: str
    state: str
    parts: str

    def uri(self, name: str) -> str:
        return f"{self.folder.rstrip('/')}/{name}"


def split_uri(uri: str) -> tuple[str, str]:
    """A file's folder and name."""
    folder, slash, name = uri.rpartition("/")
    if folder.endswith(":/"):
        return uri, ""
    return folder or slash or ".", name


def output_files(mode: str, output: str) -> OutputFiles:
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
