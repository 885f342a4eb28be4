"""A stand-in for the Hugging Face hub that serves folders as models.

    python tests/support/hub.py [--host HOST] [--port PORT] OWNER/NAME=FOLDER...

tests/hub checks it against the real one.
"""

import argparse
import contextlib
import functools
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

_API = re.compile(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+))?/?")
_FILE = re.compile(r"/([^/]+/[^/]+)/(resolve)/([^/]+)/(.+)")
_LFS_SUFFIXES = (".safetensors", ".bin")


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, models, gated, address):
        super().__init__(address, _Handler)
        self.models = {name: Path(folder) for name, folder in models.items()}
        self.gated = dict(gated)
        """The token that opens each gated model. Any other token is invalid."""
        self.endpoint = f"http://{address[0]}:{self.server_port}"
        self.sent = []
        """(path, bytes) of each file or range that was sent."""
        self.on_send = lambda path, data: data
        """A hook that returns the bytes to send, so that a test can delay or damage them."""
        self.takes_ranges = True
        self.cdn = None
        """Another Hub with the same models, to which a request for weights is redirected."""
        self.requests = []
        """The target and the headers of each request."""
        self.fault = lambda target, headers: None
        """A hook that may return a status and headers with which to refuse a request."""


@contextlib.contextmanager
def serve_hub(models, *, gated=(), host="127.0.0.1", port=0):
    with Hub(models, gated, (host, port)) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()


def _tree(folder):
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    return {
        path: {"type": "file", "path": path, **_describe(file, file.stat().st_mtime_ns)}
        for file in files
        if not (path := file.relative_to(folder).as_posix()).startswith(".cache/")
    }


@functools.cache
def _describe(file, _modified):
    data = file.read_bytes()
    entry = {"size": len(data), "oid": hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()}
    if file.suffix in _LFS_SUFFIXES:
        lfs = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 134}
        return entry | {"lfs": lfs}
    return entry


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        if fault := self.server.fault(self.path, self.headers):
            return self._reply(fault[0], b"", fault[1])
        url, wanted = urlsplit(self.path).path, self.headers.get("Range", "")
        # A link that was asked for with a range is signed for that range alone.
        if parse_qs(urlsplit(self.path).query).get("range", [wanted]) != [wanted]:
            return self._reply(403, b"Auth failed: invalid range")
        match = _API.fullmatch(url) or _FILE.fullmatch(url)
        if not match:
            return self._refuse(404, "EntryNotFound")
        name, action, revision = match.group(1, 2, 3)
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self.server.gated.values():
            message = {"X-Error-Message": "Invalid credentials in Authorization header"}
            return self._reply(401, b"{}", message)
        if name not in self.server.models:
            return self._refuse(404 if token else 401, "RepoNotFound")
        tree = _tree(self.server.models[name])
        commit = hashlib.sha1(json.dumps(tree).encode()).hexdigest()
        if revision not in (None, "main", commit):
            return self._refuse(404, "RevisionNotFound")
        if action == "tree":
            return self._reply(200, json.dumps(list(tree.values())).encode())
        if action != "resolve":
            siblings = [{"rfilename": path} for path in tree]
            info = {"id": name, "sha": commit, "siblings": siblings}
            return self._reply(200, json.dumps(info).encode())
        if self.server.gated.get(name, token) != token:  # its listing is public, as on the hub
            return self._refuse(403 if token else 401, "GatedRepo")
        if (path := unquote(match[4])) not in tree:
            return self._refuse(404, "EntryNotFound")
        if self.server.cdn and path.endswith(_LFS_SUFFIXES):
            signed = urlencode({"link": len(self.server.requests), "range": wanted})
            link = f"{self.server.cdn.endpoint}{url}?{signed}"
            return self._reply(302, b"", {"Location": link})
        return self._send_file(self.server.models[name] / path, tree[path], commit)

    do_HEAD = do_GET

    def _send_file(self, file, entry, commit):
        headers = {"X-Repo-Commit": commit, "ETag": f'"{entry.get("lfs", entry)["oid"]}"'}
        status, start, end = 200, 0, entry["size"]
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if wanted and self.server.takes_ranges:
            status, start, end = 206, int(wanted[1]), min(end, int(wanted[2] or end) + 1)
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{entry['size']}"
        with file.open("rb") as content:
            content.seek(start)
            data = content.read(end - start)
        headers["Content-Length"] = len(data)
        if self.command == "GET":
            data = self.server.on_send(entry["path"], data)
            self.server.sent.append((entry["path"], len(data)))
            self.close_connection |= len(data) < headers["Content-Length"]
        self._reply(status, data, headers)

    def _refuse(self, status, code):
        self._reply(status, json.dumps({"error": code}).encode(), {"X-Error-Code": code})

    def _reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("models", nargs="+", metavar="OWNER/NAME=FOLDER")
    options = parser.parse_args()
    folders = dict(model.split("=", 1) for model in options.models)
    Hub(folders, {}, (options.host, options.port)).serve_forever()
