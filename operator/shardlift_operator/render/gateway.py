"""A ModelGateway's children."""

from collections.abc import Mapping

from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.api.settings import Settings
from shardlift_operator.proxy.protocol import ProxyTask, Routes
from shardlift_operator.render import pod
from shardlift_operator.render.metadata import child
from shardlift_operator.render.naming import child_name
from shardlift_operator.render.objects import Object
from shardlift_operator.render.proxy import NOTICE_FILE, proxy_deployment, proxy_resources

ROUTES_NAME = "routes.json"
_ROUTES_DIR, _KEYS_DIR = "/shardlift/routes", "/shardlift/secrets/keys"


def routes_config(gateway: ModelGateway, routes: Routes) -> Object:
    """In a ConfigMap, so that a pod that starts while the operator is down has them too."""
    body = {"data": {ROUTES_NAME: routes.model_dump_json(exclude_defaults=True)}}
    return child(gateway, "v1/ConfigMap", child_name(gateway, "routes"), "routes", body)


def gateway_deployment(
    gateway: ModelGateway, key_files: Mapping[str, KeyRef], settings: Settings
) -> Object:
    """Nothing in it depends on the routes, so models come and go with no restart."""
    spec = gateway.spec
    work = ProxyTask(
        namespace=gateway.metadata.namespace,
        routes_file=f"{_ROUTES_DIR}/{ROUTES_NAME}",
        keys_folder=_KEYS_DIR,
        notice_file=NOTICE_FILE,
        drain_seconds=spec.drain_seconds,
    )
    config = {"configMap": {"name": child_name(gateway, "routes")}}
    wiring = pod.volume("routes", _ROUTES_DIR, config, read_only=True)
    # Optional, so that one team's missing Secret does not keep the others out.
    secrets = [
        {"secret": {"name": ref.name, "items": [{"key": ref.key, "path": file}], "optional": True}}
        for file, ref in sorted(key_files.items())
    ]
    if secrets:
        wiring += pod.volume("keys", _KEYS_DIR, {"projected": {"sources": secrets}}, read_only=True)
    needs = proxy_resources("gateway", work, spec.resources)
    return proxy_deployment(
        gateway, "gateway", settings, spec.pod, work, wiring, needs, spec.replicas
    )
