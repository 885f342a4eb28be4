"""What the fetcher needs from a store: a file whose byte ranges can be read as streams."""

from abc import ABC, abstractmethod

from shardlift.contract.store_variables import AZURE_ENDPOINT, GCS_ENDPOINT
from shardlift.errors import ShardliftError

TICK_SECONDS = 0.05
"""The longest that a stream keeps its reader waiting, so that the reader can judge its pace."""


class Interrupted(Exception):
    """A read failed in a way that another request may mend."""

    def __init__(self, cause: str, verdict: ShardliftError | None = None) -> None:
        super().__init__(cause)
        self.verdict = verdict
        """What to tell the user if it never mends, where that is more than its cause."""


class Throttled(Interrupted):
    """The store asks for fewer requests."""

    def __init__(self, cause: str, pause: float = 0) -> None:
        super().__init__(cause)
        self.pause = pause
        """Seconds for which the store wants no request at all."""


class RangeStream(ABC):
    version: str | None = None
    """The version that the bytes come from, where the store says."""

    @abstractmethod
    def read_into(self, view: memoryview) -> int:
        """Fill some of `view` with the next bytes. 0 means that none came within a tick."""

    @abstractmethod
    def close(self) -> None: ...


class OpenFile(ABC):
    uri: str
    size: int
    version: str
    remote: bool
    """Whether a slow read is worth starting again."""

    @abstractmethod
    def stream(self, start: int, end: int, patience: float) -> RangeStream:
        """Ask for a range, waiting up to `patience` seconds for each step of the answer."""


def not_found(uri: str) -> ShardliftError:
    return ShardliftError(f"{uri} does not exist. Check the path.", "NotFound")


def already_exists(uri: str) -> ShardliftError:
    return ShardliftError(f"{uri} exists already, and was left as it is.", "AlreadyExists")


def changed(uri: str) -> ShardliftError:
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
    variable = "AWS_CA_BUNDLE" if uri.startswith("s3://") else "REQUESTS_CA_BUNDLE"
    return ShardliftError(
        f"the certificate of the store for {uri} cannot be verified. Check the endpoint's host "
        f"name, and name its authority in {variable} or the chart's store.ca.",
        "UntrustedCertificate",
    )
