"""Pods' default scheduling preferences, and their annotations for node autoscalers.

Every default here is soft: none keeps a pod from a node on which it could run.
"""

from collections.abc import Mapping

from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.controller.render.objects import GROUP_LABEL, Object

_NODE, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
_GPU_NODE_LABELS = (
    "nvidia.com/gpu.present",
    "karpenter.k8s.aws/instance-gpu-count",
    "cloud.google.com/gke-accelerator",
    "kubernetes.azure.com/accelerator",
)

DO_NOT_EVICT = {_SAFE_TO_EVICT: "false", _DO_NOT_DISRUPT: "true"}
"""Annotations that stop node autoscalers from evicting a Job's pod, which would lose its work."""


def _over_nodes(pods: Mapping[str, str]) -> Object:
    constraint = {
        "maxSkew": 1,
        "topologyKey": _NODE,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": dict(pods)},
    }
    return {"topologySpreadConstraints": [constraint]}


def _by_zone(weight: int, pods: Object) -> Object:
    term = {"topologyKey": _ZONE, "labelSelector": pods}
    return {_PREFERRED: [{"weight": weight, "podAffinityTerm": term}]}


def replica_placement(options: PodOptions, pods: Mapping[str, str], group: str | None) -> Object:
    """Returns pod fields that spread the pods with the labels `pods` over nodes and zones.

    The pods of one `group` prefer to stay in one zone. Zones use an affinity and not a second
    spread constraint, since the scheduler would then score no node that lacks a zone, and a cluster
    without zones would not spread at all.
    """
    if options.topology_spread_constraints is not None:
        return {}
    own = options.affinity
    if own and (own.pod_affinity or own.pod_anti_affinity):
        return _over_nodes(pods)
    others: Object = {"matchLabels": dict(pods)}
    affinity = own.without_defaults() if own else {}
    if group:
        others["matchExpressions"] = [{"key": GROUP_LABEL, "operator": "NotIn", "values": [group]}]
        affinity["podAffinity"] = _by_zone(100, {"matchLabels": {GROUP_LABEL: group}})
    return _over_nodes(pods) | {"affinity": affinity | {"podAntiAffinity": _by_zone(10, others)}}


def proxy_placement(pods: Mapping[str, str]) -> Object:
    """Returns pod fields that spread proxies out, and prefer nodes without GPUs.

    A proxy has the replicas' tolerations, but on a GPU node it would keep that node from being
    removed.
    """
    no_gpu = [{"key": key, "operator": "DoesNotExist"} for key in _GPU_NODE_LABELS]
    affinity = {
        "nodeAffinity": {_PREFERRED: [{"weight": 100, "preference": {"matchExpressions": no_gpu}}]},
        "podAntiAffinity": _by_zone(10, {"matchLabels": dict(pods)}),
    }
    return _over_nodes(pods) | {"affinity": affinity}


def evictable(options: PodOptions) -> PodOptions:
    """Returns `options` with annotations that let node autoscalers evict a proxy's pod.

    They override what the user set for the replicas. Without them, the pod's /tmp volume alone
    would keep its node from being removed.
    """
    kept = {key: text for key, text in options.annotations.items() if key != _DO_NOT_DISRUPT}
    return options.model_copy(update={"annotations": kept | {_SAFE_TO_EVICT: "true"}})
