"""A location under an az://container prefix. An upload's parts are a blob's uncommitted blocks."""

from __future__ import annotations

import os
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from functools import partial
from typing import Any

from azure.storage.blob import (
    BlobBlock,
    BlobClient,
    BlobPrefix,
    BlobProperties,
    BlobServiceClient,
    generate_blob_sas,
)

from shardlift.errors import ShardliftError
from shardlift.transfer.clouds.azure_service import AzureService
from shardlift.transfer.clouds.location import CloudLocation
from shardlift.transfer.clouds.service import Result
from shardlift.transfer.http.ranges import ProbeResult, RangedFile, SignedRequest
from shardlift.transfer.location import FileInfo, UnfinishedUpload
from shardlift.transfer.streams import OpenFile, not_found
from shardlift.transfer.uploads import Upload, UploadBody

_SIGNATURE_LIFE = timedelta(minutes=30)
"""How long a shared access signature is valid: twice the clock skew that Azure allows."""


class AzureLocation(CloudLocation):
    def __init__(self, uri: str, *, source: bool) -> None:
        super().__init__(uri)
        self._service = AzureService(source)

    def folders(self) -> list[str]:
        def names(client: BlobServiceClient) -> list[str]:
            found = client.get_container_client(self._bucket).walk_blobs(self._prefix or None)
            return [item.name for item in found if isinstance(item, BlobPrefix)]

        found = self._service.call(self.uri, names)
        return sorted(name[len(self._prefix) :].rstrip("/") for name in found)

    def unfinished_uploads(self) -> list[UnfinishedUpload]:
        """Returns nothing. Azure deletes uncommitted blocks after a week, and never on request."""
        return []

    def list(self, prefix: str = "") -> list[FileInfo]:
        def entries(client: BlobServiceClient) -> list[FileInfo]:
            container = client.get_container_client(self._bucket)
            found = container.list_blobs(self._prefix + prefix or None, include=["metadata"])
            return [_entry(b.name[len(self._prefix) :], b) for b in found if _is_file(b)]

        return sorted(self._service.call(self.uri, entries), key=lambda entry: entry.path)

    def open(self, path: str) -> OpenFile:
        def probe(blob: BlobClient) -> ProbeResult:
            answers: list[Any] = []
            entry = self._found(path, blob, raw_response_hook=answers.append)
            url, headers = _for_any_range(blob, answers[-1].http_request.headers)
            request = SignedRequest.of(url, headers, self._service.access.ca_bundle)
            return ProbeResult(entry.size, entry.version, request)

        return RangedFile(f"{self.uri}/{path}", partial(self._call, path, probe))

    def write(self, path: str, data: bytes, *, only_if_absent: bool = False) -> None:
        options: dict[str, Any] = {"overwrite": not only_if_absent, "validate_content": True}
        self._call(path, lambda blob: blob.upload_blob(data, **options))

    def begin_upload(self, path: str) -> Upload:
        return self._upload(path, os.urandom(8).hex())

    def _upload(self, path: str, id: str) -> Upload:
        self._key(path)
        return _AzureUpload(f"{self.uri}/{path}", id, partial(self._call, path))

    def delete(self, path: str) -> None:
        try:
            self._call(path, lambda blob: blob.delete_blob(delete_snapshots="include"))
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise

    def _entry(self, path: str) -> FileInfo:
        return self._call(path, partial(self._found, path))

    def _found(self, path: str, blob: BlobClient, **options: Any) -> FileInfo:
        properties = blob.get_blob_properties(**options)
        if not _is_file(properties):
            raise not_found(f"{self.uri}/{path}")
        return _entry(path, properties)

    def _call(self, path: str, action: Callable[[BlobClient], Result]) -> Result:
        key = self._key(path)
        return self._service.call(
            f"{self.uri}/{path}", lambda client: action(client.get_blob_client(self._bucket, key))
        )


class _AzureUpload(Upload):
    def __init__(
        self, uri: str, id: str, call: Callable[[Callable[[BlobClient], Any]], Any]
    ) -> None:
        super().__init__(uri, id)
        self._call = call

    def abort(self) -> None:
        """Does nothing. Only replacing the blob drops its blocks, and they expire in a week."""

    def _put(self, number: int, start: int, body: UploadBody) -> None:
        def stage(blob: Any) -> None:
            body.seek(0)
            blob.stage_block(self._block(number), body, len(body), validate_content=True)

        self._call(stage)

    def _parts(self) -> dict[int, int]:
        try:
            _, blocks = self._call(lambda blob: blob.get_block_list("uncommitted"))
        except ShardliftError as error:
            if error.reason != "NotFound":
                raise
            return {}
        ours = (block for block in blocks if block.id.startswith(f"{self.id}-"))
        return {int(block.id.rpartition("-")[2]): block.size for block in ours}

    def _complete(self, sizes: list[int]) -> None:
        blocks = [BlobBlock(self._block(number)) for number in range(1, len(sizes) + 1)]
        self._call(lambda blob: blob.commit_block_list(blocks))

    def _block(self, number: int) -> str:
        return f"{self.id}-{number:05}"  # a blob's block IDs must all be equally long


def _is_file(blob: BlobProperties) -> bool:
    """Returns False for a folder, which a hierarchical namespace lists as an empty blob."""
    return not blob.name.endswith("/") and (blob.metadata or {}).get("hdi_isfolder") != "true"


def _entry(path: str, blob: BlobProperties) -> FileInfo:
    tag = blob.etag.strip('"')  # a listing's ETag has no quotes, and a header's has them
    return FileInfo(path, blob.size, f'"{tag}"', blob.last_modified)


def _for_any_range(blob: BlobClient, sent: Any) -> tuple[str, dict[str, str]]:
    """Returns a URL and headers that may read any range of the blob.

    `sent` holds the headers of a request that the SDK has just made.
    """
    headers = {"x-ms-version": sent["x-ms-version"], "x-ms-date": formatdate(usegmt=True)}
    if key := getattr(blob.credential, "account_key", None):
        # A Shared Key signature would cover Range, so the key signs a SAS URL for this blob.
        link = generate_blob_sas(
            blob.credential.account_name,
            blob.container_name,
            blob.blob_name,
            account_key=key,
            permission="r",
            expiry=datetime.now(UTC) + _SIGNATURE_LIFE,
        )
        return f"{blob.url}?{link}", headers
    if "Authorization" in sent:
        headers["Authorization"] = sent["Authorization"]
    return blob.url, headers
