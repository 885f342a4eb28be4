"""Validates objects with a real API server, and runs an API server that has no cluster."""

import contextlib
import json
import secrets

import pytest

from sandbox import paths
from sandbox.credentials import certify
from sandbox.kubectl import Kubectl, KubectlError
from sandbox.parts import command
from sandbox.servers import free_port, running
from sandbox.waiting import wait_for


def dry_run(kube, *objects):
    # Not `apply`, which would itself refuse whatever is too large for its annotation.
    text = "".join(map(json.dumps, objects))
    output = r'--output=jsonpath={.spec.pod}{"\n"}'
    return kube.run("create", "--dry-run=server", output, "--filename=-", input=text)


def assert_refused(kube, cases):
    """Asserts that the API server refuses each object.

    Each case is an object, and text that its error message must contain.
    """
    with pytest.raises(KubectlError) as refused:
        dry_run(kube, *(item for item, _ in cases))
    messages = str(refused.value).split("Error from server")[1:]
    for (_, words), message in zip(cases, messages, strict=True):
        assert words in message


@contextlib.contextmanager
def lone_api_server(program, folder):
    """Runs a kube-apiserver and its etcd on loopback, and yields a Kubectl for them."""
    etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex(16)
    key, certificate = folder / "server.key", folder / "server.crt"
    certify(folder / "server", "/CN=apiserver", "-addext", "subjectAltName=IP:127.0.0.1")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": etcd_url,
        "advertise-client-urls": etcd_url,
        "listen-peer-urls": peer_url,
    }
    server = {
        "etcd-servers": etcd_url,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.96.0.0/16",
        "service-account-issuer": "https://kubernetes.default.svc",
        "service-account-key-file": certificate,
        "service-account-signing-key-file": key,
    }
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate)}
    config = {
        "current-context": "lone",
        "contexts": [{"name": "lone", "context": {"cluster": "lone", "user": "admin"}}],
        "clusters": [{"name": "lone", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    options = (f"--kubeconfig={folder / 'kubeconfig'}", f"--cache-dir={folder / 'cache'}")
    kube = Kubectl([paths.tool("kubectl"), *options], "default")
    log = folder / "apiserver.log"
    with (
        running(command(paths.tool("etcd"), etcd), folder / "etcd.log"),
        running(command(str(program), server), log) as process,
    ):

        def is_ready():
            assert process.poll() is None, log.read_text()[-3000:]
            return kube.run("get", "--raw=/readyz") and kube.get("namespace", "default")

        wait_for(is_ready, f"the API server (see {log})", timeout=300, ignore=KubectlError)
        yield kube
