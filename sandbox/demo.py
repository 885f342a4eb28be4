"""make demo: from an empty cluster to a model's answer."""

import contextlib
import subprocess
import sys
import time

import openai
import yaml

from sandbox import chart, lifecycle, paths
from sandbox.cluster import Cluster
from sandbox.kubectl import Kubectl, Object
from sandbox.program import run_program
from sandbox.waiting import wait_for

NAME = "demo"
QUESTION = "What is the capital of France?"
_STARTED = time.monotonic()
_FOLDER = paths.CHAT_MODEL.partition("/")[2]

# The cluster has no route to the hub, so the checkpoint is copied into its store.
_MANIFEST = {
    "apiVersion": "shardlift.dev/v1alpha1",
    "kind": "ModelDeployment",
    "metadata": {"name": "chat"},
    "spec": {"model": {"source": f"store://{_FOLDER}", "dtype": "float32"}},
}


def _say(text: str) -> None:
    print(f"[{time.monotonic() - _STARTED:4.0f} s] {text}", flush=True)


def _follow(kubectl: Kubectl) -> None:
    """Prints each new phase, until the deployment is ready and its start is recorded."""
    phase = None
    while phase not in ("Serving", "Stalled"):

        def has_moved_on(found: Object, last: str | None = phase) -> bool:
            return bool(found["status"]["phase"] != last)

        phase = kubectl.wait("sld", "chat", has_moved_on, timeout=900)["status"]["phase"]
        _say(phase)
    kubectl.wait_ready("sld", "chat")
    kubectl.wait("sld", "chat", lambda found: found["status"]["lastStart"])


def _ask(url: str) -> None:
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    wait_for(client.models.list, "the Service", ignore=openai.APIConnectionError)
    print(f"\n> {QUESTION}")
    for chunk in client.chat.completions.create(
        model="chat",
        messages=[{"role": "user", "content": QUESTION}],
        max_completion_tokens=48,
        temperature=0,
        stream=True,
    ):
        print(chunk.choices[0].delta.content or "", end="", flush=True)
    print("\n")


def _serve(cluster: Cluster) -> None:
    cluster.enter()
    _say("Installing the chart")
    chart.install_chart(cluster)
    kubectl = chart.make_tenant(cluster, "default")
    cluster.bucket.upload(paths.model_folder(paths.CHAT_MODEL), f"default/{_FOLDER}")
    _say(f"Applying:\n\n{yaml.safe_dump(_MANIFEST, sort_keys=False)}")
    kubectl.apply(_MANIFEST)
    _follow(kubectl)
    _ask(kubectl.url("chat"))
    print("$ shardlift status chat", flush=True)
    subprocess.run([sys.executable, "-m", "shardlift_operator", "status", "chat"], check=True)


def _main() -> int:
    keep = "--keep" in sys.argv
    _say("Starting Kubernetes, MinIO and Prometheus, with no route out")
    with contextlib.ExitStack() as stack:
        if keep:
            cluster = lifecycle.up(NAME, nodes=1)
            stack.callback(lifecycle.down, NAME)
        else:
            cluster = stack.enter_context(lifecycle.running_cluster(nodes=1))
        _serve(cluster)
        if keep:
            stack.pop_all()
            print(
                "\nThe cluster is still up.\n"
                f"  Use it:  .venv/bin/python -m sandbox exec --name {NAME} -- kubectl get sld\n"
                f"  End it:  .venv/bin/python -m sandbox down --name {NAME}"
            )
    return 0


if __name__ == "__main__":
    run_program(_main)
