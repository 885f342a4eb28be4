"""Stand-ins for a company's private CA, its intercepting proxy and OpenShift's assigned users."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox.credentials import certify
from sandbox.kubectl import KubectlError
from sandbox.waiting import wait_for

HUB_HOST = "hub.company.invalid"
"""A host name that does not resolve, so the hub is reachable only through the proxy."""
ASSIGNED_USER = 1_000_680_000


class Authority:
    """A private certificate authority, with a server certificate for HUB_HOST and `address`."""

    def __init__(self, folder, address="127.0.0.1"):
        certify(folder / "ca", "/CN=company", "-addext", "keyUsage=critical,keyCertSign")
        certify(
            folder / "server",
            "/CN=server",
            *("-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"),
            *("-addext", "basicConstraints=CA:FALSE"),
            *("-addext", f"subjectAltName=DNS:{HUB_HOST},IP:{address}"),
        )
        self.address, self.file = address, folder / "ca.crt"
        self.pem = self.file.read_text()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(folder / "server.crt", folder / "server.key")


@contextlib.contextmanager
def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def intercepting_proxy(authority, hub):
    """Runs an HTTP proxy that serves `hub` as HUB_HOST, with the authority's certificate.

    Yields the proxy's URL, and the list of the targets that it has been asked for. The proxy
    connects to nothing.
    """
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            if self.path != f"{HUB_HOST}:443":
                return self.refuse()
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            with (
                contextlib.suppress(OSError),  # a client that does not trust us hangs up
                authority.tls.wrap_socket(self.connection, server_side=True) as inner,
            ):
                hub.finish_request(inner, self.client_address)
            return None

        def refuse(self):
            asked.append(self.path)
            self.send_error(502)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = refuse

        def log_message(self, *arguments):
            pass

    with _serving(ThreadingHTTPServer((authority.address, 0), Handler)) as server:
        yield f"http://{authority.address}:{server.server_port}", asked


class _RestrictedV2(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        context = review["request"]["object"]["spec"].get("securityContext", {})
        assigned = {"runAsUser": ASSIGNED_USER, "fsGroup": ASSIGNED_USER}
        response = {"allowed": False, "status": {"message": "the user must be in the range"}}
        if assigned | context == context | assigned:
            patch = [{"op": "add", "path": "/spec/securityContext", "value": context | assigned}]
            encoded = base64.b64encode(json.dumps(patch).encode()).decode()
            response = {"allowed": True, "patchType": "JSONPatch", "patch": encoded}
        response["uid"] = review.pop("request")["uid"]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def assigned_users(kube, authority, *other_namespaces):
    """Runs an admission webhook that assigns pods' users, as OpenShift's restricted-v2 does.

    A pod that names its own user is refused. Any other pod gets a user that no image knows.
    """
    server = ThreadingHTTPServer((authority.address, 0), _RestrictedV2)
    server.socket = authority.tls.wrap_socket(server.socket, server_side=True)
    namespaces = [kube.namespace, *other_namespaces]
    among = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces}
    creations = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
    webhook = {
        "name": "users.company.invalid",
        "clientConfig": {
            "url": f"https://{authority.address}:{server.server_port}",
            "caBundle": base64.b64encode(authority.pem.encode()).decode(),
        },
        "rules": [creations | {"resources": ["pods"]}],
        "namespaceSelector": {"matchExpressions": [among]},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }

    def refuses_user_1000():
        overrides = json.dumps({"spec": {"securityContext": {"runAsUser": 1000}}})
        try:
            kube.run("run", "probe", "--image=none", "--dry-run=server", f"--overrides={overrides}")
        except KubectlError as error:
            return "must be in the range" in str(error)
        return False

    with _serving(server):
        kind = "MutatingWebhookConfiguration"
        head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
        kube.apply(head | {"metadata": {"name": "users"}, "webhooks": [webhook]})
        try:
            wait_for(refuses_user_1000, "the webhook")
            yield
        finally:
            kube.delete(kind, "users")
            wait_for(lambda: not refuses_user_1000(), "the webhook to go")
