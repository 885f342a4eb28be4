"""The sidecar containers that users add to a pod, and the rules against port conflicts."""

import re
from collections.abc import Callable, Container
from typing import Annotated, Any, Literal

from pydantic import Field

from shardlift.contract import layout
from shardlift_operator.api.base import DNS_LABEL, Rule, Schema
from shardlift_operator.api.pods import EnvVar, Image, Resources
from shardlift_operator.api.rules import EntriesRule, distinct, reserved
from shardlift_operator.api.volumes import Mounts, ShortName

_OWN_PORTS = [
    layout.HTTP_PORT,
    layout.REPORT_PORT,
    layout.READY_PORT,
    layout.GROUP_PORT,
    layout.RAY_PORT,
]
_RAY_PORTS = [*layout.RAY_AGENT_PORTS, layout.RAY_CLIENT_PORT]
_USES_RAY = (
    "(has(self.engine.executor) ? self.engine.executor == 'Ray' : self.parallelism.nodes > 1)"
)
_MASTER_PORT_FLAG = "^--master[-_]port"

Words = Annotated[list[Annotated[str, Field(max_length=8192)]], Field(max_length=32)]


class Port(Schema):
    name: Annotated[str, Field(max_length=15, pattern=f"^{DNS_LABEL}$")] | None = None
    """The port's name, for use in a Service or a PodMonitor of your own."""
    container_port: Annotated[int, Field(ge=1, le=65535)]
    """The port's number."""
    protocol: Literal["TCP", "UDP"] | None = None
    """The port's protocol. By default TCP."""

    rules = (
        Rule(
            f"!(self.containerPort in {_OWN_PORTS})",
            lambda port: port.container_port not in _OWN_PORTS,
            f"the pod itself uses the ports {', '.join(map(str, _OWN_PORTS))}: choose another",
        ),
        Rule(
            "!has(self.name) || self.name != 'http'",
            lambda port: port.name != "http",
            "the engine's port is named http: choose another name",
        ),
    )


class Sidecar(Schema):
    name: ShortName
    """The container's name."""
    image: Image
    """The container's image."""
    command: Words = Field(default_factory=list)
    """The command to run, instead of the image's entrypoint."""
    args: Words = Field(default_factory=list)
    """The arguments of the command."""
    env: list[EnvVar] = Field(default_factory=list, max_length=32)
    """The container's environment variables."""
    ports: list[Port] = Field(default_factory=list, max_length=8)
    """The ports on which the container listens."""
    resources: Resources | None = None
    """The container's resource requests and limits."""
    volume_mounts: Mounts = Field(default_factory=list)
    """Mounts of volumes from `pod.volumes` in this container."""


Sidecars = Annotated[
    list[Sidecar],
    Field(max_length=4),
    distinct("name"),
    reserved(
        "name",
        "engine|loader|batch|evaluation",
        "one of the operator's containers has this name: choose another",
    ),
]


def taken_ports(
    is_taken: str, ports: Callable[[Any], Container[int]], message: str, *, unless: str = ""
) -> Rule:
    """Returns the rule that no sidecar uses a TCP port that the spec's pods need for themselves.

    `is_taken` is a CEL condition on `port.containerPort`, and `ports` returns the same ports for a
    spec in Python. `unless` is a CEL condition under which no port is taken.
    """
    return EntriesRule(
        "!has(entry.ports) || entry.ports.all(port,"
        f" (has(port.protocol) && port.protocol == 'UDP') || !({is_taken}))",
        lambda spec: [
            sidecar.name
            for sidecar in spec.pod.sidecars
            for port in sidecar.ports
            if port.protocol != "UDP" and port.container_port in ports(spec)
        ],
        f"{message}: give this sidecar another port",
        entries="self.pod.sidecars",
        name="name",
        unless=" || ".join(filter(None, ("!has(self.pod.sidecars)", unless))),
    )


def _master_ports(spec: Any) -> list[int]:
    is_moved = any(re.match(_MASTER_PORT_FLAG, argument) for argument in spec.engine.args)
    is_used = spec.executor == "Native" and spec.parallelism.nodes > 1 and not is_moved
    return [layout.TORCH_MASTER_PORT] if is_used else []


EXECUTOR_PORT_RULES = (
    taken_ports(
        f"port.containerPort in {_RAY_PORTS}",
        lambda spec: _RAY_PORTS if spec.executor == "Ray" else (),
        f"Ray uses the ports {', '.join(map(str, _RAY_PORTS))}",
        unless=f"!{_USES_RAY}",
    ),
    taken_ports(
        f"port.containerPort == {layout.TORCH_MASTER_PORT}",
        _master_ports,
        f"vLLM joins a replica's nodes on port {layout.TORCH_MASTER_PORT}",
        unless=f"{_USES_RAY} || self.parallelism.nodes == 1 || (has(self.engine.args)"
        f" && self.engine.args.exists(arg, arg.matches('{_MASTER_PORT_FLAG}')))",
    ),
)
"""The rules that keep a ModelDeployment's sidecars off the ports of vLLM's executor."""
