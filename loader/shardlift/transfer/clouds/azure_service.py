"""Configures the Azure Blob Storage client from the environment, and translates its errors."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

import requests
from azure.core import exceptions as azure
from azure.storage.blob import BlobServiceClient

from shardlift.contract import store_variables
from shardlift.errors import ShardliftError
from shardlift.transfer.clouds.access import Access, Variables
from shardlift.transfer.clouds.adapter import with_verification
from shardlift.transfer.clouds.service import (
    CONNECT_SECONDS,
    READ_SECONDS,
    CloudService,
    disconnected,
    is_busy,
)
from shardlift.transfer.streams import already_exists, misconfigured, no_such_bucket
from shardlift.transfer.uploads import no_such_upload

_ENDPOINT, _ACCOUNT = store_variables.AZURE_ENDPOINT, "AZURE_STORAGE_ACCOUNT_NAME"
_KEY, _SAS = "AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_SAS_TOKEN"
_CONNECTION_STRING = "AZURE_STORAGE_CONNECTION_STRING"
_ACCOUNT_NAME = re.compile(r"[a-z0-9]{3,24}")
_ACCOUNT_KEY = re.compile(r"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_NO_CONNECTION = (azure.ServiceRequestError, azure.ServiceResponseError, azure.IncompleteReadError)


class AzureService(CloudService[BlobServiceClient]):
    variables = Variables(
        (_ENDPOINT, _ACCOUNT), (_KEY, _SAS, _CONNECTION_STRING), store_variables.AZURE_CA_BUNDLE
    )

    def _connect(self, access: Access) -> BlobServiceClient:
        options: dict[str, Any] = {
            "session": with_verification(requests.Session(), access.ca_bundle),
            "connection_timeout": CONNECT_SECONDS,
            "read_timeout": READ_SECONDS,
            "connection_data_block_size": 1 << 20,
            "connection_verify": access.ca_bundle or True,
            "retry_total": 0,
            "user_agent": "shardlift",
        }
        if text := access.keys.get(_CONNECTION_STRING):
            try:
                client = BlobServiceClient.from_connection_string(text, **options)
            except ValueError:
                raise misconfigured(f"{_CONNECTION_STRING} is malformed") from None
        else:
            endpoint, account = account_of(access)
            client = BlobServiceClient(endpoint, _credential(access, endpoint, account), **options)
        if not _ACCOUNT_KEY.fullmatch(getattr(client.credential, "account_key", "")):
            raise misconfigured(f"the key in {' or '.join(access.keys)} is not base64")
        return client

    def _explain(self, error: Exception, uri: str) -> ShardliftError | None:
        if isinstance(error, (*_NO_CONNECTION, OSError)):
            return disconnected(uri, error)
        if not isinstance(error, azure.HttpResponseError):
            return None
        status, response = error.status_code or 0, error.response
        code = getattr(response, "headers", {}).get("x-ms-error-code", "")
        if isinstance(error, azure.ClientAuthenticationError) and not hasattr(error, "error_code"):
            transient = is_busy(status) or isinstance(error.__cause__, _NO_CONNECTION)
            return self._no_token(uri, error.message, transient)
        match code:
            case "ContainerNotFound":
                return no_such_bucket(uri)
            case "BlobAlreadyExists" | "ConditionNotMet":  # the only condition that is sent
                return already_exists(uri)
            case "InvalidBlockList":
                return no_such_upload(uri)
            case "PublicAccessNotPermitted":
                status = 403
        # Later lines hold the request's id and what was signed.
        words = ": ".join(filter(None, (code, error.message.partition("\n")[0])))
        return self._refused(uri, status, words)


def account_of(access: Access) -> tuple[str, str]:
    """Returns the storage account's endpoint and name. Either can be derived from the other."""
    endpoint, account = access.place.get(_ENDPOINT), access.place.get(_ACCOUNT)
    if account and not _ACCOUNT_NAME.fullmatch(account):
        raise misconfigured(f"{_ACCOUNT} must be 3 to 24 lower-case letters and digits")
    if not endpoint:
        if not account:
            raise misconfigured(
                f"az:// names no storage account, and neither {_ACCOUNT} nor the chart's "
                "store.endpoint is set"
            )
        return f"https://{account}.blob.core.windows.net", account
    if not re.fullmatch(r"https?://[-\w.]+(:\d{1,5})?(/\w*)?/?", endpoint):
        raise misconfigured(f"{_ENDPOINT} must look like https://ACCOUNT.blob.core.windows.net")
    url = urlsplit(endpoint)
    return endpoint, account or url.path.strip("/") or (url.hostname or "").partition(".")[0]


def _credential(access: Access, endpoint: str, account: str) -> Any:
    if key := access.keys.get(_KEY):
        return {"account_name": account, "account_key": key}
    if _SAS in access.keys or access.anonymous:
        token = access.keys.get(_SAS)
        if token and "sig=" not in token:
            raise misconfigured(f"{_SAS} is not a shared access signature")
        return token
    if not endpoint.startswith("https://"):
        raise misconfigured(
            f"a workload identity needs an https:// endpoint, and {_KEY} is not set"
        )
    from azure import identity  # slow to import, and not needed with a key

    options: dict[str, Any] = {
        # The platform sets the authority host, and a private cluster cannot reach the public
        # endpoint that would validate it.
        "disable_instance_discovery": True,
        "session": with_verification(requests.Session(), None),
    }
    if "AZURE_FEDERATED_TOKEN_FILE" not in os.environ:
        return identity.DefaultAzureCredential(**options)
    try:  # not in a chain, so that a refusal does not fall back to the node's identity
        return identity.WorkloadIdentityCredential(retry_total=0, **options)
    except ValueError:
        raise misconfigured(
            "the workload identity lacks a valid AZURE_CLIENT_ID or AZURE_TENANT_ID, which come "
            "from the service account's azure.workload.identity/ annotations"
        ) from None
