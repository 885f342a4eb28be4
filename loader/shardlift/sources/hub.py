"""Lists and reads the files of one commit of a model on the Hugging Face hub."""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

import huggingface_hub as hub
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RevisionNotFoundError
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from shardlift.artifact.manifest import CHUNK_SIZE
from shardlift.contract.tasks import SOURCE_PREFIX
from shardlift.errors import ShardliftError
from shardlift.sources.hub_file import HubFile
from shardlift.sources.hub_hashes import damaged_download, hub_hash
from shardlift.sources.hub_rate_limit import outlast_rate_limit
from shardlift.sources.uri import hub_name
from shardlift.transfer.download import fetch_all
from shardlift.transfer.files import atomic_file
from shardlift.transfer.location import FileInfo
from shardlift.transfer.sinks import FileSink, MemorySink
from shardlift.transfer.spans import ChunkSpan, cut
from shardlift.transfer.streams import Interrupted, Throttled

_TIMEOUT_SECONDS = 60
_NEVER = datetime.fromtimestamp(0, UTC)
_TOKEN_FIX = "HF_TOKEN (in a cluster, a key of the Secret that model.secretRef names)"


class HubCommit:
    """A commit that is read as a `Location` is. A file's version is the hub's hash of the file."""

    def __init__(self, uri: str, revision: str | None) -> None:
        self.uri = uri
        self._name = hub_name(uri)
        self._token = _variable("HF_TOKEN")
        self._api = hub.HfApi(endpoint=_endpoint(), token=self._token)
        self._files: dict[str, HubFile] = {}
        self.commit = revision or "main"
        with self._explained():
            info = outlast_rate_limit(
                lambda: self._api.model_info(
                    self._name, revision=revision, timeout=_TIMEOUT_SECONDS
                )
            )
        self.commit = info.sha or self.commit

    def list(self) -> list[FileInfo]:
        return list(self._entries.values())

    def read(
        self, path: str, start: int = 0, length: int | None = None, *, version: str | None = None
    ) -> bytes:
        source = self.open(path)
        end = source.size if length is None else min(start + length, source.size)
        data = bytearray(max(end - start, 0))
        fetch_all([(source, _span(start, end), MemorySink(memoryview(data), start))])
        return bytes(data)

    def download(self, path: str, file: Path, *, version: str | None = None) -> None:
        source = self.open(path)
        first = min(source.size, CHUNK_SIZE)
        with atomic_file(file) as partial:
            with contextlib.closing(FileSink(partial, file)) as sink:
                # Fetch the first chunk alone, since its response shows whether ranges are served.
                fetch_all([(source, _span(0, first), sink)])
                spans = cut(source.size) if source.takes_ranges else [_span(0, source.size)]
                fetch_all((source, _span(max(s.start, first), s.end), sink) for s in spans)
            with partial.open("rb") as content:
                found = hashlib.file_digest(content, lambda: hub_hash(self._entries[path]))
            if found.hexdigest() != source.version:
                raise damaged_download(source.uri, "its hash is not the one that the hub lists")

    @functools.cached_property
    def _entries(self) -> dict[str, FileInfo]:
        def list_files() -> tuple[RepoFile, ...]:
            tree = self._api.list_repo_tree(self._name, revision=self.commit, recursive=True)
            return tuple(file for file in tree if isinstance(file, RepoFile))

        with self._explained():
            files = outlast_rate_limit(list_files)
        return {
            file.path: FileInfo(
                file.path, file.size, file.lfs.sha256 if file.lfs else file.blob_id, _NEVER
            )
            for file in files
        }

    def open(self, path: str) -> HubFile:
        if path not in self._files:
            url = hub.hf_hub_url(
                self._name, path, revision=self.commit, endpoint=self._api.endpoint
            )
            headers = build_hf_headers(token=self._token)
            name = f"{path} of {self.uri}"
            self._files[path] = HubFile(name, self._entries[path], url, headers, self._explain)
        return self._files[path]

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ShardliftError:
            raise
        except Exception as error:  # the client's transport, and so its errors, vary by release
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> ShardliftError:
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        if isinstance(error, GatedRepoError):
            return ShardliftError(
                f"{self.uri} is gated. Accept its terms on the hub, and put a token of that "
                f"account in {_TOKEN_FIX}.",
                "GatedModel",
            )
        if isinstance(error, RevisionNotFoundError):
            return ShardliftError(
                f"{self.uri} has no revision {self.commit}. Name one of its branches, tags or "
                "commits.",
                "RevisionNotFound",
            )
        if status == 401 and self._token:
            return ShardliftError(
                f"The hub rejects the token given for {self.uri}. Put a valid one in {_TOKEN_FIX}.",
                "AccessDenied",
            )
        if status in (401, 403, 404):
            return ShardliftError(
                f"The hub has no model {self._name} at revision {self.commit}, or it is private. "
                f"Check the name, or put a token that may read it in {_TOKEN_FIX}.",
                "ModelNotFound",
            )
        host = urlsplit(self._api.endpoint).hostname
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return ShardliftError(
                f"The certificate of the hub at {host} cannot be verified. If a proxy or mirror "
                "has a private authority, name that in SSL_CERT_FILE or the chart's pods.ca.",
                "UntrustedCertificate",
            )
        if status == 429 or (isinstance(error, Throttled) and str(error) == "HTTP 429"):
            return ShardliftError(
                f"The hub at {host} limits how often it is asked for {self.uri} (HTTP 429). Put a "
                f"token in {_TOKEN_FIX}, which raises the limit, or set HF_ENDPOINT to a mirror.",
                "HubUnreachable",
                transient=True,
            )
        cause = str(error) if isinstance(error, Interrupted) else type(error).__name__
        cause = f"HTTP {status}" if status else cause
        return ShardliftError(
            f"Cannot read {self.uri} from the hub at {host} ({cause}). Check the network and any "
            "proxy (HTTPS_PROXY, or the chart's pods.proxy), or set HF_ENDPOINT to a mirror.",
            "HubUnreachable",
            transient=True,
        )


def _span(start: int, end: int) -> ChunkSpan:
    return ChunkSpan(start, end, CHUNK_SIZE, None)


def _endpoint() -> str | None:
    """Returns HF_ENDPOINT without any dot after its host name.

    httpx would look for that dot in the server's certificate.
    """
    endpoint = _variable("HF_ENDPOINT")
    return endpoint and re.sub(r"^(https://[^/:]+)\.(?=[:/]|$)", r"\1", endpoint)


def _variable(name: str) -> str | None:
    value = os.environ.get(SOURCE_PREFIX + name) or os.environ.get(name) or ""
    return value.strip().rstrip("/") or None
