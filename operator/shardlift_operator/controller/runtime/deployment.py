"""The reconciler of ModelDeployments.

It gathers the planner's inputs from the cache, the store, pods and the autoscaler, and passes each
adopted plan on to the autoscaler, the shared proxies and the operator's metrics.
"""

import contextlib
import math
from dataclasses import replace

import aiohttp

from shardlift.contract.assignments import adapters_digest
from shardlift.contract.reports import ReplicaReport
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.deployment_status import DeploymentStatus
from shardlift_operator.controller.clients.nodes import read_nodes
from shardlift_operator.controller.clients.pods import read_report
from shardlift_operator.controller.clients.store import ShardStore
from shardlift_operator.controller.plan.autoscale_inputs import Fleet, FleetReplica
from shardlift_operator.controller.plan.base import Plan
from shardlift_operator.controller.plan.deployment.folders import RECHECK_SECONDS
from shardlift_operator.controller.plan.deployment.hangs import hung_lately
from shardlift_operator.controller.plan.deployment.health import starts_fail
from shardlift_operator.controller.plan.deployment.observed import Node, Observed, Shards
from shardlift_operator.controller.plan.deployment.planner import plan_deployment
from shardlift_operator.controller.plan.deployment.replica_count import scaling_policy
from shardlift_operator.controller.plan.deployment.replicas import live_pods, pod_address
from shardlift_operator.controller.plan.deployment.startup import measured_start
from shardlift_operator.controller.plan.sidecars import pods_of
from shardlift_operator.controller.render.naming import preprocess_job
from shardlift_operator.controller.render.objects import (
    IN_POOL,
    POOLED_LABEL,
    REVISION_LABEL,
    SHARED_PROXY,
    Object,
    created_at,
    label,
    name_of,
    of_kind,
    to_seconds,
    true_condition,
)
from shardlift_operator.controller.render.resolved_spec import ResolvedSpec, resolve_spec
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES
from shardlift_operator.controller.render.weight_folder import WeightFolder
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.autoscaler import Autoscaler, ScaledDeployment
from shardlift_operator.controller.runtime.cache import Key, owner_of
from shardlift_operator.controller.runtime.context import ControllerContext, resource_key
from shardlift_operator.controller.runtime.deployment_pools import PoolFollowers, observe_with_pools
from shardlift_operator.controller.runtime.lookups import Lookup
from shardlift_operator.controller.runtime.shared_proxies import SharedProxies

_NODES_SECONDS = 20
_SETTLED_SECONDS = RECHECK_SECONDS - 5


def _is_about(report: ReplicaReport, pod: Object) -> bool:
    """Whether a report is about this replica. A pool's pod may still report its previous model."""
    if label(pod, POOLED_LABEL) != IN_POOL:
        return True
    return math.isclose(report.assigned_at or 0, created_at(pod), rel_tol=0, abs_tol=0.002)


def _is_final(report: ReplicaReport | None, pod: Object, observed: Observed) -> bool:
    """Whether polling can stop: the report shows the replica ready, with its current adapters."""
    if report is None or not report.ready_at or not _is_about(report, pod):
        return False
    revision = observed.revisions.get(label(pod, REVISION_LABEL) or "")
    if revision is None or revision.lora is None:
        return True
    return report.adapters == adapters_digest(observed.adapters(revision))


class DeploymentReconciler:
    """Gathers a ModelDeployment's observed state, and calls its planner."""

    kind = ModelDeployment

    def __init__(
        self,
        context: ControllerContext,
        store: ShardStore,
        session: aiohttp.ClientSession,
        autoscaler: Autoscaler,
        proxies: SharedProxies,
        started_at: float,
    ) -> None:
        self._context = context
        self._autoscaler = autoscaler
        self._proxies = proxies
        self._started_at = started_at
        self._timed_pods: dict[Key, set[tuple[str, float]]] = {}
        notify = context.queue.add
        self._followers = PoolFollowers(context)
        self._planned_from: dict[Key, Observed] = {}
        self._folders = Lookup[tuple[WeightFolder, str], Shards](lambda q: store.look(q[0]), notify)
        self._folders_with_jobs: dict[Key, set[WeightFolder]] = {}
        self._reports = Lookup[tuple[str, str, int, float], ReplicaReport](
            lambda pod: read_report(session, pod[1]), notify
        )
        self._nodes = Lookup[None, tuple[Node, ...]](lambda _: read_nodes(context.api), notify)

    async def prepare(self) -> None:
        """Reads the nodes, so that the first plans do not accept a model that does not fit."""
        await self._nodes.prime(None)

    def plan(self, resource: ModelDeployment, children: list[Object], now: float) -> Plan:
        observed = self._observe(resource, children, now)
        self._planned_from[resource_key(resource)] = observed
        return plan_deployment(observed, self._context.settings, now)

    def adopt(self, key: Key, plan: Plan) -> None:
        observed = self._planned_from.pop(key)
        assert isinstance(plan.status, DeploymentStatus)
        self._proxies.update(key, plan.membership)
        self._update_autoscaler(observed, plan.status, plan)
        self._measure(observed, plan.status, plan)

    def forget(self, key: Key) -> None:
        self._autoscaler.forget(key)
        self._proxies.update(key, None)
        self._followers.forget(key)
        self._timed_pods.pop(key, None)
        self._folders_with_jobs.pop(key, None)
        self._planned_from.pop(key, None)
        for gauge in metrics.DEPLOYMENT_GAUGES:
            with contextlib.suppress(KeyError):
                gauge.remove(key.namespace, key.name)

    def _observe(self, deployment: ModelDeployment, children: list[Object], now: float) -> Observed:
        key, own = resource_key(deployment), observe_with_pools(self._context, deployment, children)
        self._followers.follow(key, own.pool_names)
        reference, obstacle = deployment.spec.pool_ref, own.pool_obstacle
        if reference and obstacle and obstacle.state == "Stalled":
            pool = Key("EnginePool", key.namespace, reference.name)
            self._context.rereads.confirm(key, pool, deployment.metadata.generation)
        problems, settings = self._context.known_problems(key), self._context.settings
        is_usable = not (problems.spec or own.pool_obstacle)
        resolved = resolve_spec(own.deployment, settings, own.revisions) if is_usable else None
        objects = [*own.objects, *(self._borrowed_jobs(key, resolved) if resolved else ())]
        stored = self._look_in_store(own, resolved) if resolved else {}
        needs_policies = own.grouped or own.proxy_role
        policies = self._context.network_policies(key.namespace) if needs_policies else ()
        return replace(
            own,
            network_policies=policies,
            objects=tuple(objects),
            shards={folder.degree: found for folder, found in stored.items() if folder.degree},
            copies={
                folder.artifact: found for folder, found in stored.items() if not folder.degree
            },
            reports=self._read_reports(key, own),
            refusals=self._context.refusals(key, objects, now),
            nodes=self._nodes.peek(None, key, _NODES_SECONDS),
            advice=self._autoscaler.advice(key),
            proxies=self._proxies.views(key),
            known_problems=problems,
            queueing=self._autoscaler.is_queueing(key),
            queues_without_load=self._autoscaler.queues_without_load(key),
        )

    def _borrowed_jobs(self, key: Key, resolved: ResolvedSpec) -> list[Object]:
        """Returns other deployments' Jobs that fill this deployment's folders, with their pods."""
        cache, borrowed = self._context.cache, []
        for folder in resolved.folders:
            job = cache.get(Key("Job", key.namespace, preprocess_job(folder)))
            if job and (owner := owner_of(job)) and owner != key:
                borrowed += [job, *pods_of(job, cache.children(owner))]
        return self._context.rereads.with_confirmed_ends(key, borrowed)

    def _look_in_store(
        self, observed: Observed, resolved: ResolvedSpec
    ) -> dict[WeightFolder, Shards]:
        key, found = resource_key(observed.deployment), {}
        starting = not all(replica.ready for replica in (*observed.replicas, *observed.candidates))
        # A new deployment or revision must not reuse an answer that the store gave for another.
        asker = f"{observed.deployment.metadata.uid}/{resolved.revision}"
        had_job = self._folders_with_jobs.get(key, set())
        self._folders_with_jobs[key] = has_job = {
            folder
            for folder in resolved.folders
            if self._context.cache.get(Key("Job", key.namespace, preprocess_job(folder)))
        }
        for folder in resolved.folders:
            known = self._folders.known((folder, asker))
            if known and not known.present and folder in had_job - has_job:
                # A Job's owner deletes it on seeing the manifest, which may have been written after
                # this answer was read.
                self._folders.forget((folder, asker))
            max_age = 0.4
            if known and (known.present or known.problem):
                max_age = 4 if starting or known.problem else _SETTLED_SECONDS
            if answer := self._folders.peek((folder, asker), key, max_age):
                found[folder] = answer
        return found

    def _read_reports(self, key: Key, observed: Observed) -> dict[str, ReplicaReport]:
        reports = {}
        for pod in live_pods(observed.objects, "engine", "candidate"):
            if address := pod_address(pod):
                restarts = sum(
                    c["restartCount"] for c in pod["status"].get("containerStatuses", ())
                )
                question = (pod["metadata"]["uid"], address, restarts, created_at(pod))
                max_age = 1.5
                if true_condition(pod, "Ready"):
                    is_final = _is_final(self._reports.known(question), pod, observed)
                    max_age = math.inf if is_final else 0.2
                if (report := self._reports.peek(question, key, max_age)) and _is_about(
                    report, pod
                ):
                    reports[name_of(pod)] = report
        return reports

    def _update_autoscaler(self, observed: Observed, status: DeploymentStatus, plan: Plan) -> None:
        deployment, key = observed.deployment, resource_key(observed.deployment)
        spec = deployment.spec
        if spec.suspend or status.desired_replicas is None:
            self._autoscaler.forget(key)
            return
        # After an upgrade, the last release's proxy, which the deployment owns, may hold requests.
        pods = of_kind(observed.objects, "Pod", *PROXY_ROLES)
        self._autoscaler.listen(key, frozenset(filter(None, map(pod_address, pods))))
        addresses = {
            replica.name: address
            for replica in observed.replicas
            if replica.ready and (address := pod_address(replica.leader))
        }
        self._autoscaler.watch_replicas(key, addresses)
        if not spec.scaling.automatic:
            self._autoscaler.stop_scaling(key)
            return
        fleet = Fleet(
            replicas=status.desired_replicas,
            members=tuple(
                FleetReplica(replica.name, replica.ready, replica.serves_since)
                for replica in observed.replicas
            ),
            start_seconds=status.last_start.total_seconds if status.last_start else None,
            failing=starts_fail(plan.findings),
        )
        policy = scaling_policy(deployment, status)
        proxies = tuple(Key(SHARED_PROXY, key.namespace, name) for name in observed.proxies)
        self._autoscaler.follow(key, ScaledDeployment(policy, fleet, proxies))

    def _measure(self, observed: Observed, status: DeploymentStatus, plan: Plan) -> None:
        """Updates the deployment's gauges, and records the start-up times of each replica once."""
        key = resource_key(observed.deployment)
        lacks_metrics = any(
            f.type == "MetricsAvailable" and f.holds is False for f in plan.findings
        )
        for gauge, value in (
            (metrics.DESIRED_REPLICAS, status.desired_replicas or 0),
            (metrics.READY_REPLICAS, status.ready_replicas),
            (metrics.MAX_REPLICAS, scaling_policy(observed.deployment, status).max_replicas),
            (metrics.STALLED, plan.verdict.state == "Stalled"),
            (metrics.DEGRADED, any(f.type == "Degraded" and f.holds for f in plan.findings)),
            (metrics.HUNG, hung_lately(status.last_hang, self._context.clock())),
            (metrics.METRICS_MISSING, lacks_metrics),
        ):
            gauge.labels(key.namespace, key.name).set(value)

        timed = self._timed_pods.setdefault(key, set())
        by_start = {
            (r.leader["metadata"]["uid"], created_at(r.leader)): r for r in observed.replicas
        }
        timed &= by_start.keys()
        for start_key, replica in by_start.items():
            report = observed.reports.get(replica.name)
            start = (
                measured_start(replica.leader, report)
                if report and start_key not in timed
                else None
            )
            if start and to_seconds(start.time) >= self._started_at:
                timed.add(start_key)
                for phase, seconds in (*start.phases.items(), ("total", start.total_seconds)):
                    metrics.STARTUP.labels(phase).observe(seconds)
