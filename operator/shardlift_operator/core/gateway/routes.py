"""Which names a gateway offers, and how it reaches what is behind them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from shardlift.contract.reports import Problem
from shardlift_operator.api.affinity import LabelSelector
from shardlift_operator.api.gateway import ModelGateway
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.core.gateway.backends import Backend
from shardlift_operator.proxy.protocol import ClientKey, Model, Route, Routes, Share
from shardlift_operator.render.access import GATEWAY_KEY
from shardlift_operator.render.naming import (
    child_name,
    digest,
    main_name,
    pool_service,
    service_host,
    service_url,
)

GATEWAY_KEY_FILE = "gateway"


@dataclass(frozen=True)
class Routing:
    routes: Routes
    backends: tuple[Backend, ...]
    """Those that the routes lead to."""
    key_files: dict[str, KeyRef]
    problems: tuple[Problem, ...]


def plan_routes(gateway: ModelGateway, backends: Sequence[Backend]) -> Routing:
    spec, known = gateway.spec, {backend.name: backend for backend in backends}
    models = {
        alias.name: Model(
            shares=tuple(
                Share(deployment=each.name, weight=each.weight) for each in alias.backends
            ),
            alias=True,
        )
        for alias in spec.aliases
    }
    problems = list(_missing_backends(gateway, known))
    # The oldest keeps a name, so that no new deployment can take over another's requests.
    for backend in sorted(backends, key=lambda each: (each.created_at, each.name)):
        for name in backend.names if _selects(spec.selector, backend.labels) else ():
            model = models.setdefault(name, Model(shares=(Share(deployment=backend.name),)))
            if not model.alias and (first := model.shares[0].deployment) != backend.name:
                problems.append(_name_taken(name, first, backend.name))

    wanted = {share.deployment for model in models.values() for share in model.shares}
    used = tuple(known[name] for name in sorted(wanted & known.keys()))
    keys = tuple(
        ClientKey(
            name=key.name, file=f"key-{key.name}", models=tuple(key.models) if key.models else None
        )
        for key in spec.keys
    )
    files = {key.file: given.secret_ref for key, given in zip(keys, spec.keys, strict=True)}
    if keys:
        files[GATEWAY_KEY_FILE] = GATEWAY_KEY
        files |= {_own_key_file(each.own_key): each.own_key for each in used if each.own_key}
    routes = tuple(_route(gateway, backend) for backend in used)
    return Routing(
        Routes(routes=routes, models=dict(sorted(models.items())), keys=keys),
        used,
        files,
        tuple(problems),
    )


def discovery_name(gateway: ModelGateway, deployment: str) -> str:
    return child_name(gateway, "pods", deployment)


def _own_key_file(key: KeyRef) -> str:
    return f"model-{digest(key.name, key.key)}"


def _route(gateway: ModelGateway, backend: Backend) -> Route:
    namespace = gateway.metadata.namespace
    route = Route(
        deployment=backend.name,
        names=backend.names,
        wake_timeout_seconds=backend.wake_timeout_seconds,
    )
    if backend.keyed and not gateway.spec.keys:
        # An open gateway must not open the model. Only its own Service can check its key.
        return route.model_copy(update={"service": service_url(main_name(backend.name), namespace)})
    key_file = _own_key_file(backend.own_key) if backend.own_key else GATEWAY_KEY_FILE
    direct = {
        "hosts": (service_host(discovery_name(gateway, backend.name), namespace),),
        "pool_hosts": tuple(service_host(pool_service(name), namespace) for name in backend.pools),
        "prefix_aware": backend.prefix_aware,
        "key_file": key_file if backend.keyed else None,
    }
    return route.model_copy(update=direct)


def _selects(selector: LabelSelector | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return True
    return (selector.match_labels or {}).items() <= labels.items() and all(
        (each.key in labels and (not each.values or labels[each.key] in each.values))
        == (each.operator in ("In", "Exists"))
        for each in selector.match_expressions or ()
    )


def _missing_backends(gateway: ModelGateway, known: Mapping[str, Backend]) -> Iterator[Problem]:
    for alias in gateway.spec.aliases:
        for backend in alias.backends:
            if backend.weight and backend.name not in known:
                yield Problem(
                    reason="BackendMissing",
                    message=f"the alias {alias.name} names {backend.name}, but no ModelDeployment "
                    "of that name has answered yet, so its share goes to the others. Create it or "
                    "see its status, or correct the name.",
                )


def _name_taken(name: str, first: str, second: str) -> Problem:
    return Problem(
        reason="ModelNameTaken",
        message=f"{first} and {second} both serve the name {name}, and {first}, the older, gets "
        "its requests. Change one's model.servedName, or split them with an alias of that name.",
    )
