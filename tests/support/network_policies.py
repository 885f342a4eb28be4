"""Evaluates the ingress rules of NetworkPolicies, which the embedded cluster does not enforce.

It follows Kubernetes' documentation, and shares no code with the operator.
"""

from typing import NamedTuple


class Peer(NamedTuple):
    namespace: str
    labels: dict


def _matches(selector, labels):
    def holds(requirement):
        value, values = labels.get(requirement["key"]), requirement.get("values", ())
        return {
            "In": value in values,
            "NotIn": value not in values,
            "Exists": value is not None,
            "DoesNotExist": value is None,
        }[requirement["operator"]]

    equal = all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
    return equal and all(map(holds, selector.get("matchExpressions", ())))


def _is_source(entry, source, namespace):
    if "namespaceSelector" in entry:
        labels = {"kubernetes.io/metadata.name": source.namespace}
        is_there = _matches(entry["namespaceSelector"], labels)
    else:
        is_there = source.namespace == namespace
    return is_there and _matches(entry.get("podSelector", {}), source.labels)


def admits(policies, source, target, port):
    """Whether `source` may open a TCP connection to `target`'s port."""
    selecting = [
        policy["spec"]
        for policy in policies
        if policy["metadata"]["namespace"] == target.namespace
        and "Ingress" in policy["spec"].get("policyTypes", ["Ingress"])
        and _matches(policy["spec"]["podSelector"], target.labels)
    ]
    return not selecting or any(
        (not rule.get("ports") or port in [each["port"] for each in rule["ports"]])
        and (
            not rule.get("from")
            or any(_is_source(entry, source, target.namespace) for entry in rule["from"])
        )
        for spec in selecting
        for rule in spec.get("ingress", ())
    )
