"""Helpers with which cluster tests call a ModelDeployment and look at its pods and Jobs."""

import contextlib
import re
import threading

import boto3
import openai

from sandbox.chart import STORE_SECRET, operator_writes
from sandbox.paths import CHECKOUT
from sandbox.store import ACCESS_KEY, REGION, SECRET_KEY
from sandbox.waiting import wait_for
from shardlift_operator.controller.render.naming import main_name


def secret(name, **values):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def quota(**hard):
    metadata = {"name": "budget"}
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": metadata,
        "spec": {"hard": hard},
    }


def confine_to_its_prefix(cluster, kube):
    """Give the namespace credentials that hold only the policy which the manual shows."""
    page = (CHECKOUT / "docs" / "install.md").read_text()
    (policy,) = re.findall(r"```json\n(.*?)```", page, re.DOTALL)
    policy = policy.replace("BUCKET", cluster.bucket.name).replace("team-a", kube.namespace)
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    tokens = boto3.client("sts", REGION, endpoint_url=cluster.bucket.store.endpoint, **keys)
    role = {"RoleArn": "arn:minio:iam:::role/unused", "RoleSessionName": "tenant"}
    given = tokens.assume_role(Policy=policy, **role)["Credentials"]
    kube.apply(
        secret(
            STORE_SECRET,
            AWS_ACCESS_KEY_ID=given["AccessKeyId"],
            AWS_SECRET_ACCESS_KEY=given["SecretAccessKey"],
            AWS_SESSION_TOKEN=given["SessionToken"],
        )
    )


def client(kube, name="chat"):
    """Returns an OpenAI client for a deployment, once its Service answers.

    kube-proxy may route the Service only some time after the Ready condition.
    """
    url = f"{kube.url(main_name(name))}/v1"
    made = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=120)
    wait_for(made.with_options(timeout=3).models.list, url, ignore=openai.APIConnectionError)
    return made


def answer(made, model="chat"):
    return made.completions.create(model=model, prompt="a", max_tokens=1).choices[0].text.strip()


def pods(kube, name="chat", role="engine"):
    """Returns a deployment's pods of one role, except those that are terminating."""
    found = kube.list(
        "pods", f"shardlift.dev/deployment={main_name(name)},shardlift.dev/role={role}"
    )
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def proxy_pods(kube, name="chat"):
    """Returns the activator's or router's pods that the deployment's Service selects now."""
    selector = kube.get("service", main_name(name))["spec"]["selector"]
    found = kube.list("pods", f"shardlift.dev/proxy={selector['shardlift.dev/proxy']}")
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def service_port(kube, name="chat"):
    """Returns the current target port of the deployment's Service."""
    return kube.get("service", main_name(name))["spec"]["ports"][0]["targetPort"]


def pod_identities(kube, name="chat"):
    """Returns a value that changes when a replica is replaced or its engine restarts."""
    return {
        (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
        for pod in pods(kube, name)
    }


def jobs_created(cluster, kube, marker):
    """Returns the operator's successful requests to create a Job whose name contains `marker`."""
    return [
        request
        for request in operator_writes(cluster)
        if (request.namespace, request.resource, request.code) == (kube.namespace, "jobs", 201)
        and marker in request.name
    ]


@contextlib.contextmanager
def asking_throughout(made, model="chat"):
    """Sends requests in the background during the block, and yields the list of their answers.

    Any failed request fails the test.
    """
    answers, failures, stop = [], [], threading.Event()

    def ask():
        while not stop.wait(0.2):
            try:
                answers.append(answer(made, model))
            except openai.OpenAIError as error:
                failures.append(error)

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield answers
    finally:
        stop.set()
        thread.join()
    assert answers
    assert not failures
