"""An in-memory cluster in which the real controller reconciles a ModelDeployment step by step.

The test says what the store, the pods and the autoscaler answer, and when pods run. What
Kubernetes' own controllers do with the operator's objects is tested on the real cluster.
"""

import asyncio
import itertools
import json
from dataclasses import replace

from shardlift.contract.model import ModelFacts
from shardlift.contract.reports import PinnedDraft, Problem, ReplicaReport, TerminationMessage
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.settings import Settings
from shardlift_operator.controller.plan.autoscale import Decision
from shardlift_operator.controller.plan.base import Event
from shardlift_operator.controller.plan.deployment.observed import Advice, Observed, Shards
from shardlift_operator.controller.plan.deployment.planner import plan_deployment
from shardlift_operator.controller.plan.sidecars import main_container
from shardlift_operator.controller.render.objects import (
    REVISION_LABEL,
    controller_uid,
    label,
    name_of,
    of_kind,
    to_timestamp,
    true_condition,
)
from shardlift_operator.controller.render.resolved_spec import resolve_spec
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.parsed_resource import read_resource
from shardlift_operator.controller.runtime.shared_proxies import SharedProxies
from tests.support.driver import Driver
from tests.support.manifests import merged, model_deployment
from tests.support.proxy_pods import ProxyPolls

SETTINGS = Settings(
    image="shardlift:1",
    workloads_image="shardlift-workloads:1",
    engine={"image": "vllm:1"},
    store={"uri": "s3://models"},
)
FACTS = ModelFacts(
    identity="content-1",
    revision="c0ffee",
    architecture="LlamaForCausalLM",
    dtype="bfloat16",
    weight_bytes=16 * 10**9,
    source_bytes=16 * 10**9,
    layers=32,
    hidden_size=4096,
    attention_heads=32,
    kv_heads=8,
    head_size=128,
    max_length=8192,
    tensor_degrees=(1, 2, 4, 8),
)
DRAFT = PinnedDraft(identity="0123456789abcdef" * 2, revision="beef", weight_bytes=10**9)
KEY = Key("ModelDeployment", "team", "chat")
WITH_DRAFT = {
    "model": {"draft": {"source": "pvc://drafts/small"}},
    "engine": {"args": ['--speculative-config={"num_speculative_tokens":2}']},
}
TWO_NODES = {"parallelism": {"tensor": 2, "nodes": 2}}


def task_of(item):
    """Returns the task of a pod, or of the pods of a workload or Job, as a dict."""
    pod = item["spec"].get("template", item)["spec"]
    (text,) = (e["value"] for e in pod["containers"][0]["env"] if e["name"] == TASK_VARIABLE)
    return json.loads(text)


class Reconciler:
    """The deployment's reconciler, with the store, pods and autoscaler replaced by a World."""

    kind = ModelDeployment

    def __init__(self, context, world):
        self._context, self._world = context, world
        self._proxies = world.proxies = SharedProxies(context, ProxyPolls(world), lambda: True)

    def plan(self, deployment, children, now):
        world, observed = self._world, Observed(deployment, tuple(children))
        resolved = resolve_spec(deployment, world.settings, observed.revisions)
        answers = {
            folder: Shards(folder in world.stored, world.store_problem, world.caches)
            for folder in (resolved.folders if resolved else ())
        }
        observed = replace(
            observed,
            shards={folder.degree: found for folder, found in answers.items() if folder.degree},
            copies={
                folder.artifact: found for folder, found in answers.items() if not folder.degree
            },
            reports=world.reports,
            nodes=world.nodes,
            network_policies=self._context.network_policies(KEY.namespace),
            advice=world.advice,
            proxies=self._proxies.views(KEY),
            known_problems=self._context.known_problems(KEY),
        )
        return plan_deployment(observed, world.settings, now)

    def adopt(self, key, plan):
        self._proxies.update(key, plan.membership)

    def forget(self, key):
        self._proxies.update(key, None)


class World:
    """The deployment `chat` in a fake API server. Its methods make things happen, and reconcile."""

    def __init__(self, **spec):
        self.now, self.facts = 1_800_000_000.0, FACTS
        self.draft, self.caches, self.stored, self.reports = DRAFT, (), set(), {}
        self.store_problem = self.advice = self.nodes = None
        self.unheard = {}
        self._numbers = map(str, itertools.count())
        self._driver = Driver(lambda context: Reconciler(context, self), SETTINGS, lambda: self.now)
        self.api = self._driver.api
        self.resource = self.api.add(
            merged(model_deployment(**spec), {"metadata": {"namespace": KEY.namespace}})
        )

    @property
    def settings(self):
        return self._driver.context.settings

    @settings.setter
    def settings(self, settings):
        self._driver.context.settings = settings

    @property
    def objects(self):
        return [item for key, item in self.api.objects.items() if key != KEY]

    @property
    def events(self):
        return [Event(e["reason"], e["message"], e["type"] == "Warning") for e in self.api.events]

    @property
    def deployment(self):
        return read_resource(ModelDeployment, self.resource).resource

    @property
    def status(self):
        return self.deployment.status

    @property
    def requeue(self):
        return self._driver.requeue

    @property
    def reason(self):
        return self.status.condition("Ready").reason

    def change(self, **spec):
        self.resource["spec"] = merged(self.resource["spec"], spec)
        return self.reconcile()

    def refresh(self):
        self.resource["metadata"]["annotations"] = {"shardlift.dev/refresh": next(self._numbers)}
        return self.inspect()

    def report(self, pod, problem=None, **fields):
        problem = problem and Problem(reason=problem[0], message=problem[1])
        self.reports[name_of(pod)] = ReplicaReport(problem=problem, **fields)
        return self.reconcile()

    def advise(self, replicas, idlest=()):
        decision = Decision(replicas, "Load", "the numbers", None, idlest)
        self.advice = Advice(self.status.desired_replicas, decision)
        self.reconcile()
        self.advice = None

    def all(self, kind, *roles):
        return of_kind(self.objects, kind, *roles)

    def one(self, kind, *roles):
        (found,) = self.all(kind, *roles)
        return found

    def resolved(self):
        return resolve_spec(self.deployment, self.settings, self.observed().revisions)

    def observed(self):
        return Observed(self.deployment, tuple(self.objects))

    def one_pass(self):
        """Reconciles the deployment and its proxies. Returns the number of writes."""
        return self._pass_proxies() + self._driver.one_pass(KEY) + self._pass_proxies()

    def _pass_proxies(self):
        self.api.publish()
        before = len(self.api.requests)
        for key in self.proxies.known():
            self.proxy_requeue = asyncio.run(self.proxies.handle(key))
        return len(self.api.requests) - before

    def reconcile(self):
        """Reconciles until nothing more is written."""
        for _ in range(10):
            if not self.one_pass():
                return self
        raise AssertionError("the planner keeps writing")

    def remove(self, item):
        self.api.remove(item)

    def pods_of(self, owner):
        return [pod for pod in self.all("Pod") if controller_uid(pod) == owner["metadata"]["uid"]]

    def add_pod(self, owner, state="ready", name=None):
        template = owner["spec"]["template"]
        reference = {"uid": owner["metadata"]["uid"], "controller": True}
        if owner["kind"] == "Deployment":
            reference |= {"kind": "ReplicaSet", "name": f"{name_of(owner)}-hash"}
        metadata = template["metadata"] | {
            "name": name or f"{name_of(owner)}-{next(self._numbers)}",
            "namespace": "team",
            "ownerReferences": [reference],
        }
        pod = self.api.add({"kind": "Pod", "metadata": metadata, "spec": dict(template["spec"])})
        self.set_state(pod, state)
        return pod

    def set_state(self, pod, state):
        def holding(kind, status="True", **fields):
            return {
                "type": kind,
                "status": status,
                "lastTransitionTime": to_timestamp(self.now),
                **fields,
            }

        if state == "unschedulable":
            why = {
                "reason": "Unschedulable",
                "message": "0/2 nodes: 2 Insufficient nvidia.com/gpu.",
            }
            pod["status"] = {
                "phase": "Pending",
                "conditions": [holding("PodScheduled", "False", **why)],
            }
            return
        pod["spec"]["nodeName"] = "node"
        conditions = [holding("PodScheduled"), holding("Ready", str(state == "ready"))]
        pod["status"] = {"phase": "Running", "conditions": conditions}
        if state == "crashing":
            last = {"terminated": {"exitCode": 1, "message": "RuntimeError: no"}}
            pod["status"]["containerStatuses"] = [
                {"name": "engine", "restartCount": 1, "lastState": last}
            ]
        elif state == "evicted":
            message = "The node was low on resource: ephemeral-storage."
            pod["status"] |= {"phase": "Failed", "reason": "Evicted", "message": message}

    def end_job(self, job, outcome=None):
        failed = bool(outcome and outcome.problem)
        ended = {
            "exitCode": 3 if failed else 0,
            "finishedAt": to_timestamp(self.now),
            "message": outcome.model_dump_json() if outcome else "",
        }
        pod = self.add_pod(job)
        pod["status"] = {
            "phase": "Failed" if failed else "Succeeded",
            "containerStatuses": [{"name": main_container(job), "state": {"terminated": ended}}],
        }
        result = {"type": "Failed" if failed else "Complete", "status": "True"}
        job["status"] = {"conditions": [result | {"lastTransitionTime": to_timestamp(self.now)}]}
        return self.reconcile()

    def fail_job(self, role, reason):
        problem = Problem(reason=reason, message="It broke.")
        return self.end_job(self.one("Job", role), TerminationMessage(problem=problem))

    def inspect(self):
        """Completes the inspect Job with `self.facts`."""
        for job in self.reconcile().all("Job", "inspect"):
            self.end_job(
                job,
                TerminationMessage(model=self.facts, draft=task_of(job)["draft"] and self.draft),
            )
        return self

    def slice(self):
        """Completes the inspection, and puts the shards that the spec needs in the store."""
        if resolved := self.inspect().resolved():
            self.stored |= set(resolved.folders)
        return self.reconcile()

    def run_pods(self, state="ready"):
        """Give every workload the pods that it asks for."""
        for workload in self.all("Deployment"):
            self._roll(workload, state)
        for group in self.all("StatefulSet"):
            names = {f"{name_of(group)}-{index}" for index in range(group["spec"]["replicas"])}
            for name in sorted(names - set(map(name_of, self.pods_of(group)))):
                self.add_pod(group, state, name)
        return self.reconcile()

    def _roll(self, workload, state):
        """Updates a workload's pods. As in Kubernetes, old pods stay until new ones are ready."""
        wanted, revision = workload["spec"]["replicas"], label(workload, REVISION_LABEL)
        rules = workload["spec"]["strategy"]["rollingUpdate"]
        gap = rules["maxUnavailable"]
        new = [pod for pod in self.pods_of(workload) if label(pod, REVISION_LABEL) == revision]
        old = [pod for pod in self.pods_of(workload) if pod not in new]
        old.sort(key=lambda pod: not true_condition(pod, "Ready"))
        for pod in new[wanted:]:
            self.remove(pod)

        def retire():
            ready = sum(bool(true_condition(pod, "Ready")) for pod in new)
            while len(old) > max(wanted - gap - ready, 0):
                self.remove(old.pop())

        retire()
        while len(new) < min(wanted, wanted + rules["maxSurge"] - len(old)):
            new.append(self.add_pod(workload, state))
        retire()

    def settle(self):
        """Takes the deployment through inspection, slicing and rollout until its pods are ready."""
        self.slice()
        for _ in range(12):
            self.run_pods()
        return self
