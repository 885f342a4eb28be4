"""The operator's copy of the cluster, fed by watches, by lists and by its own writes."""

import time
import zlib
from collections import ChainMap, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from pydantic_core import from_json

from shardlift.errors import ShardliftError
from shardlift_operator.controller.clients.decoding import bounded
from shardlift_operator.controller.render.objects import (
    OWNER_ANNOTATION,
    POOL_ANNOTATION,
    PROXY_LABEL,
    SHARED_PROXY,
    Object,
    annotation,
    name_of,
)

_TOMBSTONE_SECONDS = 300
_NAME_LENGTH = 253
_COMPRESSED_FROM_BYTES = 32 << 10
_VALUE_BYTES = 64
_CHILDREN_BYTES = 64 << 20


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str


class _Entry(NamedTuple):
    """One cached object."""

    uid: str
    version: int
    readers: tuple[Key, ...]
    # Kept as JSON: as dicts, a thousand deployments and their children would take five times the
    # memory.
    encoded: bytes
    compressed: bool
    decoded_bytes: int
    """An estimate of the memory that the object takes once it is decoded."""

    def decoded(self) -> Object:
        item: Object = from_json(zlib.decompress(self.encoded) if self.compressed else self.encoded)
        return item


def key_of(item: Object) -> Key:
    return Key(item["kind"], item["metadata"]["namespace"], name_of(item))


def owner_of(item: Object) -> Key | None:
    """Returns the resource that the object's owner annotation names, if that is well formed."""
    kind, _, name = (annotation(item, OWNER_ANNOTATION) or "").partition("/")
    is_name = 0 < len(name) <= _NAME_LENGTH and len(kind) <= _NAME_LENGTH
    return Key(kind, item["metadata"]["namespace"], name) if is_name else None


def _readers_of(item: Object) -> tuple[Key, ...]:
    """Returns the resources whose reconciliations read this object.

    They are its owner, a pool that it claims and, for a Service, the shared proxy that it selects.
    """
    namespace, is_service = item["metadata"]["namespace"], item["kind"] == "Service"
    pool = (annotation(item, POOL_ANNOTATION) or "")[:_NAME_LENGTH]
    claimed = Key("EnginePool", namespace, pool) if pool else None
    proxy = item.get("spec", {}).get("selector", {}).get(PROXY_LABEL) if is_service else None
    selected = Key(SHARED_PROXY, namespace, proxy) if proxy else None
    return tuple(filter(None, (owner_of(item), claimed, selected)))


class Cache:
    """Holds the latest known version of each watched object, and indexes children by owner.

    An older version never replaces a newer one, in whichever order watches, lists and write
    responses arrive. When `put`, `remove` or `drop` changes the cache, it calls `announce` for the
    object and for each resource that lists it as a child, and returns True.
    """

    def __init__(self, announce: Callable[[Key], None]) -> None:
        self._announce = announce
        self._entries: dict[Key, _Entry] = {}
        self._children: defaultdict[Key, set[Key]] = defaultdict(set)
        self._removed: ChainMap[str, int] = ChainMap()
        self._swept_at = time.monotonic()

    def get(self, key: Key) -> Object | None:
        entry = self._entries.get(key)
        return entry.decoded() if entry else None

    def children(self, owner: Key) -> list[Object]:
        keys = sorted(self._children.get(owner, ()))
        sizes = {key: self._entries[key].decoded_bytes for key in keys}
        if sum(sizes.values()) > _CHILDREN_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            raise ShardliftError(
                f"the {len(keys)} objects that name {owner.name} as their owner would take over "
                f"{_CHILDREN_BYTES >> 20} MiB to read, so they are left as they are. Delete those "
                f"that do not belong; the largest is {largest.kind} {largest.name}.",
                "ChildrenTooLarge",
            )
        return [self._entries[key].decoded() for key in keys]

    def keys(self, kind: str, namespace: str | None = None) -> list[Key]:
        return [
            key for key in self._entries if key.kind == kind and namespace in (None, key.namespace)
        ]

    def owners(self, kind: str) -> list[Key]:
        """Returns the owners of this kind that have children, whether they are cached or not."""
        return [key for key in self._children if key.kind == kind]

    def uid(self, key: Key) -> str | None:
        entry = self._entries.get(key)
        return entry.uid if entry else None

    def version(self, key: Key) -> int | None:
        entry = self._entries.get(key)
        return entry.version if entry else None

    def put(self, item: Object) -> bool:
        key, metadata = key_of(item), item["metadata"]
        version = int(metadata["resourceVersion"])
        if version <= max(self.version(key) or 0, self._removed.get(metadata["uid"], 0)):
            return False
        earlier, readers = self._unlist(key), _readers_of(item)
        encoded = bounded(item)
        decoded_bytes = len(encoded) + _VALUE_BYTES * sum(map(encoded.count, b",[{"))
        if compressed := len(encoded) > _COMPRESSED_FROM_BYTES:
            encoded = zlib.compress(encoded, level=1)
        self._entries[key] = _Entry(
            metadata["uid"], version, readers, encoded, compressed, decoded_bytes
        )
        for reader in readers:
            self._children[reader].add(key)
        return self._changed(key, *readers, *(earlier.readers if earlier else ()))

    def remove(self, item: Object) -> bool:
        """Records an object's deletion, so that a version that arrives late cannot bring it back.

        An object that merely lost the operator's label can come back, but only with a later
        version.
        """
        key, uid = key_of(item), item["metadata"]["uid"]
        version, now = int(item["metadata"]["resourceVersion"]), time.monotonic()
        if now - self._swept_at > _TOMBSTONE_SECONDS:
            self._removed, self._swept_at = ChainMap({}, self._removed.maps[0]), now
        self._removed[uid] = max(version, self._removed.get(uid, 0))
        entry = self._entries.get(key)
        return bool(entry and entry.uid == uid and entry.version <= version and self.drop(key))

    def drop(self, key: Key) -> bool:
        """Removes an object whatever its version, and keeps no record of the deletion."""
        entry = self._unlist(key)
        return entry is not None and self._changed(key, *entry.readers)

    def _unlist(self, key: Key) -> _Entry | None:
        entry = self._entries.pop(key, None)
        for reader in entry.readers if entry else ():
            self._children[reader].discard(key)
            if not self._children[reader]:
                del self._children[reader]
        return entry

    def _changed(self, *keys: Key) -> bool:
        for key in dict.fromkeys(keys):
            self._announce(key)
        return True
