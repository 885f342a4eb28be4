"""Whatever is taken away or tampered with, a deployment converges and its replicas serve on."""

import time

from sandbox.chart import OPERATOR_NAMESPACE, make_tenant, operator_writes, restart_operator
from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from tests.support.checkpoints import tiny_llama
from tests.support.deployments import (
    answer,
    asking_throughout,
    client,
    jobs_created,
    pod_identities,
    pods,
)
from tests.support.manifests import standin, standin_env

CHILDREN = "deployments,services,controllerrevisions,poddisruptionbudgets,jobs"


def saying(word, **spec):
    return standin(engine={"env": standin_env(word=word)}, **spec)


def serving(kube, manifest):
    kube.apply(manifest)
    kube.wait("sld", "chat", lambda sld: sld["status"]["lastStart"])
    kube.wait_ready("sld", "chat")
    return client(kube)


def test_shards_are_made_once_whoever_races_and_whenever_the_operator_dies(cluster, kube, tmp_path):
    cluster.bucket.upload(tiny_llama(tmp_path), f"{kube.namespace}/llama")
    kube.apply(standin("chat", "store://llama"), standin("rival", "store://llama/"))
    for step in ("Inspecting", "Preprocessing", "Starting"):
        wait_for(
            lambda step=step: step in {e["reason"] for e in kube.events("chat")}, step, timeout=300
        )
        restart_operator(cluster)
    first, second = (kube.wait_ready("sld", name)["status"] for name in ("chat", "rival"))
    assert first["artifacts"] == second["artifacts"]
    assert len(jobs_created(cluster, kube, "-inspect-")) == 2
    assert len(jobs_created(cluster, kube, "-tp1-")) == 1
    wait_for(lambda: not kube.list("jobs"), "finished Jobs to be removed")
    kube.delete("sld", "rival")

    # Another degree, whose Job fails at first: the old pod serves through all of it.
    before = pod_identities(kube)
    with asking_throughout(client(kube)):
        starved = {"resources": {"limits": {"memory": "48Mi"}}}
        kube.apply(standin("chat", "store://llama", parallelism={"tensor": 2}, preprocess=starved))
        stall = kube.wait_condition("sld", "chat", "Stalled")
        # The kubelet does not always learn why a sidecar died.
        assert stall["reason"] in ("OutOfMemory", "SlicerCrashed")
        assert "preprocess.resources" in stall["message"]
        assert pod_identities(kube) == before
        kube.apply(standin("chat", "store://llama", parallelism={"tensor": 2}))
        (shards,) = kube.wait_ready("sld", "chat")["status"]["artifacts"]
    (pod,) = pods(kube)
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"

    # Shards that vanish are made again, for the replica that needs them.
    lost = (
        shards["uri"].removeprefix(f"{cluster.bucket.uri}/") + "/rank-00001.safetensors.compressed"
    )
    content = cluster.bucket.read(lost)
    cluster.bucket.delete(lost)
    kube.patch("sld", "chat", {"spec": {"scaling": {"minReplicas": 2}}})
    kube.wait_condition("sld", "chat", "ShardsReady", "False")
    kube.wait("sld", "chat", lambda sld: sld["status"]["readyReplicas"] == 2)
    assert cluster.bucket.read(lost) == content
    assert pod["metadata"]["uid"] in {uid for uid, _ in pod_identities(kube)}


def test_children_are_repaired_and_an_idle_deployment_is_not_written_to(
    cluster, kube, standin_source
):
    serving(kube, saying("same"))
    before = pod_identities(kube)
    (budget,), (revision,) = kube.list("pdb"), kube.list("controllerrevisions")

    kube.patch("service", "chat", {"spec": {"selector": {"stray": "label"}}})
    kube.wait("service", "chat", lambda found: "stray" not in found["spec"]["selector"])
    kube.run("label", "service/chat", "app.kubernetes.io/managed-by-")
    kube.wait(
        "service", "chat", lambda found: found["metadata"]["labels"]["app.kubernetes.io/managed-by"]
    )
    kube.patch("pdb", budget["metadata"]["name"], {"spec": {"maxUnavailable": 0}})
    kube.wait("pdb", budget["metadata"]["name"], lambda found: found["spec"]["maxUnavailable"] == 1)
    (workload,) = (each["metadata"]["name"] for each in kube.list("deployments"))
    kube.run("scale", "deployment", workload, "--replicas=2")
    kube.wait("deployment", workload, lambda found: found["spec"]["replicas"] == 1)
    kube.run("set", "image", "deployment", workload, "engine=localhost/other:1")
    kube.wait("deployment", workload, lambda found: "other:1" not in str(found["spec"]))
    for child in (kube.get("service", "chat"), budget, revision):
        name, uid = child["metadata"]["name"], child["metadata"]["uid"]
        kube.delete(child["kind"], name, wait=False)
        kube.wait(child["kind"], name, lambda found, uid=uid: found["metadata"]["uid"] != uid)
    wait_for(lambda: len(kube.list("pods")) == 1, "stray pods to go")
    assert pod_identities(kube) == before

    kube.delete("deployment", workload, wait=False)
    wait_for(
        lambda: [p for p in pods(kube) if (p["metadata"]["uid"], 0) not in before], "a new pod"
    )
    (pod,) = pods(kube)
    kube.wait(
        "sld", "chat", lambda sld: sld["status"]["lastStart"]["pod"] == pod["metadata"]["name"]
    )
    wait_for(lambda: len(kube.list("pods")) == 1, "the old pod to go")
    assert answer(client(kube)) == "same"

    since = time.time() + 1
    time.sleep(1)
    restart_operator(cluster)
    time.sleep(4)
    assert [w for w in operator_writes(cluster, since) if w.namespace == kube.namespace] == []
    found = kube.get("sld", "chat")
    assert (found["metadata"]["generation"], found["metadata"].get("finalizers")) == (1, None)


def test_quick_edits_and_a_recreated_deployment_end_at_the_last_spec(kube, standin_source):
    serving(kube, saying("zero"))
    for word in ("one", "two", "three"):
        kube.apply(saying(word))
    kube.wait_ready("sld", "chat")
    wait_for(lambda: len(kube.list("controllerrevisions")) == 1, "old revisions to go")
    assert answer(client(kube)) == "three"

    kube.delete("sld", "chat", wait=False)
    kube.apply(saying("four"))
    uid = kube.wait_ready("sld", "chat")["metadata"]["uid"]
    wait_for(lambda: len(kube.list("pods")) == 1, "the namesake's pod to go")
    assert answer(client(kube)) == "four"
    assert {child["metadata"]["ownerReferences"][0]["uid"] for child in kube.list(CHILDREN)} == {
        uid
    }

    kube.delete("sld", "chat")
    wait_for(lambda: not kube.list(CHILDREN), "every child to go")


def test_an_object_of_another_owner_is_never_taken_over(kube, standin_source):
    kube.run("create", "service", "clusterip", "chat", "--tcp=5432")
    stranger = kube.get("service", "chat")
    kube.apply(standin())
    stall = kube.wait_condition("sld", "chat", "Stalled", reason="NameConflict")
    assert "Service chat" in stall["message"]
    assert kube.get("service", "chat") == stranger
    assert not kube.list("deployments")
    kube.delete("service", "chat")
    kube.wait_condition("sld", "chat", "Ready")


def test_the_longest_name_in_the_longest_namespace_is_served(cluster, tiny_artifact):
    kube, name = make_tenant(cluster, f"{time.time_ns()}".rjust(63, "n")), "9." + "x" * 251
    try:
        cluster.bucket.upload(tiny_artifact, f"{kube.namespace}/tiny")
        kube.apply(standin(name, scaling={"minReplicas": 0}))
        kube.wait_ready("sld", name)
        assert answer(client(kube, name), name)
    finally:
        kube.run("delete", "namespace", kube.namespace, "--wait=false")
        kube.run("delete", "pods", "--all", "--grace-period=1", "--wait=false")


def test_replicas_serve_through_outages_of_all_else(cluster, kube, standin_source):
    scaling = {"maxReplicas": 3}
    made = serving(kube, saying("on", scaling=scaling))
    kube.wait_condition("sld", "chat", "MetricsAvailable")
    before = pod_identities(kube)
    with asking_throughout(made):
        with cluster.stopped("prometheus"):
            kube.wait_condition("sld", "chat", "MetricsAvailable", "False")
            assert kube.get("sld", "chat")["status"]["desiredReplicas"] == 1
        kube.wait_condition("sld", "chat", "MetricsAvailable")

        with cluster.stopped("apiserver"):
            time.sleep(2)
        with cluster.stopped("minio"):
            kube.patch("sld", "chat", {"spec": {"scaling": {"minReplicas": 2}}})
            kube.wait_condition("sld", "chat", "Degraded", reason="StoreUnreachable")
            assert condition(kube.get("sld", "chat"), "Ready")["status"] == "True"
        kube.wait("sld", "chat", lambda sld: sld["status"]["readyReplicas"] == 2)
        kube.wait_condition("sld", "chat", "Degraded", "False")
    assert before < pod_identities(kube)


def test_a_lost_nodes_replica_is_replaced(cluster, kube, standin_source):
    impatient = [
        {
            "key": f"node.kubernetes.io/{taint}",
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": 0,
        }
        for taint in ("not-ready", "unreachable")
    ]
    kube.run("cordon", "node1")
    try:
        serving(kube, saying("moved", pod={"tolerations": impatient}))
    finally:
        kube.run("uncordon", "node1")
    operator = cluster.kubectl(OPERATOR_NAMESPACE)
    if operator.list("pods")[0]["spec"]["nodeName"] == "node2":
        kube.run("cordon", "node2")
        restart_operator(cluster)
        kube.run("uncordon", "node2")
    with cluster.unplugged("node2"):
        wait_for(
            lambda: [p for p in pods(kube) if p["spec"].get("nodeName") == "node1"],
            "a new pod",
            timeout=300,
        )
        (pod,) = pods(kube)
        kube.wait(
            "sld", "chat", lambda sld: sld["status"]["lastStart"]["pod"] == pod["metadata"]["name"]
        )
        assert answer(client(kube)) == "moved"


def test_the_operator_works_again_after_its_watches_were_forbidden(cluster, kube, standin_source):
    binding = kube.get("clusterrolebinding", "shardlift")
    operator = cluster.kubectl(OPERATOR_NAMESPACE)

    def restarts():
        return operator.list("pods")[0]["status"]["containerStatuses"][0]["restartCount"]

    before = restarts()
    kube.patch("clusterrolebinding", "shardlift", {"subjects": []})
    try:
        with cluster.stopped("apiserver"):
            pass  # open watches are not checked again until they end
        wait_for(lambda: restarts() > before, "the operator to give up", timeout=300, interval=1)
    finally:
        kube.patch("clusterrolebinding", "shardlift", {"subjects": binding["subjects"]})
    kube.apply(standin())
    kube.wait_ready("sld", "chat")
    restart_operator(cluster)  # forget the kubelet's back-off
