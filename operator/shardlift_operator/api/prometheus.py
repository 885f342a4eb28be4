"""The settings with which the operator queries Prometheus: the chart's `prometheus` values."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from shardlift_operator.api.base import Schema

_HeaderName = Annotated[str, Field(pattern=r"^[-A-Za-z0-9_.]+$")]
_HeaderValue = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[ -~]*\s*$")]


class BasicAuth(Schema):
    username_file: Path
    password_file: Path


class SigV4(Schema):
    """The settings for signing queries with AWS Signature Version 4."""

    region: str
    secret_folder: Path | None = None
    """A mounted Secret with AWS_* keys. Without one, the pod's own identity signs the queries."""


class PrometheusSettings(Schema):
    url: str = ""
    ca_file: Path | None = None
    headers: dict[_HeaderName, _HeaderValue] = Field(default_factory=dict)
    token_file: Path | None = None
    basic_auth: BasicAuth | None = None
    sigv4: SigV4 | None = Field(default=None, alias="sigv4")

    @model_validator(mode="after")
    def _check_one_authorization(self) -> Self:
        if sum(map(bool, (self.token_file, self.basic_auth, self.sigv4))) > 1:
            raise ValueError("give only one of a bearer token, basic authentication and SigV4")
        return self
