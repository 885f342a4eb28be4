"""Edits of a gateway's `keys`, as each pod sees them while the pods are replaced."""

import itertools
import json
import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.contract.proxy import Demand, Routes, text_digest
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.planner import ObservedGateway, plan_gateway
from shardlift_operator.controller.render.gateway import (
    mounted_config,
    mounted_key_files,
)
from shardlift_operator.controller.render.objects import name_of, of_kind, to_timestamp
from shardlift_operator.controller.render.proxy import ROUTES_NAME
from tests.support.world import SETTINGS

RELEASED = Path(__file__).with_name("fixtures") / "gateways-v1.jsonl"
"""An open and a guarded gateway, with the children that the first release of gateways gave them."""
RELEASED_OPEN, RELEASED_GUARDED = map(json.loads, RELEASED.read_text().splitlines())
MODELS, ENTRIES, VALUES = "xyz", "abcde", ("one", "two", "three", "wrong")
BACKENDS = [BackendDeployment(name, {}, 0, (name,), keyed=name == "z") for name in MODELS]
EVERYTHING = set(itertools.product(VALUES, MODELS))
DISTINCT = {"a": {"one"}, "b": {"two"}, "c": {"three"}}
"""What each entry of the Secret `keys` holds."""


def key(name, entry, models=None):
    return {
        "name": name,
        "secretRef": {"name": "keys", "key": entry},
        "models": models and [*models],
    }


def granted(keys):
    """Returns the (key value, model) pairs that are allowed, given each key's values and models."""
    pairs = set()
    for value in VALUES:
        models = next((models for values, models in keys if value in values), ())
        pairs |= {(value, model) for model in (MODELS if models is None else models)}
    return pairs


@dataclass
class ReplicaSet:
    template: dict
    is_released: bool = False
    pods: int = 0
    metadata: dict = field(default_factory=dict)
    """Added to that of its pods."""
    specs: list = field(default_factory=list)
    """The last spec whose Secrets its pods all had, and each since."""


class Cluster:
    """One gateway's children. Its rollout moves only when a test says so."""

    def __init__(self, secrets, spec, released=None):
        self.secrets, self.spec = secrets, spec
        self.configs, self.sets, self.workload = {}, [], None
        if released:
            self._store([released["config"], released["deployment"]])
            self.sets[0].is_released, self.sets[0].pods, self.sets[0].specs = True, 2, [spec]
        self.reconcile()
        if not released:
            self.finish_rollout()

    def edit(self, spec):
        self.spec = spec
        self.reconcile()

    def finish_rollout(self):
        self.sets = self.sets[-1:]
        self.sets[0].pods = 2
        self.reconcile()

    def reconcile(self, now=0):
        gateway = ModelGateway(metadata={"name": "llm", "namespace": "team"}, spec=self.spec)
        for _ in range(2):  # a pass plans again after it has written
            objects, demands = self._observe()
            observed = ObservedGateway(gateway, objects, BACKENDS, demands)
            self.plan = plan_gateway(observed, SETTINGS, now)
            self._store(self.plan.children)
        wanted = {each.secret_ref for each in gateway.spec.keys or ()}
        for each in self.sets:
            mounted = {*mounted_key_files(each.template["spec"]).values()}
            is_seen = each.pods or each is self.sets[-1]
            each.specs = [*([] if is_seen and wanted <= mounted else each.specs), self.spec]

    def spec_grants(self, spec):
        if "keys" not in spec:
            return EVERYTHING
        entries = [(each["secretRef"]["key"], each.get("models")) for each in spec["keys"]]
        return granted([(self.secrets.get(entry, ()), models) for entry, models in entries])

    def pod_grants(self, replica_set):
        """Returns the (key value, model) pairs that a newly started pod of this set would allow."""
        routes = Routes.model_validate_json(self._routes_text(replica_set))
        files = mounted_key_files(replica_set.template["spec"])
        (keyed,) = (route for route in routes.routes if route.deployment == "z")
        if not routes.keys and (replica_set.is_released or not routes.requires_key):
            assert keyed.service, "an open pod must leave a model's own key to its Service"
            return EVERYTHING
        values = {file: self.secrets.get(reference.key, ()) for file, reference in files.items()}
        pairs = granted([(values.get(each.file, ()), each.models) for each in routes.keys])
        assert not pairs or keyed.key_file in files, "a keyed model would refuse the pod"
        return pairs

    def finding(self, name):
        return next(each for each in self.plan.findings if each.type == name)

    def _routes_text(self, replica_set):
        return self.configs[mounted_config(replica_set.template["spec"])]["data"][ROUTES_NAME]

    def _store(self, children):
        self.configs = {name_of(each): each for each in of_kind(children, "ConfigMap")}
        (self.workload,) = of_kind(children, "Deployment")
        template = self.workload["spec"]["template"]
        known = next((each for each in self.sets if each.template == template), None)
        self.sets = [
            *(each for each in self.sets if each is not known),
            known or ReplicaSet(template),
        ]

    def _observe(self):
        objects, demands = list(self.configs.values()), {}
        for each in self.sets:
            for _ in range(each.pods):
                address = f"10.0.0.{len(demands)}"
                status = {"podIP": address, "conditions": [_READY]}
                metadata = each.template["metadata"] | each.metadata | {"name": address}
                objects.append(
                    each.template | {"kind": "Pod", "metadata": metadata, "status": status}
                )
                if mounted_config(each.template["spec"]) in self.configs:
                    demands[address] = Demand(routes=text_digest(self._routes_text(each)))
        if self.workload:
            # A ReplicaSet that has lost its pod counts until the rollout has scaled it down.
            running = [each for each in self.sets if "deletionTimestamp" not in each.metadata]
            counts = {"replicas": len(running), "updatedReplicas": 1, "observedGeneration": 1}
            metadata = self.workload["metadata"] | {"generation": 1}
            objects.append(self.workload | {"metadata": metadata, "status": counts})
        return objects, demands


_READY = {"type": "Ready", "status": "True", "lastTransitionTime": "2027-01-01T00:00:00Z"}


def random_spec(draw, earlier):
    """Returns a random spec: mostly `earlier`, with a key's name, Secret, models or place new."""
    keys = list(earlier.get("keys", ()))
    if draw.random() < 0.15:
        return draw.choice([{"anonymous": True}, {"keys": []}])
    for _ in range(draw.choice([1, 1, 2, 3])):
        name = draw.choice(
            [name for name in ENTRIES + "f" if name not in {k["name"] for k in keys}]
        )
        models = draw.choice([None, "x", "y", "z", "xy", "yz"])
        new = key(name, draw.choice(ENTRIES), models)
        if keys and (len(keys) == 4 or draw.random() < 0.7):
            old = keys.pop(draw.randrange(len(keys)))
            new = old | {part: new[part] for part in new if draw.random() < 0.4}
        if draw.random() < 0.8:
            keys.insert(draw.randint(0, len(keys)), new)
    return {"keys": keys}


@pytest.mark.parametrize("seed", range(60))
def test_no_pod_grants_more_than_the_old_and_new_specs_or_less_than_they_share(seed):
    draw = random.Random(seed)
    secrets = {entry: set(draw.sample(VALUES[:3], draw.choice([0, 1, 1, 2]))) for entry in ENTRIES}
    released = draw.choice([None, RELEASED_OPEN, RELEASED_GUARDED])
    cluster = Cluster(secrets, released["spec"] if released else random_spec(draw, {}), released)
    for _ in range(25):
        for each in cluster.sets:
            grants = [cluster.spec_grants(spec) for spec in each.specs]
            assert set.intersection(*grants) <= cluster.pod_grants(each) <= set.union(*grants)
        match draw.choice(["edit"] * 6 + ["new pod", "eviction", "rollout"]):
            case "edit":
                cluster.edit(random_spec(draw, cluster.spec))
            case "new pod":
                draw.choice(cluster.sets).pods += 1
                cluster.reconcile()
            case "eviction":
                draw.choice(cluster.sets).pods = 0
                cluster.reconcile()
            case "rollout":
                cluster.finish_rollout()
                assert len(cluster.configs) == 1


def test_a_key_that_is_taken_out_or_narrowed_loses_its_models_before_any_pod_is_replaced():
    cluster = Cluster(DISTINCT, {"keys": [key("a", "a", "xy"), key("b", "b")]})
    cluster.edit({"keys": [key("a", "a", "x")]})
    assert cluster.pod_grants(cluster.sets[0]) == {("one", "x")}


def test_a_key_that_gets_another_secret_and_other_models_opens_nothing_with_its_old_value():
    cluster = Cluster(DISTINCT, {"keys": [key("a", "a", "x")]})
    cluster.edit({"keys": [key("a", "b", "y")]})
    assert [cluster.pod_grants(each) for each in cluster.sets] == [set(), {("two", "y")}]


def test_a_stuck_rollout_says_which_keys_wait_and_an_empty_list_still_shuts_everybody_out():
    cluster = Cluster(DISTINCT, {})
    cluster.edit({"keys": [key("first", "a")]})
    assert cluster.plan.verdict.state == "Reconciling"
    assert not cluster.finding("KeysApplied").holds
    assert "cannot check these keys: first" in cluster.finding("KeysApplied").message
    cluster.edit({"keys": []})
    assert not any(map(cluster.pod_grants, cluster.sets))
    assert cluster.finding("KeysApplied").holds


def test_a_gateway_is_not_ready_while_a_stopping_pod_still_admits_everybody():
    cluster = Cluster(DISTINCT, {})
    cluster.edit({"keys": [key("first", "a")]})
    old, new = cluster.sets
    old.metadata = {"deletionTimestamp": to_timestamp(100 + 725), "deletionGracePeriodSeconds": 725}
    new.pods = 2
    for now, state in ((104, "Reconciling"), (107, "Ready")):
        cluster.reconcile(now)
        assert cluster.plan.verdict.state == state
        assert cluster.finding("KeysApplied").holds == (state == "Ready")


@pytest.mark.parametrize("released", [RELEASED_OPEN, RELEASED_GUARDED], ids=["open", "guarded"])
def test_an_upgrade_changes_nothing_for_the_callers_of_the_pods_that_it_finds(released):
    cluster = Cluster(DISTINCT, released["spec"], released)
    old, new = map(cluster.pod_grants, cluster.sets)
    assert old == new == cluster.spec_grants(released["spec"])
    cluster.edit({"keys": []})
    assert not cluster.pod_grants(cluster.sets[0])


def test_an_earlier_config_map_that_is_deleted_comes_back_closed():
    cluster = Cluster(DISTINCT, {"keys": [key("a", "a")]})
    cluster.edit({"keys": [key("a", "a"), key("b", "b")]})
    cluster.configs.clear()
    cluster.reconcile()
    assert cluster.pod_grants(cluster.sets[0]) == {("one", model) for model in MODELS}
