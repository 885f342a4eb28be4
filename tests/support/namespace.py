"""A Simulation with several deployments, a gateway and pools.

A pool's pod follows its annotation as the real one does: it finishes the requests of its model,
parks that, and starts the next. A model that has CRASHES among its arguments never starts there.
"""

import asyncio
import contextlib
from collections import Counter

import aiohttp

from shardlift.contract.assignments import (
    POOL_PATH,
    EngineFailure,
    EngineName,
    PodAssignment,
    PoolState,
    adapters_digest,
)
from shardlift.contract.layout import REPORT_PATH
from shardlift.contract.reports import Problem, ReplicaReport
from shardlift_operator.api.base import API_VERSION
from shardlift_operator.api.kinds import KINDS
from shardlift_operator.contract.proxy import DEMAND_PATH, Demand, Routes, text_digest
from shardlift_operator.controller.plan.autoscale_inputs import Load
from shardlift_operator.controller.render.adapters import adapters_in
from shardlift_operator.controller.render.gateway import mounted_config
from shardlift_operator.controller.render.objects import (
    ASSIGNMENT_ANNOTATION,
    DEPLOYMENT_LABEL,
    REVISION_LABEL,
    ROLE_LABEL,
    annotation,
    controller_uid,
    label,
    name_of,
    of_kind,
    true_condition,
)
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.parsed_resource import read_resource
from tests.support.manifests import merged, model_deployment
from tests.support.proxy_pods import proxy_demand
from tests.support.simulation import CRASHES, Simulation, http_answer
from tests.support.virtual_time import clock

WARM_SECONDS, PARKED_SECONDS, REQUEST_SECONDS = 2, 0.1, 1


class PoolPod:
    """A simulated pod of a pool, which follows its assignment annotation."""

    def __init__(self):
        self.assignment = self.ready_at = self.start = None
        self.busy_until, self.is_silent = 0, False
        self.parked, self.failures = [], {}

    @property
    def engine(self):
        given = self.assignment
        return given and EngineName(deployment=given.task.deployment, revision=given.revision)

    @property
    def serves(self):
        if self.assignment and self.ready_at and clock() >= self.ready_at:
            return self.assignment.task.deployment.partition("/")[2]
        return None

    def follow(self, text):
        given = PodAssignment.model_validate_json(text) if text else None
        if (given and given.at) == (self.assignment and self.assignment.at):
            self.assignment = given
            return
        self.parked += [self.engine] if self.serves else []
        self.assignment, self.ready_at = given, None
        if given and CRASHES in given.task.engine_args:
            problem = Problem(reason="EngineCrashed", message="it broke")
            self.failures[self.engine] = EngineFailure(
                engine=self.engine, problem=problem, at=clock()
            )
        elif given:
            self.start = "Parked" if self.engine in self.parked else "Warm"
            self.parked = [each for each in self.parked if each != self.engine]
            seconds = PARKED_SECONDS if self.start == "Parked" else WARM_SECONDS
            self.ready_at = max(clock(), self.busy_until) + seconds

    def state(self):
        return PoolState(
            assigned_at=self.assignment and self.assignment.at,
            ready_at=self.ready_at if self.serves and not self.is_silent else None,
            start=self.start if self.serves else None,
            idle=bool(self.serves) and clock() > max(self.busy_until, self.ready_at) + 1,
            vacating=not self.serves and clock() < self.busy_until,
            parked=self.parked,
            failures=list(self.failures.values()),
        )


class Namespace(Simulation):
    """A Simulation of a whole namespace. Clients send `load` through its gateway, `llm`."""

    def __init__(self, **gateway):
        super().__init__()
        self.api.remove(self.resource)
        self.load = Counter()
        """By deployment, how many requests its clients keep in flight."""
        self.engine_queue = 0
        """How many requests wait in each engine."""
        self.has_metrics = True
        self.missing_keys = ()
        self.stale_routes = None
        """If set, the version that the gateway's pods report, whatever their ConfigMap holds."""
        self.proxy_reports = {}
        """By name, what an activator's or a router's pod reports, whatever its ConfigMap holds."""
        self.pool_pods = {}
        self.add("ModelGateway", "llm", **gateway)

    def add(self, kind, name, labels=None, **spec):
        head = {"apiVersion": API_VERSION, "kind": kind, "spec": spec}
        manifest = model_deployment(name, **spec) if kind == "ModelDeployment" else head
        metadata = {"name": name, "namespace": "team", "labels": labels or {}}
        return self.api.add(manifest | {"metadata": metadata})

    def stored(self, kind, name):
        return self.api.objects[Key(kind, "team", name)]

    def edit(self, kind, name, **spec):
        stored = self.stored(kind, name)
        stored["spec"] = merged(stored["spec"], spec)
        self.api.publish()

    def status_of(self, name, kind="ModelDeployment"):
        (model,) = (each for each in KINDS if each.__name__ == kind)
        return read_resource(model, self.stored(kind, name)).resource.status

    def reason_of(self, name, kind="ModelDeployment", condition="Ready"):
        """Returns a condition's reason, or None while the status describes an earlier spec."""
        status, generation = self.status_of(name, kind), self.stored(kind, name)["metadata"]
        is_current = status.observed_generation == generation["generation"]
        return status.condition(condition).reason if is_current else None

    def pods(self, role):
        return of_kind(self.api.objects.values(), "Pod", role)

    def routes_text(self, pod=None):
        """Returns the routes.json that this gateway pod reads, or that a new pod would read."""
        (workload,) = of_kind(self.api.objects.values(), "Deployment", "gateway")
        name = mounted_config((pod or workload["spec"]["template"])["spec"])
        config = self.stored("ConfigMap", name)
        return config["data"]["routes.json"]

    @property
    def routes(self):
        return Routes.model_validate_json(self.routes_text())

    def awake(self):
        """Returns the names of the deployments that the pools' pods serve."""
        return sorted(filter(None, (pod.serves for pod in self.pool_pods.values())))

    def ordinary(self, name):
        """Returns a deployment's engine pods outside the pools."""
        return [pod for pod in self.pods("engine") if label(pod, DEPLOYMENT_LABEL) == name]

    def answers(self, name):
        return name in self.awake() or any(true_condition(p, "Ready") for p in self.ordinary(name))

    async def _run_cluster(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(super()._run_cluster())
            while True:
                ready = {name_of(p): p for p in self.pods("pool") if true_condition(p, "Ready")}
                self.pool_pods = {name: self.pool_pods.get(name) or PoolPod() for name in ready}
                for name, pod in self.pool_pods.items():
                    pod.follow(annotation(ready[name], ASSIGNMENT_ANNOTATION))
                    if self.load[pod.serves]:
                        pod.busy_until = clock() + REQUEST_SECONDS
                await asyncio.sleep(0.1)

    def _roll(self, workload):
        own = [p for p in self.api.all("Pod") if controller_uid(p) == workload["metadata"]["uid"]]
        template = workload["spec"]["template"]
        for pod in own if label(workload, ROLE_LABEL) != "engine" else ():
            if pod["spec"] != template["spec"] | {"nodeName": pod["spec"]["nodeName"]}:
                self.api.remove(pod)
        super()._roll(workload)
        count, generation = workload["spec"]["replicas"], workload["metadata"]["generation"]
        workload["status"] = {
            "observedGeneration": generation,
            "replicas": count,
            "updatedReplicas": count,
        }

    async def _read_load(self, pods):
        def running(name):
            pod = self.api.objects.get(Key("Pod", "team", name))
            pooled = self.pool_pods.get(name)
            return self.load[pooled.serves if pooled else pod and label(pod, DEPLOYMENT_LABEL)]

        return {
            key: Load(running(key[1]), self.engine_queue, 0, finished=0, sampled_at=clock())
            for key in pods
            if self.has_metrics
        }

    def _answer(self, pod, path):
        pooled = self.pool_pods.get(name_of(pod))
        if path == DEMAND_PATH and label(pod, ROLE_LABEL) == "gateway":
            held = {name: n for name, n in self.load.items() if n and not self.answers(name)}
            routes = self.stale_routes or text_digest(self.routes_text(pod))
            return Demand(by_deployment=held, routes=routes, missing_keys=self.missing_keys)
        if path == DEMAND_PATH:
            return self.proxy_reports.get(name_of(pod), proxy_demand(self.api, pod))
        if path == POOL_PATH and pooled:
            return pooled.state()
        if path == REPORT_PATH and pooled and pooled.serves:
            given = pooled.assignment
            return ReplicaReport(
                assigned_at=given.at,
                engine_started_at=given.at,
                ready_at=pooled.ready_at,
                start=pooled.start,
                adapters=adapters_digest(given.task.adapters),
            )
        for config in of_kind(self.api.objects.values(), "ConfigMap", "adapters"):
            if label(config, REVISION_LABEL) == label(pod, REVISION_LABEL):
                return ReplicaReport(ready_at=1, adapters=adapters_digest(adapters_in(config)))
        return None

    @contextlib.asynccontextmanager
    async def _ask_pod(self, url, **_):
        await asyncio.sleep(0.2)
        pods = [p for p in self.api.all("Pod") if p.get("status", {}).get("podIP") == url.host]
        if not pods or (answer := self._answer(pods[0], url.path)) is None:
            raise aiohttp.ClientConnectionError
        yield http_answer(answer)
