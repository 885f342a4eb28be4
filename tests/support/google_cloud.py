"""A server in front of the Google Cloud Storage emulator, which adds what the emulator lacks.

It adds access tokens, preconditions, generations, and the deletion of a compose request's sources.
The same server is the token endpoint of a service account's key, and a pod's metadata server.
"""

import contextlib
import json
import secrets
import threading
import urllib.error
import urllib.request
import uuid
from urllib.parse import parse_qs, quote, urlsplit

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.support.faulty_store import Exchange, faulty_store

_PEM = serialization.Encoding.PEM


def new_private_key():
    return rsa.generate_private_key(65537, 2048)


class GoogleCloud:
    def __init__(self, emulator, front):
        self.emulator, self.front, self.endpoint = emulator, front, front.endpoint
        self.private_key, self.tokens = new_private_key(), set()
        self._writing = threading.Lock()
        front.choose_fault = lambda seen: self.answer

    def key(self, private_key=None):
        """Returns the text of a service account's JSON key file."""
        secret = (private_key or self.private_key).private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        fields = {
            "type": "service_account",
            "client_email": "models@project.iam.gserviceaccount.com",
            "private_key": secret.decode(),
            "token_uri": f"{self.endpoint}/token",
        }
        return json.dumps(fields, indent=2)

    @property
    def environment(self):
        return {"GOOGLE_STORAGE_ENDPOINT": self.endpoint, "GOOGLE_SERVICE_ACCOUNT_KEY": self.key()}

    def make_bucket(self):
        name = f"bucket-{uuid.uuid4().hex[:12]}"
        body, headers = json.dumps({"name": name}).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.emulator}/storage/v1/b", body, headers)
        urllib.request.urlopen(request).close()
        return f"gs://{name}"

    def answer(self, exchange: Exchange):
        url = urlsplit(exchange.path)
        if url.path == "/token":
            self._answer_key(exchange)
        elif url.path == "/" or url.path.startswith("/computeMetadata/"):
            self._answer_pod(exchange, url.path)
        elif exchange.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            _refuse(exchange, 401, "Invalid Credentials")
        elif url.path.startswith("/download/"):
            found = self._object(url.path.removeprefix("/download"))
            body = exchange.begin({"x-goog-generation": found["generation"]} if found else {})
            exchange.wfile.write(body)
        elif parse_qs(url.query).get("ifGenerationMatch") == ["0"]:
            self._write_if_absent(exchange, url.path.removeprefix("/upload"))
        elif url.path.endswith("/compose"):
            exchange.wfile.write(self.compose(exchange))
        else:
            exchange.relay()

    def compose(self, exchange):
        """Join objects and send the answer's headers. Returns the body that is still to be sent."""
        request, body = json.loads(exchange.body), exchange.begin()
        objects = urlsplit(exchange.path).path.rsplit("/", 2)[0]
        if request.get("deleteSourceObjects") and b'"generation"' in body:
            for source in request["sourceObjects"]:
                url = f"{self.emulator}{objects}/{quote(source['name'], safe='')}"
                urllib.request.urlopen(urllib.request.Request(url, method="DELETE")).close()
        return body

    def _write_if_absent(self, exchange, objects):
        metadata = exchange.body[exchange.body.index(b"{") :].partition(b"\r\n")[0]
        with self._writing:
            if self._object(f"{objects}/{quote(json.loads(metadata)['name'], safe='')}"):
                _refuse(exchange, 412, "At least one of the pre-conditions did not hold.")
            else:
                exchange.relay()

    def _answer_key(self, exchange):
        [assertion] = parse_qs(exchange.body.decode())["assertion"]
        public = self.private_key.public_key().public_bytes(
            _PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        try:
            jwt.decode(assertion, public)
        except ValueError:
            refusal = {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}
            _send(exchange, 400, refusal)
        else:
            self._give_token(exchange)

    def _answer_pod(self, exchange, path):
        if path.endswith("/token"):
            self._give_token(exchange)
        elif path.endswith("/universe-domain"):
            _send(exchange, 404, {})
        else:
            _send(exchange, 200, {"email": "default", "scopes": [], "aliases": []})

    def _give_token(self, exchange):
        self.tokens.add(token := secrets.token_hex())
        _send(exchange, 200, {"access_token": token, "expires_in": 3600})

    def _object(self, path):
        with (
            contextlib.suppress(urllib.error.HTTPError),
            urllib.request.urlopen(self.emulator + path) as found,
        ):
            return json.load(found)
        return None


def _send(exchange, status, document):
    headers = {"Content-Type": "application/json", "Metadata-Flavor": "Google"}
    exchange.answer(status, json.dumps(document).encode(), headers)


def _refuse(exchange, status, message):
    _send(exchange, status, {"error": {"code": status, "message": message}})


@contextlib.contextmanager
def google_cloud(emulator):
    with faulty_store(emulator) as front:
        yield GoogleCloud(emulator, front)
