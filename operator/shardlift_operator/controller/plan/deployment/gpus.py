"""Finds the nodes that a replica may run on, and how much memory their GPUs have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.controller.plan.deployment.observed import Node

_HOSTNAME = "kubernetes.io/hostname"
# Labels that node pools with different kinds of GPU share. One Karpenter node pool can itself hold
# several kinds.
_BROAD_LABELS = (
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/",
    "topology.",
    "karpenter.",
    "eks.amazonaws.com/capacityType",
    "node-role.kubernetes.io/",
)


@dataclass(frozen=True)
class _Requirement:
    key: str
    operator: str
    values: Sequence[str]

    def holds(self, node: Node) -> bool:
        value = node.labels.get(self.key)
        if self.operator in ("In", "NotIn"):
            return (value in self.values) == (self.operator == "In")
        if self.operator in ("Exists", "DoesNotExist"):
            return (value is not None) == (self.operator == "Exists")
        try:
            [bound] = map(int, self.values)
            return int(value or "") > bound if self.operator == "Gt" else int(value or "") < bound
        except ValueError:
            return False

    @property
    def names_pools(self) -> bool:
        """Whether each of the requirement's values stands for a node pool with one kind of node."""
        specific = not self.key.startswith(_BROAD_LABELS) and not {"true", ""} & {*self.values}
        return self.operator == "In" and specific


@dataclass(frozen=True)
class GpuMemory:
    size: int | None
    """The bytes of the largest GPU that a replica could get on the current nodes, if known."""
    certain: bool = True
    """False when a node pool that currently has no node could add a larger GPU."""


def _alternatives(spec: DeploymentSpec) -> list[list[_Requirement]]:
    """Returns the spec's node constraints as lists. A node must meet all of any one list."""
    selector = [_Requirement(key, "In", [value]) for key, value in spec.pod.node_selector.items()]
    terms = spec.pod.affinity.required_node_terms if spec.pod.affinity else None
    if terms is None:
        return [selector]
    alternatives = [
        [_Requirement(e.key, e.operator, e.values or ()) for e in term.match_expressions or ()]
        # The only field is the node's name, which its hostname label nearly always repeats.
        + [_Requirement(_HOSTNAME, f.operator, f.values or ()) for f in term.match_fields or ()]
        for term in terms
    ]
    return [selector + term for term in alternatives if term]  # an empty term matches no node


def _meeting(requirements: Sequence[_Requirement], nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if all(each.holds(node) for each in requirements)]


def gpu_nodes(spec: DeploymentSpec, nodes: Iterable[Node]) -> list[Node]:
    alternatives = _alternatives(spec)
    with_gpus = (node for node in nodes if node.devices.get(spec.gpu.resource))
    return [node for node in with_gpus if any(_meeting(each, [node]) for each in alternatives)]


def gpu_memory(spec: DeploymentSpec, nodes: Iterable[Node]) -> GpuMemory:
    if spec.gpu.memory:
        return GpuMemory(to_bytes(spec.gpu.memory))
    if spec.gpu.claim_template_name:
        return GpuMemory(None)  # the ResourceClaim chooses the device, and no label says which
    needed = spec.parallelism.gpus // spec.parallelism.nodes
    usable = [node for node in gpu_nodes(spec, nodes) if node.devices[spec.gpu.resource] >= needed]
    # GPU Feature Discovery's label, in MiB.
    name = f"{spec.gpu.resource.removesuffix('.shared')}.memory"
    sizes = [node.labels.get(name, "") for node in usable]
    if not (sizes and all(map(str.isdecimal, sizes))):
        return GpuMemory(None)
    certain = all(_every_pool_has_a_node(each, usable) for each in _alternatives(spec))
    return GpuMemory(max(map(int, sizes)) << 20, certain)


def _every_pool_has_a_node(requirements: Sequence[_Requirement], nodes: Sequence[Node]) -> bool:
    present = _meeting(requirements, nodes)
    naming = [each for each in requirements if each.names_pools]
    return bool(naming) and all(
        {*each.values} <= {node.labels[each.key] for node in present} for each in naming
    )
