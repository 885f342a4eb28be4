"""boto3 clients for S3, configured from the environment."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import astuple
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar, cast
from urllib.parse import urlsplit
from urllib.request import getproxies

import boto3
import botocore.exceptions as boto
import botocore.session
from botocore.config import Config

from shardlift.contract.store_variables import ADDRESSING_STYLE
from shardlift.transfer.http.ranges import host_header
from shardlift.transfer.http.tls import proxy_ca_bundles
from shardlift.transfer.s3 import failures
from shardlift.transfer.s3.credentials import Keys, mounted_keys
from shardlift.transfer.s3.instance_metadata import verify_metadata_proxy
from shardlift.transfer.s3.settings import source_settings, store_settings
from shardlift.transfer.streams import misconfigured

if TYPE_CHECKING:
    from types_boto3_s3 import S3Client

POOL_SIZE = 64

Result = TypeVar("Result")


class _Timeouts(NamedTuple):
    connect_seconds: float
    read_seconds: float
    attempts: int


_SHORT_TIMEOUTS, _LONG_TIMEOUTS = _Timeouts(3, 3, 1), _Timeouts(5, 60, 3)


def _refuse_other_redirects(response: Any, **_: object) -> None:
    """Raises an error for a redirect that does not name the bucket's region.

    botocore takes any redirect to mean a wrong region, and would ask for the right one for ever.
    """
    answer = response and response[0]
    if answer and answer.status_code // 100 == 3 and "x-amz-bucket-region" not in answer.headers:
        raise misconfigured(
            "its endpoint answers with a redirect, as a proxy or a web server does. The endpoint "
            "must be the S3 API's own URL, with https:// if it uses TLS"
        )


def _has_tls_proxy() -> bool:
    return any(url.startswith("https://") for url in getproxies().values())


def _sign_the_host_that_is_sent(request: Any, **_: object) -> None:
    """Sets the Host header before signing, if the host's name ends in a dot.

    botocore would sign the trailing dot, which urllib3 leaves out of the header that it sends.
    """
    if (urlsplit(request.url).hostname or "").endswith("."):
        del request.headers["Host"]
        request.headers["Host"] = host_header(request.url)


class S3Clients:
    """The S3 clients that a location and its children share.

    Each client is made when it is first needed, and again when the credentials change.
    """

    def __init__(self, source: bool) -> None:
        self.settings = (source_settings if source else store_settings)(os.environ)
        self.ca_bundle = self.settings.ca_bundle
        self.parts_need_md5 = False
        """True once the store has refused a part without a checksum, as Object Lock makes it do."""
        self._proxy_bundle: IO[bytes] | None = None
        self._keys = self.settings.source_keys
        self._session: boto3.Session | None = None
        self._clients: dict[_Timeouts, S3Client] = {}
        self._lock = threading.Lock()
        self._watched = threading.local()

    @property
    def client(self) -> S3Client:
        return self._client(_LONG_TIMEOUTS)

    def read_with_short_timeout_first(self, read: Callable[[S3Client], Result]) -> Result:
        """Runs a small read with a short timeout and, if that fails, with long ones and retries.

        The second try is made only if the connection failed or the store was busy.
        """
        try:
            return read(self._client(_SHORT_TIMEOUTS))
        except (boto.ConnectionError, boto.HTTPClientError, boto.IncompleteReadError):
            pass
        except boto.ClientError as error:
            if not failures.is_busy(error):
                raise
        return read(self.client)

    def probe(self, bucket: str, key: str) -> tuple[Any, Any]:
        """Gets an object's first byte. Returns the response and the signed request that got it."""

        def get(client: S3Client) -> Any:
            answer = client.get_object(Bucket=bucket, Key=key)
            if answer["ContentLength"] <= 1:  # it is longer if the store ignored the range
                answer["Body"].read()
            answer["Body"].close()
            return answer

        requests: list[Any] = []
        self._watched.requests = requests
        try:
            return self.read_with_short_timeout_first(get), requests[-1]
        finally:
            del self._watched.requests

    def _client(self, timeouts: _Timeouts) -> S3Client:
        with self._lock:
            secret = self.settings.secret
            if secret and (keys := mounted_keys(secret.folder)) and keys != self._keys:
                self._keys, self._clients = keys, {}
            if timeouts not in self._clients:
                self._clients[timeouts] = self._connect(timeouts)
            return self._clients[timeouts]

    def _forget_credentials(self) -> None:
        """Drops the session and the clients, so that the credentials are looked up again.

        They may have been replaced ahead of their expiry, in a file or by their provider.
        """
        with self._lock:
            self._session, self._clients = None, {}

    def _before_get(self, request: Any, **_: object) -> None:
        if hasattr(self._watched, "requests"):
            request.headers["Range"] = "bytes=0-0"  # after signing, so that it can be varied
            self._watched.requests.append(request)

    def _connect(self, timeouts: _Timeouts) -> S3Client:
        settings = self.settings
        key, secret, token = astuple(self._keys) if self._keys else (None, None, None)
        if settings.style not in (None, "auto", "path", "virtual"):
            raise misconfigured(f"{ADDRESSING_STYLE} must be auto, path or virtual")
        config = Config(
            s3=cast("Any", {"addressing_style": settings.style} if settings.style else None),
            signature_version=botocore.UNSIGNED if settings.anonymous else None,
            connect_timeout=timeouts.connect_seconds,
            read_timeout=timeouts.read_seconds,
            retries={"mode": "standard", "total_max_attempts": timeouts.attempts},
            max_pool_connections=POOL_SIZE,
            # Many S3-compatible stores refuse the newer checksum headers. See `content_md5`.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            user_agent_extra="shardlift",
        )
        session = self._session or self._start_session()
        if _has_tls_proxy():
            config = config.merge(
                Config(proxies_config={"proxy_ca_bundle": self._proxy_bundle_file()})
            )
        try:
            client = session.client(
                "s3",
                region_name=settings.region,
                endpoint_url=settings.endpoint,
                verify=self.ca_bundle,
                aws_access_key_id=key,
                aws_secret_access_key=secret,
                aws_session_token=token,
                config=config,
            )
        except ValueError:
            raise misconfigured("AWS_ENDPOINT_URL or AWS_REGION is malformed") from None
        client.meta.events.register("before-sign.s3", _sign_the_host_that_is_sent)
        client.meta.events.register("before-send.s3.GetObject", self._before_get)
        client.meta.events.register("needs-retry.s3.HeadBucket", _refuse_other_redirects)
        return client

    def _start_session(self) -> boto3.Session:
        """Starts the session that the clients share, and sets `ca_bundle` from its settings."""
        # boto3 gives no public access to configuration variables, so they go through botocore.
        core = botocore.session.Session()
        if self.settings.on_aws:
            core.set_config_variable("ignore_configured_endpoint_urls", True)
        # This is botocore's order of precedence, so that bulk reads trust the same CAs.
        self.ca_bundle = (
            self.settings.ca_bundle
            or core.get_config_variable("ca_bundle")
            or os.environ.get("REQUESTS_CA_BUNDLE")
        )
        if _has_tls_proxy():
            verify_metadata_proxy(core, self.settings.region, self._proxy_bundle_file())
        self._session = boto3.Session(botocore_session=core)
        return self._session

    def _proxy_bundle_file(self) -> str:
        """Joins the CA bundles for a TLS proxy into one file, since botocore takes only one."""
        if not self._proxy_bundle:
            try:
                bundles = [Path(file).read_bytes() for file in proxy_ca_bundles(self.ca_bundle)]
            except OSError as error:
                raise misconfigured(f"the CA bundle {error.filename} cannot be read") from None
            self._proxy_bundle = tempfile.NamedTemporaryFile()  # noqa: SIM115
            self._proxy_bundle.write(b"\n".join(bundles))
            self._proxy_bundle.flush()
        return self._proxy_bundle.name

    @contextlib.contextmanager
    def explained(self, uri: str) -> Iterator[None]:
        """Turns a botocore error in the `with` block into a ShardliftError that names `uri`."""
        try:
            yield
        except boto.ClientError as error:
            if failures.refuses_credentials(error):
                self._forget_credentials()
            raise failures.explain_answer(error, uri, self._advice(), self._secrets()) from None
        except boto.BotoCoreError as error:
            raise failures.explain_failure(error, uri, self._advice()) from None

    def _advice(self) -> str:
        return self.settings.advice(has_secret=self._keys is not None)

    def _secrets(self) -> list[str]:
        keys = self._keys or Keys.found_by(os.environ.get)
        return list(filter(None, astuple(keys))) if keys else []
