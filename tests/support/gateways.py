"""Helpers with which cluster tests create and call gateways and pools."""

import json
import urllib.parse
import urllib.request

import openai
import yaml

from sandbox import images, paths
from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from shardlift_operator.api.base import API_VERSION
from tests.support.manifests import merged


def resource(kind, name, **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def engine_pool(**spec):
    """Returns the manifest of the pool `shared`. By default its pods run the stand-in engine."""
    requests = {"cpu": "50m", "memory": "256Mi"}
    engine = {"image": images.STANDIN_ENGINE, "resources": {"requests": requests}}
    return resource("EnginePool", "shared", **merged({"engine": engine}, spec))


def key_of(name, **fields):
    return {"name": name, "secretRef": {"name": name, "key": "key"}, **fields}


def client_of(kube, key="none", models=()):
    """Returns an OpenAI client for the gateway `llm`, once every pod lists `models` for `key`."""
    kube.wait_ready("slg", "llm")

    def made(url):
        return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, timeout=600)

    def offers(url):
        return {model.id for model in made(url).models.list(timeout=3)} >= {*models}

    url = kube.url("llm")
    for each in (*pod_urls(kube, "gateway"), url):
        wait_for(lambda each=each: offers(each), f"{models} at {each}", ignore=openai.APIError)
    return made(url)


def live(kube, role):
    """Returns the pods of one role, except those that are terminating."""
    found = kube.list("pods", f"shardlift.dev/role={role}")
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def pod_urls(kube, role, count=2):
    """Returns the URLs of a role's pods, once `count` of them are ready.

    A resource is Ready as soon as its first pod is, so its condition is not enough.
    """

    def ready():
        pods = live(kube, role)
        states = [condition(pod, "Ready").get("status") for pod in pods]
        return states == ["True"] * count and pods

    pods = wait_for(ready, f"{count} ready pods of the {role}", timeout=300)
    return [f"http://{pod['status']['podIP']}:8000" for pod in pods]


def lives(kube, selector=""):
    """Returns a value that changes when a pod is replaced or any of its containers restarts."""
    return {
        (pod["metadata"]["uid"], container["name"], container["restartCount"])
        for pod in kube.list("pods", selector)
        for kind in ("containerStatuses", "initContainerStatuses")
        for container in pod["status"].get(kind, ())
    }


def query(cluster, expression):
    data = urllib.parse.urlencode({"query": expression}).encode()
    with urllib.request.urlopen(f"{cluster.prometheus_url}/api/v1/query", data) as answer:
        return json.load(answer)["data"]["result"]


def assert_dashboard_has_data(cluster, kube, of_gateway):
    dashboard = yaml.safe_load((paths.CHART / "files/monitoring/dashboard.yaml").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    chosen = [each for each in expressions if ("shardlift_proxy_" in each) == of_gateway]
    assert chosen
    for expression in chosen:
        expression = expression.replace("$namespace", kube.namespace)
        expression = expression.replace("$__rate_interval", "1m")
        if "reconcile_errors_total" in expression:  # it has a series only after an error
            expression += " or vector(0)"
        wait_for(lambda text=expression: query(cluster, text), expression, timeout=30)
