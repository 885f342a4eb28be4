import pytest
import yaml

from shardlift.errors import ShardliftError
from shardlift_operator.api.gateway import GatewayStatus
from shardlift_operator.api.pool import PoolStatus
from shardlift_operator.cli import check
from shardlift_operator.cli.manifests.status_text import describe_status
from tests.support.examples import example
from tests.support.manifests import merged, model_deployment


@pytest.fixture
def run_check(tmp_path, capsys):
    def run(*documents):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(documents))
        check.command(str(tmp_path / "m.yaml"), offline=True)
        return capsys.readouterr().out

    return run


def test_check_names_the_field_in_which_a_deployment_differs_from_its_pool(run_check):
    pool, chat, *_ = example("pool.yaml")
    assert run_check(chat, pool) == "ModelDeployment chat is valid.\nEnginePool shared is valid.\n"
    own = merged(chat, {"spec": {"loader": {"bufferSize": "2Gi"}}})
    with pytest.raises(ShardliftError, match=r"loader\.bufferSize differs from the pool's"):
        run_check(own, pool)
    assert "is not in this file" in run_check(own)


def test_check_notes_the_names_that_a_gateways_file_lacks(run_check):
    [gateway] = example("gateway/gateway.yaml")
    said = run_check(gateway, model_deployment("chat-v1"))
    assert "names chat-v2" in said
    assert "names chat-v1" not in said


def test_a_gateway_needs_no_spec(run_check):
    [gateway] = example("gateway/gateway.yaml")
    del gateway["spec"]
    assert run_check(gateway) == "ModelGateway llm is valid.\n"


def test_status_shows_a_gateways_models_and_each_pool_pods():
    gateway = GatewayStatus(models=[{"name": "assistant", "backends": ["a", "b"]}])
    assert "assistant -> a, b" in describe_status("llm", -1, gateway)
    times = dict.fromkeys(("since", "readyAt"), "2027-01-01T00:00:00Z")
    awake = {"deployment": "chat", "revision": "r", "start": "Parked"} | times
    pods = [{"name": "p", "ready": True, "awake": awake, "parked": ["a", "b"]}]
    shown = describe_status("shared", -1, PoolStatus(pods=[*pods, {"name": "q", "ready": True}]))
    assert "p: chat is awake, from a parked start; parked: a, b" in shown
    assert "q: free" in shown
