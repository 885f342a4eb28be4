"""A serving pod's two containers as processes, with no cluster."""

import contextlib
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import openai

from sandbox.paths import CHECKOUT, ENGINE_PYTHON
from sandbox.servers import free_port
from sandbox.waiting import wait_for
from shardlift.container.workspace import Workspace
from shardlift.contract.admission import Presence
from shardlift.contract.assignments import ASSIGNMENT_NAME, PodAssignment
from shardlift.contract.pod_state import EngineState
from shardlift.contract.reports import ReplicaReport
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask
from tests.engine.serve.offers import watch
from tests.support.mounted_secrets import sync_secret

SHARDLIFT = [sys.executable, "-m", "shardlift_operator"]
SMALL = ("--enforce-eager", "--max-num-seqs=4", "--max-num-batched-tokens=2048")
PROMPT = "The capital of France is"

# As in a container, the launcher is process 1, and whatever it started ends with it.
_CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]


def preprocess(source, artifact, environment, *options):
    command = [*SHARDLIFT, "preprocess", str(source), str(artifact), *options]
    subprocess.run(command, env=os.environ | environment, check=True)
    return artifact


def serve_task(artifact, **changes):
    fields = {"engine_args": SMALL, "buffer_bytes": 16 << 20} | changes
    return ServeTask(served_name="model", artifact=artifact and str(artifact), **fields)


def status_of(url, body=None, key=None):
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key}"
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def greedy(client, model="model", tokens=12):
    answer = client.completions.create(model=model, prompt=PROMPT, max_tokens=tokens, temperature=0)
    return answer.choices[0].text


def draft_counts(url):
    """Returns the numbers of accepted and of drafted tokens, from the engine's metrics."""
    with urllib.request.urlopen(f"{url}/metrics", timeout=60) as response:
        text = response.read().decode()
    return tuple(
        float(re.search(rf"^vllm:spec_decode_num_{kind}_tokens_total\S* (\S+)", text, re.M)[1])
        for kind in ("accepted", "draft")
    )


def accepted_share(url, since=(0, 0)):
    accepted, drafted = (now - then for now, then in zip(draft_counts(url), since, strict=True))
    return accepted / drafted


def streams_read(replica):
    """Returns a digest of each stream that the stand-in engine read from its loader."""
    return dict(re.findall(r"^read (\S+): (\w+)$", replica.log(), re.MULTILINE))


def digest_of(*files):
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class Replica(contextlib.AbstractContextManager):
    container = _CONTAINER

    def __init__(self, folder: Path, task, environment, unroute_seconds=0, python=ENGINE_PYTHON):
        self.task, self.folder = task, folder
        self.environment, self.python = environment, python
        self.workspace = Workspace(
            run=folder / "run",
            buffer=folder / "buffer",
            scratch=folder / "scratch",
            assignment=folder / "assignment" / ASSIGNMENT_NAME,
            http_port=free_port(),
            report_port=free_port(),
            probe_port=free_port(),
            unroute_seconds=unroute_seconds,
        )
        for each in (self.workspace.run, self.workspace.buffer, self.workspace.scratch):
            each.mkdir(parents=True)
        self.url = f"http://127.0.0.1:{self.workspace.http_port}"
        self.loader = self.engine = None

    def __enter__(self):
        self.start_loader()
        self.start_engine()
        return self

    def __exit__(self, *_):
        self.kill_engine()
        self.kill_loader()
        print(self.log()[-20_000:])

    def start_loader(self):
        self.loader = self._start([sys.executable, "-m", "shardlift.loader"], {})

    def start_engine(self):
        path = [str(CHECKOUT / "loader"), self.environment.get("PYTHONPATH")]
        environment = {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            "HOME": str(self.folder),
            "AWS_SECRET_ACCESS_KEY": "",
        }
        command = [*self.container, str(self.python), "-m", "shardlift.launcher"]
        self.engine = self._start(command, environment)

    def assign(self, task, revision="r1", at=0):
        """Writes the pod's assignment file. A `task` of None frees the pod."""
        text = PodAssignment(revision=revision, task=task, at=at).model_dump_json() if task else ""
        sync_secret(self.workspace.assignment.parent, **{ASSIGNMENT_NAME: text})

    def presence(self):
        return Presence(**watch(f"http://127.0.0.1:{self.workspace.probe_port}/ready")[1])

    def kill_loader(self):
        self.loader.kill()
        self.loader.wait()

    def kill_engine(self):
        self.engine.kill()
        self.engine.wait()
        wait_for(lambda: self.probe("/live") is None, "the launcher to end")

    def engine_processes(self):
        """Returns the PIDs of the launcher and its descendants, parents first."""
        found = [self.engine.pid]
        for pid in found:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    found += map(int, children.read_text().split())
        return found[1:]

    def signal_engine(self, number):
        os.kill(self.engine_processes()[0], number)

    def probe(self, path):
        return status_of(f"http://127.0.0.1:{self.workspace.probe_port}{path}")

    def report(self):
        def fetch():
            url = f"http://127.0.0.1:{self.workspace.report_port}/report"
            with urllib.request.urlopen(url, timeout=60) as response:
                return ReplicaReport.model_validate_json(response.read())

        return wait_for(fetch, "the loader's report", ignore=OSError)

    def wait_ready(self):
        def ready():
            assert self.engine.poll() is None, self.workspace.read(EngineState).failure
            return self.probe("/ready") == 200

        wait_for(ready, "the replica to be ready", timeout=600)
        return self

    def wait_failure(self):
        assert self.engine.wait(timeout=600) != 0
        return self.workspace.read(EngineState).failure

    @functools.cached_property
    def client(self):
        key = self.environment.get("VLLM_API_KEY", "none").strip()
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=key, max_retries=0)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def _start(self, command, environment):
        task = {TASK_VARIABLE: self.task.model_dump_json()}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [*command, self.workspace.model_dump_json()],
                env=os.environ | self.environment | environment | task,
                stdout=log,
                stderr=log,
                cwd=self.folder,
            )
