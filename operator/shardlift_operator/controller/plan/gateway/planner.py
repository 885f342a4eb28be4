"""The planner of a ModelGateway: computes its children and status from the observed state."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.reports import Problem
from shardlift_operator.api.gateway import ModelGateway, OfferedModel
from shardlift_operator.api.settings import Settings
from shardlift_operator.contract.proxy import Demand, ProxyNotification
from shardlift_operator.controller.plan.base import Finding, Plan, Verdict
from shardlift_operator.controller.plan.conditions import degraded
from shardlift_operator.controller.plan.deployment.replica_problems import (
    SILENCE_SECONDS,
    unheard_proxy,
)
from shardlift_operator.controller.plan.deployment.replicas import live_pods
from shardlift_operator.controller.plan.diagnose import pods_to_clear
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.configs import plan_configs
from shardlift_operator.controller.plan.gateway.names import Offering
from shardlift_operator.controller.plan.gateway.pods import (
    GatewayPod,
    gateway_pods,
    keys_finding,
    pod_problems,
)
from shardlift_operator.controller.plan.gateway.problems import (
    MODEL_STARTING,
    SEPARATOR,
    model_problems,
)
from shardlift_operator.controller.plan.gateway.routes import (
    GatewayRouting,
    discovery_name,
    plan_routes,
)
from shardlift_operator.controller.plan.pod_notifications import (
    AnnotationPatch,
    notification_annotations,
    refresh_annotations,
)
from shardlift_operator.controller.plan.unready import silence_of
from shardlift_operator.controller.plan.workload_readiness import rollout_verdict
from shardlift_operator.controller.render.access import GATEWAY_KEY
from shardlift_operator.controller.render.budget import disruption_budget
from shardlift_operator.controller.render.gateway import gateway_deployment
from shardlift_operator.controller.render.metadata import restart_token
from shardlift_operator.controller.render.naming import main_name, service_url
from shardlift_operator.controller.render.objects import (
    Object,
    annotation,
    is_terminating,
    true_condition,
)
from shardlift_operator.controller.render.service import (
    discovery_service,
    main_service,
    own_pods,
    replica_pods,
)

_POLL_SECONDS = 2
_HAS_KEY_ANNOTATION = "shardlift.dev/gateway-key"


@dataclass(frozen=True)
class ObservedGateway:
    """Everything that the planner of a ModelGateway may look at."""

    gateway: ModelGateway
    objects: Sequence[Object] = ()
    backends: Sequence[BackendDeployment] = ()
    """Every deployment of the namespace."""
    demands: Mapping[str, Demand] = field(default_factory=dict)
    """The latest report of each of the gateway's pods, by address."""
    unheard: Mapping[str, float] = field(default_factory=dict)
    """By address, since when a pod has failed to answer the operator."""
    refusals: Mapping[str, str] = field(default_factory=dict)


def plan_gateway(observed: ObservedGateway, settings: Settings, now: float) -> Plan:
    gateway, objects = observed.gateway, observed.objects
    routing = plan_routes(gateway, observed.backends)
    verdict, rollout_problem = rollout_verdict(
        objects, "gateway", gateway.spec.replicas, observed.refusals, now
    )
    configs = plan_configs(routing, objects, is_rolled_out=verdict.state == "Ready")
    children = (
        *(config.child for config in configs.values()),
        *(
            discovery_service(gateway, discovery_name(gateway, each), replica_pods(each.name))
            for each, route in zip(routing.backends, routing.routes.routes, strict=True)
            if route.hosts and not each.has_discovery_service
        ),
        gateway_deployment(gateway, routing.key_files, settings),
        main_service(gateway, own_pods(gateway, "gateway")),
        disruption_budget(gateway, "gateway"),
    )

    pods = live_pods(objects, "gateway")
    ready = [pod for pod in pods if true_condition(pod, "Ready")]
    serving = gateway_pods(objects, configs, observed.demands, now)
    lagging = any(each.is_behind or not each.config.is_current for each in serving)
    unheard = unheard_proxy(pods, observed.unheard, "GatewayUnreachable")
    silent = [unheard.problem] if unheard and now - unheard.since >= SILENCE_SECONDS else []
    is_reported = bool(silent) or all(each.demand for each in serving)
    if verdict.state == "Ready" and not _was_ready(gateway) and (lagging or not is_reported):
        verdict = Verdict("Reconciling", "Updating", "Updating", _awaited(serving))
    settled = verdict.state == "Ready" and not lagging
    unavailable = model_problems(routing.offerings)
    problems = [
        *filter(None, [rollout_problem]),
        *(silence.problem for pod in pods if (silence := silence_of(pod))),
        *silent,
        *pod_problems(routing, serving, now),
        *routing.problems,
        *(problem for problem in unavailable if problem.reason != MODEL_STARTING),
    ]

    url = service_url(main_name(gateway.metadata.name), gateway.metadata.namespace)
    status = {
        "url": f"{url}/v1",
        "models": [_offered(name, offering) for name, offering in routing.offerings.items()],
        "ready_replicas": len(ready),
        "restart": restart_token(gateway),
    }
    wants_key, has_key = bool(gateway.spec.keys), any(each.has_gateway_key for each in serving)
    behind = [each for each in serving if each.is_behind and each.config.is_stored]
    return Plan(
        status=gateway.status.model_copy(update=status),
        verdict=verdict,
        children=children,
        findings=(
            Finding("Available", bool(ready), "Answering" if ready else "NoReplica"),
            degraded(_summary(problems)),
            _models_finding(routing, unavailable),
            keys_finding(gateway.spec, serving),
        ),
        pod_annotations=(
            *_notifications(pods, routing, now),
            *(
                change
                for each in behind
                for change in refresh_annotations(each.pod, each.config.version, now)
            ),
            *(_key_refreshes(routing) if wants_key and has_key else ()),
        ),
        pod_deletions=tuple(pods_to_clear(gateway, objects)),
        random_secrets=(GATEWAY_KEY,) if wants_key and not has_key else (),
        requeue=None if settled and not unheard and len(ready) == len(pods) else _POLL_SECONDS,
    )


def _awaited(pods: Sequence[GatewayPod]) -> str:
    """Returns a message that says what the gateway still waits for once its new pods are ready."""
    if any(is_terminating(each.pod) for each in pods):
        return "stopping pods keep the earlier routes and keys for service.deregistrationSeconds"
    return "its pods have yet to load the new routes"


def _offered(name: str, offering: Offering) -> OfferedModel:
    model, hidden = offering.model, offering.claimants
    backends = [share.deployment for share in model.shares]
    return OfferedModel(
        name=name,
        backends=backends or [backend.name for backend in offering.awaited],
        unavailable=model.unavailable,
        hides=hidden[0].name if hidden and model.alias else None,
    )


def _summary(problems: Sequence[Problem]) -> Problem | None:
    """Joins all problems' messages under the first one's reason, so that none hides another."""
    if not problems:
        return None
    return Problem(
        reason=problems[0].reason, message=SEPARATOR.join(each.message for each in problems)
    )


def _models_finding(routing: GatewayRouting, unavailable: Sequence[Problem]) -> Finding:
    """Returns the ModelsReady condition: whether all deployments behind the gateway can answer."""
    if problem := _summary(unavailable):
        return Finding("ModelsReady", False, problem.reason, problem.message)
    if routing.backends:
        return Finding("ModelsReady", True, "Answering")
    message = (
        "no ModelDeployment of this namespace matches the selector or is an alias's backend, so "
        "no request can be answered. Create one, or correct the selector."
    )
    return Finding("ModelsReady", False, "NoModels", message)


def _was_ready(gateway: ModelGateway) -> bool:
    """Whether the gateway was Ready at its current spec. It stays so while models come and go."""
    status = gateway.status
    return status.is_true("Ready") and status.observed_generation == gateway.metadata.generation


def _notifications(
    pods: list[Object], routing: GatewayRouting, now: float
) -> list[AnnotationPatch]:
    backends = routing.backends
    notification = ProxyNotification(
        at=now,
        starting={each.name: tuple(each.starting) for each in backends if each.starting},
        suspended=tuple(each.name for each in backends if each.suspended),
        failing=tuple(each.name for each in backends if each.failing),
    )
    newest = max((at for each in backends for at in each.starting.values()), default=0)
    return notification_annotations(pods, notification, newest)


def _key_refreshes(routing: GatewayRouting) -> Iterator[AnnotationPatch]:
    """Yields annotations that make the kubelet refresh the files of replicas that check API keys.

    A pod that is older than the Secret with the gateways' key would otherwise get it a minute late.
    """
    for backend in routing.backends:
        for pod in backend.keyed_pods:
            if not annotation(pod, _HAS_KEY_ANNOTATION):
                yield pod, {_HAS_KEY_ANNOTATION: "made"}
