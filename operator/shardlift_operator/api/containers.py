"""The fields that describe a model pod's GPUs and containers, for deployments and pools."""

from typing import Annotated, Literal

from pydantic import Field

from shardlift_operator.api.base import (
    ObjectName,
    Rule,
    Schema,
)
from shardlift_operator.api.engine_args import RESERVED_ARGUMENT_RULES
from shardlift_operator.api.pods import (
    EnvVar,
    Image,
    KeyRef,
    Quantity,
    Resources,
    to_bytes,
)
from shardlift_operator.api.rules import EntriesRule
from shardlift_operator.api.volumes import EngineMounts, ShortName

Capability = Annotated[
    str,
    Field(max_length=32, pattern=r"^[A-Z][A-Z_]*$"),
    Rule(
        "!self.startsWith('CAP_')",
        lambda name: not name.startswith("CAP_"),
        "write a capability without CAP_, as in IPC_LOCK",
    ),
]


class Gpu(Schema):
    enabled: bool = True
    """Whether pods request GPUs."""
    resource: Annotated[str, Field(max_length=253, pattern=r"^[-a-z0-9.]+/[-A-Za-z0-9_.+]+$")] = (
        "nvidia.com/gpu"
    )
    """The extended resource that pods request. One unit is one GPU, time slice, MPS share or MIG
    device.
    """
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The fraction of a device's memory that one replica may use."""
    memory: Quantity | None = None
    """The memory of one device, which is used to check that the model fits. By default it is read
    from the nodes' labels.
    """
    check_fit: bool = True
    """When false, a model is started even if it is estimated not to fit in the device's memory."""
    claim_template_name: ObjectName | None = None
    """A ResourceClaimTemplate (Dynamic Resource Allocation) that requests all the GPUs of one pod.
    It is used instead of `resource`.
    """

    rules = (
        Rule(
            "self.enabled || !has(self.claimTemplateName)",
            lambda gpu: gpu.enabled or gpu.claim_template_name is None,
            "claimTemplateName asks for GPUs: remove it, or set enabled: true",
        ),
    )


class EngineContainer(Schema):
    """The settings of the vLLM container that a ModelDeployment and an EnginePool share."""

    image: Image | None = None
    """The container image, which holds an unmodified vLLM. By default the chart's `engine.image`.
    """
    env: list[EnvVar] = Field(default_factory=list, max_length=64)
    """Additional environment variables for the engine container."""
    resources: Resources = Resources()
    """The engine container's resource requests and limits, apart from GPUs. The default requests
    grow with the pod's number of GPUs and the size of its weights.
    """
    api_key_secret_ref: KeyRef | None = None
    """The Secret entry that holds the API key that clients must send."""
    volume_mounts: EngineMounts = Field(default_factory=list)
    """Mounts of volumes from `pod.volumes` in the engine container."""
    capabilities: list[Capability] = Field(default_factory=list, max_length=16)
    """Linux capabilities to add, such as IPC_LOCK for RDMA. They take effect only with
    `pod.securityContext.runAsUser: 0`, and violate the `restricted` Pod Security level.
    """


class Engine(EngineContainer):
    executor: Literal["Native", "Ray"] | None = None
    """How vLLM runs its workers: as its own processes (Native) or through Ray. By default Native on
    one node, and Ray across nodes.
    """
    args: list[Annotated[str, Field(max_length=2048)]] = Field(default_factory=list, max_length=64)
    """Additional arguments for `vllm serve`. A flag that has a field of its own, such as `--dtype`,
    is refused.
    """
    fast_start: bool = True
    """When false, vLLM is started without the speed-ups that depend on its private APIs."""

    rules = RESERVED_ARGUMENT_RULES


class LoaderCache(Schema):
    volume: ShortName
    """The name of the volume in `pod.volumes` that holds the cache. It must be a `hostPath`,
    `persistentVolumeClaim` or `csi` volume that the pod's user may write to. Only the loader mounts
    it.
    """
    size: Quantity
    """The maximum size of the cache, in total for all deployments that share the volume."""

    rules = (
        Rule(
            "quantity(string(self.size)).compareTo(quantity('64Mi')) >= 0",
            lambda cache: to_bytes(cache.size) >= 64 << 20,
            "size must be at least 64Mi: give it a unit, as in 500Gi",
        ),
    )


class Loader(Schema):
    buffer_size: Quantity = "1Gi"
    """The size of the memory buffer through which weights are streamed to vLLM."""
    resources: Resources = Resources()
    """The loader container's resource requests and limits. Its memory must cover `bufferSize`."""
    cache: LoaderCache | None = None
    """The node cache: a volume that keeps verified chunks of the weights, so that later starts need
    not download them.
    """

    rules = (
        Rule(
            "quantity(string(self.bufferSize)).compareTo(quantity('64Mi')) >= 0",
            lambda loader: to_bytes(loader.buffer_size) >= 64 << 20,
            "bufferSize must be at least 64Mi",
        ),
    )


VOLUME_RULES = (
    EntriesRule(
        "has(self.pod.volumes) && self.pod.volumes.exists(volume, volume.name == entry.name)",
        lambda spec: spec.pod.missing_volumes(spec.engine.volume_mounts),
        "engine.volumeMounts names a volume that pod.volumes lacks: add it, or correct the name",
        entries="self.engine.volumeMounts",
        name="name",
        unless="!has(self.engine.volumeMounts)",
    ),
    Rule(
        "!has(self.loader.cache) || (has(self.pod.volumes) && self.pod.volumes.exists(volume,"
        " volume.name == self.loader.cache.volume"
        " && (has(volume.hostPath) || has(volume.persistentVolumeClaim) || has(volume.csi))))",
        lambda spec: (
            spec.loader.cache is None
            or any(
                volume.name == spec.loader.cache.volume
                and (volume.host_path or volume.persistent_volume_claim or volume.csi)
                for volume in spec.pod.volumes
            )
        ),
        "loader.cache.volume must name a hostPath, persistentVolumeClaim or csi in "
        "pod.volumes: add one, or correct the name",
    ),
)
