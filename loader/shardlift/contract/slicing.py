"""What the coordinator and the slicer say to each other.

Each connection to the slicer's socket carries lines of JSON: a job, any number of questions with
a number as the answer to each, and a reply. Hanging up cancels the job. What is large travels in
a folder that both can reach.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import PositiveInt

from shardlift.contract.layout import RUN_DIR
from shardlift.contract.model import CacheLayers, Degree, ModelSettings, mtp_name, shard_name
from shardlift.contract.record import Record
from shardlift.contract.regions import Region
from shardlift.contract.reports import UNSLICEABLE, Problem
from shardlift.errors import ShardliftError

POD_SOCKET = Path(RUN_DIR, "slicer.sock")
SLICER_CRASHED = "SlicerCrashed"
SLICER_OUT_OF_MEMORY = "SlicerOutOfMemory"

TENSORS_FILE = "tensors.jsonl"
"""The name, dtype and shape of each of the checkpoint's tensors. Its line is its number."""
FETCHED_FILE = "fetched"
"""The bytes of those that a slicer has asked for."""
PLAN, VALUES, ORIGINS = ".plan.json", ".values", ".origins.gz"
"""The endings of what the slicer leaves for each file of a rank. The values are the file's header
and the tensors that vLLM computed."""
FROM_VALUES = -1
CAST_DTYPES = ("F32", "F16", "BF16")
"""A move can turn any of these into another."""


class RankJob(Record):
    model_folder: Path
    """The config and tokenizer, without the weights."""
    folder: Path
    settings: ModelSettings
    degree: Degree
    stage: int
    rank: int

    @property
    def name(self) -> str:
        return shard_name(self.degree, self.stage, self.rank)

    @property
    def mtp_name(self) -> str:
        return mtp_name(self.degree, self.stage, self.rank)


class ConversionJob(Record):
    """Write a PyTorch pickle's tensors as safetensors."""

    pickle: Path
    output: Path

    @property
    def name(self) -> str:
        return self.output.name


Job = RankJob | ConversionJob


class Question(Record):
    """tensor: where in `FETCHED_FILE` is the tensor of this number?
    room: may this many more bytes be written?
    head: has the checkpoint an output head that is no copy of another of its tensors?
    """

    about: Literal["tensor", "room", "head"]
    number: int = 0


Ask = Callable[[Question], int]


class Pattern(NamedTuple):
    """The form of a strided copy. Strides are in bytes."""

    shape: tuple[PositiveInt, ...]
    source_strides: tuple[PositiveInt, ...]
    target_strides: tuple[PositiveInt, ...]
    source_dtype: str
    target_dtype: str

    @classmethod
    def of_bytes(cls, count: int) -> "Pattern":
        return cls((count,), (1,), (1,), "U8", "U8")


class FilePlan(Record):
    """How to make a file: moves that do not overlap, with zeros between them."""

    size: int
    patterns: tuple[Pattern, ...]
    moves: list[int]
    """Four numbers each: a tensor or `FROM_VALUES`, the first byte in that, the first byte in
    this file, and a pattern. A list of records would be ten times the size."""
    cuts: tuple[tuple[Region, ...] | None, ...]
    """Which regions of a tensor the file keeps. None where vLLM did more than copy."""
    cut_of: list[int]
    """For each of the checkpoint's tensors."""


class SlicedPart(Record):
    quantization: dict[str, str]
    state: dict[str, str] | None = None


class SlicedRank(SlicedPart):
    dtype: str
    vllm_version: str
    untied: bool
    """The checkpoint's head differs from its embeddings, whatever the config says."""
    cache: tuple[CacheLayers, ...] | None = None
    mtp: SlicedPart | None = None


class Reply(Record):
    question: Question | None = None
    """With one, the job goes on once it is answered."""
    sliced: SlicedRank | None = None
    problem: Problem | None = None
    transient: bool = False


def unsliceable(cause: str) -> ShardliftError:
    return ShardliftError(f"This model cannot be sliced: {cause}.", UNSLICEABLE)
