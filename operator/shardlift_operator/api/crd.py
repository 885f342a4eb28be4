"""Turns a kind's pydantic model into its CustomResourceDefinition."""

from typing import Any

from shardlift_operator.api.base import GROUP, VERSION, Column, Resource, condition_path
from shardlift_operator.api.deployment import ModelDeployment
from shardlift_operator.api.limits import JsonSchema, bound_status, size_validation

_LAST_COLUMNS = (
    Column("Reason", condition_path("Ready", "reason")),
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Message", condition_path("Ready", "message"), wide=True),
)
_SCALE = {
    "specReplicasPath": ".spec.scaling.minReplicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}


def _structural(node: JsonSchema, definitions: dict[str, JsonSchema]) -> JsonSchema:
    """Rewrites pydantic's JSON Schema as a structural schema, the subset that CRDs accept."""
    node = {key: value for key, value in node.items() if key != "title" and value is not None}
    if "anyOf" in node:
        (present,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        return _structural(present | node, definitions)
    if "$ref" in node:
        if "default" in node:
            node["default"] = {}  # the API server then fills in the nested defaults
        return _structural(definitions[node.pop("$ref").rpartition("/")[2]] | node, definitions)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if exclusive in node:
            node[bound], node[exclusive] = node[exclusive], True
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    if "description" in node:
        node["description"] = " ".join(node["description"].split())
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    if "properties" in node:
        node["properties"] = {
            name: _structural(child, definitions) for name, child in node["properties"].items()
        }
    if node.get("default") == {} and "x-kubernetes-validations" in node:
        # The API server checks a default against the rules before it fills in the nested ones.
        children = node["properties"].items()
        node["default"] = {name: child["default"] for name, child in children if "default" in child}
    return node


def resource_schema(kind: type[Resource]) -> JsonSchema:
    """Returns a kind's OpenAPI schema, with the size limits on its spec and status."""
    schema = kind.model_json_schema()
    schema = _structural(schema, schema.pop("$defs"))
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    schema["required"] = ["spec"] if kind.model_fields["spec"].is_required() else []
    spec = schema["properties"]["spec"]
    spec.setdefault("x-kubernetes-validations", []).append(size_validation(spec))
    bound_status(schema["properties"]["status"])
    return schema


def custom_resource_definition(kind: type[Resource]) -> dict[str, Any]:
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.plural}.{GROUP}",
            # Deleting a CRD deletes every object of its kind, so Helm and Argo CD must keep it.
            "annotations": {
                "helm.sh/resource-policy": "keep",
                "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
            },
        },
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind.__name__,
                "plural": kind.plural,
                "singular": kind.__name__.lower(),
                "shortNames": [kind.short_name],
                "categories": ["shardlift"],
            },
            "versions": [
                {
                    "name": VERSION,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}}
                    | ({"scale": _SCALE} if kind is ModelDeployment else {}),
                    "additionalPrinterColumns": [
                        {"name": column.name, "type": column.type, "jsonPath": column.path}
                        | ({"priority": 1} if column.wide else {})
                        for column in (*kind.columns, *_LAST_COLUMNS)
                    ],
                    "schema": {"openAPIV3Schema": resource_schema(kind)},
                }
            ],
        },
    }
