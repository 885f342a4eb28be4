"""Step two of preparing a spec: check its degrees, engine arguments and GPU memory.

A spec that cannot work is refused before any GPU is requested. One that may not work gets a
warning.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from shardlift.contract.model import CacheLayers, ModelFacts
from shardlift.contract.model_tasks import POOLING_TASKS
from shardlift.contract.reports import Problem
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.controller.plan.base import Finding, Verdict
from shardlift_operator.controller.plan.deployment.engine_checks import (
    EngineSetup,
    Objection,
    engine_setup,
    objections_to,
)
from shardlift_operator.controller.plan.deployment.gpus import GpuMemory, gpu_memory
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.fit import Fit, check_fit
from shardlift_operator.controller.plan.footprint import GpuPlacement
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec

_MOST_OBJECTIONS_SHOWN = 3


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values)) or "none"


def degree_problem(spec: DeploymentSpec, facts: ModelFacts) -> Problem | None:
    """Returns why the model cannot be split by the parallel degrees that the spec asks for."""
    source, parallelism = spec.model.source, spec.parallelism
    if facts.ready_degrees and not spec.preprocess.enabled:
        if parallelism.degree in facts.ready_degrees:
            return None
        return Problem(
            reason="DegreeMissing",
            message=f"{source} has no shards for {parallelism.degree.folder}; it has "
            f"{_listed(degree.folder for degree in facts.ready_degrees)}. Set parallelism to one "
            "of them, or set preprocess.enabled: true to have the degree made.",
        )
    asked = [("parallelism.tensor", parallelism.tensor)] + [
        ("preprocess.tensorParallelDegrees", extra)
        for extra in spec.preprocess.tensor_parallel_degrees
    ]
    for field, tensor in asked:
        if tensor not in facts.tensor_degrees:
            return Problem(
                reason="InvalidDegree",
                message=f"{source} cannot be split by TP degree {tensor}: it has "
                f"{facts.attention_heads} attention heads and {facts.kv_heads} KV heads. "
                f"Set {field} to one of {_listed(facts.tensor_degrees)}.",
            )
    if parallelism.pipeline > facts.layers:
        return Problem(
            reason="InvalidDegree",
            message=f"{source} has {facts.layers} layers, too few for {parallelism.pipeline} "
            f"stages. Set parallelism.pipeline to at most {facts.layers}.",
        )
    return None


def deployment_fit(
    spec: DeploymentSpec,
    engine: EngineSetup,
    facts: ModelFacts,
    memory: GpuMemory,
    draft_bytes: int = 0,
    reported: tuple[tuple[CacheLayers, ...], ...] = (),
) -> Fit | None:
    """Checks whether the model fits its GPUs. Returns None when the spec asks for no check."""
    if not (spec.gpu.enabled and spec.gpu.check_fit):
        return None
    placement = GpuPlacement(
        gpu_bytes=memory.size,
        tensor=spec.parallelism.tensor,
        pipeline=spec.parallelism.pipeline,
        context=spec.parallelism.context,
        max_length=spec.model.max_length,
        fraction=spec.gpu.fraction,
        generates=spec.model.task not in POOLING_TASKS,
        engine_args=engine.args,
        release=engine.release,
        draft_bytes=draft_bytes,
        reported=reported,
    )
    fit = check_fit(facts, placement, memory_is_certain=memory.certain)
    if fit.reason == "DoesNotFit":
        return replace(fit, message=f"{fit.message} To try it anyway, set gpu.checkFit: false.")
    return fit


def plan_feasibility(resolved: ResolvedSpec, observed: Observed) -> PlanPart:
    spec, facts, draft = resolved.deployment.spec, resolved.model.facts, resolved.model.draft
    engine = engine_setup(spec, resolved.engine_image, resolved.engine_args, resolved.engine.env)
    # A revision that has been ready is known to work, even if a newer check objects to it.
    has_run = resolved.revision == resolved.deployment.status.ready_revision
    problem, findings = degree_problem(spec, facts), []

    if objections := objections_to(spec, engine, facts):
        refused = [each for each in objections if engine.refuses(each)]
        summary = _summary(refused or objections)
        findings.append(
            Finding("ArgumentsValid", False, summary.reason, summary.message, warning=True)
        )
        problem = problem or (summary if refused and not has_run else None)

    shards = observed.shards.get(spec.parallelism.degree)
    memory = gpu_memory(spec, observed.nodes or ())
    draft_bytes = draft.weight_bytes if draft else 0
    fit = deployment_fit(spec, engine, facts, memory, draft_bytes, shards.caches if shards else ())
    if fit and problem is None:
        warning = fit.holds is False
        findings.append(Finding("MemoryFits", fit.holds, fit.reason, fit.message, warning=warning))
        if fit.reason == "DoesNotFit" and not has_run:
            problem = Problem(reason=fit.reason, message=fit.message)
    if problem is None:
        return PlanPart(findings=tuple(findings))
    findings.append(Finding("ShardsReady", False, problem.reason, problem.message))
    return PlanPart(Verdict.stalled(problem), status={"artifacts": []}, findings=tuple(findings))


def _summary(objections: Sequence[Objection]) -> Problem:
    message = " ".join(each.message for each in objections[:_MOST_OBJECTIONS_SHOWN])
    return Problem(reason=objections[0].reason, message=message)
