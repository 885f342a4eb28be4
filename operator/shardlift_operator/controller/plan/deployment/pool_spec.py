"""Merges an EnginePool's settings into the spec of a deployment that uses it, and finds conflicts.

A pool's pods exist before they are given a model, so the pool decides everything about the pod.
"""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from shardlift.contract.arguments import read_arguments
from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Schema
from shardlift_operator.api.containers import EngineContainer
from shardlift_operator.api.deployment import DeploymentSpec, ModelDeployment
from shardlift_operator.api.pool import EnginePool, PoolSpec
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.fit import DEFAULT_UTILIZATION
from shardlift_operator.controller.render.claim import MOST_CLAIM_BYTES
from shardlift_operator.controller.render.locations import claim_of
from shardlift_operator.controller.render.replica_template import serve_task, sources_read
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec

PARKED_GPU_SHARE = 0.025
"""The share of a GPU's memory that each parked engine keeps, for its CUDA context and graphs."""
_UTILIZATION = "--gpu-memory-utilization"
_OWN_GPU_FIELDS = {"memory", "check_fit"}
_CLAIM_BYTES = 1024
"""The most bytes that a claim holds apart from its task."""


def join_pool(
    deployment: ModelDeployment, pool: EnginePool | None
) -> tuple[ModelDeployment, Verdict | None]:
    """Returns the deployment with its pool's settings, and a verdict if it cannot join."""
    spec = deployment.spec
    if spec.pool_ref is None:
        return deployment, None
    if pool is None:
        message = (
            f"there is no valid EnginePool {spec.pool_ref.name} in this namespace. Create it, or "
            "remove poolRef."
        )
        return deployment, Verdict.stalled(Problem(reason="PoolMissing", message=message))
    joined = deployment.model_copy(update={"spec": joined_spec(spec, pool)})
    if problem := pool_conflict(spec, pool.spec):
        return joined, Verdict.stalled(problem)
    if pool.status.observed_generation != pool.metadata.generation or not pool.status.engine_image:
        message = f"the EnginePool {pool.metadata.name} has yet to be reconciled by the operator"
        return joined, Verdict("Reconciling", "Pending", "WaitingForPool", message)
    return joined, None


def joined_spec(spec: DeploymentSpec, pool: EnginePool) -> DeploymentSpec:
    """Returns the spec with the pool's engine container, GPU, loader and pod settings."""
    given = pool.spec
    container = {name: getattr(given.engine, name) for name in EngineContainer.model_fields}
    container["image"] = given.engine.image or pool.status.engine_image
    usable = 1 - PARKED_GPU_SHARE * given.parked if given.gpu.enabled else 1
    fraction = round(given.gpu.fraction * usable, 4)
    arguments = read_arguments(spec.engine.args)
    if usable < 1 and (arguments.number(_UTILIZATION) or 0) > DEFAULT_UTILIZATION * fraction:
        # That utilization would take the parked engines' share of the GPU.
        container["args"] = list(arguments.without(_UTILIZATION))
    gpu = {
        "fraction": fraction,
        "memory": spec.gpu.memory or given.gpu.memory,
        "check_fit": spec.gpu.check_fit and given.gpu.check_fit,
    }
    return spec.model_copy(
        update={
            "engine": spec.engine.model_copy(update=container),
            "gpu": given.gpu.model_copy(update=gpu),
            "loader": given.loader,
            "pod": given.pod,
        }
    )


def pool_conflict(spec: DeploymentSpec, pool: PoolSpec | None) -> Problem | None:
    """Returns the first setting of the spec that conflicts with the pool.

    Without `pool`, only settings that no pool supports are checked.
    """
    return next((_conflict(text) for text in _conflicts(spec, pool)), None)


def source_conflict(resolved: ResolvedSpec) -> Problem | None:
    """Returns a conflict with the pool that shows only once the source has been inspected.

    That is a source which the pool's pods cannot read, or a task too long for an assignment.
    """
    spec = resolved.deployment.spec
    streams = spec.preprocess.enabled or resolved.model.facts.ready_degrees
    task = serve_task(resolved, "Shards" if streams else "Checkpoint")
    for uri in sources_read(resolved, task):
        field = "model.source" if uri == spec.model.source else "model.adapters"
        if claim_of(uri):
            return _conflict(
                f"{field} has {uri}, which replicas read themselves, and a pool's pods cannot "
                "mount a claim later. Put it in the store"
            )
        if spec.model.secret_ref:
            return _conflict(
                f"model.secretRef cannot reach a pool's pods, which would read {uri} themselves. "
                "Put that in the store and remove the Secret"
            )
    task = task.model_copy(update={"adapters": resolved.adapters})
    if len(task.model_dump_json(exclude_defaults=True).encode()) > MOST_CLAIM_BYTES - _CLAIM_BYTES:
        return _conflict(
            f"engine.args and model.adapters are too long for an assignment, which holds "
            f"{MOST_CLAIM_BYTES >> 10} KiB. Move long values into a file of the pool's volumes"
        )
    return None


def _conflict(text: str) -> Problem:
    return Problem(reason="PoolConflict", message=f"{text}, or remove poolRef.")


def _conflicts(spec: DeploymentSpec, pool: PoolSpec | None) -> Iterator[str]:
    if spec.parallelism.nodes > 1:
        yield "parallelism.nodes is above 1, but a pool's replica is one pod. Set it to 1"
    if spec.executor == "Ray":
        yield "engine.executor is Ray, whose workers cannot be forked from a pool. Remove it"
    if spec.rollout.gate and spec.pool_ref and not spec.pool_ref.overflow:
        yield "rollout.gate runs its candidate in an ordinary pod. Set poolRef.overflow: true"
    if pool is None:
        return
    if spec.parallelism.gpus > pool.gpus:
        yield (
            f"parallelism needs {spec.parallelism.gpus} GPUs, and the pool's pods have "
            f"{pool.gpus}. Lower it, raise the pool's gpus"
        )
    for section in ("engine", "gpu", "loader", "pod"):
        for name in _differences(getattr(spec, section), getattr(pool, section)):
            yield (
                f"{section}.{to_camel(name)} differs from the pool's, and a running pod cannot "
                "change it. Move it to the EnginePool"
            )


def _differences(own: Schema, given: Schema) -> Iterator[str]:
    """Yields the fields in which the deployment differs from both the pool and the default."""
    for name, field in type(given).model_fields.items():
        allowed = (field.get_default(call_default_factory=True), getattr(given, name))
        if name not in _OWN_GPU_FIELDS and getattr(own, name) not in allowed:
            yield name
