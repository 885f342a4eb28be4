"""Forks each process that vLLM would spawn, from a process that has never initialized CUDA.

CUDA does not survive a fork, and the API server initializes it while it builds its config:
importing FlashInfer is enough. So this process forks a copy of itself right after the imports, and
the copy runs Python's own fork server. vLLM is told to spawn, so it still pickles all that a child
needs. What is saved is the new interpreter and its imports.

Private Python names, tried on 3.11 and 3.12: `forkserver._forkserver`, `SpawnProcess._Popen`.
"""

import contextlib
import ctypes
import os
import socket
import sys
import tempfile
from multiprocessing import context, forkserver, popen_forkserver, spawn
from pathlib import Path
from typing import Any

from shardlift.container.event_socket import send
from shardlift.contract.engine_channel import CHANNEL_VARIABLE, START_METHOD_VARIABLE, EngineEvent
from shardlift.plugin.fast_start.speed_up import DoesNotApply, require_parameters

_CUDA_ERROR_NOT_INITIALIZED = 3


def start() -> None:
    """Starts the fork server, and makes multiprocessing's spawn method use it.

    Raises DoesNotApply if forking is not safe here.
    """
    _require_safe()
    server: Any = forkserver._forkserver
    require_parameters(forkserver.main, "listener_fd", "alive_r", "preload")
    if not {"_forkserver_address", "_forkserver_alive_fd"} <= vars(server).keys():
        raise DoesNotApply("this Python has another kind of fork server")
    spawn_afresh, python = context.SpawnProcess._Popen, spawn.get_executable()

    def fork(process: Any) -> Any:
        if spawn.get_executable() != python:  # as for --numa-bind, which wraps the interpreter
            send(EngineEvent(kind="Spawned", message="vLLM starts them through another program"))
            return spawn_afresh(process)
        return popen_forkserver.Popen(_WithEnvironment(process))  # type: ignore[arg-type]

    address = tempfile.mkdtemp(dir=Path(os.environ[CHANNEL_VARIABLE]).parent) + "/forks"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        alive, server._forkserver_alive_fd = os.pipe()
        server._forkserver_address, server.ensure_running = address, lambda: None
        context.SpawnProcess._Popen = staticmethod(fork)  # type: ignore[method-assign,assignment]
        os.environ[START_METHOD_VARIABLE] = "spawn"
        if os.fork() == 0:
            try:
                # the server exits once no process holds this pipe open
                os.close(server._forkserver_alive_fd)
                forkserver.main(listener.detach(), alive, [])
            finally:
                os._exit(0)
        os.close(alive)


def _require_safe() -> None:
    from vllm.platforms import current_platform

    if os.environ.get(START_METHOD_VARIABLE) == "spawn":
        raise DoesNotApply(f"{START_METHOD_VARIABLE} is spawn")
    if current_platform.is_cpu():
        if os.environ.get("VLLM_CPU_OMP_THREADS_BIND") != "nobind":
            raise DoesNotApply(
                "threads are bound to cores, which needs a new process "
                "(VLLM_CPU_OMP_THREADS_BIND is not nobind)"
            )
    elif not current_platform.is_cuda():
        raise DoesNotApply(f"the device is {current_platform.device_name or 'unknown'}")
    elif cuda_has_started():
        raise DoesNotApply("importing vLLM started CUDA")


def cuda_has_started() -> bool:
    """Whether CUDA has been initialized in this process.

    The driver is asked as well as torch, since libraries call cuInit without torch's knowledge.
    """
    with contextlib.suppress(OSError):  # the driver's library is not even loaded
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
        if driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _CUDA_ERROR_NOT_INITIALIZED:
            return True
    return bool(sys.modules["torch"].cuda.is_initialized())


class _WithEnvironment:
    """Wraps a process so that unpickling it first gives the child its parent's environment.

    A spawned child would inherit that environment, but a forked one has the fork server's.
    """

    def __init__(self, process: Any) -> None:
        self._process, self._name = process, process.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _last, (_Environment(), self._process)


class _Environment:
    def __reduce__(self) -> tuple[Any, ...]:
        return _adopt, (dict(os.environ),)


def _last(*values: object) -> object:
    return values[-1]


def _adopt(environment: dict[str, str]) -> None:
    threads = environment.get("OMP_NUM_THREADS", "")
    if threads.isdecimal() and threads != os.environ.get("OMP_NUM_THREADS"):
        sys.modules["torch"].set_num_threads(int(threads))  # torch read the variable at its import
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)
    # prometheus_client decides at import whether to share its values between processes, which vLLM
    # needs with several API processes. Make it decide again, or their /metrics would be empty.
    if "PROMETHEUS_MULTIPROC_DIR" in environment and "prometheus_client" in sys.modules:
        values: Any = sys.modules["prometheus_client.values"]
        values.ValueClass = values.get_value_class()
