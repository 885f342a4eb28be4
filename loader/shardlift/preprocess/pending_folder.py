"""Writes a folder of an artifact safely, even if other runs write it too or this run is killed.

The files are written in this order:

    pending/claim.json          what is being made; written first, and only if absent
    pending/source-N.json       proof that a source file matched its hash, so it is read only once
    pending/NAME.upload.json    the journal of a file's upload, from which a later run resumes
    NAME.safetensors            completed once the source is verified; may end in .compressed
    pending/NAME.json           that file's receipt, with its checksums
    config.json, ...
    manifest.json               written once every file has a receipt; then pending/ is removed

Runs with the same claim write the same bytes, so they may overlap, share the files between them or
take over from each other. A run with another claim is refused. Whether the folder is
compressed is settled by the run that claims it. A folder that is made again keeps its form, since
running pods still ask for the files of the old manifest.
"""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from shardlift.artifact.manifest import COMPRESSED_SUFFIX, MANIFEST_NAME, FileEntry, FileList
from shardlift.contract.identity import stamp_of
from shardlift.contract.model import ModelSettings, Source
from shardlift.contract.record import Record
from shardlift.errors import ShardliftError
from shardlift.preprocess.output import Journal, Output, OutputUpload
from shardlift.preprocess.staged_model import StagedModel
from shardlift.preprocess.upload_parts import stream_parts
from shardlift.sources.chunk_reader import ChunkReader
from shardlift.sources.weight_files import Proof
from shardlift.transfer.artifacts import describe_file, verify_files
from shardlift.transfer.location import Location
from shardlift.transfer.progress import show_progress
from shardlift.transfer.uploads import UNEQUAL_PARTS

_PENDING = "pending/"
_CLAIM = f"{_PENDING}claim.json"
_JOURNAL = ".upload.json"
_WEIGHTS = ".safetensors"
_SAVE_EVERY_SECONDS = 5.0
_ENDED_BY_ANOTHER_RUN = ("NoSuchUpload", "MissingPart", "NotFound")
_ATTEMPTS = 3

log = logging.getLogger(__name__)


class FolderClaim(Record):
    """What a pending folder is being made from: the source, the settings and the vLLM version."""

    format_version: int = 2
    identity: str | None
    settings: ModelSettings
    vllm_version: str
    """Empty for a copy, which is made without vLLM."""
    compressed: bool = False
    """Whether the weights are stored compressed. Since version 2."""


class Receipt(Record):
    """The record that an output file is complete, and under which claim it was made."""

    claim: FolderClaim
    file: FileEntry


Note = TypeVar("Note", bound=Record)


class PendingFolder:
    """The folder of a degree or of a copy, from its claim until its manifest is published."""

    def __init__(
        self,
        artifact: Location,
        name: str,
        source: Source,
        settings: ModelSettings,
        identity: str | None,
        *,
        compress: bool,
    ) -> None:
        """`source` goes into the manifest, and `identity` into the claim."""
        self.folder = artifact.child(name)
        self._artifact, self._source, self._settings = artifact, source, settings
        self._identity, self._compress = identity, compress
        self._required_form: bool | None = None
        """Whether to compress, if the damaged manifest or the store has settled that."""
        self._saved: dict[str, Record] = {}

    def is_published(self) -> bool:
        return self.folder.stat(MANIFEST_NAME) is not None

    def keep_if_whole(self, manifest: FileList | None, *, verify: bool) -> bool:
        """Returns whether the published folder is intact, and deletes its manifest if it is not.

        Files are checked by their sizes, and with `verify` by their checksums too. A folder without
        a manifest is made again.
        """
        sizes = {entry.path: entry.size for entry in self.folder.list()}
        lost = manifest.lost_files(sizes) if manifest else [MANIFEST_NAME]
        damage = f"{self.folder.uri}/{lost[0]} is missing or damaged." if lost else None
        if manifest and verify and not damage:
            try:
                verify_files(self._artifact, manifest, [entry.path for entry in manifest.files])
            except ShardliftError as error:
                if error.reason != "DamagedArtifact":
                    raise
                damage = str(error)
        if damage:
            log.info("%s It is made again.", damage)
            if manifest:
                self._required_form = any(entry.stored_sizes for entry in manifest.files)
            self.folder.delete(MANIFEST_NAME)
        else:
            log.info("%s is already there", self.folder.uri)
        self.tidy()  # receipts that are left over would make damaged files count as finished
        return not damage

    def finished(self, paths: Iterable[str]) -> dict[str, FileEntry]:
        """Returns those of the files that have a valid receipt.

        It raises an error if a run with another claim is making the folder.
        """
        if claim := self._standing_claim():
            self._check_claim(claim, claim.vllm_version)
        sizes = {entry.path: entry.size for entry in self.folder.list()} if claim else {}
        found = {p: self._read(_receipt(p), Receipt) for p in paths if _receipt(p) in sizes}
        return {
            path: receipt.file
            for path, receipt in found.items()
            if receipt
            and receipt.claim == claim
            and sizes.get(receipt.file.stored_path) == receipt.file.stored_size
        }

    def claim(self, vllm_version: str) -> FolderClaim:
        """Claims the folder, or joins an equal claim, and returns the claim that stands.

        It raises an error if another run is making something else there.
        """
        ours = FolderClaim(
            identity=self._identity,
            settings=self._settings,
            vllm_version=vllm_version,
            compressed=self._should_compress(),
        )
        self._standing_claim()
        self._write_once(_CLAIM, ours.model_dump_json().encode())
        claim = self._read(_CLAIM, FolderClaim) or ours
        self._check_claim(claim, vllm_version)
        return claim

    def add_outputs(
        self, vllm_version: str, outputs: Sequence[Output], staged: StagedModel
    ) -> None:
        """Claims the folder and uploads the outputs.

        Afterwards each has a receipt, or the folder is published.
        """
        for attempts_left in reversed(range(_ATTEMPTS)):
            claim = self.claim(vllm_version)
            finished = self.finished(output.path for output in outputs)
            if self.is_published():  # checked after claiming, since publishing removes the claim
                return
            left = [_as_claimed(each, claim) for each in outputs if each.path not in finished]
            try:
                self._make(claim, left, staged)
                return
            except ShardliftError as error:
                if error.reason not in (*_ENDED_BY_ANOTHER_RUN, UNEQUAL_PARTS) or not attempts_left:
                    raise
                if error.reason == UNEQUAL_PARTS:
                    self._start_over_plain()

    def upload_all(self, files: Mapping[str, Path]) -> list[FileEntry]:
        for path, file in files.items():
            self.folder.upload(file, path)
        return [describe_file(file, path) for path, file in files.items()]

    def add_manifest(self, manifest: FileList) -> None:
        self._write_once(MANIFEST_NAME, manifest.to_bytes())

    def tidy(self) -> None:
        """Aborts unfinished uploads and deletes pending/.

        The claim is deleted last, so that no receipt outlives it.
        """
        for entry in sorted(self.folder.list(_PENDING), key=lambda entry: entry.path == _CLAIM):
            if entry.path.endswith(_JOURNAL) and (journal := self._recall(entry.path, Journal)):
                path = entry.path.removeprefix(_PENDING).removesuffix(_JOURNAL)
                if upload := self.folder.resume_upload(path, journal.upload):
                    upload.abort()
            self.folder.delete(entry.path)
        self._saved.clear()

    def _should_compress(self) -> bool:
        """Returns the form of the weights that the folder has, or else the requested form."""
        if self._required_form is not None:
            return self._required_form
        suffixes = {Path(entry.path).suffix for entry in self.folder.list()}
        return COMPRESSED_SUFFIX in suffixes or (self._compress and _WEIGHTS not in suffixes)

    def _start_over_plain(self) -> None:
        """Discards the compressed uploads, after the store has refused parts of unequal size."""
        log.info("%s takes only parts of equal size, so it is written plain", self.folder.uri)
        self._required_form = False
        self.tidy()
        for entry in self.folder.list():
            if entry.path.endswith(COMPRESSED_SUFFIX):
                self.folder.delete(entry.path)

    def _make(self, claim: FolderClaim, outputs: Sequence[Output], staged: StagedModel) -> None:
        reader, notes = staged.reader, {entry.path for entry in self.folder.list(_PENDING)}
        for number, file in enumerate(reader.files):
            if _proof(number) in notes and (proof := self._recall(_proof(number), Proof)):
                file.accept(proof)
        uploads = []
        for output in outputs:
            path = _journal(output.stored_path)
            journal = self._recall(path, Journal) if path in notes else None
            uploads.append(OutputUpload(self.folder, output, journal))
            # Save the journal at once, or a kill would leave an upload that nobody knows of.
            self._save(reader, uploads[-1:])
        try:
            self._stream(reader, uploads)
        except BaseException:
            with contextlib.suppress(ShardliftError):  # the original error matters more
                self._save(reader, uploads)
            raise
        self._save(reader, uploads)
        staged.check_unchanged()
        for upload in uploads:
            receipt = Receipt(claim=claim, file=upload.complete())
            self.folder.write(_receipt(receipt.file.path), receipt.model_dump_json().encode())

    def _stream(self, reader: ChunkReader, uploads: Sequence[OutputUpload]) -> None:
        spans = (each.output.bytes_of(part) for each in uploads for part in each.missing)
        total, saved_at = sum(end - start for start, end in spans), time.monotonic()
        with show_progress(f"Writing {self.folder.uri}", total) as advance:

            def on_part(size: int) -> None:
                nonlocal saved_at
                advance(size)
                if time.monotonic() - saved_at >= _SAVE_EVERY_SECONDS:
                    self._save(reader, uploads)
                    saved_at = time.monotonic()

            stream_parts(reader, uploads, on_part)

    def _save(self, reader: ChunkReader, uploads: Sequence[OutputUpload]) -> None:
        """Stores the proofs and the journals that have changed, so that a later run can resume."""
        proven = frozenset(number for number, file in enumerate(reader.files) if file.is_proven)
        notes: dict[str, Record | None] = {
            _proof(n): reader.files[n].proof() for n in proven if _proof(n) not in self._saved
        }
        notes |= {_journal(each.output.stored_path): each.journal(proven) for each in uploads}
        for path, note in notes.items():
            if note and note != self._saved.get(path):
                self.folder.write(path, note.model_dump_json().encode())
                self._saved[path] = note

    def _recall(self, path: str, kind: type[Note]) -> Note | None:
        """Reads a proof or a journal. These only save work, so an invalid one counts as absent."""
        try:
            return self._read(path, kind)
        except ShardliftError as error:
            if error.reason != "ArtifactInUse":
                raise
            return None

    def _standing_claim(self) -> FolderClaim | None:
        """Returns the folder's existing claim, if it has one.

        A claim may know its source only by the files' sizes and times, which another source can
        share. Its work is then discarded. See `shardlift.contract.identity`.
        """
        claim, stamp = self._read(_CLAIM, FolderClaim), stamp_of(self._source.identity or "")
        if claim and claim.identity == stamp != self._identity:
            log.info("%s may have been begun from another source. It starts over.", self.folder.uri)
            self.tidy()
            return None
        return claim

    def _check_claim(self, claim: FolderClaim, vllm_version: str) -> None:
        ours = (self._identity, self._settings, vllm_version)
        if (claim.identity, claim.settings, claim.vllm_version) != ours:
            raise self._occupied()

    def _occupied(self) -> ShardliftError:
        return ShardliftError(
            f"{self.folder.uri} is being made from another source, other settings or another "
            "vLLM. If that run is over, delete the folder; otherwise choose another artifact.",
            "ArtifactInUse",
        )

    def _write_once(self, path: str, data: bytes) -> None:
        try:
            self.folder.write(path, data, only_if_absent=True)
        except ShardliftError as error:
            if error.reason != "AlreadyExists":
                raise

    def _read(self, path: str, kind: type[Note]) -> Note | None:
        try:
            return kind.model_validate_json(self.folder.read(path))
        except ValidationError:
            raise self._occupied() from None
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise
            return None


def _as_claimed(output: Output, claim: FolderClaim) -> Output:
    is_weights = output.path.endswith(_WEIGHTS)
    return dataclasses.replace(output, compressed=claim.compressed and is_weights)


def _proof(number: int) -> str:
    return f"{_PENDING}source-{number:05d}.json"


def _journal(file: str) -> str:
    return _PENDING + file + _JOURNAL


def _receipt(file: str) -> str:
    return _PENDING + Path(file).with_suffix(".json").name
