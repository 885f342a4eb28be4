"""The messages between the operator and a proxy, which is an activator, a router or a gateway.

Everything that the operator sends goes through the API server, and reaches the proxy as an
environment variable or as a file that the kubelet updates. The proxy's control port is read-only.
"""

import hashlib

from shardlift.contract.layout import HTTP_PORT, READY_PORT, UNROUTE_SECONDS
from shardlift.contract.record import Record

PROXY_COMMAND = ("python", "-m", "shardlift_operator.proxy")
CONTROL_PORT, DEMAND_PATH, HEALTH_PATH, METRICS_PATH = 8001, "/demand", "/health", "/metrics"
LONG_POLL_SECONDS = 20
HINT_SECONDS = 60
"""How long a proxy uses the addresses in a `ProxyNotification`. After that, DNS has them."""


class Route(Record):
    """Tells a proxy how to reach the replicas of one ModelDeployment."""

    deployment: str
    names: tuple[str, ...]
    """The served name, then the adapters' names."""
    hosts: tuple[str, ...] = ()
    """The headless Services that resolve to the deployment's replicas, ready or not."""
    pool_hosts: tuple[str, ...] = ()
    """The headless Services of pools.

    A pool's pod counts as a replica only while it reports that it serves this deployment.
    """
    service: str | None = None
    """The URL of a Service that takes the requests while no replica is known to be ready.

    A gateway reports no demand for such a route, because the proxy behind that Service checks the
    key and wakes the model.
    """
    prefix_aware: bool = False
    wake_timeout_seconds: float = 600
    key_file: str | None = None
    """A file in `ProxyTask.keys_folder`. Its first key is sent to replicas instead of the caller's.
    """
    max_length: int | None = None
    """The model's `max_model_len`, for /v1/models while no replica can be asked."""
    port: int | None = None
    """The port on which an activator or a router takes this deployment's requests."""


class Share(Record):
    """One deployment's weight among those that serve a model name."""

    deployment: str
    weight: int = 1


class GatewayModel(Record):
    """The deployments behind one model name that clients may ask a gateway for."""

    shares: tuple[Share, ...]
    alias: bool = False
    """Whether the name is an alias. If so, the request's `model` is rewritten to the served name.
    """
    unavailable: str | None = None
    """Why no backend can answer, if none of `shares` has a route. It is sent to clients in a 503.
    """


class ClientKey(Record):
    """One of the API keys that a gateway accepts from clients."""

    name: str
    file: str
    """A file in `ProxyTask.keys_folder`, with one key on each line."""
    models: tuple[str, ...] | None = None
    """The model names that the key may use. None allows all."""


class Routes(Record):
    """A proxy's configuration. Only a gateway's has model names, keys and allowed origins."""

    routes: tuple[Route, ...] = ()
    models: dict[str, GatewayModel] = {}  # noqa: RUF012
    keys: tuple[ClientKey, ...] = ()
    """The accepted keys. If there are none, every caller is admitted unless `requires_key` is set.
    """
    requires_key: bool = False
    """Whether a caller needs one of `keys` even while there are none."""
    cors_origins: tuple[str, ...] = ()
    """The origins whose pages may call from a browser. `*` stands for all."""


class ProxyNotification(Record):
    """The operator's message to a proxy about deployments that are starting, failing or suspended.

    It is delivered as an annotation on the proxy's pod.
    """

    at: float = 0
    """The Unix time to which `starting` refers."""
    starting: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The addresses of new replicas, by deployment. Cached DNS answers may still lack them."""
    suspended: tuple[str, ...] = ()
    """The suspended deployments. No replica will be started for them, so no request is held."""
    failing: tuple[str, ...] = ()
    """The deployments with no ready replica whose starts fail. An alias tries these last."""


class ProxyTask(Record):
    """The settings with which a proxy is started."""

    namespace: str
    routes_file: str
    """The file that holds the proxy's `Routes`."""
    is_gateway: bool = True
    """Whether all requests come to `port`, and go to the model that their body names.

    Otherwise each route has a port of its own, and callers send the model's own key.
    """
    keys_folder: str = ""
    notice_file: str | None = None
    """The file that holds the `ProxyNotification`. It is empty until the operator sends one."""
    keeps_connections: bool = True
    """Whether clients' connections are kept alive.

    It is false for an activator outside a pool, which gets no requests once a replica is ready.
    """
    drain_seconds: float = 120
    """How long held and running requests get to finish, after SIGTERM and `unroute_seconds`."""
    unroute_seconds: float = UNROUTE_SECONDS
    max_connections: int = 8192
    max_held: int = 4096
    max_body_bytes: int = 64 << 20
    max_held_bytes: int = 256 << 20
    host: str | None = None
    """The address to listen on. None means all addresses."""
    port: int = HTTP_PORT
    control_port: int = CONTROL_PORT
    replica_ready_port: int = READY_PORT


class Demand(Record):
    """A proxy's answer to the operator's long poll, mainly how many requests it is holding."""

    by_deployment: dict[str, int] = {}  # noqa: RUF012
    """The number of waiting requests for each deployment that has any."""
    routes: str | None = None
    """The `text_digest` of the routes file that the proxy is using."""
    missing_keys: tuple[str, ...] = ()
    """The key files that a gateway's routes name, but that are absent or blank."""
    ports: dict[str, tuple[int, ...]] = {}  # noqa: RUF012
    """The ports that an activator or a router has opened, by deployment.

    The port of a removed route is listed until its last request has ended.
    """
    blocked_ports: tuple[int, ...] = ()
    """The routes' ports that could not be opened, as when a sidecar has taken them."""


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
