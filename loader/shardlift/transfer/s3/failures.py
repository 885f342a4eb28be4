"""Classifies botocore's errors, and translates them into ShardliftErrors."""

from collections.abc import Iterable
from urllib.parse import urlsplit

import botocore.exceptions as boto

from shardlift.errors import ShardliftError
from shardlift.transfer.http.proxies import proxy_failure
from shardlift.transfer.s3.settings import AWS_KEY_ID
from shardlift.transfer.secrets import without_secrets
from shardlift.transfer.streams import (
    changed,
    misconfigured,
    no_such_bucket,
    not_found,
    store_full,
    unreachable,
    untrusted,
)
from shardlift.transfer.uploads import UNEQUAL_PARTS, no_such_upload

_EXPIRED = ("ExpiredToken", "TokenRefreshRequired")
_BUSY = ("RequestTimeout", "ConditionalRequestConflict", "OperationAborted", "InternalError")


def error_code(error: boto.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def http_status(error: boto.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def is_busy(error: boto.ClientError) -> bool:
    """Returns whether the store reports a temporary failure, which is worth retrying."""
    status = http_status(error)
    return (status >= 500 and status != 501) or status == 429 or error_code(error) in _BUSY


def is_damaged(error: boto.ClientError) -> bool:
    """Returns whether the body of a write did not match its checksum when it arrived."""
    return error_code(error) == "BadDigest"


def refuses_credentials(error: boto.ClientError) -> bool:
    codes = (*_EXPIRED, "InvalidToken", "InvalidTokenId")
    return error_code(error) in codes or http_status(error) in (401, 403)


def _error_message(error: boto.ClientError, secrets: Iterable[str]) -> str:
    text = AWS_KEY_ID.sub("[hidden]", error.response.get("Error", {}).get("Message") or "")
    words = without_secrets(text, secrets)
    return ": ".join(filter(None, (f"{error_code(error)[:80]} for {error.operation_name}", words)))


def explain_answer(
    error: boto.ClientError, uri: str, advice: str, secrets: Iterable[str]
) -> ShardliftError:
    """Translates an error response from S3 or STS.

    `advice` says what to check if access is refused. `secrets` are kept out of the message.
    """
    code, status, said = error_code(error), http_status(error), _error_message(error, secrets)
    if error.operation_name.startswith("AssumeRole"):
        return ShardliftError(
            f"STS gives no credentials for {uri} ({said}). Check the service account's role and "
            "that role's trust policy.",
            "AccessDenied",
            transient=is_busy(error),
        )
    if code == "NoSuchBucket":
        return no_such_bucket(uri)
    if code.lower().startswith("kms") and not is_busy(error):
        return ShardliftError(
            f"the store cannot use the encryption key of {uri} ({said}). Check that the key is "
            "enabled, and that its policy allows kms:Decrypt and kms:GenerateDataKey.",
            "AccessDenied",
            transient="Throttling" in code,
        )
    if is_damaged(error):
        return unreachable(uri, "bytes were damaged on the way to it")
    if code == "NoSuchUpload":
        return no_such_upload(uri)
    if code == "InvalidPart" and "same length" in said:
        return ShardliftError(
            f"the store takes only parts of equal size for {uri}. Turn compression off.",
            UNEQUAL_PARTS,
        )
    if status == 404:
        return not_found(uri)
    if status == 412:
        return changed(uri)
    if code == "RequestTimeTooSkewed":
        return misconfigured("this machine's clock is too far from the store's")
    if code in _EXPIRED:
        return ShardliftError(
            f"the credentials for {uri} have expired. Renew them.", "AccessDenied", transient=True
        )
    if refuses_credentials(error):
        return ShardliftError(
            f"the store refuses access to {uri} ({said}). {advice}.", "AccessDenied"
        )
    if status == 507 or "QuotaExceeded" in code:
        return store_full(uri)
    if is_busy(error):
        return unreachable(uri, f"it answers {status} ({said})")
    return ShardliftError(
        f"the store answers {status} for {uri} ({said}). Check the name, AWS_REGION and "
        "AWS_ENDPOINT_URL.",
        "StoreError",
    )


def explain_failure(error: boto.BotoCoreError, uri: str, advice: str) -> ShardliftError:
    """Translates a failure that is not an error response, such as a broken connection."""
    match error:
        case boto.NoCredentialsError() | boto.PartialCredentialsError():
            return ShardliftError(f"there are no credentials for {uri}. {advice}.", "AccessDenied")
        case boto.CredentialRetrievalError():
            return unreachable(uri, "the provider of its credentials failed")
        case boto.SSLError() if "CERTIFICATE" in str(error) or "No such file" in str(error):
            return untrusted(uri)
        case boto.ProxyConnectionError():
            return proxy_failure(uri, error.kwargs["error"])
        case boto.EndpointConnectionError():
            host = urlsplit(error.kwargs["endpoint_url"]).hostname  # the host may be STS's
            return unreachable(uri, f"no connection could be made to {host}")
        case boto.ConnectTimeoutError() | boto.ReadTimeoutError():
            return unreachable(uri, "it does not answer in time")
        case boto.ConnectionError() | boto.HTTPClientError() | boto.IncompleteReadError():
            return unreachable(uri, "the connection broke")
        case boto.ParamValidationError():
            return ShardliftError(f"{uri} is not a valid S3 name. Correct it.", "InvalidLocation")
    return misconfigured(str(error).rstrip("."))
