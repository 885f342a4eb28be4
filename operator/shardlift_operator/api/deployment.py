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
from shardlift_operator.api.containers import (
    VOLUME_RULES,
    Engine,
    Gpu,
    Loader,
)
from shardlift_operator.api.deployment_status import DeploymentStatus
from shardlift_operator.api.evaluation import EvaluationSettings
from shardlift_operator.api.labels import Labels, ServiceAnnotations
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pods import (
    NameRef,
    Quantity,
    Resources,
)
from shardlift_operator.api.scaling import Scaling, Seconds
from shardlift_operator.api.sidecars import EXECUTOR_PORT_RULES
from shardlift_operator.api.sources import Uri, uri_rules

_LOAD_BALANCER_SECONDS = 60

Count = Annotated[int, Field(ge=1, le=256)]
ServedName = Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_./:]*$")]


class AdapterSpec(Schema):
    name: ServedName
    """The model name that clients send to use this adapter."""
    source: Uri
    """The location of the LoRA adapter, in any form that `model.source` accepts."""

    rules = uri_rules("source")


class DraftSpec(Schema):
    source: Uri
    """The location of the draft model, in any form that `model.source` accepts."""

    rules = uri_rules("source")


class ModelSpec(Schema):
    source: Uri
    """The location of a checkpoint, or of an artifact that `shardlift preprocess` has made:
    `hf://owner/name`, `s3://bucket/path`, `gs://bucket/path`, `az://container/path`,
    `pvc://claim/path`, or `store://path` for a path in this namespace's folder of the store.
    """
    revision: Annotated[str, Field(min_length=1, max_length=255)] | None = None
    """A branch, tag or commit of an `hf://` source. It is resolved to a commit once, and that
    commit is served.
    """
    served_name: ServedName | None = None
    """The model name that clients send in requests. By default this resource's name."""
    task: Task = "Generate"
    """The kind of request that the model serves, such as text generation or embedding."""
    dtype: Literal["auto", "float16", "bfloat16", "float32"] = "auto"
    """The data type of the weights. `auto` follows the checkpoint."""
    max_length: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """The maximum number of tokens in a request, prompt and answer together (vLLM's
    `--max-model-len`). By default the model's own limit.
    """
    trust_remote_code: bool = False
    """Whether Python code that comes with the checkpoint may run."""
    secret_ref: NameRef | None = None
    """A Secret with credentials for the source, in `HF_*`, `AWS_*`, `GOOGLE_*` or `AZURE_*` keys.
    They are not used for the store.
    """
    adapters: list[AdapterSpec] = Field(
        default_factory=list,
        max_length=16,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )
    """LoRA adapters to serve with the model. As long as there is at least one, changes to this list
    restart no replica.
    """
    draft: DraftSpec | None = None
    """A draft model for speculative decoding. Give the other settings of `--speculative-config` in
    `engine.args`.
    """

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
    """The tensor-parallel degree: the number of GPUs over which each layer is split."""
    pipeline: Count = 1
    """The number of pipeline-parallel stages."""
    context: Count = 1
    """vLLM's prefill context-parallel size."""
    nodes: Count = 1
    """The number of pods in one replica. The replica's GPUs (tensor x pipeline x context) are
    divided evenly among them.
    """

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
    """Whether the checkpoint is sliced into shards. When false, each replica loads the source as it
    is.
    """
    tensor_parallel_degrees: list[Count] = Field(default_factory=list, max_length=8)
    """Further tensor-parallel degrees for which shards are made in advance. Serving does not wait
    for them.
    """
    compress: bool = True
    """Whether new shards and copies are stored compressed, without loss. What is already stored is
    served as it is.
    """
    resources: Resources = Resources()
    """The resource requests and limits of the preprocess Job's `slicer` container."""
    scratch: Quantity | None = None
    """The scratch disk space that a preprocess Job requests. By default 256Mi, or more if the
    source is not safetensors or vLLM computes large tensors while it loads.
    """
    scratch_class_name: ObjectName | None = None
    """A StorageClass that provides each Job's scratch disk. By default the node's disk is used."""
    node_selector: Labels = Field(default_factory=dict)
    """The node selector of the inspect and preprocess Jobs."""


class Routing(Schema):
    policy: Literal["Service", "LeastLoaded", "PrefixAware"] = "Service"
    """How requests are distributed over the replicas. Service leaves it to the Kubernetes Service.
    With the other policies, requests wait in a router until a replica can start them.
    """


class ServiceOptions(Schema):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """The type of the Service. NodePort and LoadBalancer expose it outside the cluster, so also
    require an API key with them.
    """
    annotations: ServiceAnnotations = Field(default_factory=dict)
    """Annotations to add to the Service, for example to configure a cloud's load balancer."""
    deregistration_seconds: Annotated[int, Field(ge=0, le=3600)] | None = None
    """How long a terminating pod still accepts requests, so that load balancers have time to remove
    it. By default 5, or 60 for a LoadBalancer.
    """

    @property
    def unroute_seconds(self) -> int:
        """`deregistration_seconds`, or its default for this type of Service."""
        if self.deregistration_seconds is not None:
            return self.deregistration_seconds
        return _LOAD_BALANCER_SECONDS if self.type == "LoadBalancer" else layout.UNROUTE_SECONDS


class Rollout(Schema):
    max_surge: Annotated[int, Field(ge=0, le=10_000)] = 1
    """The maximum number of extra replicas during an update. With 0, old replicas are removed one
    at a time before their replacements start.
    """
    max_unavailable: Annotated[int, Field(ge=0, le=10_000)] = 0
    """The maximum number of replicas that may be unavailable during an update. If `maxSurge` is 0,
    a value of 0 counts as 1.
    """
    drain_seconds: Seconds = 120
    """How long a replica that is being removed may take to finish its requests."""
    gate: EvaluationSettings | None = None
    """An evaluation that a new spec must pass before it serves clients. It runs against one
    candidate replica.
    """

    rules = (
        Rule(
            "!has(self.gate) || (has(self.gate.thresholds) && size(self.gate.thresholds) > 0)",
            lambda rollout: rollout.gate is None or rollout.gate.thresholds,
            "a gate with no thresholds stops nothing: add gate.thresholds",
        ),
    )

    @property
    def unavailable(self) -> int:
        """`max_unavailable`, raised to 1 if no surge is allowed, so that an update can proceed."""
        return max(self.max_unavailable, 0 if self.max_surge else 1)


class PoolRef(NameRef):
    overflow: bool = True
    """Whether replicas run in ordinary pods of their own while the pool is full. When false, they
    wait for one of the pool's pods.
    """


class DeploymentSpec(Spec):
    model: ModelSpec
    """The model to serve."""
    parallelism: Parallelism = Parallelism()
    """How one replica is spread over GPUs."""
    preprocess: Preprocess = Preprocess()
    """How the checkpoint is sliced into shards, one file for each rank, before it is served."""
    gpu: Gpu = Gpu()
    """The GPUs that replicas request."""
    engine: Engine = Engine()
    """The vLLM container."""
    loader: Loader = Loader()
    """The loader container, which streams the weights from the store to vLLM."""
    scaling: Scaling = Scaling()
    """The number of replicas, and how it is autoscaled."""
    routing: Routing = Routing()
    """How requests reach the replicas."""
    service: ServiceOptions = ServiceOptions()
    """The Service that clients call."""
    rollout: Rollout = Rollout()
    """How replicas are replaced when the spec changes."""
    pod: PodOptions = PodOptions()
    """Options for the replicas' pods. They also apply to the deployment's Jobs and proxies, except
    for the node selector, affinity, spread constraints, scheduler, runtime class, volumes and
    sidecars.
    """
    pool_ref: PoolRef | None = None
    """An EnginePool in whose pods the replicas run. The pool then provides `gpu`, `loader`, `pod`
    and the container settings in `engine`.
    """
    suspend: bool = False
    """When true, the operator stops reconciling and autoscaling this deployment. Running replicas
    keep running. At zero replicas, requests are refused.
    """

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
    """The model, and how it is served."""
    status: DeploymentStatus = DeploymentStatus()
    """The state of the model's shards and replicas."""

    @property
    def served_name(self) -> str:
        return self.spec.model.served_name or self.metadata.name
