"""Builds a replica's pod template, and the ControllerRevision that stores it."""

from shardlift.contract import layout
from shardlift.contract.reports import Weights
from shardlift.contract.tasks import Group, ServeTask
from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.api.base import Resource
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.controller.render import pod, serving_pod
from shardlift_operator.controller.render.access import claim_access, source_access
from shardlift_operator.controller.render.adapters import adapters_access
from shardlift_operator.controller.render.deregistration import deregistration_wiring
from shardlift_operator.controller.render.engine_resources import default_requests
from shardlift_operator.controller.render.group_network import leader_host
from shardlift_operator.controller.render.locations import claim_of
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.naming import child_name, main_name
from shardlift_operator.controller.render.objects import (
    DEPLOYMENT_LABEL,
    INPUTS_ANNOTATION,
    REVISION_LABEL,
    Object,
)
from shardlift_operator.controller.render.placement import replica_placement
from shardlift_operator.controller.render.pod_template import pod_template, scrape_annotations
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec
from shardlift_operator.controller.render.revision import Revision

_ADAPTER_BYTES = 512 * serving_pod.MIB
"""The disk space for one adapter. It is a guess, since inspection records no adapter's size."""


def group_placeholder(revision: str) -> str:
    """Returns the text that stands for a group's name in a revision's template.

    No user's text can contain it, since the revision is a digest of that text.
    """
    return f"group-{revision}"


def engine_resources(resolved: ResolvedSpec) -> Object:
    spec, draft = resolved.deployment.spec, resolved.model.draft
    parallelism = spec.parallelism
    gpus = parallelism.gpus // parallelism.nodes
    # Each context-parallel rank holds all the weights of its stage again.
    weights = resolved.model.facts.weight_bytes * parallelism.context // parallelism.nodes
    defaults = default_requests(gpus, weights + (draft.weight_bytes if draft else 0))
    return serving_pod.engine_resources(spec, gpus, defaults)


def serve_task(resolved: ResolvedSpec, weights: Weights) -> ServeTask:
    """Returns the task that a replica's loader and engine containers are both given."""
    deployment, spec = resolved.deployment, resolved.deployment.spec
    parallelism = spec.parallelism
    ready_made = resolved.is_ready_made(parallelism.degree)
    artifact = resolved.source.uri if ready_made else resolved.artifact
    leader = leader_host(deployment, group_placeholder(resolved.revision))
    needs = engine_resources(resolved)
    return ServeTask(
        served_name=deployment.served_name,
        deployment=f"{deployment.metadata.namespace}/{deployment.metadata.name}",
        artifact=None if weights == "Checkpoint" else artifact,
        artifact_is_source=ready_made,
        sliced=weights != "Copy",
        copy_on_demand=weights != "Checkpoint" and not resolved.model.facts.ready_degrees,
        source=resolved.source if weights == "Checkpoint" else None,
        draft=resolved.draft.artifact if resolved.draft else None,
        caches=f"{resolved.artifact}/caches",
        degree=parallelism.degree,
        context_degree=parallelism.context,
        executor=spec.executor,
        group=Group(nodes=parallelism.nodes, leader_host=leader) if parallelism.nodes > 1 else None,
        settings=resolved.model_settings,
        max_length=spec.model.max_length,
        adapters=() if resolved.lora else resolved.adapters,
        lora_rank=resolved.lora.rank if resolved.lora else None,
        engine_args=resolved.engine_args,
        expects_gpu=spec.gpu.enabled,
        gpu_fraction=spec.gpu.fraction,
        fast_start=spec.engine.fast_start,
        buffer_bytes=to_bytes(spec.loader.buffer_size),
        node_cache_bytes=to_bytes(spec.loader.cache.size) if spec.loader.cache else None,
        # Kubernetes uses a limit as the request too, if no request is set.
        memory_bytes=to_bytes((needs["limits"] | needs["requests"])["memory"]),
        drain_seconds=spec.rollout.drain_seconds,
    )


def sources_read(resolved: ResolvedSpec, work: ServeTask) -> list[str]:
    """Returns the URIs that pods read outside the artifact.

    Only these need the user's PersistentVolumeClaims and Secret.
    """
    model = resolved.deployment.spec.model
    own = [model.source] if work.source or work.artifact_is_source else []
    return [*(adapter.source for adapter in model.adapters), *own]


def _shared(resolved: ResolvedSpec, work: ServeTask) -> pod.Wiring:
    wiring = pod.task(work) + serving_pod.shared_wiring(resolved.deployment.spec)
    sources = sources_read(resolved, work)
    if lora := resolved.lora:
        wiring += adapters_access(resolved.deployment, resolved.revision)
        sources += [f"pvc://{claim}" for claim in lora.claims]
    return wiring + claim_access(sources)


def _loader_disk(resolved: ResolvedSpec, work: ServeTask) -> int:
    """Returns the disk space, in bytes, that the loader requests.

    Shards and copies pass through memory. Adapters, and a source that is served as it is, are
    downloaded unless they are on a volume.
    """
    model = resolved.deployment.spec.model
    downloaded = work.source is not None and not claim_of(model.source)
    adapters = sum(not claim_of(adapter.source) for adapter in model.adapters)
    checkpoint = resolved.model.facts.source_bytes if downloaded else 0
    return serving_pod.SMALL_FILES_BYTES + checkpoint + adapters * _ADAPTER_BYTES


def _loader(resolved: ResolvedSpec, work: ServeTask) -> pod.Container:
    spec, disk = resolved.deployment.spec, _loader_disk(resolved, work)
    secret = spec.model.secret_ref if sources_read(resolved, work) or resolved.lora else None
    wiring = _shared(resolved, work) + source_access(secret)
    return serving_pod.loader_container(spec, resolved.settings, wiring, disk)


def _engine(resolved: ResolvedSpec, work: ServeTask) -> pod.Container:
    wiring, needs = _shared(resolved, work), engine_resources(resolved)
    wiring += deregistration_wiring(resolved.deployment.spec)
    return serving_pod.engine_container(resolved.deployment.spec, resolved.engine, wiring, needs)


def _scheduling(resolved: ResolvedSpec) -> Object:
    spec, name = resolved.deployment.spec, main_name(resolved.deployment.metadata.name)
    # Pods are spread by revision, or those that a rollout is about to remove would count too.
    pods = {DEPLOYMENT_LABEL: name, REVISION_LABEL: resolved.revision}
    group = group_placeholder(resolved.revision) if spec.parallelism.nodes > 1 else None
    # This is long enough with or without a router, since the routing policy is not part of a
    # revision.
    unroute_seconds = max(spec.service.unroute_seconds, layout.UNROUTE_SECONDS)
    fields = serving_pod.pod_fields(spec, spec.rollout.drain_seconds, unroute_seconds)
    return replica_placement(spec.pod, pods, group) | fields


def new_revision(resolved: ResolvedSpec, weights: Weights) -> Revision:
    deployment, spec = resolved.deployment, resolved.deployment.spec
    work, earlier = serve_task(resolved, weights), resolved.recorded
    template = pod_template(
        deployment,
        "engine",
        resolved.settings.pods,
        spec.pod,
        _engine(resolved, work),
        _loader(resolved, work),
        annotations=scrape_annotations(resolved.settings, layout.HTTP_PORT),
        spec=_scheduling(resolved),
    )
    return Revision(
        name=resolved.revision,
        contract=CONTRACT_VERSION,
        replaces=earlier.name if earlier and earlier.contract != CONTRACT_VERSION else None,
        engine=resolved.engine,
        nodes=spec.parallelism.nodes,
        served_names=(deployment.served_name, *(adapter.name for adapter in work.adapters)),
        api_key=spec.engine.api_key_secret_ref,
        lora=resolved.lora,
        pool=spec.pool_ref.name if spec.pool_ref else None,
        template=template,
    )


def stored_revision(owner: Resource, revision: Revision) -> Object:
    """Returns the ControllerRevision that stores `revision`."""
    # The role is "release" because existing clusters hold that word in names and labels.
    return child(
        owner,
        "apps/v1/ControllerRevision",
        child_name(owner, "release", revision.name),
        "release",
        {"revision": owner.metadata.generation, "data": revision.model_dump(mode="json")},
        annotations={INPUTS_ANNOTATION: revision.name},
    )
