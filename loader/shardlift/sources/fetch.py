"""Downloads a source to the local disk, in a form that vLLM can load."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path

from shardlift.contract.identity import satisfies
from shardlift.contract.model import Source
from shardlift.errors import ShardliftError
from shardlift.sources.artifact_source import ArtifactSource, find_artifact_source
from shardlift.sources.assembly import assemble_checkpoint
from shardlift.sources.checkpoint import (
    ADAPTER_CONFIG_FILE,
    CONFIG_FILE,
    Checkpoint,
    find_adapter,
    find_checkpoint,
)
from shardlift.sources.distributed import plan_assembly
from shardlift.sources.inspection import check_pinned
from shardlift.sources.snapshot import SourceSnapshot, take_snapshot
from shardlift.sources.tensors import create_safetensors, list_safetensors
from shardlift.transfer.files import atomic_file, explained

FILES_AT_ONCE = 4
_COPY_BYTES = 16 << 20


def fetch_checkpoint(source: Source, folder: Path) -> Path:
    """Fetches a model or a LoRA adapter to a subfolder of `folder`, and returns that subfolder.

    The subfolder holds only the checkpoint's own files. A second call resumes an interrupted one.
    """
    snapshot = take_snapshot(source)
    found: Checkpoint | ArtifactSource
    if _is_adapter(snapshot, source):
        found = find_adapter(snapshot)
    else:
        found = find_artifact_source(snapshot) or find_checkpoint(snapshot)
    check_pinned(source, found)
    target = folder.absolute() / found.identity[:16]
    if isinstance(found, ArtifactSource):
        found.merge(target)
    elif found.weights.chunked:
        fetch_each(snapshot, found.side_files, target)
        assemble_distributed(found, target)
    else:
        fetch_each(snapshot, found.files, target)
        for path, names in found.weights.ignored.items():
            _drop_tensors(target / path, names)
    return target


def _is_adapter(snapshot: SourceSnapshot, source: Source) -> bool:
    """Whether the source is to be read as a LoRA adapter.

    Adapters are sometimes published with their base model's config, or even its weights.
    """
    has_adapter = any(path.startswith("adapter_model.") for path in snapshot.entries)
    has_model = any(path.startswith(("model", "pytorch_model")) for path in snapshot.entries)
    if ADAPTER_CONFIG_FILE not in snapshot.entries:
        return False
    if CONFIG_FILE not in snapshot.entries or (has_adapter and not has_model):
        return True
    with contextlib.suppress(ShardliftError):
        return has_adapter and satisfies(find_adapter(snapshot).identity, source.identity or "")
    return False


def _drop_tensors(path: Path, names: frozenset[str]) -> None:
    """Rewrites a safetensors file without the named tensors.

    If a tensor were left in two files, vLLM would keep whichever it read last.
    """
    with explained(path), path.open("rb") as old:
        size = os.fstat(old.fileno()).st_size
        held = list_safetensors(path.name, size, lambda at, n: os.pread(old.fileno(), n, at))
        if not names & held.keys():
            return
        kept = [(name, each.dtype, each.shape) for name, each in held.items() if name not in names]
        # An atomic write replaces a link to the user's file, and never changes that file itself.
        with atomic_file(path) as partial:
            places = create_safetensors(partial, kept)
            with partial.open("r+b") as new:
                for name, place in places.items():
                    old.seek(held[name].offset)
                    new.seek(place.offset)
                    for done in range(0, place.size, _COPY_BYTES):
                        new.write(old.read(min(_COPY_BYTES, place.size - done)))


def fetch_each(snapshot: SourceSnapshot, paths: Iterable[str], folder: Path) -> None:
    """Fetches the files in the order given, a few at a time. The first failure stops the rest."""
    # Not a ThreadPoolExecutor, which would finish its whole queue before the process could exit.
    with ThreadPool(FILES_AT_ONCE) as pool:
        list(pool.imap_unordered(lambda path: snapshot.fetch(path, folder), paths))


def assemble_distributed(checkpoint: Checkpoint, folder: Path) -> list[Path]:
    """Converts a distributed checkpoint to safetensors files in `folder`, and returns them."""
    chunks = folder / ".chunks"
    fetch_each(checkpoint.snapshot, checkpoint.weights.files, chunks)
    with explained(folder):
        files = assemble_checkpoint(plan_assembly(checkpoint.weights.chunked or {}, chunks), folder)
        shutil.rmtree(chunks)
    return files
