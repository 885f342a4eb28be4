"""What a service mesh does to pods: it adds a sidecar that never exits, and shuts ports."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sandbox import images, paths
from sandbox.chart import OPERATOR_NAMESPACE
from sandbox.kubectl import condition
from sandbox.linux import call
from sandbox.waiting import wait_for
from tests.support import fleet
from tests.support.deployments import answer, client, pods
from tests.support.gateways import live
from tests.support.manifests import standin

# Its name sorts before ours, and it goes first, as Istio's does when it must start first.
SIDECAR = {
    "name": "a-mesh",
    "image": images.PAUSE,
    "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
}


class Injector(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = [{"op": "add", "path": "/spec/containers/0", "value": SIDECAR}]
        review["response"] = {
            "uid": review.pop("request")["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())


def injection_webhook(namespace, url, authority):
    pod_creation = {"operations": ["CREATE"], "resources": ["pods"]}
    webhook = {
        "name": "mesh.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": url, "caBundle": base64.b64encode(authority).decode()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [pod_creation | {"apiGroups": [""], "apiVersions": ["v1"]}],
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [webhook],
    }


@pytest.fixture
def injected_sidecars(cluster, kube):
    folder = cluster.layout.folder  # the API server's certificate is for the same address
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "apiserver.crt", folder / "apiserver.key")
    with ThreadingHTTPServer((cluster.address, 0), Injector) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"https://{cluster.address}:{server.server_port}"
        kube.apply(injection_webhook(kube.namespace, url, (folder / "ca.crt").read_bytes()))
        yield
        kube.delete("mutatingwebhookconfiguration", kube.namespace)
        server.shutdown()


@contextlib.contextmanager
def cut_off_from_the_operator(cluster, pod):
    enter = ("nsenter", f"--target={cluster.pod_process(pod['metadata']['name'])}", "--net")
    route = (*enter, paths.tool("ip"), "route")
    operators = cluster.kubectl(OPERATOR_NAMESPACE).list("pods")
    addresses = {each["status"]["podIP"] for each in operators if "podIP" in each["status"]}
    for address in addresses:
        call(*route, "add", "blackhole", address)
    yield
    for address in addresses:
        call(*route, "delete", "blackhole", address)


def batch(name, file):
    return {
        "apiVersion": "shardlift.dev/v1alpha1",
        "kind": "ModelBatch",
        "metadata": {"name": name},
        "spec": {"modelRef": {"name": "chat"}, "input": f"store://{file}"},
    }


def test_jobs_end_despite_a_sidecar_and_an_unreachable_activator_is_reported(
    cluster, kube, standin_source, injected_sidecars
):
    kube.apply(standin(scaling={"minReplicas": 0, "idleSeconds": 1}))
    kube.apply(standin("typo", source="store://absent"), batch("lost", "absent.txt"))

    assert "absent" in kube.wait_condition("sld", "typo", "Stalled")["message"]
    kube.delete("sld", "typo")
    kube.wait_condition("slb", "lost", "Stalled", reason="InputNotFound")
    (failed,) = kube.list("pods", "shardlift.dev/batch=lost")
    assert failed["spec"]["containers"][0]["name"] == SIDECAR["name"]
    assert failed["status"]["phase"] == "Failed"
    assert "absent.txt" in kube.logs(failed["metadata"]["name"], "batch")

    fleet.wait_status(kube, phase="Idle")
    wait_for(lambda: not pods(kube, role="inspect"), "the inspect Job's pod to go")
    (activator,) = live(kube, "activator")
    with cut_off_from_the_operator(cluster, activator):
        stall = kube.wait_condition("sld", "chat", "Stalled", reason="ActivatorUnreachable")
        assert f"port 8001 of pod {activator['metadata']['name']}" in stall["message"]
        assert condition(kube.get("sld", "chat"), "Available")["status"] == "False"
    kube.wait_condition("sld", "chat", "Ready")
    assert answer(client(kube)) == "word"
