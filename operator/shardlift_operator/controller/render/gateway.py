"""Builds a ModelGateway's Deployment, and reads settings back from its pods."""

from collections.abc import Mapping

from pydantic import ValidationError

from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.api.settings import Settings
from shardlift_operator.api.volumes import OWN_VOLUME_PREFIX
from shardlift_operator.contract.proxy import ProxyTask
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.metadata import restart_annotation
from shardlift_operator.controller.render.naming import child_name
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.proxy import (
    NOTIFICATION_FILE,
    ROUTES_FILE,
    proxy_deployment,
    proxy_resources,
    routes_volume,
)

_KEYS_DIR = "/shardlift/secrets/keys"


def routes_config_name(gateway: ModelGateway, key_files: Mapping[str, KeyRef]) -> str:
    """Returns the name of the routes ConfigMap for pods that mount these key files.

    Each set of files has its own ConfigMap, so that no pod applies a key's grants to another
    Secret's value.
    """
    mounts = {file: reference.to_json() for file, reference in key_files.items()}
    return child_name(gateway, "routes", mounts)


def mounted_config(pod_spec: Object) -> str | None:
    """The name of the ConfigMap from which a gateway's pod reads its routes."""
    name: str | None = _volume(pod_spec, "routes").get("configMap", {}).get("name")
    return name


def mounted_key_files(pod_spec: Object) -> dict[str, KeyRef]:
    """Returns, for each key file of a gateway's pod, the Secret entry that it comes from."""
    sources = _volume(pod_spec, "keys").get("projected", {}).get("sources") or ()
    return {
        item["path"]: KeyRef.model_construct(name=secret.get("name", ""), key=item["key"])
        for secret in (source.get("secret", {}) for source in sources)
        for item in secret.get("items", ())
    }


def unroute_seconds(pod_spec: Object) -> float:
    """Returns how long a gateway's pod goes on accepting requests after it is deleted."""
    variables = (each for container in pod_spec["containers"] for each in container.get("env", ()))
    task = next((each.get("value", "") for each in variables if each["name"] == TASK_VARIABLE), "")
    try:
        return ProxyTask.model_validate_json(task).unroute_seconds
    except ValidationError:
        return 0


def _volume(pod_spec: Object, name: str) -> Object:
    volumes = pod_spec.get("volumes", ())
    return next((each for each in volumes if each["name"] == OWN_VOLUME_PREFIX + name), {})


def gateway_deployment(
    gateway: ModelGateway, key_files: Mapping[str, KeyRef], settings: Settings
) -> Object:
    """Returns the gateway's Deployment.

    Its pod template does not depend on the routes, so models come and go without a restart.
    """
    spec = gateway.spec
    work = ProxyTask(
        namespace=gateway.metadata.namespace,
        routes_file=ROUTES_FILE,
        keys_folder=_KEYS_DIR,
        notice_file=NOTIFICATION_FILE,
        drain_seconds=spec.drain_seconds,
        unroute_seconds=spec.service.unroute_seconds,
    )
    wiring = routes_volume(routes_config_name(gateway, key_files))
    wiring += pod.Wiring(annotations=tuple(restart_annotation(gateway).items()))
    # The Secrets are optional, so that one team's missing Secret does not lock out other teams.
    secrets = [
        {"secret": {"name": ref.name, "items": [{"key": ref.key, "path": file}], "optional": True}}
        for file, ref in sorted(key_files.items())
    ]
    if secrets:
        wiring += pod.volume("keys", _KEYS_DIR, {"projected": {"sources": secrets}}, read_only=True)
    needs = proxy_resources("gateway", work, spec.resources)
    name = child_name(gateway, "gateway")
    return proxy_deployment(
        gateway, name, "gateway", settings, spec.pod, work, wiring, needs, spec.replicas, work.port
    )
