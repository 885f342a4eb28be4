"""Simulated GPU nodes, and a pod's loader beside them."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from sandbox import paths
from sandbox.cpu_engine import LOOPBACK_ENVIRONMENT
from shardlift.container import event_socket
from shardlift.container.workspace import Workspace
from shardlift.contract.engine_channel import EngineEvent
from shardlift.contract.pod_state import EngineState, LoaderState
from shardlift.launcher.environment import engine_environment, plugin_environment
from shardlift.loader.pod_loader import PodLoader
from tests.engine.serve.replicas import serve_task

HERE = Path(__file__).parent
PLATFORM = paths.CACHE / "cuda-platform"
RELEASES = ("0.33.0", "0.36.0")
GPUS = {
    "A100": ("NVIDIA A100-SXM4-80GB", 80, 80),
    "L4": ("NVIDIA L4", 89, 24),
    "H100": ("NVIDIA H100 80GB HBM3", 90, 80),
    "B200": ("NVIDIA B200", 100, 180),
}


def python_of(release):
    return paths.installed(PLATFORM / release / "bin/python")


def gpu_environment(gpu):
    described = zip(("GPU_NAME", "GPU_CAPABILITY", "GPU_GIB"), map(str, GPUS[gpu]), strict=True)
    return LOOPBACK_ENVIRONMENT | {
        **dict(described),
        "LD_LIBRARY_PATH": str(PLATFORM / "driver"),
        "PYTHONPATH": os.pathsep.join(map(str, (HERE / "gpu", paths.CHECKOUT / "loader"))),
        "VLLM_HAS_FLASHINFER_CUBIN": "1",  # as in the stock image
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1",
        "HUMMING_DISABLE_PARALLEL_BUILD": "1",  # or importing it compiles kernels for minutes
    }


class Node(contextlib.AbstractContextManager):
    def __init__(self, release, gpu, folder, cache):
        self._folder, self._numbers = folder, itertools.count()
        self.log = folder / "log"
        self._inbox = event_socket.Inbox(folder / "channel", EngineEvent)
        task, environment = serve_task(None), gpu_environment(gpu)
        plugin = plugin_environment(task, folder, folder)
        plugin["PYTHONPATH"] += os.pathsep + environment["PYTHONPATH"]
        environment |= engine_environment(task) | plugin
        environment |= {"HOME": str(cache), "OMP_NUM_THREADS": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [python_of(release), HERE / "gpu/node.py"],
                env=os.environ | environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __exit__(self, *_):
        with self._process:
            os.killpg(self._process.pid, signal.SIGKILL)

    def ask(self, question, environment, meanwhile=lambda: None, **arguments):
        output, seen = self._folder / f"answer-{next(self._numbers)}", self.log.stat().st_size
        fields = {"question": question, "environment": environment, "output": str(output)}
        self._process.stdin.write(json.dumps(fields | arguments).encode() + b"\n")
        self._process.stdin.flush()
        try:
            while not output.exists():
                assert self._process.poll() is None
                meanwhile()
                list(self._inbox.messages())
                time.sleep(0.02)
        finally:
            print(self.log.read_bytes()[seen:].decode(errors="replace"))
        answer = json.loads(output.read_text())
        assert "error" not in answer
        return answer


class Loader(contextlib.AbstractContextManager):
    """Runs the real PodLoader in this process."""

    def __init__(self, task, folder, fallback=None):
        folder.mkdir()
        self.workspace = Workspace(run=folder, buffer=folder / "buffer", scratch=folder)
        self.workspace.write(EngineState(fallback=fallback))
        self._loader = PodLoader(task, self.workspace, time.time())
        while not self.workspace.read(LoaderState).streaming:
            self.reconcile()
            time.sleep(0.01)
        self.state = self.workspace.read(LoaderState)

    def __exit__(self, *_):
        self._loader.close()

    def reconcile(self):
        self._loader.reconcile()
        assert self._loader.current_error() is None
