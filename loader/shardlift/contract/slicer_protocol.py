"""The protocol between the preprocess Job's main container (the coordinator) and the slicer.

Each connection to the slicer's socket carries lines of JSON. The coordinator sends a job. The
slicer asks any number of questions, each of which is answered with a number, and then sends its
result. Closing the connection cancels the job. Large data goes through a folder that both can
reach.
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
"""The file that lists the name, dtype and shape of each of the checkpoint's tensors, one per line.
A tensor's number is the index of its line.
"""
FETCHED_FILE = "fetched"
"""The file that holds the bytes of the tensors that the slicer has asked for."""
PLAN, VALUES, ORIGINS = ".plan.json", ".values", ".origins.gz"
"""The endings of what the slicer leaves for each file of a rank. The values are the file's header
and the tensors that vLLM computed."""
FROM_VALUES = -1
"""In a move, stands in place of a tensor's number for the file that ends in VALUES."""
CAST_DTYPES = ("F32", "F16", "BF16")
"""The dtypes between which a move can cast."""


class RankJob(Record):
    """Asks the slicer to plan the files of one rank."""

    model_folder: Path
    """The folder with the config and tokenizer, without the weights."""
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
    """Asks the slicer to write a PyTorch pickle's tensors as safetensors."""

    pickle: Path
    output: Path

    @property
    def name(self) -> str:
        return self.output.name


Job = RankJob | ConversionJob


class Question(Record):
    """A question from the slicer to the coordinator. `about` says what is asked.

    - tensor: at which offset in `FETCHED_FILE` is the tensor with this `number`?
    - room: may `number` more bytes be written to the scratch volume?
    - head: does the checkpoint have an output head that is not a copy of another of its tensors?
    """

    about: Literal["tensor", "room", "head"]
    number: int = 0


Ask = Callable[[Question], int]


class Pattern(NamedTuple):
    """The shape, strides and dtypes of a move, which is a strided copy. Strides are in bytes."""

    shape: tuple[PositiveInt, ...]
    source_strides: tuple[PositiveInt, ...]
    target_strides: tuple[PositiveInt, ...]
    source_dtype: str
    target_dtype: str

    @classmethod
    def of_bytes(cls, count: int) -> "Pattern":
        return cls((count,), (1,), (1,), "U8", "U8")


class FilePlan(Record):
    """The plan for making a rank's file: moves that do not overlap, with zeros between them."""

    size: int
    patterns: tuple[Pattern, ...]
    moves: list[int]
    """Four numbers for each move: the source tensor or `FROM_VALUES`, the first byte in that
    source, the first byte in this file, and an index into `patterns`. A list of records would be
    ten times the size.
    """
    cuts: tuple[tuple[Region, ...] | None, ...]
    """The distinct ways in which tensors are cut. Each is the regions of a tensor that the file
    keeps, or None where vLLM did more than copy.
    """
    cut_of: list[int]
    """For each of the checkpoint's tensors, an index into `cuts`."""


class SlicedPart(Record):
    """What the slicer found out about one model of a rank, for the manifest's `ShardPart`."""

    quantization: dict[str, str]
    state: dict[str, str] | None = None


class SlicedRank(SlicedPart):
    """The result of a `RankJob`."""

    dtype: str
    vllm_version: str
    untied: bool
    """Whether the checkpoint's head differs from its embeddings, although the config ties them."""
    cache: tuple[CacheLayers, ...] | None = None
    mtp: SlicedPart | None = None


class SlicerReply(Record):
    """One line from the slicer: a question, or the result or failure of the job."""

    question: Question | None = None
    """If this is set, the job continues once the question is answered."""
    sliced: SlicedRank | None = None
    problem: Problem | None = None
    transient: bool = False


def unsliceable(cause: str) -> ShardliftError:
    return ShardliftError(f"This model cannot be sliced: {cause}.", UNSLICEABLE)
