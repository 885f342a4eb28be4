"""The ModelGateway kind."""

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

# As a browser writes its Origin header, which is compared letter by letter.
_ORIGIN = r"\*|[a-z][-+.a-z0-9]*://([-_.a-z0-9]*[a-z0-9]\.?|\[[0-9a-f:]+\])(:[1-9][0-9]{0,4})?"
_WITH_DEFAULT_PORT = r"http://.*:80|https://.*:443"


class AliasBackend(Schema):
    name: ObjectName
    """A ModelDeployment of this namespace. It need not match `selector`."""
    weight: Annotated[int, Field(ge=0, le=1_000_000)] = 1
    """Its share of the requests, against the others' weights. With 0 it gets none."""


class Alias(Schema):
    name: ServedName
    """The model name that clients ask for. It hides a deployment's model of the same name."""
    backends: Annotated[list[AliasBackend], Field(min_length=1, max_length=8), distinct("name")]
    """One that cannot answer gives its share to the others."""

    rules = (
        Rule(
            "self.backends.exists(backend, backend.weight > 0)",
            lambda alias: any(backend.weight for backend in alias.backends),
            "every weight is 0, so no backend would answer: raise one",
        ),
    )


class GatewayKey(Schema):
    name: ShortName
    """What metrics call the key."""
    secret_ref: KeyRef
    """An entry with one or more keys, one a line."""
    models: Annotated[list[ServedName], Field(min_length=1, max_length=128)] | None = None
    """The models, adapters and aliases that it may use. By default all."""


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
    """The origins of the pages, such as `https://app.example.com`, or `*` for all. By default
    none."""


class GatewaySpec(Spec):
    selector: LabelSelector | None = None
    """The ModelDeployments that are offered under their own names. By default all."""
    aliases: Annotated[list[Alias], Field(max_length=64), distinct("name")] = Field(
        default_factory=list
    )
    """Further names, each of which splits its requests between deployments."""
    keys: Annotated[list[GatewayKey], Field(max_length=128), distinct("name")] | None = None
    """The keys that clients may send. An empty list admits nobody. Without this field, only a
    model's own key is asked for."""
    anonymous: bool | None = None
    """Whether callers need no key of the gateway's. It must be true in an edit that drops `keys`,
    and cannot be true beside them. By default, true if there is no `keys` field."""
    cors: Cors = Cors()
    """Which web pages may call the gateway from a browser."""
    replicas: Annotated[int, Field(ge=1, le=64)] = 2
    """How many pods run."""
    drain_seconds: Seconds = 720
    """How long a pod that is being removed may go on to finish its requests."""
    service: ServiceOptions = ServiceOptions()
    """The Service that clients call."""
    resources: Resources = Resources()
    """The proxy container's resources."""
    pod: PodOptions = PodOptions()
    """The gateway's pods."""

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
    """What clients ask for."""
    backends: list[str]
    """The ModelDeployments that answer, or will once they have started."""
    unavailable: str | None = None
    """Why its requests get a 503, while none of them has started."""
    hides: str | None = None
    """For an alias: the ModelDeployment whose served name it overrides."""


class GatewayStatus(Status):
    url: str | None = None
    """The base URL for OpenAI clients inside the cluster."""
    models: list[OfferedModel] = Field(default_factory=list)
    """Each model, adapter and alias that is offered."""
    ready_replicas: int = 0
    """How many pods answer requests."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has taken up."""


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
    status: GatewayStatus = GatewayStatus()
