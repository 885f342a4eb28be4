"""Builds the Job that makes one degree's shards, or a verified copy of a checkpoint."""

from shardlift.contract.layout import PREPROCESS_COMMAND, SCRATCH_DIR, SLICER_COMMAND
from shardlift.contract.model import Degree, ModelSettings
from shardlift.contract.tasks import PreprocessTask
from shardlift_operator.api.deployment import Preprocess
from shardlift_operator.controller.render import naming
from shardlift_operator.controller.render.access import claim_access, source_access, store_access
from shardlift_operator.controller.render.engine import (
    RUN_VOLUME,
    SCRATCH_ON_NODE,
    engine_environment,
)
from shardlift_operator.controller.render.job import job
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.placement import DO_NOT_EVICT
from shardlift_operator.controller.render.pod import (
    Container,
    Wiring,
    resources,
    size,
    task,
    variables,
    volume,
)
from shardlift_operator.controller.render.pod_template import pod_template
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec, refresh_token
from shardlift_operator.controller.render.weight_folder import WeightFolder

_SPARE_BYTES = 256 << 20
_COMPUTED_BYTES = 128 << 20
"""The share of `_SPARE_BYTES` for computed tensors. The rest is for small files and plans."""
_GROWTH = 4
# torch would start a thread for each of the node's cores, whatever the container's limit.
_THREADS = Wiring(
    env=(
        {"name": "OMP_NUM_THREADS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
    )
)


def _staging_bytes(resolved: ResolvedSpec, folder: WeightFolder) -> int:
    """Returns the scratch space for staging the source. Safetensors are streamed, and need none."""
    draft = resolved.model.draft if folder == resolved.draft else None
    return (draft or resolved.model.facts).staging_bytes or 0


def _most_scratch(resolved: ResolvedSpec, folder: WeightFolder) -> int:
    """Returns the scratch space that would be enough even if vLLM computed every tensor.

    A Job that requests this much is given no limit on what it uses.
    """
    facts, draft = resolved.model.facts, resolved.model.draft
    if draft and folder == resolved.draft:
        return 2 * draft.weight_bytes
    return _staging_bytes(resolved, folder) + facts.source_bytes + facts.weight_bytes


def more_scratch(resolved: ResolvedSpec, folder: WeightFolder, asked: int | None) -> int:
    """Returns the scratch space to request after a Job found `asked` too little.

    The request grows in steps, since only slicing shows how much is needed.
    """
    staging = _staging_bytes(resolved, folder)
    computed = max((asked or 0) - staging, _SPARE_BYTES)
    return min(staging + _GROWTH * computed, _most_scratch(resolved, folder))


def _scratch_volume(preprocess: Preprocess, needed: int) -> tuple[Wiring, str]:
    """Returns the scratch volume, and the ephemeral storage that the Job requests of its node."""
    if preprocess.scratch_class_name is None:
        return SCRATCH_ON_NODE, preprocess.scratch or size(needed + _SPARE_BYTES)
    # A file system keeps some of a volume for itself and for root.
    storage = preprocess.scratch or size((needed + _SPARE_BYTES) * 11 // 10)
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": preprocess.scratch_class_name,
        "resources": {"requests": {"storage": storage}},
    }
    source = {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}}
    return volume("scratch", SCRATCH_DIR, source), size(_SPARE_BYTES)


def preprocess_job(
    resolved: ResolvedSpec, folder: WeightFolder, repair: int = 0, more: int | None = None
) -> Object:
    """Returns the Job that fills `folder`.

    `repair` counts the attempts to repair a folder that is complete but fails a checksum. `more` is
    a larger scratch size, from `more_scratch`.
    """
    deployment, settings = resolved.deployment, resolved.settings
    spec, defaults = deployment.spec, settings.pods
    options = spec.pod.without_placement(spec.preprocess.node_selector)
    degree, uri = folder.degree or Degree(), spec.model.source
    scratch = more or _staging_bytes(resolved, folder)
    unlimited = spec.preprocess.scratch or scratch >= _most_scratch(resolved, folder)
    work = PreprocessTask(
        source=resolved.source,
        artifact=folder.artifact,
        degree=degree,
        settings=resolved.model_settings,
        sliced=folder.degree is not None,
        verify=repair > 0,
        compress=spec.preprocess.compress,
        scratch_bytes=None if unlimited else scratch + _COMPUTED_BYTES,
    )
    if folder == resolved.draft:
        assert spec.model.draft
        own = ModelSettings(trust_remote_code=spec.model.trust_remote_code)
        work = work.model_copy(update={"source": resolved.draft_source, "settings": own})
        uri = spec.model.draft.source
    scratch_volume, disk = _scratch_volume(spec.preprocess, scratch)
    shared = task(work) + RUN_VOLUME + scratch_volume + claim_access([uri])
    # Each rank needs memory for its plan, and for source chunks that wait for its next parts.
    memory = size((480 + 32 * degree.tensor * degree.pipeline) << 20)
    main = Container(
        "preprocess",
        settings.image,
        PREPROCESS_COMMAND,
        shared + store_access(settings.store) + source_access(spec.model.secret_ref),
        resources(
            {"cpu": "100m", "memory": "256Mi", "ephemeral-storage": disk},
            {"cpu": "2", "memory": memory},
            defaults.resources.get("preprocess"),
        ),
    )
    # The model's own code may run here, so this container gets no credentials.
    no_gpu = variables({"NVIDIA_VISIBLE_DEVICES": "void", "VLLM_TARGET_DEVICE": "cpu"})
    slicer = Container(
        "slicer",
        resolved.engine_image,
        SLICER_COMMAND,
        _THREADS + engine_environment(resolved.deployment.spec, resolved.engine) + no_gpu + shared,
        resources(
            {"cpu": "250m", "memory": "1536Mi", "ephemeral-storage": "64Mi"},
            {"cpu": "2", "memory": "8Gi"},
            defaults.resources.get("slicer"),
            spec.preprocess.resources,
        ),
    )
    inputs = naming.digest(
        spec.preprocess.resources.without_defaults(),
        spec.preprocess.scratch,
        uri,
        [
            part.without_defaults()
            for part in (options, *spec.engine.env, spec.model.secret_ref)
            if part
        ],
        refresh_token(deployment),
        *filter(
            None, [repair, spec.preprocess.scratch_class_name, defaults.without_defaults(), more]
        ),
    )
    name = naming.preprocess_job(folder)
    template = pod_template(
        deployment, "preprocess", defaults, options, main, slicer, annotations=DO_NOT_EVICT
    )
    return job(deployment, name, "preprocess", template, inputs=inputs, retries=2)
