"""The ModelDeployment kind and its spec."""

from typing import Annotated, Literal

from pydantic import Field

from shardlift.contract import layout
from shardlift.contract.model import Degree, Task
from shardlift_operator.api.base import (
    Column,
    ObjectName,
    Resource,
    Rule,
    Schema,
    Spec,
    condition_path,
)
from shardlift_operator.api.deployment_status import DeploymentStatus
from shardlift_operator.api.engine_args import RESERVED_ARGUMENT_RULES
from shardlift_operator.api.evaluation import EvaluationSettings
from shardlift_operator.api.labels import Labels, ServiceAnnotations
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import (
    EnvVar,
    Image,
    KeyRef,
    NameRef,
    Quantity,
    Resources,
    to_bytes,
)
from shardlift_operator.api.rules import EntriesRule
from shardlift_operator.api.scaling import Scaling, Seconds
from shardlift_operator.api.sidecars import EXECUTOR_PORT_RULES
from shardlift_operator.api.sources import Uri, uri_rules
from shardlift_operator.api.volumes import EngineMounts, ShortName

_LOAD_BALANCER_SECONDS = 60

Count = Annotated[int, Field(ge=1, le=256)]
ServedName = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_./:]*$")]
Capability = Annotated[
    str,
    Field(max_length=32, pattern=r"^[A-Z][A-Z_]*$"),
    Rule(
        "!self.startsWith('CAP_')",
        lambda name: not name.startswith("CAP_"),
        "write a capability without CAP_, as in IPC_LOCK",
    ),
]


class AdapterSpec(Schema):
    name: ServedName
    """The model name under which clients reach the adapter."""
    source: Uri
    """Where the LoRA adapter is, in the forms of `model.source`."""

    rules = uri_rules("source")


class DraftSpec(Schema):
    source: Uri
    """Where the draft model is, in the forms of `model.source`."""

    rules = uri_rules("source")


class ModelSpec(Schema):
    source: Uri
    """A checkpoint or a ready-made artifact: `hf://owner/name`, `s3://bucket/path`,
    `gs://bucket/path`, `az://container/path`,
    `pvc://claim/path`, or `store://path` in the namespace's part of the store."""
    revision: Annotated[str, Field(min_length=1, max_length=255)] | None = None
    """A hub branch, tag or commit. It is resolved to a commit once, and that commit is served."""
    served_name: ServedName | None = None
    """The model name that clients ask for. By default the object's name."""
    task: Task = "Generate"
    """What the model is served for."""
    dtype: Literal["auto", "float16", "bfloat16", "float32"] = "auto"
    """The type of the weights. `auto` follows the checkpoint."""
    max_length: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """The most tokens in a request, answer included. By default the model's own limit."""
    trust_remote_code: bool = False
    """Let the checkpoint run its own code."""
    secret_ref: NameRef | None = None
    """A Secret with `HF_*`, `AWS_*`, `GOOGLE_*` or `AZURE_*` keys, used for the source alone."""
    adapters: list[AdapterSpec] = Field(
        default_factory=list,
        max_length=16,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """LoRA adapters to serve beside the model. Once there is one, they change with no restart."""
    draft: DraftSpec | None = None
    """A draft model for speculative decoding. The rest of `--speculative-config` stays in
    `engine.args`."""

    rules = (
        *uri_rules("source"),
        Rule(
            "!has(self.revision) || self.source.startsWith('hf://')",
            lambda model: model.revision is None or model.source.startswith("hf://"),
            "revision applies only to hf:// sources: remove it",
        ),
    )


class Parallelism(Schema):
    tensor: Count = 1
    """The tensor-parallel degree."""
    pipeline: Count = 1
    """The number of pipeline stages."""
    context: Count = 1
    """vLLM's prefill context-parallel size."""
    nodes: Count = 1
    """The pods over which a replica's tensor x pipeline x context GPUs are spread."""

    rules = (
        Rule(
            "(self.tensor * self.pipeline * self.context) % self.nodes == 0",
            lambda parallelism: parallelism.gpus % parallelism.nodes == 0,
            "a replica's GPUs (tensor x pipeline x context) must divide evenly over its nodes: "
            "change nodes or a degree",
        ),
    )

    @property
    def gpus(self) -> int:
        return self.tensor * self.pipeline * self.context

    @property
    def degree(self) -> Degree:
        return Degree(tensor=self.tensor, pipeline=self.pipeline)


class Preprocess(Schema):
    enabled: bool = True
    """When false, no shards are made and the source is served as it is."""
    tensor_parallel_degrees: list[Count] = Field(default_factory=list, max_length=8)
    """Further degrees to keep ready. Serving does not wait for them."""
    resources: Resources = Resources()
    """The resources of the container that slices."""
    scratch: Quantity | None = None
    """The disk that a Job asks for. By default 256Mi, and more where the source is not
    safetensors or vLLM computes large tensors."""
    scratch_class_name: ObjectName | None = None
    """A StorageClass from which each Job takes that disk, instead of from its node."""
    node_selector: Labels = Field(default_factory=dict)
    """Where the Jobs that inspect and slice run."""


class Gpu(Schema):
    enabled: bool = True
    """When false, pods ask for no GPU."""
    resource: Annotated[str, Field(max_length=253, pattern=r"^[-a-z0-9.]+/[-A-Za-z0-9_.+]+$")] = (
        "nvidia.com/gpu"
    )
    """The extended resource that stands for one GPU, time slice, MPS share or MIG device."""
    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the device's memory that one replica may use."""
    memory: Quantity | None = None
    """One device's memory, for the check that the model fits. By default from node labels."""
    check_fit: bool = True
    """When false, a model is started even if it seems not to fit the device's memory."""
    claim_template_name: ObjectName | None = None
    """A ResourceClaimTemplate for all the GPUs of one pod. It takes the place of `resource`."""

    rules = (
        Rule(
            "self.enabled || !has(self.claimTemplateName)",
            lambda gpu: gpu.enabled or gpu.claim_template_name is None,
            "claimTemplateName asks for GPUs: remove it, or set enabled: true",
        ),
    )


class EngineContainer(Schema):
    image: Image | None = None
    """A stock vLLM image. By default the chart's."""
    env: list[EnvVar] = Field(default_factory=list, max_length=64)
    """Further environment variables."""
    resources: Resources = Resources()
    """The engine container's resources, apart from GPUs. By default the requests grow with the
    pod's GPUs and weights."""
    api_key_secret_ref: KeyRef | None = None
    """The API key that clients must send."""
    volume_mounts: EngineMounts = Field(default_factory=list)
    """Where the engine sees some of `pod.volumes`."""
    capabilities: list[Capability] = Field(default_factory=list, max_length=16)
    """Linux capabilities, such as IPC_LOCK for RDMA. They leave the `restricted` Pod Security
    level, and take effect only with `pod.securityContext.runAsUser: 0`."""


class Engine(EngineContainer):
    executor: Literal["Native", "Ray"] | None = None
    """How vLLM runs its workers. By default Native on one node and Ray across nodes."""
    args: list[Annotated[str, Field(max_length=2048)]] = Field(default_factory=list, max_length=64)
    """Further arguments of `vllm serve`. Those that a field stands for are refused."""
    fast_start: bool = True
    """When false, vLLM is started without the speed-ups that use its private names."""

    rules = RESERVED_ARGUMENT_RULES


class LoaderCache(Schema):
    volume: ShortName
    """One of `pod.volumes`: a `hostPath`, `persistentVolumeClaim` or `csi` that the pod's user
    may write to. Only the loader mounts it."""
    size: Quantity
    """The most that is kept there, for all the deployments that share it."""

    rules = (
        Rule(
            "quantity(string(self.size)).compareTo(quantity('64Mi')) >= 0",
            lambda cache: to_bytes(cache.size) >= 64 << 20,
            "size must be at least 64Mi: give it a unit, as in 500Gi",
        ),
    )


class Loader(Schema):
    buffer_size: Quantity = "1Gi"
    """The memory through which weights stream to the engine."""
    resources: Resources = Resources()
    """The loader container's resources. Its memory must cover the buffer."""
    cache: LoaderCache | None = None
    """The node cache: a volume that keeps verified chunks for later starts."""

    rules = (
        Rule(
            "quantity(string(self.bufferSize)).compareTo(quantity('64Mi')) >= 0",
            lambda loader: to_bytes(loader.buffer_size) >= 64 << 20,
            "bufferSize must be at least 64Mi",
        ),
    )


class Routing(Schema):
    policy: Literal["Service", "LeastLoaded", "PrefixAware"] = "Service"
    """How requests are spread. With all but Service, they wait in a router until a replica
    can start them."""


class ServiceOptions(Schema):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """The last two open the model beyond the cluster: require a key too."""
    annotations: ServiceAnnotations = Field(default_factory=dict)
    """Added to the Service, as for a cloud's load balancer."""
    deregistration_seconds: Annotated[int, Field(ge=0, le=3600)] | None = None
    """How long a stopping pod goes on taking requests, while load balancers learn that it is
    gone. By default 5, and 60 for a LoadBalancer."""

    @property
    def unroute_seconds(self) -> int:
        """`deregistration_seconds`, or its default for this type of Service."""
        if self.deregistration_seconds is not None:
            return self.deregistration_seconds
        return _LOAD_BALANCER_SECONDS if self.type == "LoadBalancer" else layout.UNROUTE_SECONDS


class Rollout(Schema):
    max_surge: Annotated[int, Field(ge=0, le=10_000)] = 1
    """Extra replicas during an update. With 0, one old replica at a time makes room first."""
    max_unavailable: Annotated[int, Field(ge=0, le=10_000)] = 0
    """Replicas that may be missing during an update. At least 1 when `maxSurge` is 0."""
    drain_seconds: Seconds = 120
    """How long a replica that is being removed may go on to finish its requests."""
    gate: EvaluationSettings | None = None
    """An evaluation that a new spec must pass, on one candidate replica, before it serves."""

    rules = (
        Rule(
            "!has(self.gate) || (has(self.gate.thresholds) && size(self.gate.thresholds) > 0)",
            lambda rollout: rollout.gate is None or rollout.gate.thresholds,
            "a gate with no thresholds stops nothing: add gate.thresholds",
        ),
    )

    @property
    def unavailable(self) -> int:
        return max(self.max_unavailable, 0 if self.max_surge else 1)


class PoolRef(NameRef):
    overflow: bool = True
    """While the pool is full, run ordinary pods. When false, wait for one of the pool's."""


VOLUME_RULES = (
    EntriesRule(
        "has(self.pod.volumes) && self.pod.volumes.exists(volume, volume.name == entry.name)",
        lambda spec: spec.pod.lacks(spec.engine.volume_mounts),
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


class DeploymentSpec(Spec):
    model: ModelSpec
    """What is served."""
    parallelism: Parallelism = Parallelism()
    """How one replica is spread over GPUs."""
    preprocess: Preprocess = Preprocess()
    """How shards are made."""
    gpu: Gpu = Gpu()
    """The devices that replicas ask for."""
    engine: Engine = Engine()
    """The vLLM container."""
    loader: Loader = Loader()
    """The container that streams the weights."""
    scaling: Scaling = Scaling()
    """How many replicas run."""
    routing: Routing = Routing()
    """How requests reach them."""
    service: ServiceOptions = ServiceOptions()
    """The Service that clients call."""
    rollout: Rollout = Rollout()
    """How replicas are replaced."""
    pod: PodOptions = PodOptions()
    """The replicas' pods. Jobs and proxies ignore the selector, affinity, spread, scheduler,
    runtime, volumes and sidecars."""
    pool_ref: PoolRef | None = None
    """An EnginePool in whose pods the replicas run. It decides `gpu`, `loader`, `pod` and the
    engine's container."""
    suspend: bool = False
    """Stop reconciling and autoscaling. What runs goes on running. At zero replicas, requests
    are refused."""

    rules = (*VOLUME_RULES, *EXECUTOR_PORT_RULES)

    @property
    def executor(self) -> Literal["Native", "Ray"]:
        return self.engine.executor or ("Ray" if self.parallelism.nodes > 1 else "Native")


class ModelDeployment(Resource):
    """An autoscaled, OpenAI-compatible server for one model."""

    plural = "modeldeployments"
    short_name = "sld"
    columns = (
        Column("Ready", condition_path("Ready", "status")),
        Column("Phase", ".status.phase"),
        Column("Serving", ".status.readyReplicas", "integer"),
        Column("Desired", ".status.desiredReplicas", "integer"),
        Column("Start", ".status.lastStart.totalSeconds", "number"),
        Column("Source", ".spec.model.source", wide=True),
        Column("URL", ".status.url", wide=True),
    )

    kind: str = "ModelDeployment"
    spec: DeploymentSpec
    status: DeploymentStatus = DeploymentStatus()

    @property
    def served_name(self) -> str:
        return self.spec.model.served_name or self.metadata.name
