"""Builds an EnginePool's pod template, Deployment and headless Service."""

from collections.abc import Mapping

from shardlift.contract import layout
from shardlift.contract.assignments import ASSIGNMENT_DIR, ASSIGNMENT_NAME, PoolTask
from shardlift.contract.version import CONTRACT_VERSION
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.render import pod, serving_pod
from shardlift_operator.controller.render.engine_resources import pool_requests
from shardlift_operator.controller.render.metadata import child, restart_token, selector
from shardlift_operator.controller.render.naming import (
    child_name,
    digest,
    pool_service,
    revision_name,
)
from shardlift_operator.controller.render.objects import (
    ASSIGNMENT_ANNOTATION,
    REVISION_LABEL,
    Object,
)
from shardlift_operator.controller.render.placement import replica_placement
from shardlift_operator.controller.render.pod_template import pod_template, scrape_annotations
from shardlift_operator.controller.render.prefetch import prefetch_access
from shardlift_operator.controller.render.replicas import NO_DEADLINE, labelled
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import discovery_service

_LONGEST_DRAIN_SECONDS = 3600
"""The drain time that a pool pod's grace period allows for.

The grace period is fixed before the pod's models are known. Each model keeps to its own
drainSeconds.
"""
_DISK_BYTES = 1 << 30


def pool_revision_name(pool: EnginePool, settings: Settings, contract: int) -> str:
    """Returns the digest that names a pool's revision.

    As with a deployment, the chart's images and defaults are not part of it.
    """
    shape = pool.spec.without_defaults() | {"replicas": None}
    shape["gpu"] = pool.spec.gpu.model_copy(
        update={"memory": None, "check_fit": True}
    ).without_defaults()
    name = digest(shape, settings.store.without_defaults(), restart_token(pool), length=10)
    return revision_name(name, contract)


def pool_revision(pool: EnginePool, settings: Settings, stored: Mapping[str, Revision]) -> Revision:
    """Returns the stored revision of the pool's spec, or else a new one.

    A revision that replaces one of another contract version keeps that one's engine, since another
    image would make every model in the pool be sliced again.
    """
    if current := stored.get(pool_revision_name(pool, settings, CONTRACT_VERSION)):
        return current
    for each in stored.values():
        if each.name == pool_revision_name(pool, settings, each.contract):
            return _new_revision(pool, settings.model_copy(update={"engine": each.engine}))
    return _new_revision(pool, settings)


def _new_revision(pool: EnginePool, settings: Settings) -> Revision:
    spec, name = pool.spec, pool_revision_name(pool, settings, CONTRACT_VERSION)
    work = PoolTask(
        parked=spec.parked,
        buffer_bytes=to_bytes(spec.loader.buffer_size),
        node_cache_bytes=to_bytes(spec.loader.cache.size) if spec.loader.cache else None,
    )
    wiring = (
        pod.task(work)
        + serving_pod.shared_wiring(spec)
        + pod.annotation_file("assignment", ASSIGNMENT_DIR, ASSIGNMENT_NAME, ASSIGNMENT_ANNOTATION)
    )
    needs = serving_pod.engine_resources(spec, spec.gpus, pool_requests(spec.gpus, spec.parked))
    pods = selector(pool, "pool") | {REVISION_LABEL: name}
    template = pod_template(
        pool,
        "pool",
        settings.pods,
        spec.pod,
        serving_pod.engine_container(spec, settings.engine, wiring, needs),
        serving_pod.loader_container(spec, settings, wiring + prefetch_access(pool), _DISK_BYTES),
        annotations=scrape_annotations(settings, layout.HTTP_PORT),
        spec=replica_placement(spec.pod, pods, None)
        | serving_pod.pod_fields(spec, _LONGEST_DRAIN_SECONDS),
    )
    # Otherwise an annotation in the spec could assign a model to every new pod.
    template["metadata"]["annotations"].pop(ASSIGNMENT_ANNOTATION, None)
    return Revision(
        name=name,
        contract=CONTRACT_VERSION,
        engine=settings.engine,
        nodes=1,
        served_names=(),
        api_key=spec.engine.api_key_secret_ref,
        template=template,
    )


def pool_deployment(pool: EnginePool, revision: Revision) -> Object:
    """Returns the pool's Deployment. It rolls with no surge, since pools are for scarce GPUs."""
    labels = {REVISION_LABEL: revision.name}
    rolling = {"maxSurge": 0, "maxUnavailable": 1}
    spec = {
        "replicas": pool.spec.replicas,
        "selector": {"matchLabels": selector(pool, "pool")},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": rolling},
        "revisionHistoryLimit": 1,
        "progressDeadlineSeconds": NO_DEADLINE,
        "template": labelled(revision.template, labels),
    }
    name = child_name(pool, "pool")
    return child(pool, "apps/v1/Deployment", name, "pool", {"spec": spec}, labels=labels)


def pool_discovery(pool: EnginePool) -> Object:
    return discovery_service(pool, pool_service(pool.metadata.name), selector(pool, "pool"))
