"""A very small HTTP server, for probes and reports. Safe to import in the engine's image."""

import contextlib
import hashlib
import socket
import threading
from collections.abc import Callable, Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from shardlift.contract.admission import WAIT_SECONDS

Route = Callable[[], tuple[int, str]]
"""A handler for one path. It returns an HTTP status and a body."""


class ChangeNotifier:
    """Wakes the threads that wait for a change of state. `count` counts the changes."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self.count = 0

    def announce(self) -> None:
        with self._condition:
            self.count += 1
            self._condition.notify_all()

    def wait_for(self, holds: Callable[[], object], seconds: float) -> None:
        with self._condition:
            self._condition.wait_for(holds, seconds)

    def wait_since(self, count: int, seconds: float) -> None:
        self.wait_for(lambda: self.count != count, seconds)


def listen(port: int) -> socket.socket:
    """Listens on every address of the pod, whichever IP version its network has."""
    if socket.has_dualstack_ipv6():
        return socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
    return socket.create_server(("", port))


def _etag(status: int, text: str) -> str:
    return f'"{status}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"'


def serve_in_background(
    port: int,
    routes: Mapping[str, Route],
    changes: ChangeNotifier | None = None,
    content_type: str = "application/json",
) -> None:
    """Serves GET requests for `routes` from daemon threads.

    With `changes`, the routes support long polls: a request whose If-None-Match is the current ETag
    is held until the answer changes, for at most WAIT_SECONDS.
    """

    class Handler(BaseHTTPRequestHandler):
        timeout = 10
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            route = routes.get(self.path, lambda: (404, "{}"))
            if changes and (known := self.headers["If-None-Match"]):
                changes.wait_for(lambda: _etag(*route()) != known, WAIT_SECONDS)
            status, text = route()
            body = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", _etag(status, text))
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):  # the caller stopped waiting
                super().handle()

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingTCPServer(("", port), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listen(port)
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, daemon=True).start()
