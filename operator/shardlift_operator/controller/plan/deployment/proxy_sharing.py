"""Decides whether a deployment may share its activator or router with other deployments.

Shared pods lack the deployment's label, and take its requests on another port than replicas do. A
deployment gets pods of its own, with its label and the usual port, wherever that would matter:

- A NetworkPolicy that names the label or the port would block the shared pods, or fail to protect
  them.
- A cloud's load balancer may replace its set of targets when a Service's target port changes.
"""

from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from shardlift.contract.layout import HTTP_PORT
from shardlift_operator.api.affinity import LabelSelector
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.controller.render.naming import main_name
from shardlift_operator.controller.render.objects import (
    DEPLOYMENT_LABEL,
    MANAGED_BY_LABEL,
    MANAGER,
    ROLE_LABEL,
    Object,
    label,
)
from shardlift_operator.controller.render.proxy import PORT_NAME
from shardlift_operator.controller.render.shared_proxy import PORTS


def may_share_proxy(deployment: ModelDeployment, role: str, policies: Sequence[Object]) -> bool:
    """Whether shared pods of this role would serve the deployment just as its own would."""
    if deployment.spec.service.type == "LoadBalancer":
        return False
    labels = deployment.spec.pod.labels | {ROLE_LABEL: role, MANAGED_BY_LABEL: MANAGER}
    name = main_name(deployment.metadata.name)
    specs = (each.get("spec", {}) for each in policies if label(each, MANAGED_BY_LABEL) != MANAGER)
    return not any(_names_label(spec, name) or _omits_ports(spec, labels) for spec in specs)


def _names_label(policy: Object, deployment: str) -> bool:
    """Whether any selector of the policy tells pods with the deployment's label from others."""
    rules = [*policy.get("ingress", ()), *policy.get("egress", ())]
    peers = [peer for rule in rules for peer in (*rule.get("from", ()), *rule.get("to", ()))]
    for selector in (each.get("podSelector", {}) for each in (policy, *peers)):
        if selector.get("matchLabels", {}).get(DEPLOYMENT_LABEL) == deployment:
            return True
        for term in selector.get("matchExpressions", ()):
            if term["key"] == DEPLOYMENT_LABEL and deployment in (
                term.get("values") or [deployment]
            ):
                return True
    return False


def _omits_ports(policy: Object, labels: Mapping[str, str]) -> bool:
    """Whether a rule lets clients reach such pods on the usual port, but not on all of `PORTS`."""
    ingress = policy.get("ingress", ()) if _may_select(policy, labels) else ()
    for ports in (rule.get("ports", ()) for rule in (*ingress, *policy.get("egress", ()))):
        has_usual = any(p.get("port") == PORT_NAME or _covers(p, HTTP_PORT) for p in ports)
        if has_usual and not any(_covers(p, PORTS[0]) and _covers(p, PORTS[-1]) for p in ports):
            return True
    return False


def _may_select(policy: Object, labels: Mapping[str, str]) -> bool:
    try:
        return LabelSelector.model_validate(policy.get("podSelector", {})).selects(labels)
    except ValidationError:
        return True  # too large to read


def _covers(entry: Object, port: int) -> bool:
    """Whether an entry of a rule's `ports` includes this TCP port."""
    first = entry.get("port")
    if entry.get("protocol", "TCP") != "TCP" or isinstance(first, str):
        return False
    return first is None or bool(first <= port <= (entry.get("endPort") or first))
