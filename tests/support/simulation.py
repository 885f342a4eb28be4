"""Runs the real operator in virtual time, against a FakeApi and a simulated cluster.

A pod whose template contains CRASHES never becomes ready, and the API server rejects a workload
that contains REFUSED.
"""

import asyncio
import contextlib
import itertools
import json
from ipaddress import IPv4Address
from types import SimpleNamespace

import aiohttp

from shardlift.contract.reports import PinnedAdapter, TerminationMessage
from shardlift_operator.api.deployment_status import DeploymentStatus
from shardlift_operator.contract.proxy import DEMAND_PATH
from shardlift_operator.controller.plan.autoscale_inputs import Load
from shardlift_operator.controller.plan.deployment.observed import Shards
from shardlift_operator.controller.plan.sidecars import main_container
from shardlift_operator.controller.render.objects import (
    GROUP_LABEL,
    REVISION_LABEL,
    ROLE_LABEL,
    controller_uid,
    created_at,
    label,
    name_of,
    of_kind,
    to_timestamp,
    true_condition,
)
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.operator import run_as_leader
from tests.support.driver import feed
from tests.support.fake_api import FakeApi, Fault
from tests.support.manifests import merged, model_deployment
from tests.support.proxy_pods import proxy_demand
from tests.support.virtual_time import clock
from tests.support.world import FACTS, SETTINGS, task_of

CRASHES, REFUSED = "it-crashes", "it-is-refused"
_START_SECONDS = 3
_CRASH_LOOP = {
    "name": "engine",
    "restartCount": 3,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1, "message": "ValueError: it broke 💥"}},
}


def with_mark(mark):
    """Returns a change of the spec that makes a new revision."""
    return {"engine": {"env": [{"name": "MARK", "value": mark}]}}


def _holding(kind, holds=True):
    return {"type": kind, "status": str(holds), "lastTransitionTime": to_timestamp(clock())}


def _is_good(pod):
    variables = (each for container in pod["spec"]["containers"] for each in container["env"])
    return not any(CRASHES in each.get("value", "") for each in variables)


def http_answer(message):
    """Returns a fake aiohttp response whose body is this message."""
    content = asyncio.StreamReader()
    content.feed_data(message.model_dump_json().encode())
    content.feed_eof()
    return SimpleNamespace(raise_for_status=lambda: None, headers={"ETag": "any"}, content=content)


class Simulation:
    """The deployment `chat` under the real operator, with simulated pods, Jobs, load and store."""

    def __init__(self, **spec):
        self.api = FakeApi(clock)
        self.api.fault = self._fault
        self.fault = lambda request: None
        """Returns the Fault that a write meets, if any."""
        self.requests = 0
        """How many requests the deployment's clients keep in flight."""
        manifest = merged(model_deployment(**spec), {"metadata": {"namespace": "team"}})
        self.resource = self.api.add(manifest)
        self._nodes = spec.get("parallelism", {}).get("nodes", 1)
        self._sliced = []
        self._restarted_at = {}
        self._numbers = itertools.count()
        self._operator = None

    def change(self, **spec):
        self.resource["spec"] = merged(self.resource["spec"], spec)
        self.api.publish()

    @property
    def status(self):
        return DeploymentStatus.model_validate(self.resource.get("status", {}))

    def says(self, reason=None, state="Ready"):
        """Returns whether the status is current, and the condition `state` is true for `reason`."""
        status = self.status
        current = status.observed_generation == self.resource["metadata"]["generation"]
        return (
            current and status.is_true(state) and reason in (None, status.condition(state).reason)
        )

    def replicas(self, ready=False):
        """Returns the pods of each replica that has all its pods and does not crash."""
        groups = {}
        for pod in of_kind(self.api.objects.values(), "Pod", "engine"):
            if _is_good(pod) and (true_condition(pod, "Ready") or not ready):
                groups.setdefault(label(pod, GROUP_LABEL) or name_of(pod), []).append(pod)
        return [pods for pods in groups.values() if len(pods) == self._nodes]

    @property
    def holds_requests(self):
        """Whether the Service leads to an activator."""
        services = [s for s in self.api.all("Service") if name_of(s) == "chat"]
        activators = of_kind(self.api.objects.values(), "Pod", "activator")
        return bool(
            activators and services and services[0]["spec"]["selector"][ROLE_LABEL] != "engine"
        )

    def restart_engines(self):
        self._restarted_at |= {name_of(pod): clock() for pods in self.replicas() for pod in pods}

    @contextlib.asynccontextmanager
    async def running(self):
        async with asyncio.TaskGroup() as self._tasks:
            cluster = self._tasks.create_task(self._run_cluster())
            await self.restart_operator()
            yield self
            cluster.cancel()
            self._operator.cancel()

    async def restart_operator(self):
        """Starts a new operator in place of any running one, whose in-memory state is lost."""
        if self._operator:
            self._operator.cancel()
            await asyncio.wait([self._operator])
        self.api.publish()
        context = ControllerContext(SETTINGS, self.api, clock)
        context.queue.charge = lambda *_: None  # CPU time would make runs of one seed differ
        for item in self.api.objects.values():
            context.put(item)
        # Watch events come late, so the operator acts on a cache that lags.
        later, on_change = asyncio.get_running_loop().call_later, feed(context)
        self.api.watchers = [lambda *event: later(0.03, on_change, *event)]
        load, pods = SimpleNamespace(read=self._read_load), SimpleNamespace(get=self._ask_pod)
        store = SimpleNamespace(look=self._look_in_store)
        self._operator = self._tasks.create_task(
            run_as_leader(context, load, pods, store, lambda: True)
        )

    def _fault(self, request):
        is_workload = request.kind in ("Deployment", "StatefulSet") and request.verb != "delete"
        if is_workload and REFUSED in json.dumps(request.body):
            return Fault(422, "the template is invalid")
        return self.fault(request)

    async def _read_load(self, pods):
        each = self.requests / max(len(pods), 1)
        return dict.fromkeys(pods, Load(each, 0, 0, finished=0, sampled_at=clock()))

    @contextlib.asynccontextmanager
    async def _ask_pod(self, url, **_):
        if url.path != DEMAND_PATH:
            raise aiohttp.ClientConnectionError
        await asyncio.sleep(1)
        held = self.requests if self.holds_requests and not self.replicas(ready=True) else 0
        pods = [p for p in self.api.all("Pod") if p.get("status", {}).get("podIP") == url.host]
        if not pods:
            raise aiohttp.ClientConnectionError
        yield http_answer(proxy_demand(self.api, pods[0], by_deployment={"chat": held}))

    async def _look_in_store(self, folder):
        return Shards(present=any(folder.artifact in job for job in self._sliced))

    async def _run_cluster(self):
        while True:
            for job in self.api.all("Job"):
                if "status" not in job:
                    self._complete(job)
            for workload in self.api.all("Deployment") + self.api.all("StatefulSet"):
                self._roll(workload)
            self.api.publish()
            await asyncio.sleep(1)

    def _add_pod(self, owner, suffix):
        template = owner["spec"]["template"]
        metadata = template["metadata"] | {
            "name": f"{name_of(owner)}-{suffix}",
            "namespace": "team",
            "ownerReferences": [{"uid": owner["metadata"]["uid"], "controller": True}],
        }
        spec = template["spec"] | {"nodeName": "node"}
        return self.api.add({"kind": "Pod", "metadata": metadata, "spec": spec})

    def _complete(self, job):
        adapters = {
            each["name"]: PinnedAdapter(identity=uri, rank=rank if rank.isdecimal() else 8)
            for each in task_of(job).get("adapters", ())
            for uri, rank in [(each["source"]["uri"], each["source"]["uri"].rpartition("-")[2])]
        }
        facts = FACTS if label(job, ROLE_LABEL) == "inspect" else None
        outcome = TerminationMessage(model=facts, adapter_sources=adapters)
        if outcome.model is None:
            self._sliced.append(json.dumps(job))
        ended = {"exitCode": 0, "finishedAt": to_timestamp(clock())}
        state = {"terminated": ended | {"message": outcome.model_dump_json()}}
        containers = [{"name": main_container(job), "state": state}]
        self._add_pod(job, "pod")["status"] = {
            "phase": "Succeeded",
            "containerStatuses": containers,
        }
        job["status"] = {"conditions": [_holding("Complete")]}

    def _roll(self, workload):
        """Updates a workload's pods. As in Kubernetes, old pods go only as new ones get ready."""
        wanted, uid = workload["spec"]["replicas"], workload["metadata"]["uid"]
        revision = label(workload["spec"]["template"], REVISION_LABEL)
        pods = [pod for pod in self.api.all("Pod") if controller_uid(pod) == uid]
        new = [pod for pod in pods if label(pod, REVISION_LABEL) == revision]
        old = sorted((pod for pod in pods if pod not in new), key=_is_good, reverse=True)
        lacking = wanted - sum(bool(true_condition(pod, "Ready")) for pod in new)
        for pod in new[wanted:] + old[max(lacking, 0) :]:
            self.api.remove(pod)
        for index in range(len(new), wanted):
            suffix = index if workload["kind"] == "StatefulSet" else next(self._numbers)
            pods.append(self._add_pod(workload, suffix))
        for pod in pods:
            started = self._restarted_at.get(name_of(pod), created_at(pod))
            ready = _is_good(pod) and clock() - started >= _START_SECONDS
            if "status" not in pod or ready != bool(true_condition(pod, "Ready")):
                conditions = [_holding("PodScheduled"), _holding("Ready", ready)]
                address = str(IPv4Address("127.1.0.0") + int(pod["metadata"]["uid"][4:]))
                pod["status"] = {"phase": "Running", "podIP": address, "conditions": conditions}
                if not _is_good(pod):
                    pod["status"]["containerStatuses"] = [_CRASH_LOOP]
