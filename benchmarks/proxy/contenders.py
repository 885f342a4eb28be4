"""Starts the proxies that the benchmark compares, between a client and the replicas."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from sandbox.servers import free_port, running
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.contract.proxy import (
    PROXY_COMMAND,
    ClientKey,
    GatewayModel,
    ProxyTask,
    Route,
    Routes,
    Share,
)

KEY, MODEL = "benchmark", "chat"
DEPLOYMENT = f"benchmark/{MODEL}"
AUTHORIZATION = {"Authorization": f"Bearer {KEY}"}


@dataclass(frozen=True)
class Contender:
    url: str
    process: psutil.Process | None = None

    def cpu_seconds(self) -> float:
        """Returns the user and system time of the proxy's process and all its children."""
        family = [self.process, *self.process.children(recursive=True)] if self.process else []
        return sum(sum(process.cpu_times()[:2]) for process in family)


@contextlib.contextmanager
def gateway(
    folder: Path, hosts: Sequence[str], ready_port: int, prefix_aware: bool = False
) -> Iterator[Contender]:
    """Runs Shardlift's proxy as a gateway.

    It has keys, so that it does all of its work: it finds the model, and counts tokens.
    """
    route = Route(
        deployment=MODEL,
        names=(MODEL,),
        hosts=tuple(hosts),
        key_file="key",
        prefix_aware=prefix_aware,
    )
    routes = Routes(
        routes=(route,),
        models={MODEL: GatewayModel(shares=(Share(deployment=MODEL),))},
        keys=(ClientKey(name="team", file="key"),),
    )
    task = ProxyTask(
        namespace="benchmark",
        routes_file=str(folder / f"routes-{(port := free_port())}"),
        keys_folder=str(folder),
        host="127.0.0.1",
        port=port,
        control_port=free_port(),
        replica_ready_port=ready_port,
    )
    (folder / "key").write_text(KEY)
    (folder / f"routes-{port}").write_text(routes.model_dump_json())
    url = f"http://127.0.0.1:{port}"
    with running(
        [sys.executable, *PROXY_COMMAND[1:]],
        folder / "gateway.log",
        ready_url=f"{url}/health",
        environment={TASK_VARIABLE: task.model_dump_json()},
    ) as process:
        yield Contender(url, psutil.Process(process.pid))


@contextlib.contextmanager
def vllm_router(folder: Path, workers: Sequence[str]) -> Iterator[Contender]:
    port = free_port()
    command = [
        *(sys.executable, "-m", "vllm_router.launch_router", "--policy=power_of_two"),
        *("--host=127.0.0.1", f"--port={port}", "--log-level=error"),
        *("--prometheus-host=127.0.0.1", f"--prometheus-port={free_port()}"),
        *("--worker-startup-check-interval=1", "--worker-urls", *workers),
    ]
    url = f"http://127.0.0.1:{port}"
    with running(command, folder / "vllm-router.log", ready_url=f"{url}/health") as process:
        yield Contender(url, psutil.Process(process.pid))
