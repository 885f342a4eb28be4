"""Uses an artifact as a source, by merging its shards into the checkpoint that they came from."""

import json
import logging
import math
import re
import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from shardlift.artifact.header import TensorEntry
from shardlift.artifact.manifest import COMPRESSED_SUFFIX, MANIFEST_NAME, Manifest
from shardlift.contract.identity import is_qualified, qualified
from shardlift.contract.model import Degree
from shardlift.errors import ShardliftError
from shardlift.sources.assembly import AssemblyPlan, TensorPart, assemble_checkpoint
from shardlift.sources.checkpoint import CONFIG_FILE
from shardlift.sources.facts import stated_dtype, with_dtype
from shardlift.sources.identity import place_of
from shardlift.sources.origins import ORIGINS_FILE, Origins
from shardlift.sources.snapshot import SourceSnapshot, digest
from shardlift.sources.tensors import list_safetensors, name_some
from shardlift.sources.uri import HUB_SCHEME
from shardlift.transfer.artifacts import fetch_files, list_degrees, read_manifest
from shardlift.transfer.files import explained
from shardlift.transfer.folder import FolderLocation
from shardlift.transfer.location import Location

log = logging.getLogger(__name__)

NOT_INVERTIBLE = "NotInvertible"
_FIRST_SHARD = "rank-00000.safetensors"
_DEGREE_MANIFEST = re.compile(rf"tp\d+(-pp\d+)?/{MANIFEST_NAME}")


@dataclass(frozen=True)
class ArtifactSource:
    """A source that is itself an artifact, with at least one complete degree."""

    snapshot: SourceSnapshot
    location: Location
    manifests: tuple[Manifest, ...]
    """The complete degrees' manifests. The smallest comes first: it replicates the least data."""

    @property
    def identity(self) -> str:
        """The identity of the artifact, which stays the same while degrees come and go.

        If its origin is a folder that is known only by sizes and times, the checksums of the
        smallest degree count too.
        """
        first = self.manifests[0]
        origin, layout = first.source, first.settings.layout_args
        stamp = digest([origin.identity or origin.uri, first.dtype])
        # Only the hub's identities mean the same content on whichever machine they were recorded.
        if not (origin.identity and origin.uri.startswith(HUB_SCHEME)):
            distinction: list[object] = [place_of(self.snapshot), origin.uri, layout]
            if "://" not in origin.uri and not is_qualified(origin.identity or ""):
                distinction.append([first.file(path).checksums for path in first.weight_files])
            return qualified(stamp, distinction)
        return qualified(stamp, layout) if layout else stamp

    @property
    def weight_bytes(self) -> int:
        first = self.manifests[0]
        return sum(first.file(path).size for path in first.weight_files)

    @property
    def staging_bytes(self) -> int:
        """The disk space that merging needs."""
        return 2 * self.weight_bytes

    def merge(
        self,
        folder: Path,
        degree: Degree | None = None,
        on_bytes: Callable[[int], None] | None = None,
    ) -> None:
        """Merges one degree's shards into a Hugging Face checkpoint in `folder`.

        The config is written last, so that a partial checkpoint is never used.
        """
        manifest = read_manifest(self.location, degree) if degree else self.manifests[0]
        staging = folder / ".ranks"
        try:
            fetch_files(self.location, manifest, manifest.model_files, staging)
            origins = self._read_origins(manifest, staging / ORIGINS_FILE)
            if unused := origins.unused():
                log.warning("The shards leave out %s, which vLLM does not use", name_some(unused))
            fetch_files(self.location, manifest, manifest.weight_files, staging, on_bytes)
            with explained(folder):
                assemble_checkpoint(self._plan(origins, staging), folder)
                _state_dtype(staging / CONFIG_FILE, manifest.dtype)
                for path in sorted(manifest.model_files, key=lambda path: path == CONFIG_FILE):
                    if path != ORIGINS_FILE:
                        (folder / path).parent.mkdir(parents=True, exist_ok=True)
                        (staging / path).replace(folder / path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def _read_origins(self, manifest: Manifest, file: Path) -> Origins:
        if ORIGINS_FILE not in manifest.model_files:
            raise self._not_invertible(f"it has no {ORIGINS_FILE}")
        try:
            origins = Origins.read(file)
        except (OSError, EOFError, zlib.error, ValidationError):
            origins = Origins(())
        if {rank.file for rank in origins.ranks} != set(manifest.weight_files):
            raise self._not_invertible(f"this release cannot read its {ORIGINS_FILE}")
        kept = origins.elements_kept()
        if lost := [name for name, count in kept if count != math.prod(origins.shapes[name])]:
            raise self._not_invertible(f"vLLM transformed {name_some(lost)} while slicing")
        return origins

    def _plan(self, origins: Origins, ranks: Path) -> dict[str, AssemblyPlan]:
        parts: dict[str, dict[object, TensorPart]] = defaultdict(dict)
        dtypes: dict[str, str] = {}
        for rank in origins.ranks:
            file = ranks / rank.file
            tensors = _list_file(file)
            for copy in rank.copies:
                held = tensors.get(copy.target)
                if held is None or dtypes.setdefault(copy.source, held.dtype) != held.dtype:
                    raise self._not_invertible(
                        f"{rank.file} does not hold {copy.source} as recorded"
                    )
                end = held.offset + held.size
                part = TensorPart(file, held.offset, end, copy.target_region, copy.source_region)
                # Of a region that several ranks hold, one copy is enough.
                parts[copy.source].setdefault(part.place, part)
        return {
            name: AssemblyPlan(dtypes[name], shape, list(parts[name].values()))
            for name, shape in sorted(origins.shapes.items())
            if math.prod(shape)
        }

    def _not_invertible(self, cause: str) -> ShardliftError:
        return ShardliftError(
            f"The shards under {self.location.uri} cannot be put back together: {cause}. "
            "Use the original checkpoint as the source.",
            NOT_INVERTIBLE,
        )


def find_artifact_source(snapshot: SourceSnapshot) -> ArtifactSource | None:
    """Returns the artifact that a source holds, or None if it holds no published degree."""
    entries, location = snapshot.entries, snapshot.files
    first_shard = {_FIRST_SHARD, _FIRST_SHARD + COMPRESSED_SUFFIX}
    if MANIFEST_NAME in entries and not first_shard.isdisjoint(entries):
        raise ShardliftError(
            f"{snapshot.uri} is one degree of an artifact. Name the folder above it.",
            "InvalidSource",
        )
    if CONFIG_FILE in entries or not any(map(_DEGREE_MANIFEST.fullmatch, entries)):
        return None
    if not isinstance(location, Location):
        raise ShardliftError(
            f"{snapshot.uri} is an artifact on the hub. Copy it to a folder or a bucket first.",
            "InvalidSource",
        )
    whole, lost = [], []
    for degree in list_degrees(location):
        manifest, inside = read_manifest(location, degree), f"{degree.folder}/"
        sizes = {p.removeprefix(inside): e.size for p, e in entries.items() if p.startswith(inside)}
        if paths := manifest.lost_files(sizes):
            lost += [inside + path for path in paths]
        else:
            whole.append(manifest)
    if lost and not whole:
        raise ShardliftError(
            f"The artifact {snapshot.uri} is incomplete: {name_some(lost)} cannot be found at the "
            "size that the manifest lists. Copy it again, or preprocess the model again.",
            "DamagedArtifact",
        )
    return ArtifactSource(snapshot, location, tuple(whole)) if whole else None


def _list_file(path: Path) -> dict[str, TensorEntry]:
    def read(start: int, length: int) -> bytes:
        return FolderLocation(path.parent).read(path.name, start, length)

    return dict(list_safetensors(path.name, path.stat().st_size, read))


def _state_dtype(file: Path, dtype: str) -> None:
    config = json.loads(file.read_bytes())
    if stated_dtype(config) != dtype:
        file.write_text(json.dumps(with_dtype(config, dtype), indent=2))
