"""What a deployment takes from its pool, and what it cannot have there."""

from collections.abc import Iterator

from pydantic.alias_generators import to_camel

from shardlift.contract.arguments import read_arguments
from shardlift.contract.reports import Problem
from shardlift_operator.api.base import Schema
from shardlift_operator.api.deployment import DeploymentSpec, EngineContainer, ModelDeployment
from shardlift_operator.api.pool import EnginePool, PoolSpec
from shardlift_operator.controller.plan.base import Verdict
from shardlift_operator.controller.plan.fit import DEFAULT_UTILIZATION
from shardlift_operator.controller.render.claim import MOST_CLAIM_BYTES
from shardlift_operator.controller.render.locations import claim_of
from shardlift_operator.controller.render.replica_template import serve_task, sources_read
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec

PARKED_GPU_SHARE = 0.025
"""Of a GPU's memory, for each parked engine: its CUDA context and graphs stay there."""
_UTILIZATION = "--gpu-memory-utilization"
_OWN_GPU_FIELDS = {"memory", "check_fit"}
_CLAIM_BYTES = 1024
"""What a claim holds beside its task, at most."""


def join_pool(
    deployment: ModelDeployment, pool: EnginePool | None
) -> tuple[ModelDeployment, Verdict | None]:
    """The deployment with its pool's fields in place of its own, or else why it must wait."""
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
        message = f"the EnginePool {pool.metadata.name} has not been taken up yet"
        return joined, Verdict("Reconciling", "Pending", "WaitingForPool", message)
    return joined, None


def joined_spec(spec: DeploymentSpec, pool: EnginePool) -> DeploymentSpec:
    given = pool.spec
    container = {name: getattr(given.engine, name) for name in EngineContainer.model_fields}
    container["image"] = given.engine.image or pool.status.engine_image
    room = 1 - PARKED_GPU_SHARE * given.parked if given.gpu.enabled else 1
    fraction = round(given.gpu.fraction * room, 4)
    arguments = read_arguments(spec.engine.args)
    if room < 1 and (arguments.number(_UTILIZATION) or 0) > DEFAULT_UTILIZATION * fraction:
        container["args"] = list(
            arguments.without(_UTILIZATION)
        )  # it would take the parked's share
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
    """With no `pool`, only what no pool can do."""
    return next((_conflict(text) for text in _conflicts(spec, pool)), None)


def source_conflict(resolved: ResolvedSpec) -> Problem | None:
    """What shows only once it is known what the pods must read."""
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
                "take it on. Move it to the EnginePool"
            )


def _differences(own: Schema, given: Schema) -> Iterator[str]:
    """A field that is left at its default asks for nothing."""
    for name, field in type(given).model_fields.items():
        allowed = (field.get_default(call_default_factory=True), getattr(given, name))
        if name not in _OWN_GPU_FIELDS and getattr(own, name) not in allowed:
            yield name
