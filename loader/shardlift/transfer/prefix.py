"""The base class of locations in S3, GCS and Azure."""

from __future__ import annotations

import copy
from typing import Self

from shardlift.artifact.paths import contained
from shardlift.errors import ShardliftError
from shardlift.transfer.location import Location


class PrefixLocation(Location):
    """The objects of a bucket whose keys begin with a prefix. Child locations share its clients."""

    def __init__(self, uri: str) -> None:
        scheme, _, rest = uri.partition("://")
        self._bucket, _, prefix = rest.rstrip("/").partition("/")
        if not self._bucket:
            raise ShardliftError(
                f"{uri} names no bucket. Use {scheme}://bucket/path.", "InvalidLocation"
            )
        self.uri = f"{scheme}://{self._bucket}"
        self._prefix = ""
        if prefix:
            self._descend(prefix)

    def child(self, path: str) -> Self:
        child = copy.copy(self)
        child._descend(path.rstrip("/"))
        return child

    def _descend(self, path: str) -> None:
        self._prefix, self.uri = f"{self._key(path)}/", f"{self.uri}/{path}"

    def _key(self, path: str) -> str:
        return self._prefix + contained(path, self.uri)
