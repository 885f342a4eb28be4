"""Ranged reads of a file on the Hugging Face hub.

The hub redirects a request to a signed link on its CDN, and limits the rate of requests. A link
that was requested with a Range header is signed for that range alone. A link that was requested
without one serves every range until it expires. The CDN serves a file over 50 GB only in ranges.

So the first request has a Range header and follows any redirect, which is all that a small file or
a mirror needs. If that request was redirected, the next read asks for a link that all further
ranges share.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin, urlsplit

from huggingface_hub import get_session
from huggingface_hub.utils import hf_raise_for_status  # type: ignore[attr-defined]

from shardlift.errors import ShardliftError
from shardlift.sources.hub_hashes import damaged_download
from shardlift.sources.hub_rate_limit import log_pause, pause_after
from shardlift.transfer.location import FileInfo
from shardlift.transfer.span_reader import PIECE_BYTES
from shardlift.transfer.streams import Interrupted, OpenFile, RangeStream, Throttled

_SILENCE_SECONDS = 30


class HubFile(OpenFile):
    remote = True

    def __init__(
        self,
        uri: str,
        entry: FileInfo,
        url: str,
        headers: Mapping[str, str],
        explain: Callable[[Exception], ShardliftError],
    ) -> None:
        self.uri, self.size, self.version = uri, entry.size, entry.version
        self.takes_ranges = True
        """False once a mirror has answered a range with the whole file."""
        self._url, self._headers, self._explain = url, headers, explain
        self._link: str | None = None
        self._redirects = 0
        """How many redirects lead from the hub to the file. It is 0 until a request has shown that.
        """
        self._asking_hub = threading.Lock()
        self._failed: tuple[float, Interrupted] | None = None
        self._paused_until, self._pauses = 0.0, 0

    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        asked_at = time.monotonic()
        with self._asking_hub:
            if (pause := self._paused_until - time.monotonic()) > 0:
                raise self._explained(Throttled("HTTP 429", pause))
            if not (link := self._link):
                # Threads that queued behind a failed attempt share its outcome.
                if self._failed and self._failed[0] > asked_at:
                    raise self._failed[1]
                try:
                    if not self._redirects:
                        return self._read(None, start, end)
                    link = self._link = self._link_for_any_range()
                except Interrupted as error:
                    self._failed = (time.monotonic(), error)
                    raise
        return self._read(link, start, end)

    def _read(self, link: str | None, start: int, end: int) -> RangeStream:
        """Requests a range from `link`, or from the hub itself if `link` is None."""
        with contextlib.ExitStack() as stack, self._interruptible():
            request = self._request(link or self._url, f"bytes={start}-{end - 1}")
            response = stack.enter_context(request)
            if response.is_error:
                raise self._refusal(response, link)
            first = self._first_byte(response, start)
            self._pauses = 0
            if not link:
                self._redirects = len(response.history)
                self._link = None if self._redirects else self._url
            return _HubStream(self._blocks(response), start - first, end - start, stack.pop_all())

    def _link_for_any_range(self) -> str:
        """Returns a link that serves every range, by following redirects without a Range header.

        The file itself is not requested.
        """
        url = self._url
        for _ in range(self._redirects):
            with self._interruptible(), self._request(url, None) as response:
                if response.is_error:
                    raise self._refusal(response, None)
                if not response.has_redirect_location:
                    break
                response.read()
                url = urljoin(url, response.headers["location"])
        return url

    def _request(self, url: str, byte_range: str | None) -> Any:
        headers = {"Accept-Encoding": "identity"} | ({"Range": byte_range} if byte_range else {})
        if self._is_on_hub(url):  # the token is sent only to the hub, and never to its CDN
            headers |= self._headers
        return get_session().stream(
            "GET", url, headers=headers, follow_redirects=bool(byte_range), timeout=_SILENCE_SECONDS
        )

    def _is_on_hub(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self._url)[:2]

    def _refusal(self, response: Any, link: str | None) -> Interrupted:
        response.read()
        status, now = response.status_code, time.monotonic()
        if status in (429, 503):
            pause = pause_after(response, self._pauses)
            if pause and now >= self._paused_until:  # a burst of refusals counts once
                self._paused_until, self._pauses = now + pause, self._pauses + 1
                log_pause(pause)
            return self._explained(Throttled(f"HTTP {status}", pause))
        if status < 500:
            if link is None and self._is_on_hub(str(response.url)):
                hf_raise_for_status(response)
            if self._link == link:  # the link has expired, and no other thread has renewed it
                self._link, self._redirects = None, 0
        return self._explained(Interrupted(f"HTTP {status}"))

    def _explained(self, error: Interrupted) -> Interrupted:
        error.final_error = self._explain(error)
        return error

    def _first_byte(self, response: Any, asked: int) -> int:
        """Returns the offset in the file at which the response's body begins."""
        if response.status_code == 206:
            sent, _, size = response.headers.get("content-range", "").partition("/")
            if not sent.startswith(f"bytes {asked}-"):
                raise damaged_download(self.uri, "another range came than was asked for")
        else:
            self.takes_ranges = self.remote = False  # each new request would begin at byte 0
            asked = 0
            size = response.headers.get("content-length", "*")
        if size not in (str(self.size), "*"):
            raise damaged_download(self.uri, "its size is not the one that the hub lists")
        return asked

    def _blocks(self, response: Any) -> Iterator[bytes]:
        with self._interruptible():
            yield from response.iter_bytes(PIECE_BYTES)
        raise self._explained(Interrupted("its answer ended early"))

    @contextlib.contextmanager
    def _interruptible(self) -> Iterator[None]:
        try:
            yield
        except (Interrupted, ShardliftError):
            raise
        except Exception as error:  # the client's transport, and so its errors, vary by release
            final_error = self._explain(error)
            if not final_error.transient:
                raise final_error from error
            raise Interrupted(type(error).__name__, final_error) from error


class _HubStream(RangeStream):
    def __init__(
        self, blocks: Iterator[bytes], skip: int, size: int, response: contextlib.ExitStack
    ) -> None:
        self._blocks, self._skip, self._left, self._response = blocks, skip, size, response
        self._block = memoryview(b"")

    def read_into(self, view: memoryview) -> int:
        while not self._block:
            block = memoryview(next(self._blocks))
            self._block, self._skip = block[self._skip :], max(self._skip - len(block), 0)
        count = min(len(view), len(self._block))
        view[:count], self._block = self._block[:count], self._block[count:]
        self._left -= count
        return count

    def close(self) -> None:
        with self._response, contextlib.suppress(Interrupted):
            if not self._left:
                next(self._blocks)  # only a body that is read to its end frees its connection
