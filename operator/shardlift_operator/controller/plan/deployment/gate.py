"""Step four of preparing a spec: with `rollout.gate`, evaluate a new revision before it serves.

One candidate replica, which gets no client traffic, is scored by a ModelEvaluation.
"""

from shardlift_operator.api.deployment_status import GateStatus
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.controller.plan.base import Event, Verdict
from shardlift_operator.controller.plan.deployment.observed import Observed
from shardlift_operator.controller.plan.deployment.plan_part import PlanPart
from shardlift_operator.controller.plan.deployment.prerequisites import has_prerequisites
from shardlift_operator.controller.plan.deployment.replica_problems import cohort_problem
from shardlift_operator.controller.plan.deployment.workloads import workloads_for
from shardlift_operator.controller.render.gate import gate_evaluation
from shardlift_operator.controller.render.naming import candidate_service, child_name, digest
from shardlift_operator.controller.render.objects import find
from shardlift_operator.controller.render.replicas import Cohort
from shardlift_operator.controller.render.resolved_spec import refresh_token
from shardlift_operator.controller.render.revision import Revision
from shardlift_operator.controller.render.service import service


def _evaluating(message: str) -> Verdict:
    return Verdict("Reconciling", "Evaluating", "Evaluating", message)


def _refused(verdict: GateStatus) -> Verdict:
    message = (
        f"the new spec failed its gate and takes no traffic: {verdict.message} "
        "Change the spec back, or change rollout.gate."
    )
    return Verdict("Stalled", "Stalled", "GateFailed", message)


def plan_gate(
    observed: Observed, revision: Revision, awaited: Verdict | None, now: float
) -> PlanPart:
    """Plans the candidate and its evaluation. The result has a verdict until the revision passes.

    `awaited` is the state of a folder in the store that the candidate may be waiting for.
    """
    deployment, task = observed.deployment, observed.deployment.spec.model.task
    gate, decided = deployment.spec.rollout.gate, deployment.status.gate
    # A revision that only changes the contract version has the weights and engine that serve now.
    is_serving = deployment.status.revision in (revision.name, revision.replaces or "")
    if gate is None or is_serving:
        return PlanPart()
    if task != "Generate":
        message = (
            f"rollout.gate scores generated text, which model.task {task} does not give. "
            "Remove the gate."
        )
        return PlanPart(Verdict("Stalled", "Stalled", "WrongModelTask", message))
    inputs = digest(revision.name, gate.without_defaults(), refresh_token(deployment))
    if decided and decided.inputs == inputs:
        return PlanPart() if decided.passed else PlanPart(_refused(decided))

    name = child_name(deployment, "gate", inputs)
    evaluation = find(observed.own("ModelEvaluation"), "ModelEvaluation", name)
    part = PlanPart(requeue=2)
    if has_prerequisites(observed, revision):
        candidate = workloads_for(observed, Cohort(revision.name, "candidate", 1), revision, now)
        front = service(deployment, candidate_service(deployment.metadata.name), "candidate")
        part += PlanPart(children=(front, *candidate))
    else:
        part += PlanPart(children=tuple(observed.workloads("candidate")))
    # A candidate of an earlier spec must be gone, or it would be scored in this one's place.
    answering = any(replica.ready for replica in observed.candidates) and all(
        replica.revision == revision.name for replica in observed.candidates
    )
    if evaluation or answering:
        part += PlanPart(children=(gate_evaluation(deployment, name, gate),))
    if evaluation:
        part += _outcome(ModelEvaluation.model_validate(evaluation, extra="ignore"), inputs)
    if ongoing := cohort_problem(
        observed, observed.cohort(revision.name, "candidate"), awaited, now
    ):
        part += PlanPart(ongoing.verdict("Evaluating", now))
    return part + PlanPart(_evaluating(f"a candidate replica is being scored by {name}"))


def _outcome(evaluation: ModelEvaluation, inputs: str) -> PlanPart:
    status, ready = evaluation.status, evaluation.status.condition("Ready")
    if ready is None:
        return PlanPart()
    if status.passed is None:
        if not status.is_true("Stalled"):
            return PlanPart()
        message = f"the gate's evaluation {evaluation.metadata.name} cannot finish: {ready.message}"
        return PlanPart(Verdict("Stalled", "Stalled", ready.reason, message))
    decided = GateStatus(
        inputs=inputs, passed=status.passed, message=ready.message, scores=list(status.scores)
    )
    if not decided.passed:
        return PlanPart(_refused(decided), status={"gate": decided})
    return PlanPart(status={"gate": decided}, events=(Event("GatePassed", ready.message),))
