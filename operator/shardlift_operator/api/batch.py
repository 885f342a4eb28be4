"""The ModelBatch kind, with its spec and status."""

from typing import Annotated, Literal

from pydantic import Field

from shardlift.contract.store_variables import BUCKET_SCHEMES
from shardlift_operator.api.base import Column, Resource, Rule, Schema, Spec, Status, Timestamp
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import EnvVar, NameRef, Resources
from shardlift_operator.api.sources import Uri, optional_uri_rules, uri_rules


class Retrieval(Schema):
    index: Uri
    """The index to search, as `store://path`. It is the output of a ModelBatch in mode Index."""
    model_ref: NameRef
    """The ModelDeployment of the embedding model with which the index was built."""
    top_k: int = Field(default=4, ge=1, le=100)
    """The maximum number of document chunks in one prompt. Fewer are used if more would exceed the
    model's context length.
    """

    rules = uri_rules("index", ("store",))


class Chunking(Schema):
    size: int = Field(default=800, ge=50, le=100_000)
    """The maximum number of characters in a chunk. The embedding model ignores text beyond its
    context length.
    """
    overlap: int = Field(default=150, ge=0, le=50_000)
    """The maximum number of characters that a chunk shares with the previous one."""

    rules = (
        Rule(
            "self.overlap * 2 <= self.size",
            lambda chunking: chunking.overlap * 2 <= chunking.size,
            "overlap must be at most half of size",
        ),
    )


class ModelBatchSpec(Spec):
    model_ref: NameRef
    """The ModelDeployment that answers the prompts or, in mode Index, embeds the documents."""
    mode: Literal["Generate", "Index"] = "Generate"
    """Generate answers each row of a file. Index builds a search index from a folder of documents,
    for use in `retrieval`.
    """
    input: Uri
    """The file of prompts (.txt, .jsonl, .csv, .tsv or .parquet) or, in mode Index, the folder of
    documents. Write it as `store://path`, `s3://bucket/path`, `gs://bucket/path`,
    `az://container/path` or `pvc://claim/path`.
    """
    secret_ref: NameRef | None = None
    """A Secret with credentials for the input's bucket, if the store's credentials cannot read it.
    """
    output: Uri | None = None
    """Where the results are written, as `store://path`. Each run replaces a .jsonl file or an
    index. Any other path is a folder that gets one file for each run. By default
    `store://batches/NAME`.
    """
    column: Annotated[str, Field(min_length=1, max_length=256)] = "prompt"
    """The input's column or JSON field that holds the prompts."""
    template: Annotated[str, Field(max_length=16384)] | None = None
    """A template from which each prompt is built. `{prompt}` is replaced by the row's prompt,
    `{NAME}` by its column NAME and, with `retrieval`, `{context}` by the retrieved chunks.
    """
    answer_schema: Annotated[str, Field(max_length=16384)] | None = None
    """A JSON Schema, written as a JSON string, that each answer must match."""
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    """The maximum number of tokens in an answer. By default the server's limit, or 256 with
    `retrieval`.
    """
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    """The sampling temperature. By default the server's."""
    retrieval: Retrieval | None = None
    """Retrieval-augmented generation: adds the most similar chunks of an index to each prompt."""
    chunking: Chunking = Chunking()
    """How documents are split into chunks in mode Index."""
    concurrency: int = Field(default=64, ge=1, le=4096)
    """The maximum number of requests in flight, summed over all replicas."""
    ray_address: Annotated[str, Field(max_length=512, pattern=r"^ray://[^\s@]+$")] | None = None
    """The address of a Ray cluster whose workers send the requests, as `ray://host:10001`. By
    default the Job sends them itself, and uses no Ray.
    """
    schedule: Annotated[str, Field(max_length=128)] | None = None
    """A cron expression in UTC. The batch runs at once, and then again at these times."""
    env: list[EnvVar] = Field(default_factory=list, max_length=32)
    """Environment variables for the batch's container, such as RAY_AUTH_TOKEN."""
    resources: Resources | None = None
    """The resource requests and limits of the batch's container."""
    pod: PodOptions = PodOptions()
    """Options for the Job's pod."""

    rules = (
        *uri_rules("input", ("store", "s3", "gs", "az", "pvc")),
        *optional_uri_rules("output", ("store",)),
        Rule(
            "self.mode == 'Generate' || !(has(self.retrieval) || has(self.template)"
            " || has(self.answerSchema))",
            lambda spec: (
                spec.mode == "Generate"
                or (spec.retrieval, spec.template, spec.answer_schema) == (None, None, None)
            ),
            "retrieval, template and answerSchema belong to mode Generate",
        ),
        Rule(
            "!has(self.secretRef) || self.input.matches('^(s3|gs|az)://')",
            lambda spec: spec.secret_ref is None or spec.input.startswith(BUCKET_SCHEMES),
            "secretRef is for an s3://, gs:// or az:// input: remove it",
        ),
    )


class Rows(Schema):
    done: int = 0
    """The number of rows that have been answered or, in mode Index, of chunks that have been
    embedded.
    """
    failed: int = 0
    """The number of rows that got an error instead of an answer."""
    total: int = 0
    """The number of rows in the input."""


class Run(Schema):
    name: str
    """The run's name. If the output is a folder, the run's file is named after it."""
    inputs: str
    """A digest of the spec with which the run was started."""
    finished: bool = False
    """Whether the run's output is complete."""


class ModelBatchStatus(Status):
    run: Run | None = None
    """The latest run."""
    rows: Rows | None = None
    """The progress of the latest run."""
    output: str | None = None
    """The location of the answers or the index of the last finished run."""
    preview: str | None = None
    """The location of the HTML preview of the last finished run, or of a later run in which every
    row failed.
    """
    next_schedule_time: Timestamp | None = None
    """When the next run is due."""


class ModelBatch(Resource):
    """Answers a file of prompts, or indexes a folder of documents, through a ModelDeployment."""

    plural = "modelbatches"
    short_name = "slb"
    columns = (
        Column("Mode", ".spec.mode"),
        Column("Phase", ".status.phase"),
        Column("Done", ".status.rows.done", "integer"),
        Column("Failed", ".status.rows.failed", "integer"),
        Column("Total", ".status.rows.total", "integer"),
        Column("Schedule", ".spec.schedule", wide=True),
        Column("Output", ".status.output", wide=True),
    )

    kind: Literal["ModelBatch"] = "ModelBatch"
    spec: ModelBatchSpec
    """The batch's input, model and output."""
    status: ModelBatchStatus = ModelBatchStatus()
    """The progress and results of the latest run."""
