"""Finds the problems in a gateway's spec or models that keep requests from being answered."""

import difflib
from collections.abc import Collection, Iterator, Mapping

from shardlift.contract.reports import Problem
from shardlift_operator.api.gateway import GatewayKey, GatewaySpec
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment
from shardlift_operator.controller.plan.gateway.names import Offering

MODEL_STARTING = "ModelStarting"
SEPARATOR = " Also, "
"""The text that joins several problems in one condition's message."""
_MOST_SUGGESTIONS = 8
"""How many unknown model names are reported, each with a suggested correction.

Each suggestion compares a name with all others, and a spec can hold thousands of names.
"""


def spec_problems(
    spec: GatewaySpec, offerings: Mapping[str, Offering], deployments: Collection[str]
) -> Iterator[Problem]:
    """Yields the problems that an edit of the gateway, or of a deployment's name, would fix."""
    if not (spec.is_open or spec.keys):
        yield Problem(
            reason="NoKeys",
            message="the gateway needs a key and has none, so every request gets a 401. Add one to "
            "keys. To admit everybody, remove keys and set anonymous: true.",
        )
    yield from _missing_backends(spec, deployments)
    for name, offering in offerings.items():
        if len(offering.claimants) > 1 and not offering.model.alias:
            yield _name_taken(name, *offering.claimants[:2])
    yield from _shadowed_keys(spec)
    yield from _unknown_models(spec, offerings)


def model_problems(offerings: Mapping[str, Offering]) -> list[Problem]:
    """Returns one problem for each deployment that cannot answer for a name, failures first."""
    found: dict[str, Problem] = {}
    for name, offering in offerings.items():
        has_others = len(offering.serving) > 1
        for backend in offering.serving:
            if backend.failing or backend.suspended:
                found.setdefault(backend.name, _not_serving(name, backend, has_others))
    for name, offering in offerings.items():
        for backend in offering.awaited:
            found.setdefault(backend.name, _not_started(name, backend, bool(offering.serving)))
    return sorted(found.values(), key=lambda problem: problem.reason == MODEL_STARTING)


def _not_serving(name: str, backend: BackendDeployment, has_others: bool) -> Problem:
    effect = "get a 503" if backend.suspended else "wait or fail"
    if has_others:
        effect = "depend on its other backends"
    return Problem(
        reason="ModelUnavailable",
        message=f"the ModelDeployment {backend.name} has no ready replica, so requests for {name} "
        f"{effect}. {_cause(backend)}",
    )


def _not_started(name: str, backend: BackendDeployment, has_others: bool) -> Problem:
    effect = "go to its other backends" if has_others else "get a 503"
    is_failing = backend.problem and backend.problem.reason not in SHORTAGES
    state = "cannot start" if is_failing else "has yet to start"
    return Problem(
        reason="ModelUnavailable" if backend.problem else MODEL_STARTING,
        message=f"the ModelDeployment {backend.name} {state} serving {name}, so requests for that "
        f"name {effect}. {_cause(backend)}",
    )


def _cause(backend: BackendDeployment) -> str:
    if backend.problem:
        return f"{backend.problem.reason}: {backend.problem.message.rstrip('.')}."
    return f"Follow it with `shardlift status {backend.name}`."


def _missing_backends(spec: GatewaySpec, deployments: Collection[str]) -> Iterator[Problem]:
    for alias in spec.aliases:
        weighted = [backend.name for backend in alias.backends if backend.weight]
        missing = [name for name in weighted if name not in deployments]
        effect = "its requests get a 503" if missing == weighted else "its share goes to the others"
        for name in missing:
            yield Problem(
                reason="BackendMissing",
                message=f"the alias {alias.name} names {name}, but there is no ModelDeployment of "
                f"that name, so {effect}. Create it, or correct the name.",
            )


def _name_taken(name: str, holder: BackendDeployment, other: BackendDeployment) -> Problem:
    return Problem(
        reason="ModelNameTaken",
        message=f"{holder.name} and {other.name} both serve the name {name}, and {holder.name}, "
        "which had it first, gets its requests. Rename one's model or adapter, or split them with "
        "an alias of that name.",
    )


def _shadowed_keys(spec: GatewaySpec) -> Iterator[Problem]:
    owners: dict[KeyRef, GatewayKey] = {}
    for key in spec.keys or ():
        if (first := owners.setdefault(key.secret_ref, key)) is not key:
            yield Problem(
                reason="KeyShadowed",
                message=f"the keys {first.name} and {key.name} have the same secretRef, so its "
                f"callers get only the models of {first.name}. Merge the two, or give one another "
                "Secret.",
            )


def _unknown_models(spec: GatewaySpec, offered: Collection[str]) -> Iterator[Problem]:
    unknown = [
        (key.name, model)
        for key in spec.keys or ()
        for model in key.models or ()
        if model not in offered
    ]
    for key, model in unknown[:_MOST_SUGGESTIONS]:
        similar = difflib.get_close_matches(model, offered, n=1)
        correction = f"Correct it to {similar[0]}" if similar else "Correct the name"
        yield Problem(
            reason="KeyModelMissing",
            message=f"the key {key} names the model {model}, which the gateway does not offer, so "
            f"requests for it get a 404. {correction}, or add a deployment or an alias for it.",
        )
