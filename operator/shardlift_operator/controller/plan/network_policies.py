"""Finds which pods of multi-node replicas the namespace's own NetworkPolicies select.

A pod that no policy selects accepts all traffic. Once a policy selects it, it accepts only what
some policy allows, and policies are additive. Our policy has to select a replica's pods to close
Ray's ports, and so has to open the serving ports again. It may do that only for pods that no other
policy selects, since any other pod would be opened to clients that its namespace keeps out.
"""

from collections.abc import Iterable, Iterator, Sequence

from pydantic import ValidationError

from shardlift_operator.api.affinity import LabelSelector
from shardlift_operator.controller.render.group_network import POD_NAME_LABEL, OpenPods
from shardlift_operator.controller.render.objects import (
    MANAGED_BY_LABEL,
    MANAGER,
    Object,
    label,
    name_of,
    of_kind,
)
from shardlift_operator.controller.render.service import POD_INDEX_LABEL


def open_pods(children: Sequence[Object], policies: Iterable[Object]) -> OpenPods:
    """Returns the pods of a deployment's multi-node replicas that no policy but ours selects."""
    selectors = list(_ingress_selectors(policies))
    if not selectors:
        return "all"
    pods = _labels_by_pod(children)
    names = [name for name in sorted(pods) if not any(s.selects(pods[name]) for s in selectors)]
    return "all" if pods and len(names) == len(pods) else tuple(names)


def _ingress_selectors(policies: Iterable[Object]) -> Iterator[LabelSelector]:
    for policy in policies:
        spec = policy.get("spec", {})
        is_ours = label(policy, MANAGED_BY_LABEL) == MANAGER
        if not is_ours and "Ingress" in (spec.get("policyTypes") or ["Ingress"]):
            try:
                yield LabelSelector.model_validate(spec.get("podSelector", {}))
            except ValidationError:
                yield LabelSelector()  # too large to read, so it is taken to select every pod


def _labels_by_pod(children: Sequence[Object]) -> dict[str, dict[str, str]]:
    """Returns each pod's labels by name, including pods that a StatefulSet has yet to create."""
    pods = {}
    for group in of_kind(children, "StatefulSet"):
        shared = group["spec"]["template"]["metadata"]["labels"]
        # The bound is that of parallelism.nodes. A tenant may have edited the StatefulSet.
        for index in range(min(group["spec"]["replicas"], 256)):
            name = f"{name_of(group)}-{index}"
            pods[name] = shared | {POD_INDEX_LABEL: str(index), POD_NAME_LABEL: name}
    for pod in of_kind(children, "Pod"):
        if name_of(pod) in pods:
            pods[name_of(pod)] |= pod["metadata"].get("labels", {})
    return pods
