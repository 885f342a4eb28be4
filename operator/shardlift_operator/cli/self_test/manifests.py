"""Builds the resources and pods that one self-test applies. This module does no I/O."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from shardlift.contract import layout
from shardlift.contract.arguments import SPECULATIVE_CONFIG, SPECULATIVE_SHORTHANDS, read_arguments
from shardlift.contract.selftest import CHECKPOINT_DIR, PROBE_BYTES, SELFTEST_COMMAND, SelftestTask
from shardlift_operator.api.base import Metadata, Resource
from shardlift_operator.api.containers import EngineContainer
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment, Parallelism, PoolRef
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.pool import EnginePool, PoolSpec
from shardlift_operator.api.scaling import Scaling
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.fit import DEFAULT_UTILIZATION
from shardlift_operator.controller.render import pod, serving_pod
from shardlift_operator.controller.render.access import claim_access, source_access, store_access
from shardlift_operator.controller.render.engine import SCRATCH_ON_NODE, engine_environment
from shardlift_operator.controller.render.objects import OWNER_ANNOTATION, Object
from shardlift_operator.controller.render.placement import DO_NOT_EVICT
from shardlift_operator.controller.render.pod_template import pod_template
from shardlift_operator.controller.render.replica_template import engine_resources
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec

DEFAULT_MODEL = "hf://HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_TP2_MODEL = "hf://Qwen/Qwen2.5-0.5B-Instruct"
"""The default model at TP 2. DEFAULT_MODEL's nine attention heads do not divide over two ranks."""
LABEL = "shardlift.dev/selftest"
HELPER = "selftest"
"""The name of the container that carries out a SelftestTask."""
STOCK_NAME = "stock"
"""The model name that the stock pod serves."""
TO_ZERO = Scaling(min_replicas=0, idle_seconds=15)
"""The scaling for the wake-from-zero check. The idle time lets the operator record the start."""
_NO_START_LIMIT = pod.variables({"VLLM_ENGINE_READY_TIMEOUT_S": "86400"})
_OVERRIDES = "--hf-overrides"
_UTILIZATION = "--gpu-memory-utilization"
_DRAFTING = (SPECULATIVE_CONFIG, *SPECULATIVE_SHORTHANDS)


def without_selected_labels(spec: DeploymentSpec, services: Iterable[Object]) -> DeploymentSpec:
    """Returns the spec without the pod labels by which these Services would select its pods."""
    labels = spec.pod.labels
    selectors = (service["spec"].get("selector", {}) for service in services)
    selected = {key for each in selectors if each.items() <= labels.items() for key in each}
    kept = {key: value for key, value in labels.items() if key not in selected}
    return spec.model_copy(update={"pod": spec.pod.model_copy(update={"labels": kept})})


@dataclass(frozen=True)
class Manifests:
    """Builds the objects of one self-test run from the user's spec and the operator's settings."""

    run: str
    """The run's random hexadecimal ID, which is part of every name and is the value of LABEL."""
    namespace: str
    spec: DeploymentSpec
    settings: Settings

    def name(self, suffix: str) -> str:
        return f"selftest-{self.run}-{suffix}"

    @property
    def probe_folder(self) -> str:
        return f"{self.settings.store.folder(self.namespace)}/{self.name('probe')}"

    def deployment(self, tensor: int) -> ModelDeployment:
        spec = self._plain_spec().model_copy(update={"parallelism": Parallelism(tensor=tensor)})
        if tensor > 1 and spec.model.source == DEFAULT_MODEL:
            model = spec.model.model_copy(update={"source": DEFAULT_TP2_MODEL, "revision": None})
            spec = spec.model_copy(update={"model": model})
        return ModelDeployment(metadata=self._metadata(f"tp{tensor}"), spec=spec)

    def pool(self) -> EnginePool:
        spec = self._plain_spec()
        engine = EngineContainer(
            **{f: getattr(spec.engine, f) for f in EngineContainer.model_fields}
        )
        shape = PoolSpec(parked=1, engine=engine, gpu=spec.gpu, loader=spec.loader, pod=spec.pod)
        return EnginePool(metadata=self._metadata("pool"), spec=shape)

    def pooled(self, suffix: str) -> ModelDeployment:
        """Returns a deployment that runs only in the pool of `pool()`, and scales to zero."""
        changes = {
            "pool_ref": PoolRef(name=self.name("pool"), overflow=False),
            "scaling": Scaling(min_replicas=0),
        }
        spec = self._plain_spec().model_copy(update=changes)
        return ModelDeployment(metadata=self._metadata(suffix), spec=spec)

    def to_apply(self, resource: ModelDeployment | EnginePool) -> Object:
        """Returns a resource as the object to send to the API server, with the run's label."""
        return {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": self._object_metadata(resource.metadata.name),
            "spec": resource.spec.without_defaults(),
        }

    def helper_pod(self, suffix: str, task: SelftestTask) -> Object:
        """Returns a pod with no GPU that carries out the task, under the replicas' identity."""
        memory = pod.empty_dir("scratch", layout.SCRATCH_DIR, medium="Memory")
        container = self._helper(task, memory, {"memory": pod.size(2 * PROBE_BYTES)})
        options = self.spec.pod.without_placement(self.spec.preprocess.node_selector)
        return self._pod(suffix, options, container)

    def stock_pod(self, resolved: ResolvedSpec) -> Object:
        """Returns a pod that downloads the checkpoint and serves it with plain `vllm serve`.

        Its engine container runs none of Shardlift's code. It has the image, arguments, GPUs and
        placement of the resolved deployment's replicas.
        """
        spec = resolved.deployment.spec
        files = SCRATCH_ON_NODE + claim_access([spec.model.source])
        disk = serving_pod.SMALL_FILES_BYTES + resolved.model.facts.source_bytes
        download = self._helper(
            SelftestTask(fetch=resolved.source),
            files + source_access(spec.model.secret_ref),
            {"memory": "256Mi", "ephemeral-storage": pod.size(disk)},
        )
        wiring = _NO_START_LIMIT + engine_environment(spec, resolved.engine) + files
        wiring += pod.field_variable(layout.POD_IP_VARIABLE, "status.podIP")
        wiring += pod.Wiring(
            mounts=tuple(each.without_defaults() for each in spec.engine.volume_mounts)
        )
        # The kubelet expands $(NAME) in a command, so a $ in the user's arguments is escaped.
        words = [word.replace("$", "$$") for word in _stock_arguments(resolved)]
        probe = {"httpGet": {"port": layout.HTTP_PORT, "path": "/health"}, "periodSeconds": 1}
        engine = pod.Container(
            "engine",
            resolved.engine_image,
            ["vllm", "serve", *words, f"--host=$({layout.POD_IP_VARIABLE})"],
            wiring,
            engine_resources(resolved),
            {"readinessProbe": probe},
            capabilities=spec.engine.capabilities,
        )
        made = self._pod(f"stock-tp{spec.parallelism.tensor}", spec.pod, engine, download)
        del made["spec"]["initContainers"][0]["restartPolicy"]  # the download must finish first
        made["spec"] |= serving_pod.gpu_claims(spec)
        return made

    def _plain_spec(self) -> DeploymentSpec:
        """Returns the spec for one replica, with no adapter, draft, key, sidecar or cache."""
        spec, arguments = self.spec, read_arguments(self.spec.engine.args)
        # --hf-overrides is part of an artifact's name. An unused key in it gives the run shards
        # and caches of its own, which it can remove without harm to any deployment.
        overrides = read_arguments(self.settings.engine.args).json(_OVERRIDES)
        overrides |= arguments.json(_OVERRIDES) | {"shardlift_selftest": int(self.run, 16)}
        words = arguments.without(_OVERRIDES, "--api-key", *_DRAFTING)
        engine = {
            "args": [*words, f"{_OVERRIDES}={json.dumps(overrides)}"],
            "api_key_secret_ref": None,
        }
        model: dict[str, object] = {"served_name": None, "adapters": [], "draft": None}
        return DeploymentSpec(
            model=spec.model.model_copy(update=model),
            preprocess=spec.preprocess.model_copy(update={"tensor_parallel_degrees": []}),
            gpu=spec.gpu,
            engine=spec.engine.model_copy(update=engine),
            loader=spec.loader.model_copy(update={"cache": None}),
            pod=spec.pod.model_copy(update={"sidecars": []}),
        )

    def _helper(
        self, task: SelftestTask, wiring: pod.Wiring, requests: dict[str, str]
    ) -> pod.Container:
        needs = pod.resources({"cpu": "100m"} | requests, {"cpu": "2", "memory": "1Gi"})
        wiring += pod.task(task) + store_access(self.settings.store)
        return pod.Container(HELPER, self.settings.image, SELFTEST_COMMAND, wiring, needs)

    def _pod(
        self,
        suffix: str,
        options: PodOptions,
        main: pod.Container,
        first: pod.Container | None = None,
    ) -> Object:
        owner = Resource(metadata=self._metadata(suffix))
        template = pod_template(
            owner, "selftest", self.settings.pods, options, main, first, annotations=DO_NOT_EVICT
        )
        # With this annotation and the template's labels, the operator would treat the pod as its
        # own. So the annotation is removed, and the labels are replaced.
        annotations = template["metadata"]["annotations"]
        del annotations[OWNER_ANNOTATION]
        metadata = self._object_metadata(owner.metadata.name) | {"annotations": annotations}
        metadata["labels"] |= options.labels
        spec = template["spec"] | {"restartPolicy": "Never", "terminationGracePeriodSeconds": 5}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def _metadata(self, suffix: str) -> Metadata:
        return Metadata(name=self.name(suffix), namespace=self.namespace)

    def _object_metadata(self, name: str) -> Object:
        return {"name": name, "namespace": self.namespace, "labels": {LABEL: self.run}}


def _stock_arguments(resolved: ResolvedSpec) -> Iterable[str]:
    """Yields the arguments of `vllm serve` that match the deployment's replicas."""
    spec = resolved.deployment.spec
    yield from (CHECKPOINT_DIR, f"--dtype={spec.model.dtype}")
    if spec.model.max_length:
        yield f"--max-model-len={spec.model.max_length}"
    if spec.model.trust_remote_code:
        yield "--trust-remote-code"
    yield from resolved.engine_args
    asked = read_arguments(resolved.engine_args).number(_UTILIZATION)
    if spec.gpu.fraction < 1 and not (asked and asked <= spec.gpu.fraction):
        yield f"{_UTILIZATION}={spec.gpu.fraction * DEFAULT_UTILIZATION:.4f}"
    yield f"--served-model-name={STOCK_NAME}"
    yield f"--tensor-parallel-size={spec.parallelism.tensor}"
