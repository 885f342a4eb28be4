"""`shardlift check` on gateways, alone and beside their deployments."""

import pytest
import yaml

from shardlift.errors import ShardliftError
from shardlift_operator.cli import check
from tests.support.manifests import merged, model_deployment

CHAT = model_deployment("chat", model={"adapters": [{"name": "sql", "source": "store://sql"}]})
TWIN = model_deployment("twin", model={"servedName": "chat"})
ALIASES = [{"name": "assistant", "backends": [{"name": "assistant-2"}]}]
SELECTOR = {"matchLabels": {"team": "a"}}


def gateway(name="llm", **spec):
    head = {"apiVersion": "shardlift.dev/v1alpha1", "kind": "ModelGateway"}
    return head | {"metadata": {"name": name}, "spec": spec}


def key(name="a", secret=None, **fields):
    return {"name": name, "secretRef": {"name": secret or name, "key": "key"}, **fields}


@pytest.fixture
def warnings(tmp_path, capsys):
    def run(*documents):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(documents))
        check.command(str(tmp_path / "m.yaml"), offline=True)
        return [line for line in capsys.readouterr().out.splitlines() if "Warning: " in line]

    return run


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([gateway(keys=[])], "every request gets a 401"),
        ([gateway(anonymous=False)], "every request gets a 401"),
        ([gateway(keys=[key("a"), key("b", secret="a")])], "a and b have the same secretRef"),
        ([gateway("chat"), CHAT], "the ModelDeployment chat has the same name"),
        ([gateway(keys=[key(models=["caht"])]), CHAT], "Correct it to chat"),
        ([gateway(keys=[key(models=["asistant"])], aliases=ALIASES)], "mean the alias assistant?"),
        ([gateway(aliases=ALIASES), CHAT], "going by this file alone, the alias assistant names"),
        ([gateway(), CHAT, TWIN], "chat and twin both serve the name chat"),
        ([gateway(service={"type": "LoadBalancer"})], "open beyond the cluster"),
    ],
)
def test_a_mistake_in_a_gateway_gets_one_warning(warnings, documents, message):
    [warning] = warnings(*documents)
    assert message in warning


@pytest.mark.parametrize(
    "documents",
    [
        [gateway(keys=[key("a", models=["chat", "sql"]), key("b")]), CHAT],
        [gateway(keys=[key(models=["assistant", "assistant-2", "other"])], aliases=ALIASES)],
        [gateway(keys=[key(models=["chat"])], selector=SELECTOR), CHAT, TWIN],
        [gateway("chat"), merged(CHAT, {"metadata": {"namespace": "other"}})],
    ],
)
def test_a_gateway_that_may_work_gets_no_warning(warnings, documents):
    assert warnings(*documents) == []


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"keys": [key(models=[])]}, "name at least one model, or leave `models` out to allow all"),
        ({"aliases": [{"name": "a", "backends": []}]}, "backends: must not be empty"),
        ({"keys": [key(models=129 * ["a"])]}, "models: has 129 entries, and may have at most 128"),
    ],
)
def test_a_list_of_the_wrong_length_is_refused_in_plain_words(warnings, spec, message):
    with pytest.raises(ShardliftError) as caught:
        warnings(gateway(**spec))
    assert str(caught.value).endswith(message)
