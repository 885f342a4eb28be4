"""The pods that race. They share image, environment, arguments and probe period."""

import copy
import os
import subprocess
import sys
from typing import Any

from benchmarks.loader.settings import best_settings
from sandbox import chart
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl
from sandbox.waiting import wait_for
from shardlift.contract.layout import HTTP_PORT, NODE_CACHE_DIR
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask

Spec = dict[str, Any]
MODEL_NAME = "model"
RUNAI_FOLDER = "runai"


def shardlift_pod(kubectl: Kubectl, spec: Spec) -> Spec:
    """The operator's own pod, once it has made the shards and a first replica has been ready."""
    kubectl.apply(
        {
            "apiVersion": "shardlift.dev/v1alpha1",
            "kind": "ModelDeployment",
            "metadata": {"name": MODEL_NAME},
            "spec": spec,
        }
    )
    kubectl.wait_ready("sld", MODEL_NAME, timeout=1800)
    (pod,) = kubectl.list("pods", "shardlift.dev/role=engine")
    name = pod["metadata"]["name"]
    wait_for(lambda: "published the start-up caches" in kubectl.logs(name, "loader"), "the caches")
    (deployment,) = kubectl.list("deployments")
    kubectl.delete("sld", MODEL_NAME)
    kubectl.wait_gone("pod", name)
    template: Spec = deployment["spec"]["template"]["spec"]
    return template


def copy_pod(cluster: Cluster, ours: Spec, checkpoint: str) -> Spec:
    """The same pod as it is for a model that cannot be sliced: it streams the checkpoint's copy."""
    pod, task = _with_task(ours, sliced=False)
    command = ["-m", "shardlift_operator", "preprocess", checkpoint, str(task.artifact)]
    command += ["--copy", "--compress"]
    environment = os.environ | cluster.bucket.store.environment
    subprocess.run([sys.executable, *command], env=environment, check=True)
    return pod


def cached_pod(ours: Spec, claim: str, size: int) -> Spec:
    """The same pod as it is with `loader.cache`."""
    pod, _ = _with_task(ours, node_cache_bytes=size)
    pod["volumes"].append({"name": "node-cache", "persistentVolumeClaim": {"claimName": claim}})
    (loader,) = pod["initContainers"]
    loader["volumeMounts"].append({"name": "node-cache", "mountPath": NODE_CACHE_DIR})
    return pod


def _with_task(ours: Spec, **changes: object) -> tuple[Spec, ServeTask]:
    pod = copy.deepcopy(ours)
    for container in (*pod["initContainers"], *pod["containers"]):
        (variable,) = (each for each in container["env"] if each["name"] == TASK_VARIABLE)
        task = ServeTask.model_validate_json(variable["value"]).model_copy(update=changes)
        variable["value"] = task.model_dump_json()
    return pod, task


def baseline_pod(
    cluster: Cluster, ours: Spec, checkpoint: str, tools_claim: str, arguments: list[str]
) -> Spec:
    """s5cmd, at its best settings, copies the checkpoint into memory; then `vllm serve`."""
    pod = copy.deepcopy(ours)
    (download,), (engine,) = pod["initContainers"], pod["containers"]
    mounts = [{"name": "model", "mountPath": "/model"}, {"name": "tools", "mountPath": "/tools"}]
    pod["volumes"] += [
        {"name": "model", "emptyDir": {"medium": "Memory"}},
        {"name": "tools", "persistentVolumeClaim": {"claimName": tools_claim}},
    ]
    del download["restartPolicy"], download["lifecycle"], download["resources"]
    del engine["livenessProbe"], engine["startupProbe"]
    download["volumeMounts"] += mounts
    download["command"] = [
        *("/tools/s5cmd", f"--endpoint-url={cluster.bucket.store.endpoint}"),
        *("cp", "--concurrency=8", "--part-size=32", f"{checkpoint}/*", "/model/"),
    ]
    engine["volumeMounts"] += mounts
    engine["command"] = ["vllm", "serve", "/model", f"--served-model-name={MODEL_NAME}"]
    engine["command"] += [*chart.chart_values(cluster)["engine"]["args"], *arguments]
    engine["readinessProbe"]["httpGet"] = {"port": HTTP_PORT, "path": "/health"}
    return pod


def runai_pod(baseline: Spec, checkpoint: str) -> Spec:
    """Returns a pod in which `vllm serve` streams the checkpoint with Run:ai Model Streamer.

    The streamer's packages are on the volume that has s5cmd.
    """
    pod = copy.deepcopy(baseline)
    (download,), (engine,) = pod.pop("initContainers"), pod["containers"]
    engine["command"][2] = checkpoint
    engine["command"].append("--load-format=runai_streamer")
    part_mib, clients, _ = best_settings("runai", "tls-link")
    variables = {
        "PYTHONPATH": f"/tools/{RUNAI_FOLDER}",
        "RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING": 0,
        "RUNAI_STREAMER_CHUNK_BYTESIZE": part_mib << 20,
        "RUNAI_STREAMER_CONCURRENCY": clients,
    }
    own = [each for each in engine["env"] if each["name"] not in variables]
    store = [each for each in download["env"] if each["name"].startswith("AWS_")]
    engine["env"] = [*own, *store, *({"name": n, "value": str(v)} for n, v in variables.items())]
    engine["envFrom"] = download.get("envFrom", [])
    return pod
