"""Manifests, which list the files and checksums of a degree's shards or of a checkpoint's copy."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Annotated, ClassVar, Self, TypeVar

from pydantic import AfterValidator, Field, PositiveInt, ValidationError, model_validator

from shardlift.artifact.paths import is_contained
from shardlift.contract.model import (
    COPY_FOLDER,
    CacheLayers,
    Degree,
    ModelSettings,
    Source,
    mtp_name,
    shard_name,
)
from shardlift.contract.record import Record
from shardlift.errors import ShardliftError

MANIFEST_NAME = "manifest.json"
CHUNK_SIZE = 4 << 20
MAX_MANIFEST_BYTES = 32 << 20
COMPRESSED_SUFFIX = ".compressed"


def header_name(weight_file: str) -> str:
    """Returns the name of the small file in which a copy also stores a weight file's header."""
    return f"{weight_file}.header"


def _contained(path: str) -> str:
    if not is_contained(path) or path == MANIFEST_NAME:
        raise ValueError(f"{path[:200]!r} is not a file name inside the artifact")
    return path


class FileEntry(Record):
    """One file of a manifest. Its path, size and checksums are those of the plain file."""

    path: Annotated[str, AfterValidator(_contained)]
    size: int = Field(ge=0)
    checksums: tuple[Annotated[str, Field(pattern="^[0-9a-f]{16}$")], ...] = Field(fail_fast=True)
    """The XXH3-64 of each chunk, in hexadecimal."""
    stored_sizes: tuple[PositiveInt, ...] | None = Field(default=None, fail_fast=True)
    """For a file that is stored compressed, each chunk's size in the store. A chunk that has its
    plain size there is stored plain.
    """

    @property
    def stored_path(self) -> str:
        return self.path + COMPRESSED_SUFFIX if self.stored_sizes else self.path

    @property
    def stored_size(self) -> int:
        return sum(self.stored_sizes) if self.stored_sizes else self.size


class ShardPart(Record):
    """The file that holds one model's tensors for one rank: the main model's or its MTP layers'."""

    path: str
    quantization: dict[str, str] = {}  # noqa: RUF012
    """Each layer's quantization method."""
    state: dict[str, str] | None = None
    """The attributes of the model that loading the checkpoint changed, as Python literals. None if
    the slicer did not record them.
    """


class Shard(ShardPart):
    """One rank's file for the main model, with its position and its optional MTP file."""

    stage: int = 0
    rank: int
    mtp: ShardPart | None = None
    """The checkpoint's multi-token-prediction layers, which vLLM builds as a model of their own."""
    cache: tuple[CacheLayers, ...] | None = None
    """What the rank's layers keep in the KV cache. None if the slicer did not record it."""

    @property
    def parts(self) -> tuple[ShardPart, ...]:
        return (self, self.mtp) if self.mtp else (self,)


class FileList(Record):
    """The base of both kinds of manifest: a folder's files, and what they were made from."""

    newest_version: ClassVar[int]
    compressed_version: ClassVar[int]
    """The first format version that has compressed files."""
    format_version: int = 1
    source: Source
    settings: ModelSettings = ModelSettings()
    chunk_size: int = Field(default=CHUNK_SIZE, ge=4 << 10, le=64 << 20)
    files: tuple[FileEntry, ...] = Field(fail_fast=True)
    """Every file of the folder, except the manifest itself."""

    @property
    def folder(self) -> str:
        """The folder inside the artifact that this manifest describes."""
        raise NotImplementedError

    @property
    def weight_files(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def model_files(self) -> tuple[str, ...]:
        """The paths of the files that are not weights: the config, the tokenizer and the like."""
        weights = set(self.weight_files)
        return tuple(entry.path for entry in self.files if entry.path not in weights)

    def file(self, path: str) -> FileEntry:
        for entry in self.files:
            if entry.path == path:
                return entry
        raise ShardliftError(
            f"the manifest of {self.folder} lists no {path}. Preprocess the model again.",
            "NotFound",
        )

    @classmethod
    def version_for(cls, files: Iterable[FileEntry]) -> int:
        """Returns the oldest format version that can list `files`.

        Earlier releases can therefore still read an artifact that is not compressed.
        """
        return cls.compressed_version - (not any(entry.stored_sizes for entry in files))

    def lost_files(self, sizes: Mapping[str, int]) -> list[str]:
        """Returns the stored files that a listing of the folder lacks, or has at another size."""
        return [e.stored_path for e in self.files if sizes.get(e.stored_path) != e.stored_size]

    def to_bytes(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode() + b"\n"

    @model_validator(mode="after")
    def _check_files(self) -> Self:
        paths = {entry.path for entry in self.files}
        if min(len(paths), len({entry.stored_path for entry in self.files})) < len(self.files):
            raise ValueError("a file is listed twice")
        for entry in self.files:
            if len(entry.checksums) != -(-entry.size // self.chunk_size):
                raise ValueError(f"{entry.path} does not have one checksum for each chunk")
            if entry.stored_sizes and not _fits_its_chunks(entry, self.chunk_size):
                raise ValueError(f"the stored sizes of {entry.path} do not fit its chunks")
            if any(str(folder) in paths for folder in PurePosixPath(entry.path).parents):
                raise ValueError(f"{entry.path} lies inside another file")
        return self


def _fits_its_chunks(entry: FileEntry, chunk_size: int) -> bool:
    """Returns whether each chunk has a stored size, and none exceeds its plain size."""
    stored, starts = entry.stored_sizes or (), range(0, entry.size, chunk_size)
    return len(stored) == len(starts) and all(
        size <= min(chunk_size, entry.size - start)
        for size, start in zip(stored, starts, strict=True)
    )


class CopyManifest(FileList):
    """The manifest of an unsliced copy of a checkpoint, which vLLM's own weight loading reads."""

    newest_version = compressed_version = 2
    weights: tuple[str, ...] = Field(min_length=1, fail_fast=True)
    """The safetensors files, in the order in which they are read."""
    ignored: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """For each file, the tensors to skip, since the checkpoint's index takes them from another."""

    @property
    def folder(self) -> str:
        return COPY_FOLDER

    @property
    def weight_files(self) -> tuple[str, ...]:
        return self.weights

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        needed = {*self.weights, *map(header_name, self.weights)}
        if len(needed & {entry.path for entry in self.files}) < 2 * len(self.weights):
            raise ValueError("a weight file is named twice, or it or its header is not listed")
        return self


class Manifest(FileList):
    """The manifest of one degree's shards."""

    newest_version = compressed_version = 3
    degree: Degree
    dtype: str
    vllm_version: str
    shards: tuple[Shard, ...] = Field(fail_fast=True)

    @model_validator(mode="after")
    def _check_shards(self) -> Self:
        degree, paths = self.degree, {entry.path for entry in self.files}
        for shard in self.shards:
            if not (0 <= shard.rank < degree.tensor and 0 <= shard.stage < degree.pipeline):
                raise ValueError(f"{degree.folder} has no rank {shard.rank} in stage {shard.stage}")
            expected = shard_name(degree, shard.stage, shard.rank)
            if shard.path != expected or expected not in paths:
                raise ValueError(f"rank {shard.rank} of stage {shard.stage} lacks {expected}")
            expected = mtp_name(degree, shard.stage, shard.rank)
            if shard.mtp and (shard.mtp.path != expected or expected not in paths):
                raise ValueError(f"rank {shard.rank} of stage {shard.stage} lacks {expected}")
        distinct = len({shard.path for shard in self.shards})
        if not 0 < distinct == len(self.shards) == degree.tensor * degree.pipeline:
            raise ValueError(f"it does not list each shard of {degree.folder} once")
        return self

    @property
    def folder(self) -> str:
        return self.degree.folder

    @property
    def weight_files(self) -> tuple[str, ...]:
        return tuple(part.path for shard in self.shards for part in shard.parts)

    def shard(self, stage: int, rank: int) -> Shard:
        for shard in self.shards:
            if (shard.stage, shard.rank) == (stage, rank):
                return shard
        raise ShardliftError(
            f"{self.degree.folder} has no rank {rank} in stage {stage}. Choose a rank from 0 to "
            f"{self.degree.tensor - 1} and a stage from 0 to {self.degree.pipeline - 1}.",
            "NoSuchRank",
        )


Kind = TypeVar("Kind", bound=FileList)


def parse_manifest(data: bytes, file: str = MANIFEST_NAME) -> Manifest:
    """Reads a degree's manifest from untrusted bytes. `file` names the manifest in errors."""
    return _parse(Manifest, data, file)


def parse_copy_manifest(data: bytes, file: str = MANIFEST_NAME) -> CopyManifest:
    return _parse(CopyManifest, data, file)


def _parse(kind: type[Kind], data: bytes, file: str) -> Kind:
    if len(data) > MAX_MANIFEST_BYTES:
        raise _invalid(file, f"it is larger than the limit of {MAX_MANIFEST_BYTES >> 20} MiB")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        raise _invalid(file, "it is not JSON") from None
    version = fields.get("formatVersion") if isinstance(fields, dict) else None
    if type(version) is not int or version < 1:
        raise _invalid(file, "it has no formatVersion")
    if version > kind.newest_version:
        raise ShardliftError(
            f"{file} has format version {str(version)[:20]}, and this Shardlift reads up to "
            f"{kind.newest_version}. Upgrade Shardlift, or preprocess the model again with this "
            "one.",
            "UnsupportedFormat",
        )
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200]
        cause = first["msg"].removeprefix("Value error, ")[:400]
        raise _invalid(file, f"{place}: {cause}" if place else cause) from None


def _invalid(file: str, cause: str) -> ShardliftError:
    return ShardliftError(
        f"{file} is not a valid manifest: {cause}. Delete it and preprocess the model again.",
        "InvalidManifest",
    )
