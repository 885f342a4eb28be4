"""Building blocks for the operator's containers: environment variables, volumes and resources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.api.pods import EnvVar, KeyRef, Resources, to_bytes
from shardlift_operator.api.volumes import OWN_VOLUME_PREFIX
from shardlift_operator.controller.render.objects import Object


@dataclass(frozen=True)
class Wiring:
    """Variables and volumes that a container needs for one purpose. Instances combine with `+`."""

    env: tuple[Object, ...] = ()
    env_from: tuple[Object, ...] = ()
    mounts: tuple[Object, ...] = ()
    volumes: tuple[Object, ...] = ()
    annotations: tuple[tuple[str, str], ...] = ()

    def __add__(self, other: "Wiring") -> "Wiring":
        return Wiring(
            self.env + other.env,
            self.env_from + other.env_from,
            self.mounts + other.mounts,
            self.volumes + other.volumes,
            self.annotations + other.annotations,
        )


@dataclass(frozen=True)
class Container:
    """One of Shardlift's containers, before `pod_template` adds the defaults and user options."""

    name: str
    image: str
    command: Sequence[str]
    wiring: Wiring
    resources: Object
    extra: Object | None = None
    """Further fields of the container, such as ports and probes."""
    capabilities: Sequence[str] = ()
    calls_out: bool = True
    """False if the container calls only pods, which an HTTP proxy could not reach.

    Such a container gets neither the proxy variables nor the chart's CA certificates.
    """


def variables(values: Mapping[str, str]) -> Wiring:
    # The kubelet would expand $(NAME) in a value, which could splice in a secret.
    return Wiring(
        env=tuple({"name": name, "value": text.replace("$", "$$")} for name, text in values.items())
    )


def secret_variables(references: Mapping[str, KeyRef]) -> Wiring:
    return Wiring(
        env=tuple(
            {"name": name, "valueFrom": {"secretKeyRef": reference.to_json()}}
            for name, reference in references.items()
        )
    )


def task(work: BaseModel) -> Wiring:
    """Returns the variable that gives a container its task, as JSON."""
    return variables({TASK_VARIABLE: work.model_dump_json()})


def user_variables(chosen: Iterable[EnvVar]) -> Wiring:
    wiring = Wiring()
    for variable in chosen:
        if variable.value_from:
            wiring += Wiring(env=(variable.to_json(),))
        else:
            wiring += variables({variable.name: variable.value or ""})
    return wiring


def field_variable(name: str, path: str) -> Wiring:
    return Wiring(env=({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}},))


def volume(name: str, path: str, source: Object, read_only: bool = False) -> Wiring:
    name = OWN_VOLUME_PREFIX + name
    return Wiring(
        mounts=({"name": name, "mountPath": path, "readOnly": read_only},),
        volumes=({"name": name, **source},),
    )


def annotation_file(name: str, folder: str, file: str, key: str) -> Wiring:
    """Mounts the pod's annotation `key` as a file, which the kubelet keeps up to date."""
    item = {"path": file, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}}
    return volume(name, folder, {"downwardAPI": {"items": [item]}}, read_only=True)


def empty_dir(name: str, path: str, **options: str) -> Wiring:
    return volume(name, path, {"emptyDir": options})


def resources(
    requests: Mapping[str, str], limits: Mapping[str, str], *choices: Resources | None
) -> Object:
    """Returns a container's `resources`: the defaults, overridden by each of `choices` in turn.

    A choice that names a resource replaces both its request and its limit.
    """
    for choice in filter(None, choices):
        named = choice.requests.keys() | choice.limits.keys()
        requests = {
            name: requests[name] for name in requests if name not in named
        } | choice.requests
        limits = {name: limits[name] for name in limits if name not in named} | choice.limits
    return {"requests": dict(requests), "limits": dict(limits)}


def size(count: int) -> str:
    """Returns a byte count as a quantity in the API server's own form, rounded up to a MiB."""
    mebibytes = -(-count // to_bytes("1Mi"))
    return f"{mebibytes // 1024}Gi" if mebibytes % 1024 == 0 else f"{mebibytes}Mi"
