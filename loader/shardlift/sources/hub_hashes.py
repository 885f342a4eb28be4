"""The hashes that the Hugging Face hub lists for its files, and the error for a bad download."""

import hashlib

from shardlift.errors import ShardliftError
from shardlift.transfer.location import FileInfo

_SHA256_DIGITS = 64


def hub_hash(entry: FileInfo) -> "hashlib._Hash":
    """Returns a new hash of the kind that the hub lists for this file.

    That is SHA-256 for large (LFS) files, and git's blob ID for the rest.
    """
    if len(entry.version) == _SHA256_DIGITS:
        return hashlib.sha256()
    return hashlib.sha1(b"blob %d\0" % entry.size, usedforsecurity=False)


def damaged_download(uri: str, cause: str) -> ShardliftError:
    return ShardliftError(
        f"{uri} arrived damaged: {cause}. Try again, and check any mirror or proxy on the way.",
        "DamagedDownload",
        transient=True,
    )
