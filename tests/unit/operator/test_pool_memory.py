import pytest

from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.pool import EnginePool
from shardlift_operator.controller.plan.deployment.pool_spec import joined_spec
from shardlift_operator.controller.render.engine_resources import default_requests, pool_requests


def pool(**spec):
    return EnginePool.model_validate({"metadata": {"name": "shared"}, "spec": spec})


@pytest.mark.parametrize(
    ("parked", "asked", "stands"), [(4, "0.9", False), (4, "0.8", True), (0, "0.95", True)]
)
def test_a_models_own_memory_share_cannot_take_the_parked_engines(parked, asked, stands):
    arguments = ["--gpu_memory_utilization", asked, "--seed=1"]
    spec = DeploymentSpec.model_validate(
        {"model": {"source": "hf://acme/tiny"}, "engine": {"args": arguments}}
    )
    joined = joined_spec(spec, pool(parked=parked))
    assert joined.engine.args == (arguments if stands else ["--seed=1"])


def test_a_default_pool_asks_for_no_more_memory_than_an_ordinary_replica():
    usual = pool().spec
    assert (
        pool_requests(usual.gpus, usual.parked)["memory"] == default_requests(1, 1 << 40)["memory"]
    )
