"""The base class of locations in GCS and Azure."""

from abc import abstractmethod

from shardlift.errors import ShardliftError
from shardlift.transfer.download import fetch_all
from shardlift.transfer.location import FileInfo
from shardlift.transfer.prefix import PrefixLocation
from shardlift.transfer.sinks import MemorySink
from shardlift.transfer.spans import ChunkSpan, cut
from shardlift.transfer.streams import changed

_READS_OF_A_CHANGING_FILE = 3


class CloudLocation(PrefixLocation):
    """A location whose reads, however small, go through `shardlift.transfer.http`, not an SDK."""

    @abstractmethod
    def _entry(self, path: str) -> FileInfo:
        """Returns a file's metadata, or raises NotFound."""

    def stat(self, path: str) -> FileInfo | None:
        try:
            return self._entry(path)
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise
            return None

    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes:
        # A read takes two requests, and the file may be replaced between them. If the caller asked
        # for no particular version, the new one is read instead.
        for _ in range(0 if version else _READS_OF_A_CHANGING_FILE - 1):
            try:
                return self._read(path, start, length, version)
            except ShardliftError as error:
                if error.reason != "ObjectChanged":
                    raise
        return self._read(path, start, length, version)

    def _read(self, path: str, start: int, length: int | None, version: str | None) -> bytes:
        file = self.open(path)
        if version not in (None, file.version):
            raise changed(file.uri)
        left = max(file.size - start, 0)
        data = bytearray(left if length is None else min(length, left))
        sink = MemorySink(memoryview(data), start)
        fetch_all(
            (file, ChunkSpan(start + span.start, start + span.end, span.chunk_size, None), sink)
            for span in cut(len(data))
        )
        return bytes(data)
