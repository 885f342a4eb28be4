"""Injects faults into the pods of a Simulation or a Namespace, as the kubelet would report them."""

import json
from typing import NamedTuple

from shardlift.contract.assignments import EngineFailure
from shardlift.contract.reports import ENGINE_HUNG, Problem
from shardlift_operator.controller.render.objects import created_at, name_of, to_timestamp
from tests.support.namespace import WARM_SECONDS, Namespace
from tests.support.simulation import Simulation
from tests.support.virtual_time import clock

HUNG = Problem(reason=ENGINE_HUNG, message="vLLM made no progress for 30 s.")
CAUSES = {
    "hung": ENGINE_HUNG,
    "crashed": "EngineCrashed",
    "frozen": "PodUnresponsive",
    "lost": "NodeLost",
    "unschedulable": "Unschedulable",
    "slow": None,
}
"""Each kind of fault, with the reason that must name it. A slow start has no cause to name."""


class PodFault(NamedTuple):
    kind: str
    since: float
    until: float


def _condition(kind, holds, at, **fields):
    return {"type": kind, "status": str(holds), "lastTransitionTime": to_timestamp(at), **fields}


def _status(pod, fault):
    """Returns the fields of the pod's status that show the fault."""
    began = to_timestamp(fault.since)
    conditions = [
        _condition("PodScheduled", True, created_at(pod)),
        _condition("ContainersReady", fault.kind == "lost", fault.since),
        _condition("Ready", False, fault.since),
    ]
    started = to_timestamp(fault.since - 60) if fault.kind in ("frozen", "lost") else began
    container = {
        "name": pod["spec"]["containers"][0]["name"],
        "ready": fault.kind == "lost",
        "restartCount": 1,
        "state": {"running": {"startedAt": started}},
    }
    if fault.kind in ("hung", "crashed"):
        said = json.dumps({"problem": HUNG.model_dump()}) if fault.kind == "hung" else "Error: no"
        ended = {"exitCode": 1, "finishedAt": began, "message": said}
        container["lastState"] = {"terminated": ended}
    if fault.kind == "unschedulable":
        why = {"reason": "Unschedulable", "message": "0/2 nodes are available."}
        conditions = [_condition("PodScheduled", False, fault.since, **why)]
    return {"conditions": conditions, "containerStatuses": [container]}


class _PodFaults:
    def __init__(self, **spec):
        super().__init__(**spec)
        self.pod_faults = {}
        """The current PodFault of each broken pod, by the pod's name."""
        self.new_replicas_are = None
        """The kind of fault that every new replica's pod has for ever, if any."""

    def break_pod(self, pod, kind, seconds):
        self.pod_faults[name_of(pod)] = PodFault(kind, clock(), clock() + seconds)

    def _add_pod(self, owner, suffix):
        pod = super()._add_pod(owner, suffix)
        self.pod_faults.pop(name_of(pod), None)
        if self.new_replicas_are and pod["spec"]["containers"][0]["name"] == "engine":
            self.break_pod(pod, self.new_replicas_are, float("inf"))
        return pod

    def _roll(self, workload):
        before = {name_of(pod): pod.get("status") for pod in self.api.all("Pod")}
        super()._roll(workload)
        for pod in self.api.all("Pod"):
            if (fault := self.pod_faults.get(name_of(pod))) is None:
                continue
            if clock() < fault.until:
                pod["status"] = pod["status"] | _status(pod, fault)
            elif pod["status"] is not before.get(name_of(pod)):  # it has just turned ready
                [container] = _status(pod, fault)["containerStatuses"]
                pod["status"]["containerStatuses"] = [container | {"ready": True}]
                del self.pod_faults[name_of(pod)]


class FaultySimulation(_PodFaults, Simulation):
    """A Simulation whose pods can be broken."""


class FaultyNamespace(_PodFaults, Namespace):
    """A Namespace whose pods, and the engines in its pool, can be broken."""

    def pod_serving(self, name):
        return next(pod for pod in self.pool_pods.values() if pod.serves == name)

    def start_stream(self, name, seconds):
        """Replaces the model's load with one request that keeps its pod busy for `seconds`."""
        del self.load[name]
        self.pod_serving(name).busy_until = clock() + seconds

    def hang_engine(self, name):
        """Records a hang of the model's engine, restarts the engine, and returns its pool pod."""
        pod = self.pod_serving(name)
        pod.failures[pod.engine] = EngineFailure(engine=pod.engine, problem=HUNG, at=clock())
        pod.ready_at = clock() + WARM_SECONDS
        return pod
