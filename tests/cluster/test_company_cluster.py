"""One model on real vLLM, in a cluster that assigns users, demands limits and hides the hub."""

import contextlib
import json
from types import SimpleNamespace

import pytest

from sandbox import chart
from tests.cluster.conftest import VALUES, describe
from tests.support.checkpoints import tiny_llama
from tests.support.company import (
    ASSIGNED_USER,
    HUB_HOST,
    Authority,
    assigned_users,
    intercepting_proxy,
)
from tests.support.deployments import client, pods, proxy_pods, quota, secret
from tests.support.hub import serve_hub
from tests.support.manifests import model_deployment

PREAMBLE = "Speak like a pirate. " * 4
TEMPLATE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "templates"},
    "data": {"chat.jinja": PREAMBLE + "{% for m in messages %}{{ m.content }}{% endfor %}"},
}


def limited(cpu, memory):
    return {"requests": {"cpu": "50m", "memory": "256Mi"}, "limits": {"cpu": cpu, "memory": memory}}


MODEL = model_deployment(
    model={"dtype": "float32"},
    preprocess={"scratchClassName": "scratch"},
    routing={"policy": "LeastLoaded"},
    loader={"resources": limited(1, "2Gi")},
    engine={
        "resources": limited(2, "6Gi"),
        "args": ["--chat-template=/templates/chat.jinja"],
        "volumeMounts": [{"name": "templates", "mountPath": "/templates"}],
    },
    pod={
        "env": [{"name": "HF_ENDPOINT", "value": f"https://{HUB_HOST}"}],
        "volumes": [{"name": "templates", "configMap": {"name": "templates"}}],
    },
)


def scratch_disk(folder):
    """Returns a PersistentVolume for `folder`. Root owns it, as it would a newly formatted disk."""
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/os", "operator": "Exists"}]}
    spec = {
        "storageClassName": "scratch",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
    }
    metadata = {"generateName": "scratch-"}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}


@pytest.fixture(scope="module")
def company(cluster, tmp_path_factory):
    kube, scratch = chart.make_tenant(cluster, "company"), tmp_path_factory.mktemp("scratch")
    authority = Authority(tmp_path_factory.mktemp("authority"), cluster.address)
    with contextlib.ExitStack() as stack:
        stack.callback(chart.install_chart, cluster, VALUES)
        stack.callback(kube.run, "delete", "pods", "--all", "--grace-period=1", "--wait=false")
        stack.callback(kube.delete, "namespace", kube.namespace, wait=False)
        stack.callback(lambda: print(*describe(kube), sep="\n"))
        hub = stack.enter_context(
            serve_hub({"acme/tiny": tiny_llama(tmp_path_factory.mktemp("m"))})
        )
        url, asked = stack.enter_context(intercepting_proxy(authority, hub))
        stack.enter_context(assigned_users(kube, authority, chart.OPERATOR_NAMESPACE))
        for namespace in (kube, cluster.kubectl(chart.OPERATOR_NAMESPACE)):
            namespace.apply(secret("egress", url=url))
        proxy = {"http": url, "httpsSecret": {"name": "egress"}, "noProxy": cluster.address}
        defaults = {"user": "none", "proxy": proxy, "ca": authority.pem}
        chart.install_chart(cluster, VALUES | {"pods": defaults})

        kube.apply(quota(**{"limits.cpu": "16", "limits.memory": "32Gi"}), TEMPLATE)
        kube.wait("quota", "budget", lambda found: found["status"]["used"])
        kube.run("create", "--filename=-", input=json.dumps(scratch_disk(scratch)))
        kube.apply(MODEL)
        kube.wait_ready("sld", "chat")
        yield SimpleNamespace(kube=kube, hub=hub, asked=asked, scratch=scratch)


def test_the_engine_uses_a_chat_template_from_a_config_map(company):
    made, asking = client(company.kube), {"model": "chat", "max_tokens": 1}
    chat = made.chat.completions.create(messages=[{"role": "user", "content": "Hi"}], **asking)
    plain = made.completions.create(
        prompt=f"{PREAMBLE}Hi", extra_body={"add_special_tokens": False}, **asking
    )
    assert chat.usage.prompt_tokens == plain.usage.prompt_tokens


def test_the_operator_and_its_pods_run_as_the_user_that_the_cluster_gave_them(cluster, company):
    system, kube = cluster.kubectl(chart.OPERATOR_NAMESPACE), company.kube
    [replica], [router, _] = pods(kube), proxy_pods(kube)
    for where, pod, container in (
        (system, "deployment/shardlift", "operator"),
        (kube, replica["metadata"]["name"], "engine"),
        (kube, replica["metadata"]["name"], "loader"),
        (kube, router["metadata"]["name"], "router"),
    ):
        script = "id -u; getent passwd $(id -u) || echo nameless"
        said = where.run("exec", pod, f"--container={container}", "--", "sh", "-c", script)
        assert said.split() == [str(ASSIGNED_USER), "nameless"]


def test_the_job_worked_on_a_volume_of_the_storage_class(company):
    assert (company.scratch / "preprocess").stat().st_uid == ASSIGNED_USER


def test_the_hub_is_reached_through_the_proxy_and_nothing_else_is(company):
    assert "model.safetensors" in dict(company.hub.sent)
    assert set(company.asked) == {f"{HUB_HOST}:443"}
