"""Atomic writes of local files, and the translation of an OSError into a ShardliftError."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from shardlift.errors import ShardliftError
from shardlift.transfer.streams import already_exists, not_found

PARTIAL_NAME = re.compile(r"\.shardlift-[0-9a-f]{16}\.partial")


def _ownership(path: object) -> str | None:
    """Describes the mode and owner of `path`, or of its nearest parent that can be examined."""
    for place in (Path(str(path)), *Path(str(path)).parents):
        with contextlib.suppress(OSError):
            found = place.stat()
            mode = stat.S_IMODE(found.st_mode)
            return f"{place} has mode {mode:04o} and owner {found.st_uid}:{found.st_gid}"
    return None


def explain_os_error(error: OSError, path: object) -> ShardliftError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ShardliftError(
            f"cannot write {path}: its volume is full. Free some space or use a larger volume.",
            "VolumeFull",
        )
    if error.errno == errno.ENOENT:
        return not_found(str(path))
    if error.errno == errno.EACCES and (owned := _ownership(error.filename or path)):
        return ShardliftError(
            f"cannot use {path}: {owned}, and this is user {os.geteuid()}. Change its mode, or run "
            "as its owner (in a cluster, with pod.securityContext.runAsUser).",
            "AccessDenied",
        )
    denied = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    return ShardliftError(
        f"cannot use {path}: {error.strerror}. Check the path and its permissions.",
        "AccessDenied" if denied else "StoreError",
    )


@contextlib.contextmanager
def explained(path: object) -> Iterator[None]:
    """Turns an OSError in the `with` block into a ShardliftError that names `path`."""
    try:
        yield
    except OSError as error:
        raise explain_os_error(error, path) from None


@contextlib.contextmanager
def atomic_file(path: Path, *, only_if_absent: bool = False, tag: str = "") -> Iterator[Path]:
    """Yields a new, empty file, which is renamed to `path` if the `with` block succeeds.

    The random part of the file's name begins with the hexadecimal digits `tag`, by which the file
    can be found after a kill.
    """
    partial = path.with_name(f".shardlift-{tag}{os.urandom(8).hex()[len(tag) :]}.partial")
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(exist_ok=False)
        try:
            yield partial
            if not only_if_absent:
                partial.replace(path)
                return
            try:
                os.link(partial, path)
            except FileExistsError:
                raise already_exists(str(path)) from None
        finally:
            partial.unlink(missing_ok=True)
