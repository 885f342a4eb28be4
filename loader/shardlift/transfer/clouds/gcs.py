"""A location under a gs:// prefix.

GCS's JSON API does not accept an upload's parts out of order. So each part is a hidden object
beside the file, named FILE.shardlift-ID.partial/NUMBER, and a compose request joins them at the
end. That request also deletes the parts. It is the only kind of deletion after which soft delete
and versioning keep no billed copy.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import quote

from shardlift.errors import ShardliftError
from shardlift.transfer.clouds.gcs_service import GcsClientAndCredentials, GcsService
from shardlift.transfer.clouds.location import CloudLocation
from shardlift.transfer.clouds.service import CONNECT_SECONDS, READ_SECONDS, Result
from shardlift.transfer.http.ranges import ProbeResult, RangedFile, SignedRequest
from shardlift.transfer.location import FileInfo, UnfinishedUpload
from shardlift.transfer.streams import OpenFile, no_such_bucket
from shardlift.transfer.uploads import Upload, UploadBody, no_such_upload

_ONCE: dict[str, Any] = {"timeout": (CONNECT_SECONDS, READ_SECONDS), "retry": None}
_PART = re.compile(r"(?P<path>.*)\.shardlift-(?P<id>[0-9a-f]{16})\.partial/.*")
_MOST_JOINED = 32
_JOINED_BY = "shardlift-joined-by"
_SENT_AT_ONCE_BYTES = 8 << 20
"""How much of a part the SDK sends in one request, and so holds in memory."""


class GcsLocation(CloudLocation):
    def __init__(self, uri: str, *, source: bool) -> None:
        super().__init__(uri)
        self._service = GcsService(source)

    def folders(self) -> list[str]:
        def prefixes(google: GcsClientAndCredentials) -> set[str]:
            found = google.client.list_blobs(
                self._bucket, prefix=self._prefix, delimiter="/", **_ONCE
            )
            return {prefix for page in found.pages for prefix in page.prefixes}

        names = (prefix[len(self._prefix) :] for prefix in self._call("", prefixes))
        return sorted(name.rstrip("/") for name in names if not _PART.fullmatch(name))

    def unfinished_uploads(self) -> list[UnfinishedUpload]:
        newest_first = sorted(self._objects(""), key=lambda entry: entry.modified, reverse=True)
        started = {
            (part["path"], part["id"]): entry.modified
            for entry in newest_first
            if (part := _PART.fullmatch(entry.path))
        }
        return [UnfinishedUpload(path, id, time) for (path, id), time in started.items()]

    def list(self, prefix: str = "") -> list[FileInfo]:
        files = (entry for entry in self._objects(prefix) if not _PART.fullmatch(entry.path))
        return sorted(files, key=lambda entry: entry.path)

    def open(self, path: str) -> OpenFile:
        def probe(google: GcsClientAndCredentials) -> ProbeResult:
            blob = self._found(google, path)
            headers: dict[str, str] = {}
            if google.credentials.token:  # the request above has renewed it, if need be
                google.credentials.apply(headers)
            url = (
                f"{google.client.api_endpoint}/download/storage/v1/b/{quote(self._bucket)}"
                f"/o/{quote(blob.name, safe='')}?alt=media"
            )
            request = SignedRequest.of(url, headers, self._service.access.ca_bundle)
            return ProbeResult(blob.size, str(blob.generation), request)

        uri = f"{self.uri}/{path}"
        return RangedFile(uri, lambda: self._call(path, probe), "x-goog-generation")

    def write(self, path: str, data: bytes, *, only_if_absent: bool = False) -> None:
        self._send(
            path, UploadBody.in_memory(data), if_generation_match=0 if only_if_absent else None
        )

    def begin_upload(self, path: str) -> Upload:
        return self._upload(path, os.urandom(8).hex())

    def _upload(self, path: str, id: str) -> Upload:
        self._key(path)
        return _GcsUpload(self, path, id)

    def delete(self, path: str) -> None:
        self._delete(path, None)

    def _delete(self, path: str, generation: int | None) -> None:
        """Deletes an object. Naming its generation keeps versioning from retaining it."""

        def delete(google: GcsClientAndCredentials) -> None:
            bucket = self._blob(google, path).bucket
            bucket.delete_blob(self._key(path), generation=generation, **_ONCE)

        try:
            self._call(path, delete)
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise

    def _entry(self, path: str) -> FileInfo:
        return self._as_entry(self._call(path, lambda google: self._found(google, path)))

    def _as_entry(self, blob: Any) -> FileInfo:
        return FileInfo(
            blob.name[len(self._prefix) :], blob.size, str(blob.generation), blob.updated
        )

    def _objects(self, prefix: str) -> Iterable[FileInfo]:
        def entries(google: GcsClientAndCredentials) -> Iterable[FileInfo]:
            found = google.client.list_blobs(self._bucket, prefix=self._prefix + prefix, **_ONCE)
            return [self._as_entry(blob) for blob in found if not blob.name.endswith("/")]

        return self._call("", entries)

    def _blob(self, google: GcsClientAndCredentials, path: str) -> Any:
        try:
            return google.client.bucket(self._bucket).blob(self._key(path), _SENT_AT_ONCE_BYTES)
        except ValueError:
            raise no_such_bucket(self.uri) from None

    def _found(self, google: GcsClientAndCredentials, path: str) -> Any:
        blob = self._blob(google, path)
        blob.reload(**_ONCE)
        return blob

    def _send(self, path: str, body: UploadBody, **conditions: int | None) -> None:
        def send(google: GcsClientAndCredentials) -> None:
            blob = self._blob(google, path)
            blob.upload_from_file(body, rewind=True, size=len(body), **conditions, **_ONCE)

        self._call(path, send)

    def _join(self, path: str, parts: Iterable[str], mark: str) -> None:
        """Composes one object from `parts`, which the store deletes as it does so.

        If the response is lost and the request is repeated, the parts are already gone. So the
        object carries `mark` in its metadata, which shows that the first request succeeded.
        """

        def join(google: GcsClientAndCredentials, delete_parts: bool = True) -> None:
            blob = self._blob(google, path)
            blob.content_type, blob.metadata = "application/octet-stream", {_JOINED_BY: mark}
            sources = [self._blob(google, part) for part in parts]
            blob.compose(sources, delete_source_objects=delete_parts or None, **_ONCE)

        try:
            self._call(path, join)
        except ShardliftError as error:
            if error.reason == "AccessDenied":  # a retention policy or the role may forbid deleting
                self._call(path, partial(join, delete_parts=False))
            elif error.reason != "NotFound" or self._mark_of(path) != mark:
                raise

    def _mark_of(self, path: str) -> str | None:
        blob = self._call(path, lambda google: self._found(google, path))
        return (blob.metadata or {}).get(_JOINED_BY)

    def _call(self, path: str, action: Callable[[GcsClientAndCredentials], Result]) -> Result:
        """Runs `action` with the client. After a 404, a listing shows if the bucket is missing."""
        try:
            return self._service.call(f"{self.uri}/{path}".rstrip("/"), action)
        except ShardliftError as error:
            if error.reason == "NotFound" and (not path or self._bucket_is_missing(path)):
                raise no_such_bucket(self.uri) from None
            raise

    def _bucket_is_missing(self, path: str) -> bool:
        def look(google: GcsClientAndCredentials) -> object:
            options = {"prefix": self._key(path), "max_results": 1, **_ONCE}
            return next(google.client.list_blobs(self._bucket, **options).pages)

        try:
            self._service.call(self.uri, look)
        except ShardliftError as error:
            return error.reason == "NotFound"
        return False


class _GcsUpload(Upload):
    parallel_parts = 8

    def __init__(self, location: GcsLocation, path: str, id: str) -> None:
        super().__init__(f"{location.uri}/{path}", id)
        self._location, self._path = location, path
        self._folder = f"{path}.shardlift-{id}.partial/"
        self._mark = os.urandom(8).hex()
        self._joined: set[str] = set()

    def abort(self) -> None:
        def delete(part: FileInfo) -> None:
            self._location._delete(part.path, int(part.version))

        with ThreadPoolExecutor(Upload.parallel_parts) as pool:
            list(pool.map(delete, self._location._objects(self._folder)))

    def _put(self, number: int, start: int, body: UploadBody) -> None:
        self._location._send(f"{self._folder}{number}", body)

    def _parts(self) -> dict[int, int]:
        sizes = {e.path[len(self._folder) :]: e.size for e in self._location._objects(self._folder)}
        return {int(name): size for name, size in sizes.items() if name.isdecimal()}

    def _complete(self, sizes: list[int]) -> None:
        pieces = [f"{self._folder}{number}" for number in range(1, len(sizes) + 1)]
        try:
            while len(pieces) > _MOST_JOINED:
                runs = [
                    pieces[at : at + _MOST_JOINED] for at in range(0, len(pieces), _MOST_JOINED)
                ]
                pieces = [f"{self._folder}joined-{n}-of-{len(runs)}" for n in range(len(runs))]
                with ThreadPoolExecutor(self.parallel_parts) as pool:
                    list(pool.map(self._join_once, pieces, runs))
            self._location._join(self._path, pieces, self._mark)
        except ShardliftError as error:
            raise (no_such_upload(self.uri) if error.reason == "NotFound" else error) from None
        with contextlib.suppress(ShardliftError):  # `shardlift gc` removes any leftovers
            self.abort()

    def _join_once(self, path: str, parts: list[str]) -> None:
        """Joins parts, unless an attempt before an outage has already joined and deleted them."""
        if path not in self._joined:
            self._location._join(path, parts, self._mark)
            self._joined.add(path)
