"""The operator's own settings, which the Helm chart writes to a ConfigMap."""

from typing import Annotated, Literal

from pydantic import Field

from shardlift.contract import store_variables
from shardlift_operator.api.base import Schema
from shardlift_operator.api.pods import Image, KeyRef, Resources
from shardlift_operator.api.prometheus import PrometheusSettings

_S3_VARIABLES = (store_variables.ENDPOINT, store_variables.CA_BUNDLE)
_VARIABLES = {
    "gs": (store_variables.GCS_ENDPOINT, store_variables.GCS_CA_BUNDLE),
    "az": (store_variables.AZURE_ENDPOINT, store_variables.AZURE_CA_BUNDLE),
}


class StoreSettings(Schema):
    """The location of the object store that holds the artifacts, and how to connect to it."""

    uri: Annotated[str, Field(pattern=r"^(s3|gs|az)://[-\w.]+(/.*)?$")]
    endpoint: str = ""
    region: str = ""
    addressing_style: Literal["auto", "path", "virtual"] = "auto"
    ca: str = ""
    secret_name: str = "shardlift-store"

    def folder(self, namespace: str) -> str:
        """Returns the URI of a namespace's folder in the store."""
        return f"{self.uri.rstrip('/')}/{namespace}"

    def variables(self, ca_file: str) -> dict[str, str]:
        """Returns the environment variables that point a client at the store.

        `ca_file` is the path of a file that holds `ca`.
        """
        endpoint, ca_bundle = _VARIABLES.get(self.uri.partition(":")[0], _S3_VARIABLES)
        values = {
            endpoint: self.endpoint,
            "AWS_REGION": self.region,
            "AWS_DEFAULT_REGION": self.region,
            ca_bundle: self.ca and ca_file,
            store_variables.ADDRESSING_STYLE: self.addressing_style,
        }
        return {name: value for name, value in values.items() if value}


class EngineDefaults(Schema):
    """The chart's `engine` values, which are the defaults for every vLLM container."""

    image: Image
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)


class LeaseSettings(Schema):
    """The Lease by which the operator's pods elect a leader."""

    namespace: str
    name: str
    sole: bool = False
    """Whether the operator runs as a single pod, with no standby."""


OwnContainer = Literal[
    "inspect", "preprocess", "slicer", "activator", "router", "batch", "evaluation"
]


class PodDefaults(Schema):
    """The chart's `pods` values, which are the defaults for every pod that the operator makes."""

    user: Annotated[int, Field(ge=1)] | None = 1000
    """The user ID and group ID of the containers. None leaves both to the cluster."""
    env: dict[str, str] = Field(default_factory=dict)
    secret_env: dict[str, KeyRef] = Field(default_factory=dict)
    """Variables whose values each pod takes from a Secret of its own namespace."""
    ca: str = ""
    """Certificate authorities, as PEM, that are trusted in addition to the public ones."""
    resources: dict[OwnContainer, Resources] = Field(default_factory=dict)


class Settings(Schema):
    """The whole settings file that `shardlift operator` reads."""

    image: Image
    workloads_image: Image
    engine: EngineDefaults
    store: StoreSettings
    pods: PodDefaults = PodDefaults()
    prometheus: PrometheusSettings = PrometheusSettings()
    lease: LeaseSettings = LeaseSettings(namespace="default", name="shardlift", sole=True)
    scrape_annotations: bool = True
    namespaces: tuple[str, ...] = ()
    """The namespaces that the operator watches. Empty means all."""
