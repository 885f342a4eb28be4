"""Calls the GCS or Azure SDK with current credentials, retries, and readable errors."""

import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

from shardlift.errors import ShardliftError
from shardlift.transfer.clouds.access import Access, Variables, find_access
from shardlift.transfer.http.proxies import proxy_failure
from shardlift.transfer.retry import backoff
from shardlift.transfer.secrets import mounted_value, without_secrets
from shardlift.transfer.streams import not_found, store_full, unreachable, untrusted

CONNECT_SECONDS, READ_SECONDS = 5, 60
POOL_SIZE = 64
_ATTEMPTS = 3

Client = TypeVar("Client")
Result = TypeVar("Result")


class CloudService(ABC, Generic[Client]):
    """Holds one cloud's SDK client, which is made on first use and when the credentials change.

    The SDK's own retries are off, because `call` does the retrying.
    """

    variables: ClassVar[Variables]

    def __init__(self, source: bool) -> None:
        self.access = find_access(self.variables, os.environ, source)
        self._client: Client | None = None
        self._lock = threading.Lock()

    def call(self, uri: str, action: Callable[[Client], Result]) -> Result:
        """Runs `action` with the client, and retries a transient failure. Errors name `uri`."""
        failures = 0
        while True:
            try:
                return action(self._current())
            except ShardliftError:
                raise
            except Exception as error:
                if not (failure := self._explain(error, uri)):
                    raise
            if failure.reason == "AccessDenied":
                with self._lock:  # a token may have been revoked ahead of its expiry
                    self._client = None
            failures += 1
            if not failure.transient or failures == _ATTEMPTS:
                raise failure
            time.sleep(backoff(failures + 3))

    @abstractmethod
    def _connect(self, access: Access) -> Client: ...

    @abstractmethod
    def _explain(self, error: Exception, uri: str) -> ShardliftError | None:
        """Translates an error of the SDK. Returns None for any other error."""

    def _current(self) -> Client:
        with self._lock:
            if secret := self.access.secret:
                found = {name: mounted_value(secret.folder / name) for name in self.variables.keys}
                keys = {name: value for name, value in found.items() if value}
                if keys and keys != self.access.keys:
                    self.access, self._client = replace(self.access, keys=keys), None
            if self._client is None:
                self._client = self._connect(self.access)
            return self._client

    def _quoted(self, words: object) -> str:
        return without_secrets(str(words), self.access.keys.values())

    def _refused(self, uri: str, status: int, words: str) -> ShardliftError:
        said = self._quoted(words)
        if status == 404:
            return not_found(uri)
        if status in (401, 403):
            return ShardliftError(
                f"the store refuses access to {uri} ({said}). {self.access.advice}.", "AccessDenied"
            )
        if status == 507:
            return store_full(uri)
        if is_busy(status):
            return unreachable(uri, f"it answers {status} ({said})")
        return ShardliftError(
            f"the store answers {status} for {uri} ({said}). Check the name and the endpoint.",
            "StoreError",
        )

    def _no_token(self, uri: str, words: object, transient: bool) -> ShardliftError:
        return ShardliftError(
            f"there is no token for {uri} ({self._quoted(words)}). {self.access.advice}.",
            "AccessDenied",
            transient=transient,
        )


def is_busy(status: int) -> bool:
    """Returns whether an HTTP status reports a temporary failure, which is worth retrying."""
    return status in (408, 429) or (status >= 500 and status != 501)


def disconnected(uri: str, error: BaseException) -> ShardliftError:
    """Translates a connection error. Its text is not quoted, since it can hold a signed URL."""
    if "ProxyError" in str(error):
        return proxy_failure(uri, error)
    if "CERTIFICATE" in str(error) or "CA certificate bundle" in str(error):
        return untrusted(uri)
    if "timed out" in str(error):
        return unreachable(uri, "it does not answer in time")
    return unreachable(uri, "no connection could be made, or it broke")
