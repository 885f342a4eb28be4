"""Runs JavaScript in headless Chromium. A page posts its result to the server that it came from."""

import contextlib
import json
import os
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from sandbox import paths
from sandbox.servers import running
from sandbox.waiting import wait_for

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)
PAGE = """<!doctype html>
<script type="module">
  const { script, argument } = await (await fetch("/task")).json();
  const result = await eval(script)(argument).catch((error) => `${error}`);
  await fetch("/result", { method: "POST", body: JSON.stringify(result) });
</script>
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        is_task = self.path == "/task"
        self._reply(json.dumps(self.server.task) if is_task else PAGE)

    def do_POST(self):
        self.server.results.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self._reply("")

    def _reply(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(text.encode())


class Site(ThreadingHTTPServer):
    """A web server with an origin of its own."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.task, self.results = None, []

    def evaluate(self, script, argument):
        """Calls an async JavaScript function in a page of this site, in a new browser."""
        self.task, self.results = {"script": script, "argument": argument}, []
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # or Chromium refuses to start
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            program, log = paths.installed(paths.CHROMIUM), Path(home, "log")
            command = [program, *FLAGS, *as_root, f"--user-data-dir={home}/profile", self.origin]
            with running(command, log, environment={"HOME": home, "TMPDIR": home}) as browser:
                wait_for(lambda: self.results or browser.poll() is not None, "the page's result")
            assert self.results, log.read_text()
        return self.results[0]


@contextlib.contextmanager
def running_site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
