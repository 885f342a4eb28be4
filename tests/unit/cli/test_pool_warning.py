"""`shardlift check` on a pool that its models' minReplicas fill."""

import pytest
import yaml

from shardlift_operator.cli import check
from tests.support.manifests import model_deployment
from tests.support.pod_options import resource


@pytest.fixture
def said(tmp_path, capsys):
    def run(minimums, pods=1, **reference):
        """Returns the output of `check` for these minReplicas. None means the default."""
        models = [
            model_deployment(
                name,
                poolRef={"name": "shared"} | reference,
                scaling={} if minimum is None else {"minReplicas": minimum},
            )
            for name, minimum in zip("abc", minimums, strict=False)
        ]
        documents = [resource("EnginePool", "shared", replicas=pods), *models]
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(documents))
        check.command(str(tmp_path / "m.yaml"), offline=True)
        return capsys.readouterr().out

    return run


def test_three_models_with_the_default_minimum_on_a_pool_of_one_are_warned_of(said):
    output = said([None] * 3)
    assert "Warning: it has replicas: 1, and scaling.minReplicas keeps 3 awake" in output
    assert "(a 1, b 1, c 1), so the other replicas take further GPUs" in output
    assert "Set minReplicas: 0" in output


@pytest.mark.parametrize("minimums", [[2], [1, 1], [1, 0]])
def test_replicas_that_may_not_overflow_are_said_to_wait(said, minimums):
    assert "the other replicas wait and never start." in said(minimums, overflow=False)


@pytest.mark.parametrize(("minimums", "pods"), [([0, 0, 0], 1), ([1, 0], 2), ([1, 2], 3), ([0], 0)])
def test_a_pool_with_a_pod_for_every_minimum_gets_no_warning(said, minimums, pods):
    assert "Warning" not in said(minimums, pods)


def test_the_models_of_another_pool_do_not_count(said):
    assert "Warning" not in said([1, 1], name="other")
