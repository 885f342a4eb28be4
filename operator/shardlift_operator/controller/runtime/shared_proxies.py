"""Reconciles the shared activators and routers.

A shared proxy has no custom resource, and so no status: its problems go into the conditions of its
deployments. The deployments' requests for routes are kept in memory. Until a deployment has been
planned, as after a restart of the operator, its routes are left as they are stored.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shardlift.contract.reports import Problem
from shardlift_operator.controller.plan.changes import changes_for, may_delete
from shardlift_operator.controller.plan.deployment.plan_part import soonest
from shardlift_operator.controller.plan.deployment.replicas import pod_address
from shardlift_operator.controller.plan.proxy_membership import ProxyMembership, ProxyView
from shardlift_operator.controller.plan.shared_proxy.observed import ObservedProxy
from shardlift_operator.controller.plan.shared_proxy.planner import ProxyMember, plan_proxy
from shardlift_operator.controller.plan.shared_proxy.views import proxy_views
from shardlift_operator.controller.render.objects import SHARED_PROXY, of_kind
from shardlift_operator.controller.render.shared_proxy import PROXY_ROLES, proxy_owner
from shardlift_operator.controller.runtime import metrics
from shardlift_operator.controller.runtime.autoscaler import Autoscaler
from shardlift_operator.controller.runtime.cache import Key
from shardlift_operator.controller.runtime.context import ControllerContext
from shardlift_operator.controller.runtime.failures import defect_problem
from shardlift_operator.controller.runtime.queue import Priority
from shardlift_operator.controller.runtime.writer import NotLeaderError, Writer

_RETRY_SECONDS = 5
log = logging.getLogger(__name__)


@dataclass
class _ProxyState:
    """What is kept for one shared proxy between reconciliations."""

    writer: Writer
    requesters: set[str] = field(default_factory=set)
    """The deployments that ask for a route."""
    views: dict[str, ProxyView] = field(default_factory=dict)
    """What each deployment that has or asks for a route was last told."""
    failure: Problem | None = None


class SharedProxies:
    """Passes deployments' requests for routes to their proxies, and the proxies' state back."""

    def __init__(
        self, context: ControllerContext, autoscaler: Autoscaler, is_leader: Callable[[], bool]
    ) -> None:
        self._context = context
        self._autoscaler = autoscaler
        self._is_leader = is_leader
        self._memberships: dict[Key, ProxyMembership] = {}
        self._states: defaultdict[str, dict[Key, _ProxyState]] = defaultdict(dict)
        """The known proxies, by namespace."""
        # Otherwise a deployment that is planned first would conclude that its proxy is missing.
        for key in context.cache.owners(SHARED_PROXY):
            self._publish(key, self._state_of(key))

    def views(self, deployment: Key) -> dict[str, ProxyView]:
        """Returns, by name, the proxies that a deployment uses or has asked for."""
        name, states = deployment.name, self._states.get(deployment.namespace, {})
        return {key.name: state.views[name] for key, state in states.items() if name in state.views}

    def update(self, deployment: Key, membership: ProxyMembership | None) -> None:
        """Records what a deployment asks of the proxies. None forgets what it asked."""
        if membership and membership == self._memberships.get(deployment):
            return
        self._memberships.pop(deployment, None)
        for key, state in self._states.get(deployment.namespace, {}).items():
            if deployment.name in state.requesters or deployment.name in state.views:
                state.requesters.discard(deployment.name)
                self._context.queue.add(key, Priority.EDIT)
        if membership:
            self._memberships[deployment] = membership
            for request in membership.requests or ():
                key = Key(SHARED_PROXY, deployment.namespace, request.proxy.name)
                self._state_of(key).requesters.add(deployment.name)
                self._context.queue.add(key, Priority.EDIT)

    def known(self) -> list[Key]:
        """Returns the proxies that exist, or that a deployment asks for."""
        return [key for states in self._states.values() for key in states]

    def forget_all(self) -> None:
        for key in self.known():
            self._forget(key)

    async def handle(self, key: Key) -> float | None:
        """Reconciles one proxy. Returns the seconds until that is needed again, if it is."""
        metrics.RECONCILES.labels(key.kind).inc()
        state = self._state_of(key)
        try:
            with metrics.DURATION.labels(key.kind).time():
                delay = await self._reconcile(key, state)
        except NotLeaderError:
            return _RETRY_SECONDS
        except Exception as error:
            log.exception("cannot finish reconciling %s", "/".join(key))
            state.failure, delay = defect_problem(error), _RETRY_SECONDS
        metrics.ERRORS.labels(key.kind).inc(state.failure is not None)
        if not self._publish(key, state) and not state.requesters:
            self._forget(key)
        return delay

    async def _reconcile(self, key: Key, state: _ProxyState) -> float | None:
        context, writer, now = self._context, state.writer, self._context.clock()
        observed = self._observe(key, state)
        deployments = sorted(observed.users | state.requesters)
        members = {
            each.name: ProxyMember(uid, self._memberships.get(each))
            for each in (Key("ModelDeployment", key.namespace, name) for name in deployments)
            if (uid := context.cache.uid(each))
        }
        plan = plan_proxy(observed, members, context.settings, now)
        changes = changes_for(observed.owner, plan.children, observed.objects)
        await writer.annotate(plan.pod_annotations)
        unwritten = await writer.write(observed.owner, changes.writes)
        unwanted = [each for each in changes.deletions if may_delete(each, unwritten, True)]
        await writer.delete(observed.owner, [*unwanted, *plan.pod_deletions])
        writer.failures.drop_due(now)
        failures = writer.failures.to_report(now)
        lasting = (each for each in failures if each.verb == "write" and each.is_lasting)
        state.failure = next((each.problem for each in lasting), None)
        return soonest([plan.requeue, *(each.retry_at - context.clock() for each in failures)])

    def _observe(self, key: Key, state: _ProxyState) -> ObservedProxy:
        context, autoscaler = self._context, self._autoscaler
        objects = context.cache.children(key)
        # Terminating pods are polled too, since they may still hold requests.
        addresses = map(pod_address, of_kind(objects, "Pod", *PROXY_ROLES))
        autoscaler.listen(key, frozenset(filter(None, addresses)))
        return ObservedProxy(
            proxy_owner(key.namespace, key.name),
            objects,
            autoscaler.demands(key),
            autoscaler.unheard(key),
            context.refusals(key, objects, context.clock()),
            state.failure,
        )

    def _publish(self, key: Key, state: _ProxyState) -> bool:
        """Renews the deployments' views, and queues each deployment whose view has changed.

        Returns whether the proxy still has any objects.
        """
        before, exists = state.views, True
        try:
            observed = self._observe(key, state)
            deployments, exists = observed.users | state.requesters, bool(observed.objects)
            state.views = proxy_views(observed, deployments, self._context.clock())
        except Exception as error:  # one proxy's odd objects must not stop the operator
            log.exception("cannot read %s", "/".join(key))
            problem = defect_problem(error)
            state.views = {name: replace(view, problem=problem) for name, view in before.items()}
        for name in before.keys() | state.views.keys():
            if before.get(name) != state.views.get(name):
                self._context.queue.add(Key("ModelDeployment", key.namespace, name))
        return exists

    def _state_of(self, key: Key) -> _ProxyState:
        states = self._states[key.namespace]
        if key not in states:
            states[key] = _ProxyState(Writer(self._context, self._is_leader))
        return states[key]

    def _forget(self, key: Key) -> None:
        self._autoscaler.forget(key)
        self._context.queue.forget(key)
        del self._states[key.namespace][key]
        if not self._states[key.namespace]:
            del self._states[key.namespace]
