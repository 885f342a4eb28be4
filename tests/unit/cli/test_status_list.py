"""`shardlift status` with no name."""

import asyncio

import pytest

from shardlift.errors import ShardliftError
from shardlift_operator.cli.manifests.status_command import show_status
from shardlift_operator.cli.manifests.status_text import describe_namespace
from tests.support.fake_api import FakeApi
from tests.support.fake_api_server import FakeApiServer


def stored(kind, name, namespace="team", condition=None, **status):
    found = {"type": condition, "status": "True", "reason": "Why", "message": "it\x1bbroke"}
    conditions = [found | {"lastTransitionTime": "2030-01-01T05:00:00Z"}] if condition else []
    return {
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "generation": 1},
        "status": {"observedGeneration": 1, "conditions": conditions, **status},
    }


def test_resources_with_problems_come_first():
    resources = [
        stored("ModelDeployment", "a", phase="Ready", readyReplicas=2, desiredReplicas=2, newer=1),
        stored("ModelBatch", "b", phase="Running", rows={"done": 4, "total": 10}),
        stored("EnginePool", "c", condition="Reconciling", phase="Starting"),
        stored("ModelGateway", "llm", condition="Degraded", phase="Ready"),
    ]
    assert describe_namespace("team", resources).splitlines() == [
        "team: 4 resources, 1 stalled or degraded",
        "slg/llm  Ready",
        "  Degraded    Why: it broke",
        "slp/c    Starting",
        "  Reconciling Why: it broke",
        "slb/b    Running       4 done and 0 failed of 10 rows",
        "sld/a    Ready         2 of 2 ready",
    ]


def test_a_resource_with_no_status_says_that_the_operator_has_not_seen_it():
    new = {"kind": "ModelEvaluation", "metadata": {"name": "e", "generation": 1}}
    assert "Pending\n  Note        the operator has not seen" in describe_namespace("team", [new])
    assert describe_namespace("team", []) == "team: no resources"


def test_the_list_holds_what_the_user_may_read_of_one_namespace(tmp_path, monkeypatch, capsys):
    api = FakeApi()
    api.add(stored("ModelDeployment", "chat"))
    api.add(stored("ModelDeployment", "foreign", "other"))
    server = FakeApiServer(api)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))

    async def show():
        async with server.running(tmp_path / "kubeconfig"):
            await show_status(None, None, watch=False)

    server.allows = lambda namespace, resource: resource != "enginepools"
    asyncio.run(show())
    title, operator, note, row = capsys.readouterr().out.splitlines()
    assert title == "team: 1 resource, 0 stalled or degraded (as last recorded)"
    assert "no operator holds a Lease" in operator
    assert "you may not list enginepools" in note
    assert row.startswith("sld/chat")

    server.allows = lambda namespace, resource: False
    with pytest.raises(ShardliftError, match="you may not list Shardlift's resources"):
        asyncio.run(show())
