"""Secrets change under running pods, and none of them restarts."""

import time

import pytest

from sandbox.chart import OPERATOR_NAMESPACE, STORE_SECRET
from sandbox.kubectl import condition
from sandbox.store import CREDENTIALS
from sandbox.waiting import wait_for
from tests.engine.serve.replicas import status_of
from tests.support.checkpoints import tiny_llama
from tests.support.deployments import pods, proxy_pods, secret, service_port
from tests.support.gateways import lives, pod_urls
from tests.support.manifests import standin
from tests.support.mounted_secrets import sync_now
from tests.support.traffic import Traffic

KEYED = {"apiKeySecretRef": {"name": "key", "key": "key"}}
REVOKED = dict.fromkeys(CREDENTIALS, "revoked-key")
ROWS = 300
"""One at a time, these outlast a rotation."""
TASK = """
task: words
dataset_path: json
dataset_kwargs: {data_files: {test: rows.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: prompt
generation_kwargs: {until: ["."], max_gen_toks: 5}
metric_list: [{metric: exact_match}]
"""


def job(kind, **spec):
    spec |= {"modelRef": {"name": "chat"}, "resources": {"requests": {"cpu": "50m"}}}
    metadata = {"name": "work"}
    return {
        "apiVersion": "shardlift.dev/v1alpha1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }


def start_jobs(cluster, kube):
    cluster.bucket.write(f"{kube.namespace}/task/rows.jsonl", b'{"prompt": "a"}\n' * ROWS)
    cluster.bucket.write(f"{kube.namespace}/task/words.yaml", TASK.encode())
    kube.apply(
        job("ModelBatch", input="store://task/rows.jsonl", maxTokens=5, concurrency=1),
        job(
            "ModelEvaluation", tasks=["words"], taskFiles={"source": "store://task"}, parallelism=1
        ),
    )
    selector = "shardlift.dev/role in (batch,evaluation)"
    wait_for(
        lambda: [pod["status"]["phase"] for pod in kube.list("pods", selector)] == ["Running"] * 2,
        "both Jobs to run",
        timeout=300,
    )
    return selector


def test_api_keys_rotate_on_every_path_with_no_failed_request(cluster, kube, standin_source):
    asleep = {"minReplicas": 0, "idleSeconds": 1, "scaleDownDelaySeconds": 0}
    kube.apply(
        secret("key", key="old\n"),
        standin(engine=KEYED, routing={"policy": "LeastLoaded"}),
        standin("asleep", engine=KEYED, scaling=asleep),
    )
    kube.wait_ready("sld", "chat")
    kube.wait("sld", "asleep", lambda found: found["status"]["phase"] == "Idle")
    wait_for(lambda: not pods(kube, "asleep"), "the replica to go")
    pod_urls(kube, "router")
    wait_for(lambda: service_port(kube) != 8000, "the Service to lead to the router")
    addresses = [f"{pod['status']['podIP']}:8000" for pod in pods(kube)] + [
        f"{pod['status']['podIP']}:{service_port(kube, name)}"
        for name in ("chat", "asleep")
        for pod in proxy_pods(kube, name)
    ]
    url = kube.url("chat")

    def all_answer(status, key):
        urls = (f"http://{address}/v1/models" for address in addresses)
        return [status_of(each, key=key) for each in urls] == [status] * 4

    wait_for(lambda: all_answer(200, "old") and status_of(f"{url}/v1/models", key="old") == 200)
    jobs, serving = start_jobs(cluster, kube), "shardlift.dev/deployment=chat,!job-name"
    before = lives(kube, jobs) | lives(kube, serving)

    with Traffic(url, api_key="new") as moved:
        with Traffic(url, api_key="old") as staying:
            staying.users = 2
            staying.wait_for_more(5)
            kube.apply(secret("key", key="new\r\nold\r\n"))
            sync_now(kube, lambda: all_answer(200, "new"), "the new key to be taken")
            moved.users = 2
            staying.wait_for_more(5)
        kube.apply(secret("key", key="new"))
        sync_now(kube, lambda: all_answer(401, "old"), "the old key to be refused")
        assert {pod["status"]["phase"] for pod in kube.list("pods", jobs)} == {"Running"}
        moved.wait_for_more(5)

    assert status_of(f"{kube.url('asleep')}/v1/completions", {"prompt": "a"}, "new") == 200
    rows = kube.wait_ready("slb", "work")["status"]["rows"]
    assert rows == {"done": ROWS, "failed": 0, "total": ROWS}
    kube.wait_ready("sle", "work")
    assert lives(kube, jobs) | lives(kube, serving) == before


@pytest.fixture
def operator(cluster):
    kube = cluster.kubectl(OPERATOR_NAMESPACE)
    yield kube
    kube.apply(secret(STORE_SECRET, **CREDENTIALS))
    kube.run("annotate", "pods", "--all", "--overwrite", f"synced={time.monotonic()}")


def test_the_operator_follows_the_stores_secret(cluster, operator, kube, tmp_path):
    def reason():
        return condition(kube.get("sld", "chat"), "ShardsReady").get("reason")

    def mounted():
        file = "/etc/shardlift/store/AWS_ACCESS_KEY_ID"
        read = f"print(open('{file}').read())"
        return operator.run("exec", "deployment/shardlift", "--", "python", "-c", read)

    before = lives(operator)
    operator.apply(secret(STORE_SECRET, **REVOKED))
    sync_now(operator, lambda: "revoked" in mounted(), "the operator's Secret")
    kube.apply(standin(source=cluster.bucket.upload(tiny_llama(tmp_path), f"{kube.namespace}/m")))
    message = kube.wait_condition("sld", "chat", "Stalled", reason="AccessDenied")["message"]
    assert f"the Secret {STORE_SECRET} in the namespace {OPERATOR_NAMESPACE}" in message

    operator.apply(secret(STORE_SECRET, **CREDENTIALS))
    sync_now(operator, lambda: reason() == "Preprocessing", "the operator to be let in")
    assert lives(operator) == before


def test_a_loader_names_its_missing_secret_and_takes_it_up_once_it_is_made(kube, standin_source):
    def degraded():
        return condition(kube.get("sld", "chat"), "Degraded").get("message", "")

    no_node_role = [{"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}]
    kube.apply(standin(pod={"env": no_node_role}))
    kube.wait_ready("sld", "chat")
    kube.delete("secret", STORE_SECRET)
    kube.patch("sld", "chat", {"spec": {"scaling": {"minReplicas": 2}}})
    where = f"the Secret {STORE_SECRET} in the namespace {kube.namespace}"
    wait_for(lambda: f"Create {where}" in degraded(), "the Secret to be named", timeout=300)

    wait_for(lambda: all(p["status"]["phase"] == "Running" for p in pods(kube)), "both containers")
    before = lives(kube, "shardlift.dev/role=engine")
    kube.apply(secret(STORE_SECRET, **CREDENTIALS))
    sync_now(kube, lambda: kube.get("sld", "chat")["status"]["readyReplicas"] == 2, "two replicas")
    assert lives(kube, "shardlift.dev/role=engine") == before
