"""Builds the ModelEvaluation that scores a candidate replica for `rollout.gate`."""

from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.evaluation import EvaluationSettings
from shardlift_operator.controller.render.metadata import child
from shardlift_operator.controller.render.objects import Object


def gate_evaluation(deployment: ModelDeployment, name: str, gate: EvaluationSettings) -> Object:
    spec = gate.to_json() | {
        "modelRef": {"name": deployment.metadata.name, "candidate": True},
        "pod": deployment.spec.pod.without_placement().without_defaults(),
    }
    return child(deployment, f"{API_VERSION}/ModelEvaluation", name, "gate", {"spec": spec})
