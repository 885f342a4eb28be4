"""What the operator and a proxy agree on.

All that a proxy is told comes through the API server, as a variable or as a file that the kubelet
keeps. Its control port only answers questions.
"""

import hashlib

from shardlift.contract.layout import HTTP_PORT, READY_PORT, UNROUTE_SECONDS
from shardlift.contract.record import Record

PROXY_COMMAND = ("python", "-m", "shardlift_operator.proxy")
CONTROL_PORT, DEMAND_PATH, HEALTH_PATH, METRICS_PATH = 8001, "/demand", "/health", "/metrics"
LONG_POLL_SECONDS = 20
HINT_SECONDS = 60
"""For how long a notice's addresses are trusted. By then DNS has them."""


class Route(Record):
    """The way to one ModelDeployment's replicas."""

    deployment: str
    names: tuple[str, ...]
    """The served name, then the adapters' names."""
    hosts: tuple[str, ...] = ()
    """Headless Services that name its replicas, ready or not."""
    pool_hosts: tuple[str, ...] = ()
    """The same for pools. Their pods count only while they say that they serve this deployment."""
    service: str | None = None
    """The URL of a Service that takes the requests while no replica is known to be ready. A gateway
    reports no demand for such a route: the proxy behind it checks the key and wakes the model."""
    prefix_aware: bool = False
    wake_timeout_seconds: float = 600
    key_file: str | None = None
    """In the keys' folder. Its first key is sent in place of the caller's."""
    max_length: int | None = None
    """The model's `max_model_len`, for /v1/models while no replica can be asked."""


class Share(Record):
    deployment: str
    weight: int = 1


class Model(Record):
    """A name that clients may ask a gateway for."""

    shares: tuple[Share, ...]
    alias: bool = False
    """If so, the request's `model` becomes the backend's served name."""
    unavailable: str | None = None
    """Why no backend can answer, if none of `shares` has a route. Clients read it in a 503."""


class ClientKey(Record):
    name: str
    file: str
    """In the keys' folder, with one key a line."""
    models: tuple[str, ...] | None = None
    """None allows all."""


class Routes(Record):
    """All that a gateway serves."""

    routes: tuple[Route, ...] = ()
    models: dict[str, Model] = {}  # noqa: RUF012
    keys: tuple[ClientKey, ...] = ()
    """With none, every caller is let in, unless `requires_key` is set."""
    requires_key: bool = False
    """Whether a caller needs one of `keys` even while there are none."""
    cors_origins: tuple[str, ...] = ()
    """The origins whose pages may call from a browser. `*` stands for all."""


class Notice(Record):
    """The operator's word to a proxy on which deployments start, fail or are suspended."""

    at: float = 0
    starting: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The addresses of replicas that were new at that time, which cached DNS answers may lack."""
    suspended: tuple[str, ...] = ()
    """No replica will be started, and so no request is held."""
    failing: tuple[str, ...] = ()
    """No replica is ready, and starts fail. An alias tries its other backends first."""
    adapters: tuple[str, ...] = ()
    """For an activator or a router: further names of its route."""
    max_length: int | None = None
    """For an activator or a router: the `max_length` of its route."""


class ProxyTask(Record):
    namespace: str
    route: Route | None = None
    """An activator's or a router's only one. Callers send the model's own key."""
    routes_file: str | None = None
    """A gateway's Routes."""
    keys_folder: str = ""
    notice_file: str | None = None
    """It is empty until the operator has something to say."""
    keeps_connections: bool = True
    """False for an activator that leaves the data path once a replica is ready."""
    replicas_keep_their_key: bool = False
    """They read their Secret only when they start, so the key of that time must still pass."""
    drain_seconds: float = 120
    """After SIGTERM and `unroute_seconds`, for the requests that are held or under way."""
    unroute_seconds: float = UNROUTE_SECONDS
    max_connections: int = 8192
    max_held: int = 4096
    max_body_bytes: int = 64 << 20
    max_held_bytes: int = 256 << 20
    host: str | None = None
    """The address to listen on. None is all of them."""
    port: int = HTTP_PORT
    control_port: int = CONTROL_PORT
    replica_ready_port: int = READY_PORT


class Demand(Record):
    held: int = 0
    """Requests that wait for a replica. An earlier release's proxy says nothing else."""
    by_deployment: dict[str, int] = {}  # noqa: RUF012
    """The same by deployment, without zeros."""
    routes: str | None = None
    """The `text_digest` of the routes file that a gateway follows."""
    missing_keys: tuple[str, ...] = ()
    """The key files that its routes name, and that are absent or blank."""

    @property
    def version(self) -> str:
        return text_digest(self.model_dump_json())


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
