"""Works out the S3 endpoint and credentials of the store, or of a source, with no I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from shardlift.contract import store_variables as variables
from shardlift.transfer.s3.credentials import KEY_ID, SECRET_KEY, Keys
from shardlift.transfer.secrets import StoreSecret, source_variables, trimmed

AWS_KEY_ID = re.compile(r"A[KS]IA[A-Z0-9]{16}")
_AWS_ENDPOINT = re.compile(r"https?://[^/]+\.(amazonaws\.com(\.cn)?|api\.aws)\.?(:\d+)?(/.*)?")
_ENDPOINTS = (variables.ENDPOINT, "AWS_ENDPOINT_URL")


@dataclass(frozen=True)
class S3Settings:
    """The settings that override what the AWS SDK itself reads from the environment."""

    endpoint: str | None = None
    region: str | None = None
    ca_bundle: str | None = None
    style: str | None = None
    secret: StoreSecret | None = None
    source_keys: Keys | None = None
    anonymous: bool = False
    on_aws: bool = False
    """Whether to use AWS's own endpoint, and ignore the other store's in the environment."""

    def advice(self, has_secret: bool) -> str:
        """Returns the sentence that tells the user what to check when access is refused."""
        keys = f"{KEY_ID} and {SECRET_KEY}"
        if self.anonymous:
            return f"Add {keys} to the source's Secret, which names an endpoint and no keys"
        if self.source_keys:
            return (
                f"Check {keys} in the source's Secret, and the bucket's policy. AWS_ENDPOINT_URL "
                "in that Secret says where the bucket is"
            )
        if self.secret and not has_secret:
            return (
                f"Create {self.secret} with {keys}, or give the pod's service account a "
                "workload identity that the bucket's policy allows"
            )
        return f"Check {keys}{f' in {self.secret}' if self.secret else ''}, and the bucket's policy"


def _first(environment: Mapping[str, str], *names: str) -> str | None:
    return next(filter(None, (trimmed(environment.get(name)) for name in names)), None)


def store_settings(environment: Mapping[str, str]) -> S3Settings:
    return S3Settings(
        region=_first(environment, "AWS_REGION"),
        ca_bundle=_first(environment, variables.CA_BUNDLE, "AWS_CA_BUNDLE"),
        style=_first(environment, variables.ADDRESSING_STYLE),
        secret=StoreSecret.from_environment(environment, KEY_ID),
    )


def source_settings(environment: Mapping[str, str]) -> S3Settings:
    """Returns a source's settings: the store's, overridden by the source's own Secret.

    If that Secret has keys and no endpoint, the keys are used where they can work. Keys that AWS
    issued are used with AWS, and any others with the store, which may hold the source in another
    bucket.
    """
    own = source_variables(environment)
    keys, endpoint = Keys.found_by(own.get), _first(own, *_ENDPOINTS)
    base, stores_endpoint = store_settings(environment), _first(environment, *_ENDPOINTS)
    store_is_elsewhere = stores_endpoint and not _AWS_ENDPOINT.fullmatch(stores_endpoint)
    if keys and AWS_KEY_ID.fullmatch(keys.key_id) and not endpoint and store_is_elsewhere:
        # S3 redirects from any region to the bucket's.
        bundle = _first(environment, "AWS_CA_BUNDLE")
        base = S3Settings(region="us-east-1", ca_bundle=bundle, on_aws=True)
    return replace(
        base,
        endpoint=endpoint,
        region=_first(own, "AWS_REGION", "AWS_DEFAULT_REGION") or base.region,
        ca_bundle=_first(own, "AWS_CA_BUNDLE") or base.ca_bundle,
        style=_first(own, variables.ADDRESSING_STYLE) or base.style,
        secret=None if keys or endpoint else base.secret,
        source_keys=keys,
        anonymous=bool(endpoint and not keys),  # never send the store's keys to another endpoint
    )
