"""Decides which model names a gateway offers, and which deployments serve each name."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shardlift_operator.api.gateway import Alias, ModelGateway
from shardlift_operator.contract.proxy import GatewayModel, Share
from shardlift_operator.controller.plan.deployment.plan_part import SHORTAGES
from shardlift_operator.controller.plan.gateway.backends import BackendDeployment

_REASON_LENGTH = 64


@dataclass(frozen=True)
class Offering:
    """One model name that clients may ask for, and the deployments behind it."""

    model: GatewayModel
    serving: tuple[BackendDeployment, ...] = ()
    """The deployments that get the requests for this name."""
    awaited: tuple[BackendDeployment, ...] = ()
    """The deployments that will get those requests once they have started."""
    claimants: tuple[BackendDeployment, ...] = ()
    """The selected deployments that serve this name, even if an alias hides them.

    The first is the name's holder, which gets its requests unless there is such an alias.
    """


def plan_names(gateway: ModelGateway, backends: Sequence[BackendDeployment]) -> dict[str, Offering]:
    """Returns the names that the gateway offers.

    If a name has several uses, an alias comes first, then a deployment that serves it, then a
    deployment that has not started.
    """
    claimants, awaited = (
        defaultdict[str, list[BackendDeployment]](list),
        dict[str, BackendDeployment](),
    )
    holders, selector = _holders(gateway), gateway.spec.selector
    for backend in sorted(backends, key=lambda each: (each.created_at, each.name)):
        if selector is None or selector.selects(backend.labels):
            for name in dict.fromkeys(backend.names):
                # The holder stays first, so that no other deployment can take over its requests.
                place = 0 if holders.get(name) == backend.name else len(claimants[name])
                claimants[name].insert(place, backend)
            for name in backend.awaited_names:
                awaited.setdefault(name, backend)

    offerings = {
        name: Offering(
            GatewayModel(shares=(), unavailable=_why_unavailable([first])), awaited=(first,)
        )
        for name, first in awaited.items()
    }
    for name, (holder, *others) in claimants.items():
        model = GatewayModel(shares=(Share(deployment=holder.name),))
        offerings[name] = Offering(model, serving=(holder,), claimants=(holder, *others))
    known = {backend.name: backend for backend in backends}
    for alias in gateway.spec.aliases:
        offerings[alias.name] = _alias_offering(alias, known, claimants.get(alias.name, ()))
    return dict(sorted(offerings.items()))


def _holders(gateway: ModelGateway) -> dict[str, str]:
    """Returns the deployment that holds each name, from the status, which survives a restart."""
    return {
        model.name: model.hides or model.backends[0]
        for model in gateway.status.models
        if model.hides or len(model.backends) == 1
    }


def _alias_offering(
    alias: Alias, known: Mapping[str, BackendDeployment], hidden: Sequence[BackendDeployment]
) -> Offering:
    weighted = [known[each.name] for each in alias.backends if each.weight and each.name in known]
    serving = tuple(backend for backend in weighted if backend.names)
    awaited = tuple(backend for backend in weighted if not backend.names)
    model = GatewayModel(
        shares=tuple(Share(deployment=each.name, weight=each.weight) for each in alias.backends),
        alias=True,
        unavailable=None if serving else _why_unavailable(awaited),
    )
    return Offering(model, serving, awaited, tuple(hidden))


def _why_unavailable(awaited: Sequence[BackendDeployment]) -> str:
    """Returns the text of a 503, which gives a deployment's reason and never its message.

    A message may name buckets and Secrets, and changes too often for a ConfigMap.
    """
    if not awaited:
        return "The model has no backend (BackendMissing). The ModelGateway's status says more."
    problems = [backend.problem for backend in awaited if backend.problem]
    if len(problems) < len(awaited):
        return "The model is starting for the first time. Try again later."
    reason = problems[0].reason[:_REASON_LENGTH]
    state = "is waiting for capacity" if reason in SHORTAGES else "cannot start"
    return f"The model {state} ({reason}). The ModelGateway's status says more."
