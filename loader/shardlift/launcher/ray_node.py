"""Runs this pod's node of the Ray cluster that each replica has with the Ray executor."""

import importlib.util
from collections.abc import Mapping
from pathlib import Path

from shardlift.contract.layout import RAY_AGENT_PORTS, RAY_PORT
from shardlift.errors import ShardliftError
from shardlift.launcher.child import Child, start_module
from shardlift.launcher.engine_log import EngineLog

TOKEN_VARIABLE = "RAY_AUTH_TOKEN"
RAY_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DEDUP_LOGS": "0",
    # The kubelet enforces the container's memory limit. Ray's monitor would kill a worker before
    # that limit.
    "RAY_memory_monitor_refresh_ms": "0",
    # vLLM's imports can starve Ray's processes of CPU, so Ray's timeouts are long. The launchers
    # detect a lost pod themselves.
    "RAY_agent_register_timeout_ms": "300000",
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_health_check_failure_threshold": "60",
}
_OBJECT_STORE_BYTES = 100 << 20  # vLLM does not use the store, whose default is 30% of memory
# These ports are fixed. An agent that picks its own port has 15 s to report it, or the raylet
# aborts.
_AGENT_PORTS = (
    "dashboard-agent-grpc",
    "dashboard-agent-listen",
    "metrics-export",
    "runtime-env-agent",
)


def require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise ShardliftError(
            "engine.executor is Ray, but the engine's image has no Ray. Set engine.executor: "
            "Native, or set engine.image to one built from this Dockerfile:\n"
            "FROM <your vLLM image>\n"
            "RUN python3 -m pip install ray",
            "RayMissing",
        )


def ray_address(host: str) -> str:
    return f"[{host}]:{RAY_PORT}" if ":" in host else f"{host}:{RAY_PORT}"


class RayNode:
    """A `ray start` process: the head in pod 0, and a worker node in every other pod."""

    def __init__(
        self, addresses: tuple[str, ...], node: int, gpus: int, folder: Path, env: Mapping[str, str]
    ) -> None:
        head = [
            "--head",
            f"--port={RAY_PORT}",
            "--include-dashboard=false",
            f"--temp-dir={folder}",
        ]
        arguments = [
            "--block",
            "--disable-usage-stats",
            f"--node-ip-address={addresses[node]}",
            f"--num-gpus={gpus}",
            "--num-cpus=0",  # or Ray starts an idle Python for each core
            f"--object-store-memory={_OBJECT_STORE_BYTES}",
            *(f"--{name}-port={n}" for name, n in zip(_AGENT_PORTS, RAY_AGENT_PORTS, strict=True)),
            *([f"--address={ray_address(addresses[0])}"] if node else head),
        ]
        self.started = False
        self._log = EngineLog()
        env = {**env, "RAY_ADDRESS": ray_address(addresses[0])}
        self._child = Child(
            start_module(["ray.scripts.scripts", "start", *arguments], env), self._read
        )

    def check(self) -> None:
        """Raises ShardliftError if the Ray process has exited."""
        if how := self._child.exit_description():
            cause = self._log.cause or self._log.last_line
            raise ShardliftError(f"Ray {how}: {cause}", "RayCrashed", transient=True)

    def stop(self) -> None:
        self._child.stop()

    def _read(self, line: str) -> None:
        self._log.add(line)
        self.started |= "Ray runtime started" in line
