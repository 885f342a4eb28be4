"""Helm, Kustomize and Argo CD's health check, against the running operator."""

import contextlib
import json
import shutil
import time

import openai
import pytest
import yaml

from sandbox import chart, images, paths
from sandbox.paths import SandboxError
from sandbox.waiting import wait_for
from tests.support.argocd import argocd_health
from tests.support.manifests import standin, standin_env

RELEASE = (chart.RELEASE, f"--namespace={chart.OPERATOR_NAMESPACE}")


def client_of(kube):
    return openai.OpenAI(base_url=f"{kube.url('chat')}/v1", api_key="none")


def answer(kube):
    completion = client_of(kube).completions.create(model="chat", prompt="a", max_tokens=1)
    return completion.choices[0].text


def engine_pods(kube):
    return [
        (
            pod["metadata"]["uid"],
            pod["metadata"].get("deletionTimestamp"),
            [state["restartCount"] for state in pod["status"].get("containerStatuses", [])],
        )
        for pod in kube.list("pods", "shardlift.dev/role=engine")
    ]


def install_as_chart(cluster, kube, folder, manifest):
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: model, version: 1.0.0}")
    (folder / "templates/model.yaml").write_text(yaml.safe_dump(manifest))
    options = (f"--namespace={kube.namespace}", "--wait", "--timeout=5m")
    cluster.helm("install", "model", str(folder), *options)


def test_helm_waits_until_the_model_answers(cluster, kube, standin_source, tmp_path):
    install_as_chart(cluster, kube, tmp_path, standin())
    served = kube.get("sld", "chat")
    assert served["status"]["readyReplicas"] == 1
    assert argocd_health(served)[0] == "Healthy"

    suspend = json.dumps({"spec": {"suspend": True}})
    changed = kube.run("patch", "sld/chat", "--type=merge", f"--patch={suspend}", "--output=json")
    assert argocd_health(json.loads(changed)) == ("Healthy", "Suspended: spec.suspend is true")


def test_helm_fails_as_soon_as_the_model_stalls(cluster, kube, tmp_path):
    with pytest.raises(SandboxError, match=r"ModelDeployment.*chat.*Failed") as failure:
        install_as_chart(cluster, kube, tmp_path, standin(source="store://absent"))
    assert "deadline" not in str(failure.value)
    status, message = argocd_health(kube.get("sld", "chat"))
    assert status == "Degraded"
    assert "absent" in message

    # The verdict on the old spec must not fail the sync that fixes it.
    fix = json.dumps({"spec": {"model": {"source": "store://tiny"}}})
    fixed = kube.run("patch", "sld/chat", "--type=merge", f"--patch={fix}", "--output=json")
    assert argocd_health(json.loads(fixed))[0] == "Progressing"


def test_workloads_are_progressing_while_they_wait_and_degraded_when_they_cannot_run(kube):
    overlay = paths.CHECKOUT / "examples/kustomize/production"
    applied = kube.run("apply", "--server-side", f"--kustomize={overlay}", "--output=json")
    assert [argocd_health(found)[0] for found in json.loads(applied)["items"]] == [
        "Progressing"
    ] * 3

    kube.delete("sld", "prod-chat")
    workloads = {"modelevaluation": "prod-sanity", "modelbatch": "prod-nightly"}
    for kind, name in workloads.items():
        kube.wait_condition(kind, name, "Reconciling", reason="ModelNotFound")
        status, message = argocd_health(kube.get(kind, name))
        assert (status, message.partition(":")[0]) == ("Progressing", "ModelNotFound")

    kube.patch("modelbatch", "prod-nightly", {"spec": {"schedule": "0 0 31 2 *"}})
    kube.apply(standin("prod-chat", model={"task": "Embed"}, suspend=True))
    for kind, name in workloads.items():
        kube.wait_condition(kind, name, "Stalled")
        assert argocd_health(kube.get(kind, name))[0] == "Degraded"


def test_git_shows_no_difference_while_the_autoscaler_works(kube, standin_source):
    scaling = {"maxReplicas": 2, "targetRequests": 1}
    manifest = json.dumps(standin(scaling=scaling, engine={"env": standin_env(token_seconds=1)}))
    kube.run("apply", "--server-side", "--filename=-", input=manifest)
    kube.wait_ready("sld", "chat")
    with contextlib.ExitStack() as load:
        request = {"model": "chat", "prompt": "a", "max_tokens": 500, "stream": True}
        for _ in range(4):
            load.enter_context(client_of(kube).completions.create(**request))
        scaled = kube.wait("sld", "chat", lambda found: found["status"]["replicas"] == 2)
        assert scaled["metadata"]["generation"] == 1
        assert not scaled["metadata"].keys() & {"annotations", "labels", "finalizers"}

        def difference():
            return [kube.run("diff", "--server-side", "--filename=-", input=manifest)]

        # kubectl reads the object twice, and shows a status write that falls in between.
        assert wait_for(difference, timeout=30, ignore=SandboxError) == [""]


def test_an_upgrade_and_an_uninstall_leave_the_model_alone(
    cluster, kube, standin_source, own_release, tmp_path
):
    kube.apply(standin())
    kube.wait_ready("sld", "chat")
    pods = engine_pods(kube)

    newer = shutil.copytree(paths.CHART, tmp_path / "shardlift")
    file = newer / "files/crds/modeldeployments.yaml"
    crd = yaml.safe_load(file.read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["novelty"] = {"type": "string"}
    file.write_text(yaml.safe_dump(crd))
    changes = (f"--set=image={images.NEXT_SHARDLIFT}", "--set=engine.env.NOVELTY=yes")
    cluster.helm("upgrade", *RELEASE, str(newer), "--reuse-values", *changes, "--wait")
    assert "novelty" in json.dumps(kube.get("crd", crd["metadata"]["name"])["spec"])
    # An edit that does not affect the pods shows when the new operator has reconciled.
    kube.patch("sld", "chat", {"spec": {"scaling": {"idleSeconds": 301}}})
    kube.wait_ready("sld", "chat")
    assert engine_pods(kube) == pods

    cluster.helm("uninstall", *RELEASE)
    system = cluster.kubectl(chart.OPERATOR_NAMESPACE)
    wait_for(lambda: system.list("deployments,pods") == [], "the operator to go", interval=0.4)
    assert answer(kube) == " word"
    assert engine_pods(kube) == pods
    kube.delete("sld", "chat")
    wait_for(lambda: kube.list("deployments,services") == [], "deletion with no operator")


def test_the_operator_can_be_confined_to_a_namespace_with_roles_alone(
    cluster, kube, standin_source, own_release
):
    chart.install_chart(cluster, {"namespaces": [kube.namespace]})
    confined_at = time.time()
    grants = kube.list("clusterroles,clusterrolebindings", "app.kubernetes.io/name=shardlift")
    assert grants == []

    outside = cluster.kubectl("default")
    outside.apply(standin("ignored"))
    try:
        kube.apply(standin())
        kube.wait_ready("sld", "chat")
        assert outside.get("sld", "ignored")["status"]["observedGeneration"] == -1
    finally:
        outside.delete("sld", "ignored")
    assert {write.namespace for write in chart.operator_writes(cluster, confined_at)} == {
        kube.namespace
    }
