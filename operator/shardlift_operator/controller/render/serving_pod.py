"""Builds the engine and loader containers, for both a replica's pod and a pool's pod."""

from shardlift.contract import layout
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.api.pool import PoolSpec
from shardlift_operator.api.settings import EngineDefaults, Settings
from shardlift_operator.controller.render import pod
from shardlift_operator.controller.render.access import (
    api_key_access,
    gateway_key_access,
    store_access,
)
from shardlift_operator.controller.render.engine import (
    RUN_VOLUME,
    SCRATCH_ON_NODE,
    engine_environment,
)
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.service import POD_INDEX_LABEL

ServingSpec = DeploymentSpec | PoolSpec

MIB = 1 << 20
SMALL_FILES_BYTES = 256 * MIB
"""The disk space for Shardlift's code, a tokenizer and logs."""
_EXIT_SECONDS = 15
_GPU_CLAIM = "gpu"


def engine_resources(spec: ServingSpec, gpus: int, requests: dict[str, str]) -> Object:
    """Returns the engine's resources: `requests`, the user's overrides, and the GPUs."""
    needs = pod.resources(requests, {}, spec.engine.resources)
    if spec.gpu.claim_template_name:
        needs["claims"] = [{"name": _GPU_CLAIM}]
    elif spec.gpu.enabled:
        for bound in needs.values():
            bound[spec.gpu.resource] = str(gpus)
    return needs


def pod_fields(
    spec: ServingSpec, drain_seconds: int, unroute_seconds: int = layout.UNROUTE_SECONDS
) -> Object:
    grace = unroute_seconds + drain_seconds + _EXIT_SECONDS
    return {"terminationGracePeriodSeconds": grace} | gpu_claims(spec)


def gpu_claims(spec: ServingSpec) -> Object:
    """The pod's field that claims its GPUs, if they come from a ResourceClaimTemplate."""
    if template := spec.gpu.claim_template_name:
        return {"resourceClaims": [{"name": _GPU_CLAIM, "resourceClaimTemplateName": template}]}
    return {}


def shared_wiring(spec: ServingSpec) -> pod.Wiring:
    """Returns the variables and volumes that both containers have."""
    buffer = pod.size(to_bytes(spec.loader.buffer_size) + 16 * MIB)
    return (
        pod.field_variable(layout.POD_IP_VARIABLE, "status.podIP")
        + pod.field_variable(layout.NODE_INDEX_VARIABLE, f"metadata.labels['{POD_INDEX_LABEL}']")
        + RUN_VOLUME
        + SCRATCH_ON_NODE
        + pod.empty_dir("buffer", layout.BUFFER_DIR, medium="Memory", sizeLimit=buffer)
    )


def loader_container(
    spec: ServingSpec, settings: Settings, wiring: pod.Wiring, disk: int
) -> pod.Container:
    buffer = to_bytes(spec.loader.buffer_size)
    needs = pod.resources(
        {
            "cpu": "100m",
            "memory": pod.size(buffer + 150 * MIB),
            "ephemeral-storage": pod.size(disk),
        },
        {"memory": pod.size(buffer + 512 * MIB)},
        spec.loader.resources,
    )
    wiring = store_access(settings.store) + wiring
    if cache := spec.loader.cache:
        wiring += pod.Wiring(mounts=({"name": cache.volume, "mountPath": layout.NODE_CACHE_DIR},))
    return pod.Container("loader", settings.image, layout.LOADER_COMMAND, wiring, needs)


def engine_container(
    spec: ServingSpec, defaults: EngineDefaults, wiring: pod.Wiring, needs: Object
) -> pod.Container:
    key = spec.engine.api_key_secret_ref
    wiring = (
        engine_environment(spec, defaults)
        + api_key_access(layout.API_KEY_VARIABLE, key)
        + (gateway_key_access() if key else pod.Wiring())
        + wiring
        + pod.Wiring(mounts=tuple(mount.without_defaults() for mount in spec.engine.volume_mounts))
    )
    live = {
        "httpGet": {"port": layout.LIVE_PORT, "path": layout.LIVE_PATH},
        # A hung launcher never handles SIGTERM, so after a failed probe the pod's long grace period
        # would only delay the restart.
        "terminationGracePeriodSeconds": 5,
    }
    extra = {
        "ports": [{"name": "http", "containerPort": layout.HTTP_PORT}],
        "readinessProbe": {
            "httpGet": {"port": layout.READY_PORT, "path": layout.READY_PATH},
            "periodSeconds": 1,
            "timeoutSeconds": 5,
        },
        # This probe covers only the launcher's own start, since the launcher reports itself alive
        # while vLLM starts.
        "startupProbe": live | {"periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": 600},
        "livenessProbe": live | {"timeoutSeconds": 10, "failureThreshold": 6},
    }
    image, command = spec.engine.image or defaults.image, layout.ENGINE_COMMAND
    return pod.Container(
        "engine", image, command, wiring, needs, extra, capabilities=spec.engine.capabilities
    )
