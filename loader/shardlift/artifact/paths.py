"""Checks that a path from a manifest, an index or a listing stays inside its folder."""

from shardlift.errors import ShardliftError

_MAX_PATH, _MAX_NAME = 1024, 255


def is_contained(path: str) -> bool:
    """Whether `path` is relative, printable and not too long, with no `.`, `..` or backslash."""
    return (
        len(path) <= _MAX_PATH
        and path.isprintable()
        and "\\" not in path
        and all(
            name not in ("", ".", "..") and len(name.encode()) <= _MAX_NAME
            for name in path.split("/")
        )
    )


def contained(path: str, folder: object) -> str:
    """Returns `path`, or raises if it could lead out of `folder`."""
    if not is_contained(path):
        raise ShardliftError(
            f"{path[:200]!r} is not a path inside {folder}. Use a relative path without '..'.",
            "UnsafePath",
        )
    return path
