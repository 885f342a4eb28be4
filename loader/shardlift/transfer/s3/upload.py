"""S3's multipart upload."""

from __future__ import annotations

import base64
import hashlib
from typing import Any

from botocore.exceptions import ClientError

from shardlift.errors import ShardliftError
from shardlift.transfer.retry import retry_through_outage
from shardlift.transfer.s3.client import S3Clients
from shardlift.transfer.s3.failures import http_status
from shardlift.transfer.uploads import Upload, UploadBody

_HASHED_AT_ONCE_BYTES = 1 << 20
_DIRECTORY_BUCKET_ENDINGS = ("--x-s3", "--xa-s3")


def content_md5(bucket: str, body: UploadBody) -> dict[str, str]:
    """Returns the ContentMD5 option for a write. A bucket with Object Lock requires a checksum.

    Of S3's checksums, Content-MD5 is the one that compatible stores support. Only AWS's directory
    buckets reject it. They have no Object Lock, so they get no checksum.
    """
    if bucket.endswith(_DIRECTORY_BUCKET_ENDINGS):
        return {}
    digest = hashlib.md5(usedforsecurity=False)
    while block := body.read(_HASHED_AT_ONCE_BYTES):
        digest.update(block)
    body.seek(0)
    return {"ContentMD5": base64.b64encode(digest.digest()).decode()}


class S3Upload(Upload):
    def __init__(self, store: S3Clients, bucket: str, key: str, id: str | None) -> None:
        super().__init__(f"s3://{bucket}/{key}", id or "")
        self._store, self._object = store, {"Bucket": bucket, "Key": key}
        self._tags: dict[int, str] = {}
        if id is None:
            self.id = retry_through_outage(lambda: self._call("create_multipart_upload"))[
                "UploadId"
            ]

    def abort(self) -> None:
        try:
            self._call("abort_multipart_upload", UploadId=self.id)
        except ShardliftError as error:
            if error.reason != "NoSuchUpload":
                raise

    def _put(self, number: int, start: int, body: UploadBody) -> None:
        """Sends a part. MD5 doubles the CPU time, so it is added only after a part is refused."""
        store = self._store
        part: dict[str, Any] = {"UploadId": self.id, "PartNumber": number, "Body": body}
        part |= self._object
        with store.explained(self.uri):
            if not store.parts_need_md5:
                try:
                    self._tags[number] = store.client.upload_part(**part)["ETag"]
                    return
                except ClientError as error:
                    if http_status(error) != 400:  # stores differ in the error code and message
                        raise
                store.parts_need_md5 = True
                body.seek(0)
            part |= content_md5(part["Bucket"], body)
            self._tags[number] = store.client.upload_part(**part)["ETag"]

    def _parts(self) -> dict[int, int]:
        with self._store.explained(self.uri):
            paginator: Any = self._store.client.get_paginator("list_parts")
            pages = paginator.paginate(**self._object, UploadId=self.id)
            found = [part for page in pages for part in page.get("Parts", ())]
        self._tags.update({part["PartNumber"]: part["ETag"] for part in found})
        return {part["PartNumber"]: part["Size"] for part in found}

    def _complete(self, sizes: list[int]) -> None:
        parts = [{"PartNumber": n, "ETag": self._tags[n]} for n in range(1, len(sizes) + 1)]
        self._call("complete_multipart_upload", UploadId=self.id, MultipartUpload={"Parts": parts})

    def _call(self, operation: str, **options: object) -> Any:
        with self._store.explained(self.uri):
            return getattr(self._store.client, operation)(**self._object, **options)
