"""The reconciler of ModelEvaluations, which gathers their planner's inputs."""

from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.evaluation import plan_evaluation
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.job_inputs import observe_job_inputs


class EvaluationReconciler:
    kind = ModelEvaluation

    def __init__(self, context: ControllerContext) -> None:
        self._context = context

    def plan(self, resource: ModelEvaluation, children: list[Object], now: float) -> Plan:
        models = [resource.spec.model_ref.name]
        around = observe_job_inputs(self._context, resource, models, children, now)
        return plan_evaluation(resource, around, self._context.settings)

    def adopt(self, key: Key, plan: Plan) -> None:
        """Does nothing, since only the controller acts on an evaluation's plan."""

    def forget(self, key: Key) -> None:
        """Does nothing, since nothing is kept between reconciliations."""
