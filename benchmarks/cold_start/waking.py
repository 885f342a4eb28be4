"""From a request for a model at zero replicas to its first token, through a gateway."""

import time
from typing import Any

from benchmarks.cold_start.trial import Result, first_token
from sandbox.kubectl import Kubectl
from sandbox.waiting import wait_for
from shardlift_operator.api.base import API_VERSION

WAKES = {
    "cold": "Cold",
    "warm": "Warm",
    "parked": "Parked",
    "warmCached": "Warm",
    "warmPlain": "Warm",
}
"""The deployments that are woken, each with the only kind of start that it can have."""
CACHE_CLAIM = "cache"
_NODE_CACHE = {
    "pod": {"volumes": [{"name": "cache", "persistentVolumeClaim": {"claimName": CACHE_CLAIM}}]},
    "loader": {"cache": {"volume": "cache", "size": "20Gi"}},
}
_POOLS: dict[str, dict[str, Any]] = {
    "warm": {"parked": 0},
    "parked": {"parked": 1},
    "warmCached": {"parked": 0, **_NODE_CACHE},
}
_QUIET_SECONDS = 3
_POOL_ENGINE = {"resources": {"requests": {"cpu": "100m", "memory": "3Gi"}}}
"""Less than the default, so that the pools and a racing pod fit on the node."""


def _resource(kind: str, name: str, **spec: Any) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def prepare_wakes(kubectl: Kubectl, spec: dict[str, Any], wakes: list[str]) -> None:
    """Each model is started once, as every new revision is, and falls asleep."""
    kubectl.apply(_resource("ModelGateway", "llm"))
    scaling = {"minReplicas": 0, "idleSeconds": 5, "scaleDownDelaySeconds": 0}
    for wake in wakes:
        own, name = dict(spec), wake.lower()
        if wake == "warmPlain":
            # This setting is part of an artifact's name, and changes nothing else for a Llama.
            own["model"] = spec["model"] | {"trustRemoteCode": True}
            own["preprocess"] = {"compress": False}
        if (pool := "warm" if wake == "warmPlain" else wake) in _POOLS:
            kubectl.apply(
                _resource("EnginePool", pool.lower(), engine=_POOL_ENGINE, **_POOLS[pool])
            )
            own["poolRef"] = {"name": pool.lower(), "overflow": False}
        kubectl.apply(_resource("ModelDeployment", name, scaling=scaling, **own))
        kubectl.wait_ready("sld", name, timeout=1800)
        _wait_asleep(kubectl, name)


def _wait_asleep(kubectl: Kubectl, name: str) -> None:
    kubectl.wait("sld", name, lambda found: found["status"]["phase"] == "Idle")
    selector = f"shardlift.dev/deployment={name},shardlift.dev/role=engine"
    wait_for(lambda: not kubectl.list("pods", selector), f"{name}'s pod to end", interval=1)
    time.sleep(_QUIET_SECONDS)


def time_wake(kubectl: Kubectl, wake: str) -> Result:
    name = wake.lower()
    url, earlier = kubectl.url("llm"), kubectl.get("sld", name)["status"].get("lastStart")
    asked = time.time()
    token = first_token(url, name)
    seconds = time.time() - asked
    found = kubectl.wait("sld", name, lambda found: found["status"]["lastStart"] != earlier)
    start = found["status"]["lastStart"]
    if start["kind"] != WAKES[wake]:
        raise RuntimeError(f"the start of {name} was {start['kind']}")
    _wait_asleep(kubectl, name)
    return Result(seconds, token, 0, start["phases"])
