"""Every kind that the operator serves."""

from shardlift_operator.api.base import Resource
from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pool import EnginePool

KINDS: tuple[type[Resource], ...] = (
    ModelDeployment,
    ModelEvaluation,
    ModelBatch,
    ModelGateway,
    EnginePool,
)
