import asyncio

import pytest
from pydantic import ValidationError

from shardlift.contract.layout import GATEWAY_KEY_VARIABLE
from shardlift_operator.api.gateway import GatewaySpec, ModelGateway
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.planner import ObservedGateway, plan_gateway
from shardlift_operator.controller.plan.gateway.routes import plan_routes
from shardlift_operator.controller.plan.pod_notifications import (
    notification_of,
    refresh_annotations,
)
from shardlift_operator.controller.render.objects import name_of, to_timestamp
from tests.support.gateway_specs import NOT_ORIGINS, ORIGINS
from tests.support.namespace import Namespace
from tests.support.virtual_time import in_virtual_time, until
from tests.support.world import SETTINGS

GATEWAY = ("llm", "ModelGateway")
OWN_KEY = {"apiKeySecretRef": {"name": "own", "key": "key"}}
TEAM = {"name": "team-a", "secretRef": {"name": "team-a", "key": "key"}}


def backend(name, *names, created_at=0, labels=None, **fields):
    return BackendDeployment(name, labels or {}, created_at, names or (name,), **fields)


def routing(*backends, **spec):
    return plan_routes(ModelGateway(metadata={"name": "llm"}, spec=spec), backends)


def offered(planned):
    return {n: [s.deployment for s in model.shares] for n, model in planned.routes.models.items()}


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({}, "abc"),
        ({"matchLabels": {"tier": "public"}}, "a"),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, "ab"),
        ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, "c"),
        ({"matchExpressions": [{"key": "tier", "operator": "In", "values": ["own"]}]}, "b"),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["own"]}]}, "ac"),
    ],
)
def test_a_selector_means_what_it_does_in_kubernetes(selector, expected):
    tiers = backend("a", labels={"tier": "public"}), backend("b", labels={"tier": "own"})
    assert "".join(offered(routing(*tiers, backend("c"), selector=selector))) == expected


def test_a_free_name_goes_to_the_oldest_deployment_unless_an_alias_splits_it():
    twins = backend("new", "chat", "pirate", created_at=2), backend("old", "chat", created_at=1)
    planned = routing(*twins)
    assert offered(planned) == {"chat": ["old"], "pirate": ["new"]}
    assert [problem.reason for problem in planned.problems] == ["ModelNameTaken"]
    planned = routing(
        *twins, aliases=[{"name": "chat", "backends": [{"name": "old"}, {"name": "new"}]}]
    )
    assert (offered(planned)["chat"], planned.problems) == (["old", "new"], ())


def test_an_alias_reaches_past_the_selector_and_names_a_backend_that_is_missing():
    alias = {"name": "assistant", "backends": [{"name": "hidden"}, {"name": "typo"}]}
    planned = routing(backend("hidden"), selector={"matchLabels": {"a": "b"}}, aliases=[alias])
    assert list(offered(planned)) == ["assistant"]
    assert [route.deployment for route in planned.routes.routes] == ["hidden"]
    assert "names typo" in planned.problems[0].message


def test_a_gateway_without_keys_does_not_open_a_model_that_has_one():
    planned = routing(backend("chat", keyed=True))
    [route] = planned.routes.routes
    assert (route.key_file, route.service) == (None, "http://chat.default.svc")
    assert route.hosts and not planned.key_files
    for proxied in ({"has_router": True}, {"pools": ("shared",)}):
        [route] = routing(backend("chat", keyed=True, **proxied)).routes.routes
        assert (route.hosts, route.pool_hosts) == ((), ())


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"aliases": [{"name": "a", "backends": [{"name": "b", "weight": 0}]}]}, "every weight"),
        ({"aliases": [{"name": "a", "backends": [{"name": "b"}] * 2}]}, "two entries"),
        ({"keys": [TEAM, TEAM]}, "two entries"),
        ({"keys": [TEAM | {"models": []}]}, "at least 1"),
        ({"keys": [TEAM], "anonymous": True}, "remove one"),
        ({"keys": [], "anonymous": True}, "remove one"),
        ({"pod": {"sidecars": [{"name": "gateway", "image": "a"}]}}, "choose another"),
    ],
)
def test_an_ambiguous_spec_is_refused(spec, words):
    with pytest.raises(ValidationError, match=words):
        GatewaySpec.model_validate(spec)


@pytest.mark.parametrize(
    ("spec", "requires_key"),
    [
        ({}, False),
        ({"anonymous": True}, False),
        ({"anonymous": False}, True),
        ({"keys": []}, True),
        ({"keys": [TEAM], "anonymous": False}, True),
    ],
)
def test_only_a_gateway_with_no_list_of_keys_is_open(spec, requires_key):
    planned = routing(backend("chat"), **spec)
    assert planned.routes.requires_key == requires_key
    admits_nobody = requires_key and not spec.get("keys")
    assert [problem.reason for problem in planned.problems] == ["NoKeys"] * admits_nobody


def test_browsers_are_let_in_only_from_the_origins_of_the_spec():
    assert routing().routes.cors_origins == ()
    assert routing(cors={"origins": ORIGINS}).routes.cors_origins == ORIGINS


@pytest.mark.parametrize("origin", NOT_ORIGINS)
def test_an_origin_that_no_browser_sends_is_refused_with_an_example(origin):
    with pytest.raises(ValidationError) as refusal:
        GatewaySpec(cors={"origins": ["*", origin]})
    assert f"'{origin}': no browser sends this origin. Write it like https:" in str(refusal.value)


def test_a_route_has_the_length_that_its_deployment_reports():
    assert routing(backend("chat", max_length=4096)).routes.routes[0].max_length == 4096


def test_a_typo_in_a_keys_models_is_named_with_the_likely_name():
    [problem] = routing(backend("chat"), keys=[TEAM | {"models": ["chat", "chta"]}]).problems
    assert problem.reason == "KeyModelMissing"
    assert "the key team-a names the model chta" in problem.message
    assert "Correct it to chat" in problem.message


def test_a_second_key_with_the_same_secret_is_named():
    [problem] = routing(keys=[TEAM, TEAM | {"name": "twin"}]).problems
    assert (problem.reason, "team-a and twin" in problem.message) == ("KeyShadowed", True)


def test_a_pod_that_has_frozen_is_named():
    running = {"name": "gateway", "state": {"running": {"startedAt": to_timestamp(0)}}}
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": to_timestamp(60)}
    pod = {
        "kind": "Pod",
        "metadata": {"name": "frozen", "uid": "1", "labels": {"shardlift.dev/role": "gateway"}},
        "spec": {"nodeName": "node", "containers": [{"name": "gateway"}]},
        "status": {"phase": "Running", "conditions": [unready], "containerStatuses": [running]},
    }
    observed = ObservedGateway(ModelGateway(metadata={"name": "llm"}), [pod])
    findings = {each.type: each for each in plan_gateway(observed, SETTINGS, 70).findings}
    assert findings["Degraded"].reason == "PodUnresponsive"
    assert "pod frozen" in findings["Degraded"].message


def test_a_pod_that_stays_behind_is_notified_a_few_times_and_then_left_alone():
    pod, moments = {"metadata": {"annotations": {}}}, []
    for now in range(300):
        for _, annotations in refresh_annotations(pod, "v2", now):
            pod["metadata"]["annotations"] |= annotations
            moments.append(now)
    assert moments == [0, 2, 6, 20]
    assert refresh_annotations(pod, "v3", 300)


@in_virtual_time
async def test_models_with_keys_come_and_go_under_the_same_pods():
    async with Namespace(keys=[TEAM]).running() as team:
        await until(lambda: team.reason_of(*GATEWAY) == "Ready", "the gateway")
        pods, [secret] = list(map(name_of, team.pods("gateway"))), team.api.all("Secret")
        chat = team.add("ModelDeployment", "chat", engine=OWN_KEY)
        await until(lambda: team.routes.routes, "the model to be served")
        variables = team.ordinary("chat")[0]["spec"]["containers"][0]["env"]
        assert GATEWAY_KEY_VARIABLE in [each["name"] for each in variables]

        await asyncio.sleep(5)
        await team.restart_operator()
        writes = len(team.api.requests)
        await asyncio.sleep(30)
        assert team.api.requests[writes:] == []
        assert team.api.all("Secret") == [secret]

        team.api.remove(chat)
        await until(lambda: not team.status_of(*GATEWAY).models, "the model to go")
        assert not team.routes.routes
        assert list(map(name_of, team.pods("gateway"))) == pods


@in_virtual_time
async def test_what_a_gateway_holds_wakes_a_model_and_it_is_told_the_new_address():
    async with Namespace().running() as team:
        scaling = {"minReplicas": 0, "maxReplicas": 4, "idleSeconds": 5}
        team.add("ModelDeployment", "chat", scaling=scaling)
        await until(lambda: team.status_of("chat").phase == "Idle", "sleep")
        await until(lambda: not team.ordinary("chat"), "the replica to go")
        team.load["chat"] = 20  # in each of its two pods
        await until(lambda: team.answers("chat"), "the wake", seconds=10)
        addresses = {pod["status"]["podIP"] for pod in team.ordinary("chat")}
        assert len(addresses) == 3
        for pod in team.pods("gateway"):
            assert {*notification_of(pod).starting["chat"]} == addresses


@in_virtual_time
async def test_routes_that_someone_else_edits_are_put_back():
    async with Namespace(keys=[TEAM]).running() as team:
        await until(lambda: team.reason_of(*GATEWAY) == "Ready", "the gateway")
        team.api.all("ConfigMap")[0]["data"] = {"routes.json": "{}"}
        team.api.publish()
        await until(lambda: team.routes.keys, "the keys to be back", seconds=1)


@in_virtual_time
async def test_a_key_whose_secret_is_missing_is_named():
    async with Namespace(keys=[TEAM]).running() as team:
        team.missing_keys = ("key-team-a",)
        await until(lambda: team.status_of(*GATEWAY).is_true("Degraded"), "the warning")
        status = team.status_of(*GATEWAY)
        assert (
            "the Secret team-a is missing or has no value for key"
            in status.condition("Degraded").message
        )
        assert status.is_true("Ready")


@in_virtual_time
async def test_every_problem_is_named_and_each_clears_once_it_is_fixed():
    async with Namespace(keys=[TEAM | {"models": ["chat"]}]).running() as team:
        team.missing_keys = ("gateway",)

        def degraded():
            return team.reason_of(*GATEWAY, "Degraded")

        await until(lambda: degraded() == "GatewayKeyMissing", "the gateways' key to be missed")
        assert "names the model chat" in team.status_of(*GATEWAY).condition("Degraded").message
        team.missing_keys = ()
        await until(lambda: degraded() == "KeyModelMissing", "the other problem")
        team.add("ModelDeployment", "chat")
        await until(lambda: degraded() == "Healthy", "the model")


@in_virtual_time
async def test_a_pod_that_never_gets_its_new_routes_is_named():
    async with Namespace().running() as team:
        await until(lambda: team.reason_of(*GATEWAY) == "Ready", "the gateway")
        team.stale_routes = "earlier"
        await asyncio.sleep(100)
        assert team.reason_of(*GATEWAY, "Degraded") == "Healthy"
        await until(lambda: team.reason_of(*GATEWAY, "Degraded") == "RoutesOutdated", "a warning")
        team.stale_routes = None
        await until(lambda: team.reason_of(*GATEWAY, "Degraded") == "Healthy", "it to clear")
