"""Questions that cluster tests ask about a ModelDeployment."""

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
    """Returns once the Service leads somewhere: kube-proxy trails the Ready condition."""
    url = f"{kube.url(main_name(name))}/v1"
    made = openai.OpenAI(base_url=url, api_key="none", max_retries=0, timeout=120)
    wait_for(made.with_options(timeout=3).models.list, url, ignore=openai.APIConnectionError)
    return made


def answer(made, model="chat"):
    return made.completions.create(model=model, prompt="a", max_tokens=1).choices[0].text.strip()


def pods(kube, name="chat", role="engine"):
    found = kube.list(
        "pods", f"shardlift.dev/deployment={main_name(name)},shardlift.dev/role={role}"
    )
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def proxy_pods(kube, name="chat"):
    """The pods of the activator or router to which the deployment's Service leads now."""
    selector = kube.get("service", main_name(name))["spec"]["selector"]
    found = kube.list("pods", f"shardlift.dev/proxy={selector['shardlift.dev/proxy']}")
    return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]


def service_port(kube, name="chat"):
    """The port of the pods to which the deployment's Service leads now."""
    return kube.get("service", main_name(name))["spec"]["ports"][0]["targetPort"]


def pod_identities(kube, name="chat"):
    """Changes when a replica is replaced or its engine restarts."""
    return {
        (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["restartCount"])
        for pod in pods(kube, name)
    }


def jobs_created(cluster, kube, marker):
    """The operator's successful Job creations whose name holds `marker`."""
    return [
        request
        for request in operator_writes(cluster)
        if (request.namespace, request.resource, request.code) == (kube.namespace, "jobs", 201)
        and marker in request.name
    ]


@contextlib.contextmanager
def asking_throughout(made, model="chat"):
    """Yields the list of answers so far. Any failed request fails the block."""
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
