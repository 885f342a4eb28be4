"""A pod's affinity and topology spread constraints: Kubernetes' own types, with size limits.

An affinity is part of the revision's digest, so it must be serialized exactly as the user wrote it.
No field gets a default, and an empty list or a null is kept.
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
    """A model that serializes exactly the fields that were set, including those set to null."""

    @model_serializer(mode="wrap")
    def _written_fields(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialize(self)
        return {name: fields.get(name) for name in sorted(map(to_camel, self.model_fields_set))}

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, build: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        """Marks every optional field as nullable.

        The API server drops a null that the schema does not allow, even from stored objects.
        """
        result = build(schema)
        fields = build.resolve_ref_schema(result)
        for name in fields["properties"].keys() - fields.get("required", ()):
            fields["properties"][name]["nullable"] = True
        return result


def _values_rule(operators: tuple[str, ...], counts: range, message: str) -> Rule:
    """Returns the rule that, with these operators, the number of `values` is within `counts`."""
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
    """The key of a node label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How the label is compared with `values`."""
    values: Annotated[list[LabelValue], _VALUES] | None = None
    """The values to compare the label with."""

    rules = (*_SET_RULES, _values_rule(("Gt", "Lt"), range(1, 2), "Gt and Lt need one value"))


class NodeFieldRequirement(_AsWritten):
    key: Literal["metadata.name"]
    """The node field to match. Kubernetes supports only `metadata.name`."""
    operator: Literal["In", "NotIn"]
    """Whether the node must or must not have the name in `values`."""
    values: list[ObjectName] = Field(min_length=1, max_length=1)
    """Exactly one node name."""


class NodeSelectorTerm(_AsWritten):
    match_expressions: Annotated[list[NodeRequirement], _REQUIREMENTS] | None = None
    """Requirements on the node's labels. All must be met."""
    match_fields: Annotated[list[NodeFieldRequirement], _REQUIREMENTS] | None = None
    """Requirements on the node's name. All must be met."""


class NodeSelector(_AsWritten):
    node_selector_terms: list[NodeSelectorTerm] = Field(min_length=1, max_length=MOST_TERMS)
    """A node must match at least one of these terms. An empty term matches no node."""


class WeightedNodeTerm(_AsWritten):
    weight: Weight
    """The scheduling score that a matching node gains."""
    preference: NodeSelectorTerm | None = None
    """The nodes that are preferred."""


class NodeAffinity(_AsWritten):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    """The only nodes on which the pod may be scheduled."""
    preferred_during_scheduling_ignored_during_execution: (
        Annotated[list[WeightedNodeTerm], _TERMS] | None
    ) = None
    """The nodes that the scheduler prefers."""


class LabelRequirement(_AsWritten):
    key: LabelKey
    """The key of a label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label is compared with `values`."""
    values: Annotated[list[LabelValue], _VALUES] | None = None
    """The values to compare the label with."""

    rules = _SET_RULES


class LabelSelector(_AsWritten):
    match_labels: Labels | None = None
    """Labels that an object must all have."""
    match_expressions: Annotated[list[LabelRequirement], _REQUIREMENTS] | None = None
    """Label requirements that must all be met."""

    def selects(self, labels: Mapping[str, str]) -> bool:
        return (self.match_labels or {}).items() <= labels.items() and all(
            (each.key in labels and (not each.values or labels[each.key] in each.values))
            == (each.operator in ("In", "Exists"))
            for each in self.match_expressions or ()
        )


def _needs_selector(field: str) -> Rule:
    """Returns the rule that `field` may have entries only if `labelSelector` is set."""
    name = to_camel(field)
    return Rule(
        f"has(self.labelSelector) || !has(self.{name}) || size(self.{name}) == 0",
        lambda term: term.label_selector is not None or not getattr(term, field),
        f"{name} needs a labelSelector",
    )


class PodTerm(_AsWritten):
    topology_key: LabelKey
    """The node label whose value defines a topology domain, such as a zone."""
    label_selector: LabelSelector | None = None
    """Selects the pods that this term refers to."""
    namespaces: Annotated[list[NamespaceName], _VALUES] | None = None
    """The namespaces of the selected pods. By default this pod's own."""
    namespace_selector: LabelSelector | None = None
    """Selects further namespaces by their labels."""
    match_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels whose values the selected pods must share with this pod."""
    mismatch_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels whose values must differ between the selected pods and this pod."""

    rules = (_needs_selector("match_label_keys"), _needs_selector("mismatch_label_keys"))


class WeightedPodTerm(_AsWritten):
    weight: Weight
    """The weight of this term in the scheduler's score."""
    pod_affinity_term: PodTerm
    """The pods and the topology domain that this preference refers to."""


class PodAffinity(_AsWritten):
    required_during_scheduling_ignored_during_execution: Annotated[list[PodTerm], _TERMS] | None = (
        None
    )
    """Terms that must all be met for the pod to be scheduled."""
    preferred_during_scheduling_ignored_during_execution: (
        Annotated[list[WeightedPodTerm], _TERMS] | None
    ) = None
    """Terms that the scheduler meets if it can."""


class Affinity(_AsWritten):
    node_affinity: NodeAffinity | None = None
    """Which nodes to run on."""
    pod_affinity: PodAffinity | None = None
    """Which pods to run beside."""
    pod_anti_affinity: PodAffinity | None = None
    """Which pods to keep away from."""

    @property
    def required_node_terms(self) -> list[NodeSelectorTerm] | None:
        """The terms of which a node must match at least one, or None if any node is allowed."""
        nodes = self.node_affinity
        required = nodes.required_during_scheduling_ignored_during_execution if nodes else None
        return required.node_selector_terms if required else None


class SpreadConstraint(_AsWritten):
    topology_key: LabelKey
    """The node label whose value defines a topology domain, such as a zone."""
    max_skew: Annotated[int, Field(ge=1, le=2**31 - 1)]
    """How many more pods one domain may have than another."""
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    """Whether a pod is still scheduled if the constraint cannot be met."""
    label_selector: LabelSelector | None = None
    """Selects the pods that are counted. By default this resource's own pods."""
    match_label_keys: Annotated[list[LabelKey], _REQUIREMENTS] | None = None
    """Labels whose values the counted pods must share with this pod."""
    min_domains: Annotated[int, Field(ge=1, le=2**31 - 1)] | None = None
    """The minimum number of eligible domains."""
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    """With Honor, only nodes that match the pod's node selector and affinity are counted."""
    node_taints_policy: Literal["Honor", "Ignore"] | None = None
    """With Honor, only nodes whose taints the pod tolerates are counted."""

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
