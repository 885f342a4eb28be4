"""How the chart's defaults and a spec's options reach each kind of pod."""

import json

import pytest
from kubernetes.utils.quantity import parse_quantity

from shardlift_operator.api.batch import ModelBatch
from shardlift_operator.api.evaluation import ModelEvaluation
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.api.settings import PodDefaults
from shardlift_operator.controller.plan.deployment.gpus import gpu_memory
from shardlift_operator.controller.plan.deployment.observed import Node
from shardlift_operator.controller.render.batch import batch_job
from shardlift_operator.controller.render.evaluation import evaluation_job
from shardlift_operator.controller.render.gate import gate_evaluation
from shardlift_operator.controller.render.objects import INPUTS_ANNOTATION, annotation
from tests.support.manifests import merged
from tests.support.pod_options import ADDED, PREFERRED, apart, on_nodes, resource, where
from tests.support.world import FACTS, SETTINGS, TWO_NODES, World

PROXY = {"HTTPS_PROXY": "http://proxy:3128", "https_proxy": "http://proxy:3128"}
JOBS, PROXIES = {"inspect", "preprocess", "batch", "evaluation"}, {"activator", "router"}
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def with_defaults(**defaults):
    return SETTINGS.model_copy(update={"pods": PodDefaults.model_validate(defaults)})


def templates(settings=SETTINGS, **spec):
    """Returns the pod template of each role. Batches and evaluations get the deployment's `pod`."""
    world = World(**merged({"scaling": {"minReplicas": 0}}, spec))
    world.settings = settings
    made = [world.reconcile().one("Job"), world.inspect().one("Job")]
    made += world.slice().all("Deployment") + world.all("StatefulSet")
    made.append(world.change(routing={"policy": "LeastLoaded"}).one("Deployment", "router"))
    model, pod = world.deployment, spec.get("pod", {})
    batch = ModelBatch.model_validate(resource("ModelBatch", pod=pod))
    evaluation = ModelEvaluation.model_validate(resource("ModelEvaluation", pod=pod))
    made.append(batch_job(batch, "run", {"chat": model}, settings, "inputs"))
    made.append(evaluation_job(evaluation, model, "s3://results", settings, "inputs"))
    found = [each["spec"]["template"] for each in made]
    return {each["metadata"]["labels"]["shardlift.dev/role"]: each for each in found}


def containers(pods):
    return {
        each["name"]: each
        for pod in pods.values()
        for each in pod["spec"]["initContainers"] + pod["spec"]["containers"]
    }


def having(pods, field):
    return {role for role, pod in pods.items() if pod["spec"].get(field)}


def values(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


def disk(container):
    return to_bytes(container["resources"]["requests"]["ephemeral-storage"])


def test_only_the_engine_and_the_loader_lack_the_limits_that_a_quota_demands():
    found = containers(templates())
    assert found.keys() == JOBS | PROXIES | {"slicer", "engine", "loader"}
    limited = {
        n for n, each in found.items() if {"cpu", "memory"} <= {*each["resources"]["limits"]}
    }
    assert found.keys() - limited == {"engine", "loader"}
    assert all(map(disk, found.values()))


@pytest.mark.parametrize("name", sorted(JOBS | PROXIES | {"slicer"}))
def test_the_chart_sets_the_resources_of_one_container(name):
    settings = with_defaults(resources={name: {"requests": {"cpu": "7"}}})
    found = {n: each["resources"] for n, each in containers(templates(settings)).items()}
    assert {n for n in found if found[n]["requests"]["cpu"] == "7"} == {name}
    assert found[name]["limits"].keys() == {"memory"}


def test_a_specs_resources_outrank_the_charts():
    settings = with_defaults(resources={"slicer": {"limits": {"cpu": "7", "memory": "7Gi"}}})
    own = {"resources": {"limits": {"cpu": "9"}}}
    slicer = containers(templates(settings, preprocess=own))["slicer"]
    assert slicer["resources"]["limits"] == {"cpu": "9", "memory": "7Gi"}


@pytest.mark.parametrize(
    ("source", "sliced", "downloads"),
    [("hf://acme/tiny", True, False), ("hf://acme/tiny", False, True), ("pvc://a/b", False, False)],
)
def test_a_loader_asks_for_the_disk_of_a_checkpoint_only_if_it_downloads_one(
    source, sliced, downloads
):
    workload = World(source=source, preprocess={"enabled": sliced}).slice().one("Deployment")
    [loader] = workload["spec"]["template"]["spec"]["initContainers"]
    assert (disk(loader) > FACTS.source_bytes) == downloads


def test_a_storage_class_takes_a_jobs_scratch_off_its_node():
    pods = templates(preprocess={"scratchClassName": "gp3"})
    spec = pods["preprocess"]["spec"]
    [claim] = (v["ephemeral"]["volumeClaimTemplate"] for v in spec["volumes"] if "ephemeral" in v)
    on_node = disk(containers(templates())["preprocess"])
    assert claim["spec"]["storageClassName"] == "gp3"
    assert on_node < to_bytes(claim["spec"]["resources"]["requests"]["storage"]) < on_node * 1.2
    assert disk(containers(pods)["preprocess"]) < 1 << 30
    assert {role for role in pods if "fsGroup" in pods[role]["spec"]["securityContext"]} == {
        "preprocess"
    }


@pytest.mark.parametrize(
    "change", [{"scratchClassName": "gp3"}, {"nodeSelector": {"disk": "large"}}, "chart"]
)
def test_a_job_that_cannot_run_is_replaced_when_its_remedy_is_applied(change):
    world = World().inspect()
    before, revision = world.one("Job"), world.resolved().revision
    if change == "chart":
        world.settings = with_defaults(user=None)
    after = world.change(preprocess={} if change == "chart" else change).one("Job")
    assert annotation(after, INPUTS_ANNOTATION) != annotation(before, INPUTS_ANNOTATION)
    assert world.resolved().revision == revision


def test_neither_the_charts_defaults_nor_the_service_restart_a_replica():
    world = World().settle()
    before = json.dumps(world.one("Deployment"))
    world.settings = with_defaults(user=None, env=PROXY, ca="PEM")
    world.change(service={"type": "LoadBalancer"})
    assert json.dumps(world.one("Deployment")) == before


def test_only_the_service_that_clients_call_is_opened():
    options = {"type": "LoadBalancer", "annotations": {"example.com/internal": "true"}}
    world = World(service=options, routing={"policy": "LeastLoaded"}).settle()
    opened = [each for each in world.all("Service") if "LoadBalancer" in json.dumps(each)]
    marked = [each for each in world.all("Service") if annotation(each, "example.com/internal")]
    assert [each["metadata"]["name"] for each in opened + marked] == ["chat", "chat"]


def test_variables_reach_every_container_and_the_nearest_wins():
    settings = with_defaults(env={"A": "chart", "B": "chart"})
    settings = settings.model_copy(
        update={"engine": settings.engine.model_copy(update={"env": {"B": "chart's engine"}})}
    )
    pod = {"env": [{"name": "B", "value": "$(A)"}, {"name": "C", "value": "pod"}]}
    engine = {"env": [{"name": "C", "value": "engine"}]}
    for name, container in containers(templates(settings, pod=ADDED | pod, engine=engine)).items():
        own = "engine" if name in ("engine", "slicer") else "pod"
        assert [values(container)[each] for each in "ABC"] == ["chart", "$$(A)", own], name


def test_the_proxy_and_its_authority_reach_all_containers_but_those_that_call_only_pods():
    pods = templates(with_defaults(env=PROXY, ca="PEM"))
    for name, container in containers(pods).items():
        found = {"HTTPS_PROXY", "https_proxy", "SHARDLIFT_CA_FILE"} & values(container).keys()
        assert len(found) == (0 if name in PROXIES else 3), name
    for role in pods.keys() - PROXIES:
        assert "PEM" in pods[role]["metadata"]["annotations"].values()


def test_a_users_proxy_replaces_both_spellings_of_the_charts():
    pod = {"env": [{"name": "HTTPS_PROXY", "value": "http://mine"}]}
    found = values(containers(templates(with_defaults(env=PROXY), pod=pod))["inspect"])
    assert (found["HTTPS_PROXY"], found.get("https_proxy")) == ("http://mine", None)


@pytest.mark.parametrize(
    ("user", "asked", "expected"),
    [
        (1000, {}, {"runAsUser": 1000, "runAsGroup": 1000}),
        (None, {}, {}),
        (None, {"runAsUser": 7}, {"runAsUser": 7}),
        (None, {"supplementalGroups": [9]}, {"supplementalGroups": [9]}),
        (5, {"runAsUser": 0}, {"runAsUser": 0, "runAsGroup": 5, "runAsNonRoot": False}),
    ],
)
def test_every_pod_runs_as_the_specs_user_or_else_the_charts(user, asked, expected):
    always = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for pod in templates(with_defaults(user=user), pod={"securityContext": asked}).values():
        assert pod["spec"]["securityContext"] == always | expected


def test_what_is_meant_for_replicas_stays_out_of_their_jobs_proxies_and_gate():
    gate = {"tasks": ["mmlu"], "thresholds": [{"task": "mmlu", "metric": "acc", "min": 0}]}
    pod = ADDED | {"nodeSelector": {"pool": "gpu"}}
    pods = templates(pod=pod, preprocess={"nodeSelector": {"pool": "disk"}})
    own = {"engine", "batch", "evaluation"}
    assert having(pods, "schedulerName") == own
    for name in (ADDED["sidecars"][0]["image"], "claimName", "DoNotSchedule"):
        assert {role for role in pods if name in json.dumps(pods[role])} == own
    pools = {
        role: pods[role]["spec"]["nodeSelector"]["pool"] for role in having(pods, "nodeSelector")
    }
    assert pools == dict.fromkeys(own, "gpu") | {"inspect": "disk", "preprocess": "disk"}
    deployment = World(pod=pod, rollout={"gate": gate}).deployment
    scored = gate_evaluation(deployment, "gate", deployment.spec.rollout.gate)
    assert scored["spec"]["pod"].keys() == {"env", "securityContext"}


def test_all_that_the_operator_names_in_a_pod_is_refused_to_users():
    key = {"apiKeySecretRef": {"name": "key", "key": "key"}}
    pods = templates(with_defaults(ca="PEM"), source="pvc://a/b", engine=key)
    for role in ("engine", "batch", "evaluation"):
        spec = pods[role]["spec"]
        taken = [{"volumes": [{"name": v["name"], "emptyDir": {}}]} for v in spec["volumes"]]
        for container in containers({role: pods[role]}).values():
            taken.append({"sidecars": [{"name": container["name"], "image": "any"}]})
            taken += [{"env": [{"name": name}]} for name in values(container)]
        for pod in taken:
            if pod != {"env": [{"name": "VLLM_NO_USAGE_STATS"}]}:  # a default, for users to change
                with pytest.raises(ValueError, match=r"operator|instead|its own|set it there"):
                    ModelBatch.model_validate(resource("ModelBatch", pod=pod))
    for mount in containers(pods)["engine"]["volumeMounts"]:
        mounts = [{"name": "mine", "mountPath": mount["mountPath"]}]
        world = World(engine={"volumeMounts": mounts}, pod=ADDED).reconcile()
        assert f"'{mount['mountPath']}'" in world.status.condition("Stalled").message


def test_the_engine_alone_gets_its_capabilities_and_mounts():
    mount = {"name": "config", "mountPath": "/config", "subPath": "a"}
    engine = {"capabilities": ["IPC_LOCK"], "volumeMounts": [mount]}
    found = containers(templates(engine=engine, pod=ADDED))
    assert [name for name in found if mount in found[name]["volumeMounts"]] == ["engine"]
    assert [name for name in found if "IPC_LOCK" in json.dumps(found[name])] == ["engine"]


def test_a_claim_template_takes_the_place_of_the_resource_and_of_node_labels():
    world = World(gpu={"claimTemplateName": "h100"}).slice()
    spec = world.one("Deployment")["spec"]["template"]["spec"]
    [claim], needs = spec["resourceClaims"], spec["containers"][0]["resources"]
    assert claim["resourceClaimTemplateName"] == "h100"
    assert (needs["claims"], needs["limits"]) == ([{"name": claim["name"]}], {})
    small = Node({"nvidia.com/gpu.memory": "8192"}, {"nvidia.com/gpu": 1})
    assert gpu_memory(world.deployment.spec, [small]).size is None


def selects(selector, pod):
    labels = pod["metadata"]["labels"]
    return selector["matchLabels"].items() <= labels.items() and all(
        labels[each["key"]] not in each["values"] for each in selector.get("matchExpressions", ())
    )


def zone_term(pod, kind):
    [term] = pod["spec"]["affinity"][kind][PREFERRED]
    assert term["podAffinityTerm"]["topologyKey"] == "topology.kubernetes.io/zone"
    return term["podAffinityTerm"]["labelSelector"]


def test_replicas_of_a_revision_prefer_other_nodes_and_zones():
    world = World(pod=on_nodes(where())).settle()
    [old] = world.all("Pod")
    [new] = world.change(engine={"args": ["--seed=1"]}).settle().all("Pod")
    [spread] = new["spec"]["topologySpreadConstraints"]
    assert spread["whenUnsatisfiable"] == "ScheduleAnyway"
    for selector in (spread["labelSelector"], zone_term(new, "podAntiAffinity")):
        assert (selects(selector, new), selects(selector, old)) == (True, False)
    assert new["spec"]["affinity"].items() >= on_nodes(where())["affinity"].items()


def test_a_groups_pods_prefer_each_others_zone_and_not_that_of_another_group():
    world = World(scaling={"minReplicas": 2}, **TWO_NODES).settle()
    (pod, peer), (stranger, _) = map(world.pods_of, world.all("StatefulSet"))
    for kind, expected in (("podAffinity", [True, False]), ("podAntiAffinity", [False, True])):
        assert [selects(zone_term(pod, kind), other) for other in (peer, stranger)] == expected


def test_a_users_own_spread_or_affinity_replaces_ours():
    off = templates(pod={"topologySpreadConstraints": []})["engine"]["spec"]
    assert (off["topologySpreadConstraints"], off.get("affinity")) == ([], None)
    assert templates(pod=apart())["engine"]["spec"]["affinity"] == apart()["affinity"]
    pod = templates(pod=ADDED)["engine"]
    [spread] = pod["spec"]["topologySpreadConstraints"]
    assert spread.items() > ADDED["topologySpreadConstraints"][0].items()
    assert selects(spread["labelSelector"], pod)


def test_node_autoscalers_leave_jobs_alone_and_may_always_move_a_proxy():
    def told(pods, role):
        return [
            pods[role]["metadata"]["annotations"].get(k) for k in (SAFE_TO_EVICT, DO_NOT_DISRUPT)
        ]

    plain = templates()
    pinned = templates(pod={"annotations": {SAFE_TO_EVICT: "false", DO_NOT_DISRUPT: "true"}})
    assert told(pinned, "engine") == ["false", "true"]
    for role in JOBS:
        assert told(plain, role) == ["false", "true"]
    for role in PROXIES:
        assert told(plain, role) == told(pinned, role) == ["true", None]
        assert "nvidia.com/gpu.present" in json.dumps(plain[role]["spec"]["affinity"])


def test_a_proxy_from_a_secret_reaches_whatever_calls_out_as_a_reference():
    entry = {"name": "egress", "key": "url"}
    settings = with_defaults(secretEnv=dict.fromkeys(PROXY, entry))
    for name, container in containers(templates(settings)).items():
        found = [each for each in container["env"] if each["name"] in PROXY]
        expected = [{"name": each, "valueFrom": {"secretKeyRef": entry}} for each in PROXY]
        assert found == ([] if name in PROXIES else expected)

    own = {"env": [{"name": "HTTPS_PROXY", "value": "http://other:3128"}]}
    loader = values(containers(templates(settings, pod=own))["loader"])
    assert (loader["HTTPS_PROXY"], "https_proxy" in loader) == ("http://other:3128", False)


def test_a_proxy_has_minutes_to_start_and_the_cpu_to_do_so():
    found = containers(templates())
    for proxy in map(found.get, PROXIES):
        probe = proxy["startupProbe"]
        assert probe["periodSeconds"] == 1, "a longer one would delay its readiness"
        assert probe["failureThreshold"] >= 300
        assert parse_quantity(proxy["resources"]["requests"]["cpu"]) >= parse_quantity("100m")
