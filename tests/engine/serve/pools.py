"""A pool's pod as processes, with the test as its operator and its proxy."""

import contextlib
import json
import os
import random
import signal
import socket
import time
from pathlib import Path

from sandbox.paths import ENGINE_PYTHON
from sandbox.waiting import wait_for
from shardlift.contract.assignments import POOL_PATH, PoolState, PoolTask
from tests.engine.serve.offers import offer, watch
from tests.engine.serve.replicas import PROMPT, Replica, serve_task


def model(name, artifact, **changes):
    task = serve_task(artifact, deployment=f"team/{name}", **changes)
    return task.model_copy(update={"served_name": name})


def free_ports(count):
    """Returns the first of `count` consecutive free ports, below the ephemeral range."""
    while True:
        first = random.SystemRandom().randrange(10_000, 30_000)
        with contextlib.suppress(OSError):
            for port in range(first, first + count):
                socket.create_server(("", port)).close()
            return first


class PoolPod(Replica):
    def __init__(self, folder, environment, parked=2, cgroup=None, python=ENGINE_PYTHON):
        """`cgroup` is a folder that the engine's container sees as its control group."""
        pool = PoolTask(parked=parked, buffer_bytes=16 << 20)
        super().__init__(folder, pool, environment | {"TMPDIR": str(folder)}, python=python)
        ports = {"first_engine_port": free_ports(parked + 1)}
        self.workspace = self.workspace.model_copy(update=ports)
        if cgroup:
            mount = f'mount --bind {cgroup} /sys/fs/cgroup && exec "$@"'
            self.container = [*self.container, "sh", "-c", mount, "sh"]

    def state(self):
        url = f"http://127.0.0.1:{self.workspace.probe_port}{POOL_PATH}"
        return PoolState(**wait_for(lambda: watch(url), "the pod's state", ignore=OSError)[1])

    def wait_until(self, holds, what, timeout=120):
        def state():
            assert self.engine.poll() is None
            return holds(found := self.state()) and found

        return wait_for(state, what, timeout=timeout, interval=0.02)

    def claim(self, task, revision="r1"):
        self.assign(task, revision, at := time.time())
        return at

    def serve(self, task, revision="r1"):
        """Returns how it started."""
        return self.wait_serving(self.claim(task, revision))

    def wait_serving(self, at):
        def serves(state):
            assert all(failure.at < at for failure in state.failures)
            return state.assigned_at == at and state.ready_at

        return self.wait_until(serves, "an engine", 600).start

    def wait_parked(self, *names):
        self.wait_until(lambda s: [e.deployment[5:] for e in s.parked] == [*names], f"{names}")

    def engine_url(self):
        return f"http://127.0.0.1:{self.presence().port}"

    def ask(self, name, adapter=None, tokens=2):
        body = {"model": adapter or name, "prompt": PROMPT, "max_tokens": tokens, "temperature": 0}
        answer = offer(self.engine_url(), body, f"team/{name}")
        assert answer.status == 200
        return json.load(answer)["choices"][0]["text"]

    def groups(self):
        """Returns the process groups of the importer and of the engines, oldest first."""
        found = []
        for pid in self.engine_processes()[1:]:
            with contextlib.suppress(OSError):
                found += [pid] if os.getpgid(pid) == pid else []
        return sorted(found, key=_birth)

    def kill_group(self, index):
        os.kill(self.groups()[index], signal.SIGKILL)


def _birth(pid):
    with contextlib.suppress(OSError):
        return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]), pid
    return 0, pid
