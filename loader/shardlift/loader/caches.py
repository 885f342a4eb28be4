"""Saves vLLM's start-up caches to the store and restores them, as one archive for each cache key.

A failure is only logged, since a replica without caches merely starts more slowly.
"""

import gzip
import logging
import os
import shutil
import tarfile
import tempfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from shardlift.errors import ShardliftError
from shardlift.transfer.factory import open_location

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 8 << 30
_FAILURES = (ShardliftError, OSError, EOFError, tarfile.TarError, zlib.error, ValueError)

log = logging.getLogger(__name__)


def archive_name(key: str) -> str:
    return f"v{FORMAT_VERSION}-{key}.tar.gz"


def restore(uri: str, key: str, folder: Path) -> bool:
    """Creates `folder` from the published archive, atomically, and returns whether it did."""
    name = archive_name(key)
    try:
        store = open_location(uri)
        if store.stat(name) is None:
            log.info("no start-up caches yet under %s", uri)
            return False
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            archive, content = Path(staging, name), Path(staging, "content")
            store.download(name, archive)
            unpack(archive, content)
            # This fails if the engine has stopped waiting and created the folder itself.
            content.rename(folder)
    except _FAILURES as error:
        log.warning("starting without the caches %s/%s: %s", uri, name, error)
        return False
    log.info("restored the start-up caches %s", name)
    return True


def publish(uri: str, key: str, folder: Path) -> None:
    """Uploads the files in `folder` as the archive for `key`, unless there are none."""
    name = archive_name(key)
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            archive = Path(staging, name)
            if pack(folder, archive):
                open_location(uri).upload(archive, name)
                log.info("published the start-up caches %s", name)
    except _FAILURES as error:
        log.warning("could not publish caches, so later replicas will start slower: %s", error)


def pack(folder: Path, archive: Path) -> int:
    """Archives the regular files in `folder`, and returns how many there are."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not file.is_symlink()]
    with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
        for file in files:
            tar.add(file, str(file.relative_to(folder)))
    return len(files)


def unpack(archive: Path, folder: Path) -> None:
    """Extracts regular files below `folder`, and refuses an archive that holds anything else."""
    folder.mkdir()
    total = 0
    with gzip.open(archive) as stream:
        with tarfile.open(fileobj=stream, mode="r|") as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                content = tar.extractfile(member) if member.isreg() else None
                if content is None or path.is_absolute() or ".." in path.parts:
                    raise ValueError(f"{member.name} is not a plain file inside the archive")
                total += member.size
                if total > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB")
                _write(content, folder / path, member)
        while stream.read(1 << 20):  # gzip checks its CRC only at the very end
            pass


def _write(content: IO[bytes], file: Path, member: tarfile.TarInfo) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("wb") as target:
        shutil.copyfileobj(content, target)
    file.chmod(0o755 if member.mode & 0o100 else 0o644)
    # ninja uses modification times to decide which kernels to rebuild.
    os.utime(file, (member.mtime, member.mtime))
