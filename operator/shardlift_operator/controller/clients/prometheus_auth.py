"""Authenticates queries to a hosted Prometheus. Secrets are read again for each query."""

import base64
import os
from functools import cached_property
from pathlib import Path

import botocore.exceptions as boto
import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from shardlift.transfer.s3.credentials import KEY_ID, SECRET_KEY, mounted_keys
from shardlift.transfer.secrets import mounted_value
from shardlift_operator.api.prometheus import PrometheusSettings, SigV4

_SERVICE = "aps"  # Amazon Managed Service for Prometheus


class MissingCredentialError(Exception):
    """A credential is missing or unusable. The message completes the sentence "Prometheus ..."."""


class Authorizer:
    """Makes a query's headers, with a bearer token, basic authentication or AWS SigV4."""

    def __init__(self, settings: PrometheusSettings) -> None:
        self._settings = settings

    @property
    def advice(self) -> str:
        """The sentence that tells a user which chart values to check when a query is refused."""
        settings, tenant = self._settings, "prometheus.headers if it wants X-Scope-OrgID"
        if settings.sigv4:
            return "Check prometheus.sigv4.region, and that the role may call aps:QueryMetrics"
        if settings.basic_auth:
            return f"Check prometheus.basicAuthSecret, and {tenant}"
        if settings.token_file:
            return f"Check prometheus.bearerTokenSecret, and {tenant}"
        return f"Set prometheus.bearerTokenSecret, .basicAuthSecret or .sigv4, or {tenant}"

    def headers(self, url: str, form: bytes) -> dict[str, str]:
        """Returns the headers for a POST of `form` to `url`.

        The call blocks while a workload identity is exchanged for keys.
        """
        settings = self._settings
        headers = settings.headers | {"Content-Type": "application/x-www-form-urlencoded"}
        if settings.token_file:
            headers["Authorization"] = f"Bearer {_one_line('token', settings.token_file)}"
        elif login := settings.basic_auth:
            username = _one_line("username", login.username_file)
            pair = os.fsencode(f"{username}:{_one_line('password', login.password_file)}")
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        elif settings.sigv4:
            return self._signed(AWSRequest("POST", url, headers, form), settings.sigv4)
        return headers

    def _signed(self, request: AWSRequest, sigv4: SigV4) -> dict[str, str]:
        try:
            keys = self._credentials(sigv4).get_frozen_credentials()
        except (boto.BotoCoreError, boto.ClientError, OSError) as error:
            raise MissingCredentialError(
                f"needs AWS credentials: {str(error).rstrip('.')}. Check the role of the "
                "operator's service account"
            ) from None
        SigV4Auth(keys, _SERVICE, sigv4.region).add_auth(request)
        return dict(request.headers.items())

    def _credentials(self, sigv4: SigV4) -> Credentials:
        if sigv4.secret_folder:
            keys = mounted_keys(sigv4.secret_folder)
            if not (keys and keys.secret_key):
                raise MissingCredentialError(
                    f"needs {KEY_ID} and {SECRET_KEY}. Add them to prometheus.sigv4.secretName"
                )
            return Credentials(keys.key_id, keys.secret_key, keys.token)
        if identity := self._session.get_credentials():
            return identity
        raise MissingCredentialError(
            "needs AWS credentials. Give the operator a role through "
            "operator.serviceAccountAnnotations, or set prometheus.sigv4.secretName"
        )

    @cached_property
    def _session(self) -> botocore.session.Session:
        assert self._settings.sigv4
        session = botocore.session.Session()
        session.set_config_variable("region", self._settings.sigv4.region)  # also selects the STS
        session.get_component("credential_provider").remove("env")  # those keys are the store's
        return session


def _one_line(what: str, file: Path) -> str:
    value = mounted_value(file)
    if value is None or len(value.splitlines()) > 1:
        raise MissingCredentialError(f"needs the {what} in {file}, as one line. Check its Secret")
    return value
