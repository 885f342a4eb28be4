"""Configures the Google Cloud Storage client from the environment, and translates its errors."""

import json
from typing import Any, NamedTuple

import google.auth
import requests
from google.api_core.exceptions import GoogleAPICallError
from google.auth import exceptions as auth
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.oauth2 import service_account

from shardlift.contract import store_variables
from shardlift.errors import ShardliftError
from shardlift.transfer.clouds.access import Access, Variables
from shardlift.transfer.clouds.adapter import with_verification
from shardlift.transfer.clouds.service import CloudService, disconnected
from shardlift.transfer.streams import already_exists, misconfigured, unreachable

_KEY, _EMULATOR = "GOOGLE_SERVICE_ACCOUNT_KEY", "STORAGE_EMULATOR_HOST"
_ENDPOINT = store_variables.GCS_ENDPOINT
# This is the narrowest scope that impersonation and federation also accept. IAM roles decide what
# is allowed.
_SCOPES = ("https://www.googleapis.com/auth/cloud-platform",)


class GcsClientAndCredentials(NamedTuple):
    """A GCS client and the credentials that it uses."""

    client: Any
    credentials: Any


class GcsService(CloudService[GcsClientAndCredentials]):
    variables = Variables((_ENDPOINT, _EMULATOR), (_KEY,), store_variables.GCS_CA_BUNDLE)

    def _connect(self, access: Access) -> GcsClientAndCredentials:
        token_request = Request(with_verification(requests.Session(), None))
        credentials = _credentials(access, token_request)
        session = with_verification(
            AuthorizedSession(credentials, auth_request=token_request), access.ca_bundle
        )
        endpoint = access.place.get(_ENDPOINT) or access.place.get(_EMULATOR)
        if endpoint and not endpoint.startswith(("http://", "https://")):
            raise misconfigured(f"{' or '.join(access.place)} must begin with https:// or http://")
        options = {"api_endpoint": endpoint.rstrip("/")} if endpoint else None
        client = storage.Client(None, credentials, session, client_options=options)
        return GcsClientAndCredentials(client, credentials)

    def _explain(self, error: Exception, uri: str) -> ShardliftError | None:
        match error:
            case GoogleAPICallError(code=412):  # the only condition that is sent
                return already_exists(uri)
            case GoogleAPICallError():
                return self._refused(uri, int(error.code or 0), _error_message(error.response))
            case InvalidResponse():
                return self._refused(
                    uri, error.response.status_code, _error_message(error.response)
                )
            case DataCorruption():
                return unreachable(uri, "bytes were damaged on the way to it")
            case auth.TransportError():
                return unreachable(uri, "the provider of its credentials does not answer")
            case auth.GoogleAuthError():
                transient = error.retryable or isinstance(error.__cause__, auth.TransportError)
                return self._no_token(uri, error.args[0] if error.args else "", transient)
            case OSError():  # as all of requests' errors are
                return disconnected(uri, error)
        return None


def _credentials(access: Access, token_request: Request) -> Any:
    if key := access.keys.get(_KEY):
        try:
            return service_account.Credentials.from_service_account_info(
                json.loads(key), scopes=_SCOPES
            )
        except (ValueError, TypeError, AttributeError):
            raise misconfigured(f"{_KEY} is not the JSON key of a service account") from None
    if access.anonymous or _EMULATOR in access.place:
        return AnonymousCredentials()
    return google.auth.default(_SCOPES, token_request)[0]


def _error_message(response: Any) -> str:
    try:
        return str(response.json()["error"]["message"])
    except (ValueError, TypeError, KeyError, AttributeError):
        return str(getattr(response, "reason", ""))
