"""A location under an s3:// prefix."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from shardlift.errors import ShardliftError
from shardlift.transfer.http.ranges import (
    CONTENT_RANGE,
    ProbeResult,
    RangedFile,
    SignedRequest,
    ranges_unsupported,
)
from shardlift.transfer.location import FileInfo, UnfinishedUpload
from shardlift.transfer.prefix import PrefixLocation
from shardlift.transfer.s3.client import S3Clients
from shardlift.transfer.s3.failures import error_code, http_status, is_damaged
from shardlift.transfer.s3.upload import S3Upload, content_md5
from shardlift.transfer.streams import OpenFile, already_exists, changed
from shardlift.transfer.uploads import Upload, UploadBody

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client


class S3Location(PrefixLocation):
    def __init__(self, uri: str, *, source: bool) -> None:
        super().__init__(uri)
        self._store = S3Clients(source)

    def folders(self) -> list[str]:
        found = self._pages("list_objects_v2", "CommonPrefixes", Prefix=self._prefix, Delimiter="/")
        return sorted(item["Prefix"].removeprefix(self._prefix).rstrip("/") for item in found)

    def unfinished_uploads(self) -> list[UnfinishedUpload]:
        # MinIO treats the prefix as a whole key, and lists several keys only with no prefix.
        found = self._pages("list_multipart_uploads", "Uploads", Prefix=self._prefix)
        if not found and self._prefix:
            try:
                found = self._pages("list_multipart_uploads", "Uploads")
            except ShardliftError as error:
                if error.reason != "AccessDenied":
                    raise
        return [
            UnfinishedUpload(item["Key"][len(self._prefix) :], item["UploadId"], item["Initiated"])
            for item in found
            if item["Key"].startswith(self._prefix)
        ]

    def list(self, prefix: str = "") -> list[FileInfo]:
        entries = (
            FileInfo(
                item["Key"][len(self._prefix) :], item["Size"], item["ETag"], item["LastModified"]
            )
            for item in self._pages("list_objects_v2", "Contents", Prefix=self._prefix + prefix)
            if not item["Key"].endswith("/")
        )
        return sorted(entries, key=lambda entry: entry.path)

    def stat(self, path: str) -> FileInfo | None:
        with self._store.explained(f"{self.uri}/{path}"):
            try:
                head = self._store.client.head_object(Bucket=self._bucket, Key=self._key(path))
            except ClientError as error:
                if http_status(error) >= 500:
                    raise
                # The answer to HEAD has no body to tell a missing key from a missing bucket.
                try:
                    self.read(path, 0, 1)
                except ShardliftError as cause:
                    if cause.reason != "NotFound":
                        raise
                return None
        return FileInfo(path, head["ContentLength"], head["ETag"], head["LastModified"])

    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes:
        uri = f"{self.uri}/{path}"
        options: dict[str, Any] = {"Bucket": self._bucket, "Key": self._key(path)}
        if start or length is not None:
            options["Range"] = (
                f"bytes={start}-{'' if length is None else start + max(length, 1) - 1}"
            )

        def get(client: S3Client) -> bytes:
            answer = client.get_object(**options)
            with contextlib.closing(answer["Body"]) as body:
                if version not in (None, answer.get("ETag")):
                    raise changed(uri)
                if start and not answer.get("ContentRange", "").startswith(f"bytes {start}-"):
                    raise ranges_unsupported(uri)
                whole = length is None or answer["ContentLength"] <= length
                return body.read(None if whole else length)

        with self._store.explained(uri):
            try:
                return self._store.read_with_short_timeout_first(get)
            except ClientError as error:
                if http_status(error) == 416:  # the range starts past the end
                    return b""
                raise

    def open(self, path: str) -> OpenFile:
        uri, key = f"{self.uri}/{path}", self._key(path)

        def probe() -> ProbeResult:
            """Reads one byte with the SDK, which handles endpoints, redirects and signing."""
            with self._store.explained(uri):
                try:
                    answer, request = self._store.probe(self._bucket, key)
                except ClientError as error:
                    if http_status(error) != 416:
                        raise
                    empty = self._store.client.head_object(Bucket=self._bucket, Key=key)
                    return ProbeResult(0, empty["ETag"], None)
            sent = CONTENT_RANGE.fullmatch(answer.get("ContentRange", ""))
            size = int(sent[3]) if sent else answer["ContentLength"]
            signed = SignedRequest.of(request.url, request.headers, self._store.ca_bundle)
            return ProbeResult(size, answer.get("ETag", ""), signed)

        return RangedFile(uri, probe)

    def write(self, path: str, data: bytes, *, only_if_absent: bool = False) -> None:
        uri = f"{self.uri}/{path}"
        options: dict[str, Any] = {"Bucket": self._bucket, "Key": self._key(path), "Body": data}
        options |= content_md5(self._bucket, UploadBody.in_memory(data))
        with self._store.explained(uri):
            if only_if_absent:
                try:
                    self._store.client.put_object(**options, IfNoneMatch="*")
                    return
                except ClientError as error:
                    if http_status(error) not in (400, 412, 501) or is_damaged(error):
                        raise
                    # A store without conditional writes answers 501, or 400 for GCS. Checking first
                    # leaves a short race. A 400 with any other cause recurs in the write below.
                    if http_status(error) == 412 or self.stat(path):
                        raise already_exists(uri) from None
            self._store.client.put_object(**options)

    def begin_upload(self, path: str) -> Upload:
        return S3Upload(self._store, self._bucket, self._key(path), None)

    def _upload(self, path: str, id: str) -> Upload:
        return S3Upload(self._store, self._bucket, self._key(path), id)

    def delete(self, path: str) -> None:
        with self._store.explained(f"{self.uri}/{path}"):
            try:
                self._store.client.delete_object(Bucket=self._bucket, Key=self._key(path))
            except ClientError as error:
                # GCS answers 404 for a key that is absent.
                if http_status(error) != 404 or error_code(error) == "NoSuchBucket":
                    raise

    def _pages(self, operation: Any, field: str, **options: str) -> tuple[Any, ...]:
        with self._store.explained(self.uri):
            pages = self._store.client.get_paginator(operation)
            return tuple(
                item
                for page in pages.paginate(Bucket=self._bucket, **options)
                for item in page.get(field, ())
            )
