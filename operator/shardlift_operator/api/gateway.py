"""The ModelGateway kind, with its spec and status."""

import re
from typing import Annotated

from pydantic import Field

from shardlift_operator.api.affinity import LabelSelector
from shardlift_operator.api.base import (
    Column,
    ObjectName,
    Resource,
    Rule,
    Schema,
    Spec,
    Status,
    condition_path,
)
from shardlift_operator.api.deployment import ServedName, ServiceOptions
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import KeyRef, Resources
from shardlift_operator.api.rules import EntriesRule, distinct
from shardlift_operator.api.scaling import Seconds
from shardlift_operator.api.volumes import ShortName

# An origin must be written exactly as a browser sends it in the Origin header, because the two are
# compared as strings.
_ORIGIN = r"\*|[a-z][-+.a-z0-9]*://([-_.a-z0-9]*[a-z0-9]\.?|\[[0-9a-f:]+\])(:[1-9][0-9]{0,4})?"
_WITH_DEFAULT_PORT = r"http://.*:80|https://.*:443"


class AliasBackend(Schema):
    name: ObjectName
    """The name of a ModelDeployment in this namespace. It need not match `selector`."""
    weight: Annotated[int, Field(ge=0, le=1_000_000)] = 1
    """This backend's share of the requests, relative to the other backends' weights. With 0 it gets
    no requests.
    """


class Alias(Schema):
    name: ServedName
    """The model name that clients send. It takes precedence over a deployment's model of the same
    name.
    """
    backends: Annotated[list[AliasBackend], Field(min_length=1, max_length=8), distinct("name")]
    """The deployments between which the requests are split. The share of a backend that cannot
    answer goes to the others.
    """

    rules = (
        Rule(
            "self.backends.exists(backend, backend.weight > 0)",
            lambda alias: any(backend.weight for backend in alias.backends),
            "every weight is 0, so no backend would answer: raise one",
        ),
    )


class GatewayKey(Schema):
    name: ShortName
    """The name by which metrics identify this key."""
    secret_ref: KeyRef
    """The Secret entry that holds the API key, or several keys with one on each line."""
    models: Annotated[list[ServedName], Field(min_length=1, max_length=128)] | None = None
    """The models, adapters and aliases that this key may use. By default all."""


class Cors(Schema):
    origins: Annotated[
        list[Annotated[str, Field(max_length=300)]],
        Field(max_length=64),
        EntriesRule(
            f"entry.matches(r'^({_ORIGIN})$') && !entry.matches(r'^({_WITH_DEFAULT_PORT})$')",
            lambda origins: [
                origin
                for origin in origins
                if not re.fullmatch(_ORIGIN, origin) or re.fullmatch(_WITH_DEFAULT_PORT, origin)
            ],
            "no browser sends this origin. Write it like https://app.example.com or "
            "http://localhost:3000: in lower case, with no path, closing slash, default port or "
            "wildcard. A lone * allows every origin",
        ),
    ] = Field(default_factory=list)
    """The origins whose pages may call the gateway, such as `https://app.example.com`, or `*` for
    all. By default none.
    """


class GatewaySpec(Spec):
    selector: LabelSelector | None = None
    """Selects the ModelDeployments that the gateway serves under their own model names. By default
    all in the namespace.
    """
    aliases: Annotated[list[Alias], Field(max_length=64), distinct("name")] = Field(
        default_factory=list
    )
    """Additional model names, each of which splits its requests between deployments."""
    keys: Annotated[list[GatewayKey], Field(max_length=128), distinct("name")] | None = None
    """The API keys that clients may send. An empty list admits nobody. Without this field, clients
    need only the model's own key, if it has one.
    """
    anonymous: bool | None = None
    """Whether clients may call without one of the gateway's keys. An edit that removes `keys` must
    set this to true, and it cannot be true while `keys` is set. By default true if there is no
    `keys` field.
    """
    cors: Cors = Cors()
    """Which web pages may call the gateway from a browser."""
    replicas: Annotated[int, Field(ge=1, le=64)] = 2
    """The number of gateway pods."""
    drain_seconds: Seconds = 720
    """How long a gateway pod that is being removed may take to finish its requests."""
    service: ServiceOptions = ServiceOptions()
    """The Service that clients call."""
    resources: Resources = Resources()
    """The resource requests and limits of the gateway's container."""
    pod: PodOptions = PodOptions()
    """Options for the gateway's pods."""

    rules = (
        Rule(
            "!(has(self.keys) && has(self.anonymous) && self.anonymous)",
            lambda spec: spec.keys is None or not spec.anonymous,
            "anonymous: true admits everybody, and keys admits only their holders: remove one",
        ),
        Rule(
            "has(self.keys) || has(self.anonymous)"
            " || !has(oldSelf.keys) && (!has(oldSelf.anonymous) || oldSelf.anonymous)",
            lambda _: True,  # only the API server knows the spec before an edit
            "this edit would open the gateway to everybody. If you mean that, set anonymous: true. "
            "To admit nobody, write keys: []",
        ),
        EntriesRule(
            "entry.name != 'gateway'",
            lambda spec: [each.name for each in spec.pod.sidecars if each.name == "gateway"],
            "one of the operator's containers has this name: choose another",
            entries="self.pod.sidecars",
            name="name",
            unless="!has(self.pod) || !has(self.pod.sidecars)",
        ),
    )

    @property
    def is_open(self) -> bool:
        """Whether callers need none of the gateway's keys."""
        return self.keys is None and self.anonymous is not False


class OfferedModel(Schema):
    name: str
    """The model name that clients send."""
    backends: list[str]
    """The ModelDeployments that serve this name, or will once they have started."""
    unavailable: str | None = None
    """Why requests for this name get a 503. Set while none of the backends has started."""
    hides: str | None = None
    """For an alias, the ModelDeployment whose served name the alias overrides."""


class GatewayStatus(Status):
    url: str | None = None
    """The base URL for OpenAI clients inside the cluster."""
    models: list[OfferedModel] = Field(default_factory=list)
    """The models, adapters and aliases that the gateway serves."""
    ready_replicas: int = 0
    """The number of gateway pods that are ready to answer requests."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has acted on."""


class ModelGateway(Resource):
    """One OpenAI-compatible endpoint for the models of a namespace."""

    plural = "modelgateways"
    short_name = "slg"
    columns = (
        Column("Ready", condition_path("Ready", "status")),
        Column("Phase", ".status.phase"),
        Column("Serving", ".status.readyReplicas", "integer"),
        Column("URL", ".status.url"),
    )

    kind: str = "ModelGateway"
    spec: GatewaySpec = GatewaySpec()
    """The models that the gateway serves, and who may call them."""
    status: GatewayStatus = GatewayStatus()
    """The gateway's URL, models and readiness."""
