"""The EnginePool kind, with its spec and status."""

from typing import Annotated

from pydantic import Field

from shardlift.contract.assignments import FIRST_ENGINE_PORT
from shardlift.contract.reports import StartKind
from shardlift_operator.api.base import (
    Column,
    Resource,
    Schema,
    Spec,
    Status,
    Timestamp,
    condition_path,
)
from shardlift_operator.api.containers import VOLUME_RULES, EngineContainer, Gpu, Loader
from shardlift_operator.api.deployment import Count
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.sidecars import taken_ports


class PoolSpec(Spec):
    replicas: Annotated[int, Field(ge=0, le=256)] = 1
    """The number of pods in the pool. Each pod serves one model at a time."""
    gpus: Count = 1
    """The number of GPUs in each pod, which is also the most that one replica in the pool may use.
    """
    parked: Annotated[int, Field(ge=0, le=16)] = 4
    """The maximum number of parked engines in each pod. A parked engine sleeps beside the one that
    serves, so that its model can be woken quickly.
    """
    engine: EngineContainer = EngineContainer()
    """The vLLM container."""
    gpu: Gpu = Gpu()
    """The GPUs that the pool's pods request."""
    loader: Loader = Loader()
    """The loader container, which streams the weights from the store to vLLM."""
    pod: PodOptions = PodOptions()
    """Options for the pool's pods. They also apply to the other pods and the Jobs of the
    deployments that use the pool.
    """

    rules = (
        *VOLUME_RULES,
        taken_ports(
            f"port.containerPort >= {FIRST_ENGINE_PORT}"
            f" && port.containerPort <= {FIRST_ENGINE_PORT} + self.parked",
            lambda spec: range(FIRST_ENGINE_PORT, FIRST_ENGINE_PORT + spec.parked + 1),
            f"a pool's engines use the ports from {FIRST_ENGINE_PORT} to {FIRST_ENGINE_PORT} plus "
            "parked",
        ),
    )


class PoolEngine(Schema):
    deployment: str
    """The name of the ModelDeployment."""
    revision: str
    """The revision of that ModelDeployment."""


class AwakeEngine(PoolEngine):
    since: Timestamp
    """When the pod was assigned to this engine."""
    ready_at: Timestamp | None = None
    """When the engine became ready. Unset while it is starting."""
    start: StartKind | None = None
    """How the engine was started: as a new engine (Warm), or by waking a parked one (Parked)."""
    displaced: str | None = None
    """The claim that lost the pod to this engine, as DEPLOYMENT/REVISION/SERIAL. A claim is a
    revision's request for the pool's pods.
    """
    blocked: bool | None = None
    """True while the engine cannot start, because the pod is still finishing another model's
    requests.
    """
    has_stopped: bool | None = None
    """True if the engine was ready in this pod earlier, and is not ready at present."""


class PoolPodStatus(Schema):
    name: str
    """The pod's name."""
    ready: bool
    """Whether the pod has imported vLLM, and so can be given a model."""
    awake: AwakeEngine | None = None
    """The model that the pod is serving or starting."""
    parked: list[str] = Field(default_factory=list)
    """The deployments whose engines are asleep in the pod, the least recently used first."""


class WaitingEngine(PoolEngine):
    replicas: int
    """The number of the revision's replicas that have no pod, or whose pod is still finishing
    another model's requests.
    """


class FailedEngine(PoolEngine):
    reason: str
    """The reason for the failure, as one word."""
    message: str
    """The cause of the failure, and what to do about it."""
    pod: str | None = None
    """The pod in which the engine failed."""
    time: Timestamp | None = None
    """When the engine failed."""


class PoolStatus(Status):
    engine_image: str | None = None
    """The vLLM image that the pods run. The shards of the pool's models are made for this image."""
    ready_replicas: int = 0
    """The number of pods that have imported vLLM."""
    awake_replicas: int = 0
    """The number of pods that are serving or starting a model."""
    pods: list[PoolPodStatus] = Field(default_factory=list)
    """The pool's pods, each with its awake and parked models."""
    waiting: list[WaitingEngine] = Field(default_factory=list)
    """The replicas that are waiting for one of the pool's pods."""
    failures: list[FailedEngine] = Field(default_factory=list)
    """Engines that failed in a pod, and have not been ready since."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has acted on."""


class EnginePool(Resource):
    """A pool of GPU pods with vLLM already imported, which many ModelDeployments share in turn."""

    plural = "enginepools"
    short_name = "slp"
    columns = (
        Column("Ready", condition_path("Ready", "status")),
        Column("Phase", ".status.phase"),
        Column("Pods", ".status.readyReplicas", "integer"),
        Column("Awake", ".status.awakeReplicas", "integer"),
    )

    kind: str = "EnginePool"
    spec: PoolSpec = PoolSpec()
    """The number and configuration of the pool's pods."""
    status: PoolStatus = PoolStatus()
    """The models that each pod holds, and those that are waiting or have failed."""
