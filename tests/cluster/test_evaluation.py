"""examples/evaluation on real vLLM."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from safetensors.torch import load_file, save_file

from sandbox.kubectl import condition
from sandbox.waiting import wait_for
from shardlift_operator.jobs.endpoint import EndpointClient, EndpointConfig
from tests.support.argocd import argocd_health
from tests.support.examples import example
from tests.support.manifests import merged, standin, standin_env

SERVING = "shardlift.dev/role=engine"
CANDIDATE = "shardlift.dev/role=candidate"

# Accuracy alone would hide small errors. These depend on every log-probability, or on each token.
FINER_TASKS = {
    "brier.yaml": "include: everyday.yaml\ntask: brier\nmetric_list: [{metric: brier_score}]\n",
    "rolling.yaml": """
        include: everyday.yaml
        task: rolling
        output_type: loglikelihood_rolling
        doc_to_text: ""
        doc_to_choice: null
        doc_to_target: "{{start}} {{endings[right]}}"
        metric_list: [{metric: bits_per_byte}]
        """,
    "written.yaml": """
        include: everyday.yaml
        task: written
        output_type: generate_until
        doc_to_choice: null
        doc_to_target: " {{endings[right]}}"
        generation_kwargs: {until: [".", ","], max_gen_toks: 1}
        metric_list: [{metric: exact_match}]
        """,
}
TASKS = ["everyday", "brier", "rolling", "written"]


def harness_on_checkpoint(checkpoint, files, folder):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    program = f"""
import json, lm_eval, lm_eval.tasks
catalogue = lm_eval.tasks.TaskManager(include_path=".", include_defaults=False)
model = {{"pretrained": {str(checkpoint)!r}, "dtype": "float32"}}
found = lm_eval.simple_evaluate("hf", model, {TASKS!r}, device="cpu", task_manager=catalogue)
json.dump(found["results"], open("results.json", "w"))
"""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "cache"), "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", program], cwd=folder, env=os.environ | offline, check=True
    )
    return json.loads((folder / "results.json").read_text())


def scrambled(checkpoint, folder):
    shutil.copytree(checkpoint, folder, ignore=shutil.ignore_patterns("*.safetensors", ".*"))
    tensors = load_file(checkpoint / "model.safetensors")
    name = "model.embed_tokens.weight"
    order = torch.randperm(len(tensors[name]), generator=torch.Generator().manual_seed(0))
    save_file(tensors | {name: tensors[name][order]}, folder / "model.safetensors")
    (folder / "model.safetensors").chmod(0o644)
    return folder


def pod_names(kube, selector):
    pods = kube.list("pods", selector)
    return {pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def addresses_in_service(kube):
    slices = kube.list("endpointslices", "kubernetes.io/service-name=gated")
    return {point["targetRef"]["name"] for each in slices for point in each["endpoints"] or []}


@pytest.mark.timeout(2400)
@pytest.mark.slow
def test_scores_match_the_harness_and_the_gate_tells_good_weights_from_scrambled(
    cluster, kube, pvc, chat_model, tmp_path
):
    [files], [evaluation] = example("evaluation/task.yaml"), example("evaluation/evaluation.yaml")
    [deployment] = example("evaluation/deployment.yaml")
    files["data"] |= FINER_TASKS
    evaluation["spec"]["tasks"] = TASKS
    gate = deployment["spec"]["rollout"].pop("gate")
    settings = {
        "model": {"source": pvc(chat_model), "dtype": "float32", "maxLength": 256},
        "engine": {"args": ["--enable-tokenizer-info-endpoint"]},
    }
    with ThreadPoolExecutor() as background:
        direct = background.submit(harness_on_checkpoint, chat_model, files["data"], tmp_path / "a")
        kube.apply(files, evaluation)
        kube.wait_condition("sle", "everyday", "Reconciling", reason="ModelNotFound")
        kube.apply(merged(deployment, {"spec": settings}))
        kube.wait_ready("sld", "gated", timeout=900)
        status = kube.wait_ready("sle", "everyday")["status"]

    assert len(status["scores"]) == 5
    for score in status["scores"]:
        expected = direct.result()[score["task"]]
        assert score["value"] == pytest.approx(expected[f"{score['metric']},none"], rel=1e-3), score
    accuracy = next(score for score in status["scores"] if score["metric"] == "acc")
    assert accuracy["stderr"] == pytest.approx(direct.result()["everyday"]["acc_stderr,none"])
    assert argocd_health(kube.get("sle", "everyday"))[0] == "Healthy"
    assert status["summary"] in kube.run("get", "modelevaluations")
    stored = json.loads(cluster.bucket.read(status["results"].split("/", 3)[3]))
    assert stored["harness"]["results"]["everyday"]["acc,none"] == accuracy["value"]
    print(status["scores"])

    first = pod_names(kube, SERVING)
    kube.patch("sld", "gated", {"spec": {"model": {"maxLength": 128}, "rollout": {"gate": gate}}})
    wait_for(
        lambda: kube.list("jobs", "shardlift.dev/role=evaluation")[1:],
        "the gate",
        timeout=900,
        interval=1,
    )
    assert len(pod_names(kube, CANDIDATE)) == 1
    assert addresses_in_service(kube) == first
    promoted = kube.wait_ready("sld", "gated")["status"]
    assert promoted["gate"]["passed"]
    assert accuracy in promoted["gate"]["scores"]
    wait_for(lambda: not first & pod_names(kube, SERVING), "the first pod to go", interval=1)
    second = pod_names(kube, SERVING)

    damaged = {"source": pvc(scrambled(chat_model, tmp_path / "scrambled"))}
    kube.patch("sld", "gated", {"spec": {"model": damaged, "preprocess": {"enabled": False}}})
    kube.wait(
        "sld", "gated", lambda found: condition(found, "Stalled").get("status") == "True", 900
    )
    refusal = kube.wait_condition("sld", "gated", "Stalled", reason="GateFailed")
    assert "is under the minimum of 0.65" in refusal["message"]
    assert argocd_health(kube.get("sld", "gated"))[0] == "Degraded"
    refused = kube.get("sld", "gated")["status"]["gate"]
    assert not refused["passed"]
    assert refused["scores"][0]["value"] < 0.65
    print(refusal["message"])
    wait_for(lambda: not pod_names(kube, CANDIDATE), "the candidate to go", interval=1)
    assert pod_names(kube, SERVING) == second
    body = {"prompt": "The capital of France is", "max_tokens": 1, "temperature": 0}
    with EndpointClient(EndpointConfig(kube.url("gated"), "gated"), 1) as endpoint:
        [reply] = endpoint.require_all("/v1/completions", [body], "answer")
    assert reply["choices"][0]["text"] == " Paris"


def test_an_evaluation_wakes_its_model_scales_it_up_and_loads_every_replica(kube, standin_source):
    scaling = {"minReplicas": 0, "maxReplicas": 2, "targetRequests": 4, "idleSeconds": 1}
    engine = {"env": standin_env(token_seconds=0.5)}
    kube.apply(standin("gated", standin_source, scaling=scaling, engine=engine))
    kube.wait("sld", "gated", lambda found: found["status"].get("phase") == "Idle", 600)
    kube.patch("sld", "gated", {"spec": {"scaling": {"idleSeconds": 3600}}})
    [files], [evaluation] = example("evaluation/task.yaml"), example("evaluation/evaluation.yaml")
    # With repeats, there is work for far longer than this test lasts.
    files["data"]["written.yaml"] = textwrap.dedent(FINER_TASKS["written.yaml"]) + "repeats: 2000"
    evaluation["spec"] |= {"tasks": ["written"], "endpoint": "Chat", "parallelism": 16}
    kube.apply(files, evaluation)

    def answered(pod):
        url = f"http://{pod['status']['podIP']}:8000/metrics"
        with urllib.request.urlopen(url, timeout=30) as metrics:
            counts = re.findall(rb"^vllm:request_success_total\S* (\S+)", metrics.read(), re.M)
        return sum(map(float, counts))

    kube.wait("sld", "gated", lambda found: found["status"]["readyReplicas"] == 2, 600)
    pods = kube.list("pods", SERVING)
    wait_for(lambda: min(map(answered, pods)) > 20, "work on each replica", timeout=300, interval=1)
    assert kube.get("sle", "everyday")["status"]["phase"] == "Running"
