"""The reconciler of ModelEvaluations, which gathers their planner's inputs."""

from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.evaluation import plan_evaluation
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import Context
from shardlift_operator.controller.runtime.job_observing import observe_surroundings


class EvaluationReconciler:
    kind = ModelEvaluation

    def __init__(self, context: Context) -> None:
        self._context = context

    def plan(self, resource: ModelEvaluation, children: list[Object], now: float) -> Plan:
        models = [resource.spec.model_ref.name]
        around = observe_surroundings(self._context, resource, models, children, now)
        return plan_evaluation(resource, around, self._context.settings)

    def adopt(self, key: Key, plan: Plan) -> None:
        """Does nothing, since only the controller acts on an evaluation's plan."""

    def forget(self, key: Key) -> None:
        """Does nothing, since nothing is kept between reconciliations."""
