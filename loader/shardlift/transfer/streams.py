"""The interface through which the fetcher reads byte ranges, and the errors that stores share."""

from abc import ABC, abstractmethod

from shardlift.contract.store_variables import AZURE_ENDPOINT, GCS_ENDPOINT
from shardlift.errors import ShardliftError

TICK_SECONDS = 0.05
"""The longest that a read from a stream blocks, so that the reader can notice a slow request."""


class Interrupted(Exception):
    """A read failed, and a new request may succeed."""

    def __init__(self, cause: str, final_error: ShardliftError | None = None) -> None:
        super().__init__(cause)
        self.final_error = final_error
        """The error to show if retries keep failing. With None, the store is called unreachable."""


class Throttled(Interrupted):
    """A read failed because the store asks for fewer requests."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause
        """The seconds for which the store asks to get no request at all."""


class RangeStream(ABC):
    """The bytes of one range of a file, as they arrive."""

    version: str | None = None
    """The version of the file that the bytes come from, if the store reports it."""

    @abstractmethod
    def read_into(self, view: memoryview) -> int:
        """Reads bytes into `view` and returns their count: 0 if none came in `TICK_SECONDS`."""

    @abstractmethod
    def close(self) -> None: ...


class OpenFile(ABC):
    """A file of known size and version, whose ranges can be read in parallel."""

    uri: str
    size: int
    version: str
    remote: bool
    """Whether the file is read over a network, where a slow read is worth restarting."""

    @abstractmethod
    def stream(self, start: int, end: int, timeout: float) -> RangeStream:
        """Requests a range. `timeout` is in seconds, and applies to each step of the request."""


def not_found(uri: str) -> ShardliftError:
    return ShardliftError(f"{uri} does not exist. Check the path.", "NotFound")


def already_exists(uri: str) -> ShardliftError:
    return ShardliftError(f"{uri} exists already, and was left as it is.", "AlreadyExists")


def changed(uri: str) -> ShardliftError:
    """Returns the error for a file that was replaced during a read."""
    return ShardliftError(
        f"{uri} was replaced while it was being read. Try again once nothing writes to it.",
        "ObjectChanged",
    )


def no_such_bucket(uri: str) -> ShardliftError:
    bucket = "container" if uri.startswith("az://") else "bucket"
    return ShardliftError(
        f"the {bucket} of {uri} does not exist. Create it, or correct the name or the endpoint.",
        "NoSuchBucket",
    )


def store_full(uri: str) -> ShardliftError:
    return ShardliftError(f"the store of {uri} is full. Free some space.", "VolumeFull")


def misconfigured(cause: str) -> ShardliftError:
    return ShardliftError(f"cannot use the store: {cause}. Correct it and try again.", "StoreError")


def unreachable(uri: str, cause: object) -> ShardliftError:
    variable = {"gs://": GCS_ENDPOINT, "az://": AZURE_ENDPOINT}.get(uri[:5], "AWS_ENDPOINT_URL")
    return ShardliftError(
        f"cannot reach the store for {uri}: {cause}. Check that it is up, and the endpoint "
        f"({variable}, or the chart's store.endpoint).",
        "StoreUnreachable",
        transient=True,
    )


def untrusted(uri: str) -> ShardliftError:
    """Returns the error for a store whose TLS certificate cannot be verified."""
    variable = "AWS_CA_BUNDLE" if uri.startswith("s3://") else "REQUESTS_CA_BUNDLE"
    return ShardliftError(
        f"the certificate of the store for {uri} cannot be verified. Check the endpoint's host "
        f"name, and name its authority in {variable} or the chart's store.ca.",
        "UntrustedCertificate",
    )
