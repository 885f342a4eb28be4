"""The operator against the real API server: what it sends, and what tenants can make it read."""

import json
import shutil
import uuid
from functools import partial

import pytest
import yaml

from sandbox import chart, paths
from sandbox.kubectl import KubectlError
from sandbox.waiting import wait_for
from shardlift_operator.controller.clients.kubernetes import ApiError, Kubernetes
from tests.support.fake_api import FakeApi
from tests.support.manifests import merged, model_deployment
from tests.support.quotas import forbid_jobs

TEXT = "💥 \x7f \x85 \u2028 \ufeff \uffff é"


@pytest.mark.parametrize("real", [True, False])
async def test_the_fake_api_answers_as_the_real_one_does(bare_kube, real):
    api = await Kubernetes.connect() if real else FakeApi()
    metadata = {"name": "a", "namespace": bare_kube.namespace, "annotations": {"text": TEXT}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata}
    budget["spec"], key = {"maxUnavailable": 1}, (budget["kind"], bare_kube.namespace, "a")
    namesake = merged(budget, {"metadata": {"uid": str(uuid.uuid4())}})

    async def refusal(request):
        with pytest.raises(ApiError) as raised:
            await request
        return raised.value.status

    assert await refusal(api.apply(namesake)) == 409
    assert await refusal(api.patch(budget, {})) == 404
    first = await api.apply(budget)
    assert first["metadata"]["annotations"] == {"text": TEXT}
    assert await refusal(api.create(budget)) == 409
    assert await refusal(api.apply(namesake)) == 422
    second = await api.apply(merged(budget, {"spec": {"maxUnavailable": 2}}))
    assert second["metadata"]["generation"] == 2
    stale = {"metadata": {"resourceVersion": first["metadata"]["resourceVersion"]}}
    assert await refusal(api.patch(budget, stale | {"spec": {"maxUnavailable": 3}})) == 409
    await api.delete(namesake)
    assert await api.get(*key)
    await api.delete(second)
    await api.delete(second)
    assert await api.get(*key) is None
    if real:
        await api.close()


def install_lax_crd(cluster, folder):
    """Installs a ModelDeployment CRD that keeps any spec, even one that no release accepted."""
    lax = shutil.copytree(paths.CHART, folder / "shardlift")
    file = lax / "files/crds/modeldeployments.yaml"
    crd = yaml.safe_load(file.read_text())
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema.pop("x-kubernetes-validations", None)
    file.write_text(yaml.safe_dump(crd))
    release = (chart.RELEASE, str(lax), f"--namespace={chart.OPERATOR_NAMESPACE}")
    cluster.helm("upgrade", *release, "--reuse-values")


def test_deep_and_huge_objects_cost_only_their_owner(cluster, kube, own_release, tmp_path):
    install_lax_crd(cluster, tmp_path)
    forbid_jobs(kube)
    deep = '{"a":' * 1200 + "1" + "}" * 1200
    term = {"matchExpressions": [{"key": "a", "operator": "Exists"}]}
    terms = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term] * 6000}}
    revision = {
        "apiVersion": "apps/v1",
        "kind": "ControllerRevision",
        "metadata": {"name": "deep", "labels": {"app.kubernetes.io/managed-by": "shardlift"}},
        "revision": 1,
        "data": "DEEP",
    }
    huge = [f"huge-{number}" for number in range(10)]
    for item in (
        revision,
        model_deployment("long", pod={"affinity": {"nodeAffinity": terms}}),
        model_deployment("deep", pod={"affinity": {"nodeAffinity": {"preferred": "DEEP"}}}),
        *(model_deployment(name, pod={"annotations": {"a": "x" * 10**6}}) for name in huge),
    ):
        plural = f"{item['kind'].lower()}s"
        path = f"/apis/{item['apiVersion']}/namespaces/{kube.namespace}/{plural}"
        text = json.dumps(item).replace('"DEEP"', deep)
        create = partial(kube.run, "create", f"--raw={path}", "--filename=-", input=text)
        wait_for(create, "the lax CRD to take effect", ignore=KubectlError)

    def wait_until_stalled(name, reason):
        output = '--output=jsonpath={.status.conditions[?(@.type=="Stalled")].reason}'
        wait_for(lambda: kube.run("get", "sld", name, output) == reason, f"{name}: {reason}")

    system = cluster.kubectl(chart.OPERATOR_NAMESPACE)
    for read_through in ("watch", "list"):
        if read_through == "list":
            chart.restart_operator(cluster)
        kube.apply(model_deployment(read_through))
        wait_until_stalled(read_through, "QuotaExceeded")
        [pod] = [pod for pod in system.list("pods") if "deletionTimestamp" not in pod["metadata"]]
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    wait_until_stalled("long", "InvalidSpec")
    wait_until_stalled(huge[-1], "SpecTooLarge")
    kube.run("delete", "sld", "--all", "--wait=false")
