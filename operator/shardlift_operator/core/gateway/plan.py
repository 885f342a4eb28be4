"""From what is observed of a ModelGateway to what should be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from shardlift.contract.reports import Problem
from shardlift_operator.api.gateway import ModelGateway, OfferedModel
from shardlift_operator.api.settings import Settings
from shardlift_operator.core.conditions import degraded
from shardlift_operator.core.deployment.replicas import live_pods, pod_address
from shardlift_operator.core.deployment.troubles import SILENCE_SECONDS, unheard_proxy
from shardlift_operator.core.diagnose import pods_to_clear
from shardlift_operator.core.gateway.backends import Backend
from shardlift_operator.core.gateway.routes import (
    GATEWAY_KEY_FILE,
    Routing,
    discovery_name,
    plan_routes,
)
from shardlift_operator.core.own_pods import rollout_verdict
from shardlift_operator.core.plan import Finding, Plan, Verdict
from shardlift_operator.core.telling import Annotating, notices, nudge
from shardlift_operator.proxy.protocol import Demand, Notice, text_digest
from shardlift_operator.render.access import GATEWAY_KEY
from shardlift_operator.render.budget import disruption_budget
from shardlift_operator.render.gateway import ROUTES_NAME, gateway_deployment, routes_config
from shardlift_operator.render.metadata import restart_token
from shardlift_operator.render.naming import main_name, service_url
from shardlift_operator.render.objects import (
    Object,
    annotation,
    find,
    name_of,
    true_condition,
)
from shardlift_operator.render.service import discovery_service, main_service, replica_pods

_POLL_SECONDS = 2
_HAS_KEY_ANNOTATION = "shardlift.dev/gateway-key"


@dataclass(frozen=True)
class ObservedGateway:
    gateway: ModelGateway
    objects: Sequence[Object] = ()
    backends: Sequence[Backend] = ()
    """Every deployment of the namespace that has answered."""
    demands: Mapping[str, Demand] = field(default_factory=dict)
    """By address, what its pods last said."""
    unheard: Mapping[str, float] = field(default_factory=dict)
    refusals: Mapping[str, str] = field(default_factory=dict)


def plan_gateway(observed: ObservedGateway, settings: Settings, now: float) -> Plan:
    gateway, objects = observed.gateway, observed.objects
    routing = plan_routes(gateway, observed.backends)
    config = routes_config(gateway, routing.routes)
    children = (
        config,
        *(
            discovery_service(gateway, discovery_name(gateway, name), replica_pods(name))
            for name in (route.deployment for route in routing.routes.routes if route.hosts)
        ),
        gateway_deployment(gateway, routing.key_files, settings),
        main_service(gateway, "gateway"),
        disruption_budget(gateway, "gateway"),
    )

    pods = live_pods(objects, "gateway")
    ready = [pod for pod in pods if true_condition(pod, "Ready")]
    heard = [(pod, said) for pod in ready if (said := observed.demands.get(pod_address(pod) or ""))]
    version = text_digest(config["data"][ROUTES_NAME])
    behind = [pod for pod, said in heard if said.routes != version]
    stored = find(objects, "ConfigMap", name_of(config))
    is_stored = stored is not None and stored.get("data") == config["data"]
    current = [said for _, said in heard if said.routes == version]
    # A pod that is about to be replaced lacks the files of new keys.
    missing = set.intersection(*({*said.missing_keys} for said in current)) if current else set()
    has_key = bool(current) and GATEWAY_KEY_FILE not in missing

    verdict, problem = rollout_verdict(
        objects, "gateway", gateway.spec.replicas, observed.refusals, now
    )
    settled = verdict.state == "Ready" and not behind
    unheard = unheard_proxy(pods, observed.unheard, "GatewayUnreachable")
    silent = [unheard.problem] if unheard and now - unheard.since >= SILENCE_SECONDS else []
    if verdict.state == "Ready" and not _was_ready(gateway) and (behind or not (heard or silent)):
        verdict = Verdict("Reconciling", "Updating", "Updating", "its pods are taking the routes")
    lacking = _missing_secrets(routing, missing if settled else set())
    problem = next(filter(None, (problem, *silent, *lacking, *routing.problems)), None)

    url = service_url(main_name(gateway.metadata.name), gateway.metadata.namespace)
    status = {
        "url": f"{url}/v1",
        "models": [
            OfferedModel(name=name, backends=[share.deployment for share in model.shares])
            for name, model in routing.routes.models.items()
        ],
        "ready_replicas": len(ready),
        "restart": restart_token(gateway),
    }
    wants_key = bool(gateway.spec.keys)
    return Plan(
        status=gateway.status.model_copy(update=status),
        verdict=verdict,
        children=children,
        findings=(
            Finding("Available", bool(ready), "Answering" if ready else "NoReplica"),
            degraded(problem),
        ),
        pod_annotations=(
            *_notices(pods, routing, now),
            *(each for pod in behind if is_stored for each in nudge(pod, version, now)),
            *(_key_nudges(routing) if wants_key and has_key else ()),
        ),
        pod_deletions=tuple(pods_to_clear(gateway, objects)),
        random_secrets=(GATEWAY_KEY,) if wants_key and not has_key else (),
        requeue=None if settled and not unheard and len(ready) == len(pods) else _POLL_SECONDS,
    )


def _was_ready(gateway: ModelGateway) -> bool:
    """A model that comes or goes does not make a gateway unready."""
    status = gateway.status
    return status.is_true("Ready") and status.observed_generation == gateway.metadata.generation


def _notices(pods: list[Object], routing: Routing, now: float) -> list[Annotating]:
    backends = routing.backends
    notice = Notice(
        at=now,
        starting={each.name: tuple(each.starting) for each in backends if each.starting},
        suspended=tuple(each.name for each in backends if each.suspended),
        failing=tuple(each.name for each in backends if each.failing),
    )
    newest = max((at for each in backends for at in each.starting.values()), default=0)
    return notices(pods, notice, newest)


def _key_nudges(routing: Routing) -> Iterator[Annotating]:
    """A pod that is older than the gateways' key would otherwise see it a minute late."""
    for backend in routing.backends:
        for pod in backend.keyed_pods:
            if not annotation(pod, _HAS_KEY_ANNOTATION):
                yield pod, {_HAS_KEY_ANNOTATION: "made"}


def _missing_secrets(routing: Routing, files: set[str]) -> Iterator[Problem]:
    names = {key.file: key.name for key in routing.routes.keys}
    for file in sorted(files & routing.key_files.keys() - {GATEWAY_KEY_FILE}):
        secret = routing.key_files[file]
        whose = f"the key {names[file]}" if file in names else "a model's own key"
        yield Problem(
            reason="SecretMissing",
            message=f"the Secret {secret.name} has nothing under {secret.key}, so {whose} opens "
            "nothing. Create the Secret with that entry, or correct the reference to it.",
        )
