"""docs/operations.md, command by command, and what else drives a deployment's count."""

import os
import re
import subprocess
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import openai
import pytest
import yaml

from sandbox import images
from sandbox.kubectl import KubectlError
from sandbox.paths import CHECKOUT
from sandbox.store import ACCESS_KEY, SECRET_KEY
from sandbox.waiting import wait_for
from tests.support import fleet, schedules
from tests.support.deployments import answer, asking_throughout, pod_identities, pods, secret
from tests.support.manifests import merged, standin
from tests.support.mounted_secrets import sync_now

PAGE = (CHECKOUT / "docs/operations.md").read_text()
VARIABLES = {
    "OLD_KEY": "old-key",
    "NEW_KEY": "new-key",
    "KEY_ID": ACCESS_KEY,
    "SECRET_KEY": SECRET_KEY,
}
BATCH_WITH_NO_INPUT = {
    "apiVersion": "shardlift.dev/v1alpha1",
    "kind": "ModelBatch",
    "metadata": {"name": "answers"},
    "spec": {"modelRef": {"name": "chat"}, "input": "store://absent.txt"},
}


class Reader:
    """Types the page's commands into a shell, as someone who may only edit the namespace."""

    def __init__(self, cluster, kube, folder):
        self.unread = [
            (section.partition("\n")[0], block)
            for section in PAGE.split("\n## ")
            for block in re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
        ]
        kube.run("create", "serviceaccount", "reader")
        subject = f"--serviceaccount={kube.namespace}:reader"
        kube.run("create", "rolebinding", "reader", "--clusterrole=edit", subject)
        config = yaml.safe_load(cluster.kubeconfig_for(kube.namespace, "reader").read_text())
        config["contexts"][0]["context"]["namespace"] = kube.namespace
        (folder / "kubeconfig").write_text(yaml.safe_dump(config))
        self._folder = folder

    def run(self, heading, **variables):
        """Runs the next `sh` block under this heading, and returns what it printed."""
        entry = next(each for each in self.unread if each[0] == heading)
        self.unread.remove(entry)
        return self.type(entry[1], **variables)

    def type(self, commands, **variables):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", commands],
            cwd=self._folder,
            env=os.environ | VARIABLES | variables | {"KUBECONFIG": self._folder / "kubeconfig"},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


def with_key(kube, variable):
    url = f"{kube.url('chat')}/v1"
    return openai.OpenAI(base_url=url, api_key=VARIABLES[variable], max_retries=0, timeout=120)


def is_accepted(kube, variable):
    try:
        return bool(answer(with_key(kube, variable)))
    except openai.AuthenticationError:
        return False


def engine_images(kube):
    return {pod["spec"]["containers"][0]["image"] for pod in pods(kube)}


def test_every_command_of_the_page_does_what_it_says(cluster, kube, standin_source, tmp_path):
    engine = {"apiKeySecretRef": {"name": "chat-key", "key": "key"}}
    kube.apply(secret("chat-key", key=VARIABLES["OLD_KEY"]), standin(engine=engine))
    reader = Reader(cluster, kube, tmp_path)
    kube.wait_ready("sld", "chat")
    kube.apply(BATCH_WITH_NO_INPUT)
    shown = reader.run("See how it stands")
    assert "modelbatch.shardlift.dev/answers" in shown
    assert "1 of 1 ready" in shown

    client = with_key(kube, "OLD_KEY")
    wait_for(client.models.list, ignore=openai.APIConnectionError)
    with asking_throughout(client):
        reader.run("Scale")
        before = fleet.serving(kube)
        scale = kube.run("get", "sld/chat", "--subresource=scale", "-ojsonpath={.status.selector}")
        assert {pod["metadata"]["name"] for pod in kube.list("pods", scale)} == before
        assert len(before) == 2

        reader.run("Restart")
        assert fleet.serving(kube)
        assert not fleet.serving(kube) & before
        reader.type("kubectl scale sld chat --replicas=1")

        by_digest = pods(kube)[0]["status"]["containerStatuses"][0]["imageID"]
        reader.run("Upgrade the engine", IMAGE=by_digest)
        assert engine_images(kube) == {by_digest}
        reader.run("Roll back")
        assert engine_images(kube) == {images.STANDIN_ENGINE}

        replicas = pod_identities(kube)
        reader.run("Rotate an API key")
        sync_now(kube, lambda: is_accepted(kube, "NEW_KEY"), "the new key to work")
    reader.run("Rotate an API key")
    sync_now(kube, lambda: not is_accepted(kube, "OLD_KEY"), "the old key to fail")
    assert "configured" in reader.run("Rotate the store's keys")
    assert is_accepted(kube, "NEW_KEY")
    assert pod_identities(kube) == replicas

    kube.wait_condition("slb", "answers", "Stalled", reason="InputNotFound")
    # kubectl fails if a pod that it has listed is gone before its log is read.
    wait_for(lambda: len(fleet.engines(kube)) == 1, "the old replicas to be gone", interval=0.5)
    logs = reader.run("Find logs")
    assert "/loader]" in logs
    assert "absent.txt" in logs
    for reference in ("answers", "slb/answers"):
        status = reader.type(f"shardlift status {reference}")
        assert "InputNotFound" in status
    assert "absent.txt" in reader.type(status.partition("Logs")[2])
    assert reader.unread == []

    assert re.search(r"slb/answers .*\n +Stalled +InputNotFound", reader.type("shardlift status"))
    assert "Missing: the operator's" in reader.type("shardlift report -o tenant.tgz")
    printed = reader.type(
        f"KUBECONFIG={cluster.kubeconfig} shardlift report -n {kube.namespace} -o admin.tgz"
    )
    assert "Missing: the operator's" not in printed
    assert "applying Deployment" in reader.type("tar -xzOf admin.tgz --wildcards '*/operator.log'")
    assert "absent.txt" in reader.type("tar -xzOf tenant.tgz --wildcards '*/batch.log'")
    assert "ready after" in reader.type("tar -xzOf tenant.tgz --wildcards '*/engine.log'")
    assert "InputNotFound" in reader.type("tar -xzOf tenant.tgz --wildcards '*/events/*'")
    everything = reader.type("tar -xzOf admin.tgz")
    assert not [key for key in (SECRET_KEY, VARIABLES["NEW_KEY"]) if key in everything]


def test_an_hpa_and_a_schedule_raise_the_count(kube, standin_source):
    (hpa,) = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
    kube.apply(standin(), standin("driven", suspend=True))
    kube.apply(merged(hpa, {"spec": {"scaleTargetRef": {"name": "driven"}}}))
    kube.wait_ready("sld", "chat")

    soon = datetime.fromtimestamp(time.time() + 60, ZoneInfo("Asia/Kathmandu"))
    window = schedules.window(f"{soon.minute} {soon.hour} * * *", "Asia/Kathmandu", replicas=2)
    kube.patch("sld", "chat", {"spec": {"scaling": {"schedules": [window]}}})
    assert fleet.wait_status(kube, desiredReplicas=2)["lastScaling"]["reason"] == "WindowOpens"

    kube.patch("sld", "chat", {"spec": {"scaling": {"maxReplicas": 2}}})
    with pytest.raises(KubectlError, match="maxReplicas must be at least minReplicas"):
        kube.run("scale", "sld/chat", "--replicas=3")
    kube.wait("sld", "driven", lambda found: found["spec"]["scaling"]["minReplicas"] == 2)


def test_the_api_server_judges_a_schedule_as_the_command_does(kube):
    def dry_run(*scalings):
        manifests = [standin(scaling=scaling) for scaling in scalings]
        kube.run("create", "--dry-run=server", "--filename=-", input=yaml.safe_dump_all(manifests))

    dry_run({"schedules": schedules.ACCEPTED})
    with pytest.raises(KubectlError) as refused:
        dry_run(*(scaling for scaling, _ in schedules.REFUSED))
    messages = str(refused.value).split("Error from server")[1:]
    for (_, words), message in zip(schedules.REFUSED, messages, strict=True):
        assert words in message
