"""The EnginePool kind."""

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
from shardlift_operator.api.deployment import VOLUME_RULES, Count, EngineContainer, Gpu, Loader
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.sidecars import taken_ports


class PoolSpec(Spec):
    replicas: Annotated[int, Field(ge=0, le=256)] = 1
    """How many pods run. Each has one model awake at a time."""
    gpus: Count = 1
    """The GPUs of one pod, and so the most that a replica may use."""
    parked: Annotated[int, Field(ge=0, le=16)] = 4
    """The most engines that a pod keeps asleep."""
    engine: EngineContainer = EngineContainer()
    """The vLLM container."""
    gpu: Gpu = Gpu()
    """The devices that pods ask for."""
    loader: Loader = Loader()
    """The container that streams the weights."""
    pod: PodOptions = PodOptions()
    """The pool's pods. Its deployments' own pods and Jobs take these options too."""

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
    """A ModelDeployment."""
    revision: str
    """One of its revisions."""


class AwakeEngine(PoolEngine):
    since: Timestamp
    """When the pod was given to it."""
    ready_at: Timestamp | None = None
    """When it began to answer. Unset while it starts."""
    start: StartKind | None = None
    """How it was started."""
    displaced: str | None = None
    """The claim that lost the pod to it."""
    blocked: bool | None = None
    """Set while it cannot start, because the pod is still finishing another model's requests."""
    has_stopped: bool | None = None
    """Set if it has answered in this pod, and does not now."""


class PoolPodStatus(Schema):
    name: str
    """The pod."""
    ready: bool
    """Whether it has imported vLLM."""
    awake: AwakeEngine | None = None
    """The model that it serves or starts."""
    parked: list[str] = Field(default_factory=list)
    """The deployments that are asleep in it, the least recently used first."""


class WaitingEngine(PoolEngine):
    replicas: int
    """How many of its replicas have no pod, or one that is blocked."""


class FailedEngine(PoolEngine):
    reason: str
    """Why, in a word."""
    message: str
    """The cause, and what to do."""
    pod: str | None = None
    """The pod in which it failed."""
    time: Timestamp | None = None
    """When it failed."""


class PoolStatus(Status):
    engine_image: str | None = None
    """The image that the pods run, and for which the pool's models are sliced."""
    ready_replicas: int = 0
    """How many pods have imported vLLM."""
    awake_replicas: int = 0
    """How many of them have a model."""
    pods: list[PoolPodStatus] = Field(default_factory=list)
    """Each pod's models."""
    waiting: list[WaitingEngine] = Field(default_factory=list)
    """Replicas for which the pool has no room."""
    failures: list[FailedEngine] = Field(default_factory=list)
    """Engines that failed in a pod, and have not been ready since."""
    restart: str | None = None
    """The last value of the annotation `shardlift.dev/restart` that the operator has taken up."""


class EnginePool(Resource):
    """Pods that hold GPUs with vLLM imported, in which many models take turns."""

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
    status: PoolStatus = PoolStatus()
