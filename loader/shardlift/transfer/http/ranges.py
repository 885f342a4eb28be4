"""Ranged reads of an object in S3, GCS or Azure, over this package's own connections.

The store's SDK finds the object and provides a signed request that may read it. Range is not among
the signed headers, so that request is reused for every range until it is a minute old or is
refused. Then the SDK is called again, and either signs a new request or explains the refusal.
"""

import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from shardlift.errors import ShardliftError
from shardlift.transfer.http.connection import Origin, StoreConnection, connections
from shardlift.transfer.http.proxies import Proxy
from shardlift.transfer.streams import Interrupted, OpenFile, RangeStream, Throttled, changed

_SIGNATURE_SECONDS = 60.0
"""How long a signed request is reused.

This is well within both the 15 minutes that stores allow, and the margin by which SDKs renew
credentials before they expire.
"""
CONTENT_RANGE = re.compile(r"bytes (\d{1,19})-(\d{1,19})/(\d{1,19})")


def host_header(url: str) -> str:
    """Returns the URL's host and port, without a default port or the host's trailing dot."""
    parts = urlsplit(url)
    address = parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")
    return re.sub(r"\.(?=(:\d+)?$)", "", address)


@dataclass
class SignedRequest:
    """An authorized GET request for an object, to which any Range header can be added."""

    origin: Origin
    head: bytes = field(repr=False)
    """The request line and the headers, without Range and the closing blank line."""
    signed_at: float
    refused: bool = False

    @classmethod
    def of(cls, url: str, signed: Mapping[str, str | bytes], ca_bundle: str | None) -> Self:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        port = parts.port or (443 if secure else 80)
        proxy = Proxy.for_url(url)
        origin = Origin(parts.hostname or "", port, secure, ca_bundle, proxy)
        headers = {"Host": host_header(url), "Accept-Encoding": "identity", **signed}
        target = parts.path + (f"?{parts.query}" if parts.query else "")
        if proxy and not secure:
            target = url
            headers.update(proxy.headers)
        lines = [f"GET {target} HTTP/1.1"] + [
            f"{name}: {value.decode() if isinstance(value, bytes) else value}"
            for name, value in headers.items()
            if name != "Range"
        ]
        return cls(origin, "\r\n".join([*lines, ""]).encode(), time.monotonic())

    def is_good(self, now: float) -> bool:
        return not self.refused and now < self.signed_at + _SIGNATURE_SECONDS


class ProbeResult(NamedTuple):
    """What a store's SDK found out about an object, and a request that may read the object."""

    size: int
    version: str
    request: SignedRequest | None
    """The request to reuse for each range. It may be None for an empty object."""


class RangedFile(OpenFile):
    """An object that is read with HTTP range requests. `probe` provides and renews the request."""

    remote = True

    def __init__(
        self, uri: str, probe: Callable[[], ProbeResult], version_header: str = "etag"
    ) -> None:
        self.uri, self._probe, self._version_header = uri, probe, version_header
        self._signing = threading.Lock()
        self._failed: tuple[float, ShardliftError] | None = None
        self.size, self.version, self._request = self._probe()

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        request = self._signed()
        head = b"%sRange: bytes=%d-%d\r\n\r\n" % (request.head, start, end - 1)
        connection, status, headers = connections.request(request.origin, head, timeout)
        try:
            self._check(request, status, headers, start, end)
        except BaseException:
            connection.close()
            raise
        return _ResponseStream(connection, end - start, headers, self._version_header)

    def _check(
        self, request: SignedRequest, status: int, headers: dict[str, str], start: int, end: int
    ) -> None:
        if status in (429, 503):
            raise Throttled(f"it answers {status}")
        if status not in (200, 206):
            if status < 500:  # the SDK will either sign again or explain the refusal
                request.refused = True
            raise Interrupted(f"it answers {status}")
        sent = CONTENT_RANGE.fullmatch(headers.get("content-range", ""))
        whole = status == 200 and (start, end) == (0, self.size)
        if sent and int(sent[3]) != self.size:
            raise changed(self.uri)
        if not (whole or (sent and (int(sent[1]), int(sent[2])) == (start, end - 1))):
            raise ranges_unsupported(self.uri)
        if headers.get("content-length") != str(end - start) or "transfer-encoding" in headers:
            raise ranges_unsupported(self.uri)

    def _signed(self) -> SignedRequest:
        asked_at = time.monotonic()
        with self._signing:
            if self._request and self._request.is_good(asked_at):
                return self._request
            # Threads that queued behind a failed attempt share its outcome.
            if not self._failed or self._failed[0] < asked_at:
                try:
                    return self._renew()
                except ShardliftError as error:
                    self._failed = (time.monotonic(), error)
            failure = self._failed[1]
        if failure.transient:
            raise Interrupted("a request could not be renewed", failure)
        raise failure

    def _renew(self) -> SignedRequest:
        try:
            size, _, request = self._probe()
        except ShardliftError as error:
            if error.reason != "AccessDenied":
                raise
            size, _, request = self._probe()  # with credentials that were looked up afresh
        if size != self.size or not request:
            raise changed(self.uri)
        self._request = request
        return request


class _ResponseStream(RangeStream):
    def __init__(
        self, connection: StoreConnection, size: int, headers: dict[str, str], version_header: str
    ) -> None:
        self._connection, self._left = connection, size
        self._reusable = headers.get("connection", "").lower() != "close"
        self.version = headers.get(version_header)

    def read_into(self, view: memoryview) -> int:
        count = self._connection.read_into(view[: self._left])
        self._left -= count
        return count

    def close(self) -> None:
        if self._reusable and not self._left:
            connections.keep(self._connection)
        else:
            self._connection.close()


def ranges_unsupported(uri: str) -> ShardliftError:
    """Returns the error for a store, or a proxy before it, that ignores Range headers."""
    return ShardliftError(
        f"the store does not answer with the byte range of {uri} that was asked for. Let Range "
        "headers pass through any proxy in front of it.",
        "RangesUnsupported",
    )
