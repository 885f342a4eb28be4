"""A load balancer goes on sending to a pod's address for a while after the pod is deleted."""

import time

import openai
import pytest

from sandbox.waiting import wait_for
from shardlift_operator.controller.render.deregistration import DEREGISTRATION_ANNOTATION
from tests.support.deployments import answer, pod_identities, pods
from tests.support.manifests import standin

LAG_SECONDS = 30


@pytest.mark.slow
def test_deleted_pods_answer_for_as_long_as_a_load_balancer_lags(kube, standin_source):
    balanced = {"service": {"type": "LoadBalancer"}}
    kube.apply(standin(), standin("routed", routing={"policy": "LeastLoaded"}, **balanced))
    for name in ("chat", "routed"):
        kube.wait_ready("sld", name)
    before = pod_identities(kube)
    kube.patch("sld", "chat", {"spec": balanced})
    [replica] = pods(kube)
    read = ("--container=engine", "--", "sh", "-c", 'cat "$SHARDLIFT_DEREGISTRATION_FILE"')
    wait_for(lambda: kube.run("exec", replica["metadata"]["name"], *read) == "60", "the new time")
    assert pods(kube)[0]["metadata"]["annotations"][DEREGISTRATION_ANNOTATION] == "60"
    assert pod_identities(kube) == before

    targets = {"chat": replica, "routed": pods(kube, "routed", "router")[0]}
    clients = {
        model: openai.OpenAI(
            base_url=f"http://{pod['status']['podIP']}:8000/v1", api_key="none", max_retries=0
        )
        for model, pod in targets.items()
    }
    for model, made in clients.items():
        wait_for(made.models.list, model, ignore=openai.APIConnectionError)
    kube.run("delete", "pods", *(p["metadata"]["name"] for p in targets.values()), "--wait=false")
    dropped_at = time.monotonic() + LAG_SECONDS

    def is_dropped():
        assert all(answer(made, model) for model, made in clients.items())
        return time.monotonic() > dropped_at

    wait_for(is_dropped, "the load balancer to drop the pods", interval=0.5)
