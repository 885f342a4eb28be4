"""Tracks which routes and keys each gateway pod has loaded, and reports why a pod lacks some."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from shardlift.contract.reports import Problem
from shardlift_operator.api.gateway import GatewaySpec
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.contract.proxy import Demand
from shardlift_operator.controller.plan.base import Finding
from shardlift_operator.controller.plan.deployment.replicas import pod_address
from shardlift_operator.controller.plan.gateway.configs import RoutesConfig
from shardlift_operator.controller.plan.gateway.keys import unmounted_keys
from shardlift_operator.controller.plan.gateway.routes import GatewayRouting
from shardlift_operator.controller.plan.pod_notifications import SYNC_SECONDS, behind_since
from shardlift_operator.controller.render.access import GATEWAY_KEY
from shardlift_operator.controller.render.gateway import mounted_config, unroute_seconds
from shardlift_operator.controller.render.objects import (
    Object,
    is_terminating,
    name_of,
    of_kind,
    to_seconds,
    true_condition,
)


@dataclass(frozen=True)
class GatewayPod:
    """A pod that takes requests, with the ConfigMap that it reads."""

    pod: Object
    config: RoutesConfig
    demand: Demand | None
    """The pod's latest report, or None if it does not answer the operator."""

    @property
    def follows_routes(self) -> bool:
        return self.demand is not None and self.demand.routes == self.config.version

    @property
    def is_behind(self) -> bool:
        return self.demand is not None and not self.follows_routes

    @property
    def missing_secrets(self) -> set[KeyRef]:
        """The Secret entries that the pod mounts, and reports as absent or blank."""
        missing = self.demand.missing_keys if self.demand and self.follows_routes else ()
        return {reference for file, reference in self.config.key_files.items() if file in missing}

    @property
    def has_gateway_key(self) -> bool:
        mounts = GATEWAY_KEY in self.config.key_files.values()
        return self.follows_routes and mounts and GATEWAY_KEY not in self.missing_secrets


def gateway_pods(
    objects: Sequence[Object],
    configs: Mapping[str, RoutesConfig],
    demands: Mapping[str, Demand],
    now: float,
) -> list[GatewayPod]:
    return [
        GatewayPod(pod, config, demands.get(pod_address(pod) or ""))
        for pod in of_kind(objects, "Pod", "gateway")
        if _takes_requests(pod, now) and (config := configs.get(mounted_config(pod["spec"]) or ""))
    ]


def _takes_requests(pod: Object, now: float) -> bool:
    """Whether the pod takes requests.

    A terminating pod still does, with the keys that it had, while load balancers deregister it.
    """
    if not is_terminating(pod):
        return bool(true_condition(pod, "Ready"))
    metadata = pod["metadata"]
    deleted_at = to_seconds(metadata["deletionTimestamp"]) - metadata.get(
        "deletionGracePeriodSeconds", 0
    )
    return bool(now <= deleted_at + unroute_seconds(pod["spec"]) + 1)  # timestamps are rounded down


def keys_finding(spec: GatewaySpec, pods: Sequence[GatewayPod]) -> Finding:
    """Returns the KeysApplied condition: whether every pod can check all of the spec's keys."""
    lacking = (key.name for each in pods for key in unmounted_keys(spec, each.config.key_files))
    if not (names := ", ".join(dict.fromkeys(lacking))):
        return Finding("KeysApplied", True, "Applied")
    message = (
        f"pods from before the last edits cannot check these keys: {names}. Until they are "
        "replaced, they may refuse those, and admit callers that they admitted before. If this "
        "lasts, see the Ready condition. To shut everybody out at once, write keys: []."
    )
    return Finding("KeysApplied", False, "PodsOutdated", message)


def pod_problems(
    routing: GatewayRouting, pods: Sequence[GatewayPod], now: float
) -> Iterator[Problem]:
    """Yields a problem for each pod whose routes stay outdated, and for each missing Secret."""
    for each in pods:
        waited = now - behind_since(each.pod, each.config.version, now)
        if each.is_behind and waited >= SYNC_SECONDS and not is_terminating(each.pod):
            yield Problem(
                reason="RoutesOutdated",
                message=f"the kubelet has not given pod {name_of(each.pod)} the new ConfigMap "
                f"{name_of(each.config.child)}, so the pod serves earlier models and keys. Delete "
                "the pod, and check its node.",
            )
    missing = {reference for each in pods for reference in each.missing_secrets}
    for key in routing.gateway.spec.keys or ():
        if key.secret_ref in missing:
            yield _secret_missing(key.secret_ref, f"requests with the key {key.name} get a 401")
    if GATEWAY_KEY in missing:
        yield Problem(
            reason="GatewayKeyMissing",
            message=f"the gateway's pods do not have the Secret {GATEWAY_KEY.name}, so requests "
            "for models with a key of their own wait. The operator creates it, and pods have it "
            "within about 90 s. If it exists and is blank, delete it.",
        )


def _secret_missing(secret: KeyRef, effect: str) -> Problem:
    return Problem(
        reason="SecretMissing",
        message=f"the Secret {secret.name} is missing or has no value for {secret.key}, so "
        f"{effect}. Create the Secret with that entry, or correct the reference to it.",
    )
