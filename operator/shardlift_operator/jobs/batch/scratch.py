"""The temporary folder in which a batch keeps its input, its requests and its joined output."""

import contextlib
import errno
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shardlift.errors import ShardliftError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL_DATABASE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields a new temporary folder, and turns running out of space there into a clear error."""
    try:
        with tempfile.TemporaryDirectory(prefix="shardlift-batch-") as scratch:
            yield Path(scratch)
    except OSError as error:
        if error.errno not in _FULL:
            raise
        raise _volume_full() from None
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in _FULL_DATABASE:
            raise
        raise _volume_full() from None


def _volume_full() -> ShardliftError:
    return ShardliftError(
        f"cannot write to {tempfile.gettempdir()}: its volume is full. A batch keeps its input, "
        "its requests and its output there. Free some space, or set TMPDIR to a larger volume",
        "VolumeFull",
    )
