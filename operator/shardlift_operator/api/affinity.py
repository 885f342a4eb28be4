"""A pod's affinity and spread: Kubernetes' own fields and rules, with bounds.

An affinity goes into the revision's digest as it was written, so it is given back as it was
written: no field has a default, and an empty list or a null stays where it was.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, GetJsonSchemaHandler, SerializerFunctionWrapHandler, model_serializer
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema

from shardlift_operator.api.base import DNS_LABEL, ObjectName, Rule, Schema
from shardlift_operator.api.labels import LabelKey, Labels, LabelValue

MOST_TERMS = 64
MOST_REQUIREMENTS = 32
MOST_VALUES = 1024

_TERMS = Field(max_length=MOST_TERMS)
_REQUIREMENTS = Field(max_length=MOST_REQUIREMENTS)
_VALUES = Field(max_length=MOST_VALUES)

Weight = Annotated[int, Field(ge=1, le=100)]
NamespaceName = Annotated[str, Field(max_length=63, pattern=f"^{DNS_LABEL}$")]


class _AsWritten(Schema):
    @model_serializer(mode="wrap")
    def _written_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialize(self)
        return {name: fields.get(name) for name in sorted(map(to_camel, self.model_fields_set))}

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, build: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """The API server drops a null that its schema does not allow, even from what is stored."""
        result = build(schema)
        fields = build.resolve_ref_schema(result)
        for name in fields["properties"].keys() - fields.get("required", ()):
            fields["properties"][name]["nullable"] = True
        return result


def _values_rule(operators: tuple[str, ...], counts: range, message: str) -> Rule:
    count = "(has(self.values) ? size(self.values) : 0)"
    return Rule(
        f"!(self.operator in {list(operators)})"
        f" || ({count} >= {counts.start} && {count} < {counts.stop})",
        lambda needed: needed.operator not in operators or len(needed.values or ()) in counts,
        message,
    )


_SET_RULES = (
    _values_rule(("In", "NotIn"), range(1, MOST_VALUES + 1), "In and NotIn need values"),
    _values_rule(("Exists", "DoesNotExist"), range(1), "Exists and DoesNotExist take no values"),
)


class NodeRequirement(_AsWritten):
    key: LabelKey
    """A label of the node."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How the label's value is compared."""
    values: Annotated[list[LabelValue], _VALUES] | None = None
    """What it is compared with."""

    rules = (*_SET_RULES, _values_rule(("Gt", "Lt"), range(1, 2), "Gt and Lt need one value"))


class NodeFieldRequirement(_AsWritten):
    key: Literal["metadata.name"]
    """The only field by which Kubernetes selects nodes."""
    operator: Literal["In", "NotIn"]
    """Whether the node must or must not have the name."""
    values: list[ObjectName] = Field(min_length=1, max_length=1)
    """One name."""


class NodeSelectorTerm(_AsWritten):
    match_expressions: Annotated[list[NodeRequirement], _REQUIREMENTS] | None = None
    """Requirements of the node's labels. All must hold."""
    match_fields: Annotated[list[NodeFieldRequirement], _REQUIREMENTS] | None = None
    """Requirements of the node's name. All must hold."""


class NodeSelector(_AsWritten):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1, max_length=MOST_TERMS)
    """A node must match one of these. An empty term matches no node."""


class WeightedNodeTerm(_AsWritten):
    weight: Weight
    """What a node that matches gains."""
    preference: NodeSelectorTerm | None = None
    """The nodes that are preferred."""


class NodeAffinity(_AsWritten):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    """The only nodes that may be used."""
    preferred_during_scheduling_ignored_during_execution: (
        Annotated[list[WeightedNodeTerm], _TERMS] | None
    ) = None
    """The nodes that are tried first."""


class LabelRequirement(_AsWritten):
    key: LabelKey
    """A label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label's value is compared."""
    values: Annotated[list[LabelValue], _VALUES] | None = None
    """What it is compared with."""

    rules = _SET_RULES


class LabelSelector(_AsWritten):
    match_labels: Labels | None = None
    """Labels that must all be there."""
    match_expressions: Annotated[list[LabelRequirement], _REQUIREMENTS] | None = None
    """Requirements that must all hold."""

    def selects(self, labels: Mapping[str, str]) -> bool:
        return (self.match_labels or {}).items() <= labels.items() and all(
            (each.key in labels and (not each.values or labels[each.key] in each.values))
            == (each.operator in ("In", "Exists"))
            for each in self.match_expressions or ()
        )


def _needs_selector(field: str) -> Rule:
    name = to_camel(field)
    return Rule(
        f"has(self.labelSelector) || !has(self.{name}) || size(self.{name}) == 0",
        lambda term: term.label_selector is not None or not getattr(term, field),
        f"{name} needs a labelSelector",
    )


class PodTerm(_AsWritten):
    topology_key: LabelKey
    """The label that nodes share if they count as one place."""
    label_selector: LabelSelector | None = None
    """The other pods."""
    namespaces: Annotated[list[NamespaceName], _VALUES] | None = None
    """Their namespaces. By default the pod's own."""
    namespace_selector: LabelSelector | None = None
    """Further namespaces, by label."""
    match_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels in which the other pods must agree with this one."""
    mismatch_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels in which they must differ from it."""

    rules = (_needs_selector("match_label_keys"), _needs_selector("mismatch_label_keys"))


class WeightedPodTerm(_AsWritten):
    weight: Weight
    """How much the term counts."""
    pod_affinity_term: PodTerm
    """The other pods, and what counts as beside them."""


class PodAffinity(_AsWritten):
    required_during_scheduling_ignored_during_execution: Annotated[list[PodTerm], _TERMS] | None = (
        None
    )
    """Terms that must all hold."""
    preferred_during_scheduling_ignored_during_execution: (
        Annotated[list[WeightedPodTerm], _TERMS] | None
    ) = None
    """Terms that hold where they can."""


class Affinity(_AsWritten):
    node_affinity: NodeAffinity | None = None
    """Which nodes to run on."""
    pod_affinity: PodAffinity | None = None
    """Which pods to run beside."""
    pod_anti_affinity: PodAffinity | None = None
    """Which pods to keep away from."""

    @property
    def required_node_terms(self) -> list[NodeSelectorTerm] | None:
        """A node must match one of these. None if any node will do."""
        nodes = self.node_affinity
        required = nodes.required_during_scheduling_ignored_during_execution if nodes else None
        return required.node_selector_terms if required else None


class SpreadConstraint(_AsWritten):
    topology_key: LabelKey
    """The label that nodes share if they count as one place."""
    max_skew: Annotated[int, Field(ge=1, le=2**31 - 1)]
    """How many more pods one place may have than another."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """Whether the constraint must hold."""
    label_selector: LabelSelector | None = None
    """The pods that are counted. By default the resource's own."""
    match_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels in which they must agree with this one."""
    min_domains: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """The fewest places that must be in use."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """Whether only the nodes that the pod selects count."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """Whether only the nodes that the pod tolerates count."""

    rules = (
        _needs_selector("match_label_keys"),
        Rule(
            "!has(self.minDomains) || self.whenUnsatisfiable == 'DoNotSchedule'",
            lambda spread: (
                spread.min_domains is None or spread.when_unsatisfiable == "DoNotSchedule"
            ),
            "minDomains needs whenUnsatisfiable: DoNotSchedule",
        ),
    )
