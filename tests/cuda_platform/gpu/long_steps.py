"""Long steps of a GPU's worker, while the watchdog's real sampler reports on them."""

import os
import socket
import tempfile
import threading
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
import triton.language as tl

from shardlift.contract import heartbeats

_SAMPLES = 3


@triton.jit
def powers(values, COUNT: tl.constexpr):
    places = values + tl.arange(0, 1024)
    for _ in tl.static_range(COUNT):
        tl.store(places, tl.exp(tl.load(places)))


def compile_kernel(number):
    signature = {"values": "*fp32", "COUNT": "constexpr"}
    triton.compile(triton.compiler.ASTSource(powers, signature, {"COUNT": 20 + number}))


def spin(_):
    """Keeps the CPU busy, as a host does while it waits for a kernel."""


def work(step):
    """Repeats a step, and returns the work that the first few samples showed."""
    from vllm.config import VllmConfig
    from vllm.v1.core.sched.scheduler import Scheduler
    from vllm.v1.worker.worker_base import WorkerWrapperBase

    assert Scheduler.schedule.__wrapped__, "the plugin counts steps"
    worker = WorkerWrapperBase.__new__(WorkerWrapperBase)
    worker.worker = SimpleNamespace(device=torch.device("cuda:0"), init_device=lambda: None)
    worker.vllm_config, worker._worker_extension_cls = VllmConfig(), None
    seen = []

    def listen():
        while len(seen) < _SAMPLES:
            if (beat := heartbeats.Heartbeat.model_validate_json(link.recv(1 << 16))).location:
                seen.append(beat.work)

    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link,
    ):
        path = Path(folder, heartbeats.SOCKET_NAME)
        os.environ.update({heartbeats.SOCKET_VARIABLE: str(path), "TRITON_CACHE_DIR": folder})
        link.bind(str(path))
        link.settimeout(120)
        worker.init_device()
        heartbeats.sampling_marker(path).touch()
        listener, number = threading.Thread(target=listen), 0
        listener.start()
        while listener.is_alive():
            {"compile": compile_kernel, "spin": spin}[step](number := number + 1)
    return {"work": seen}
