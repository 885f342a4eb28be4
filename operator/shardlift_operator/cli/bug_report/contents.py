"""Chooses the logs that a report includes, and builds the files of its archive."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from pydantic_core import to_json

from shardlift_operator.api.base import API_VERSION
from shardlift_operator.cli.bug_report.credentials import without_credentials
from shardlift_operator.cli.bug_report.objects import is_own_container, redact_objects
from shardlift_operator.cli.bug_report.text import redact_log
from shardlift_operator.cli.manifests.status_text import describe_namespace
from shardlift_operator.controller.render.objects import (
    OWNER_ANNOTATION,
    Object,
    annotation,
    name_of,
    of_kind,
    true_condition,
)

MOST_PODS = 40
"""The maximum number of pods whose logs a report includes."""
_NODE_LABEL = re.compile(
    r"gpu|nvidia\.com/|accelerator|instance-type$|kubernetes\.io/(arch|os|zone)$"
)
_NODE_FIELDS = ("architecture", "osImage", "kernelVersion", "kubeletVersion")
_INTRODUCTION = """\
A Shardlift report on namespace {namespace}.

status.txt      each resource and its problems
versions.json   of the command, Kubernetes, the operator, the images and the nodes
objects/        the resources, their children, and the operator's own objects
events/         their Events, oldest first
logs/           the end of each container's log, and of the log before its last restart

No Secret was read. "[removed]" stands for a variable's value, a credential, a prompt or other
free text. JSON that an object holds as a string is shown unfolded.
"""


@dataclass(frozen=True)
class LogSource:
    """Identifies one container's log. `previous` selects the log from before its last restart."""

    namespace: str
    pod: str
    container: str
    previous: bool = False

    @property
    def path(self) -> str:
        suffix = ".previous.log" if self.previous else ".log"
        return f"logs/{self.namespace}/{self.pod}/{self.container}{suffix}"


@dataclass
class ClusterSnapshot:
    """Everything that was read from the cluster for a report, before any redaction."""

    namespace: str
    versions: dict[str, str] = field(default_factory=dict)
    objects: list[Object] = field(default_factory=list)
    events: list[Object] = field(default_factory=list)
    nodes: list[Object] = field(default_factory=list)
    logs: dict[LogSource, str] = field(default_factory=dict)
    operator_warning: str | None = None
    missing: list[str] = field(default_factory=list)
    """One line for each thing that the report lacks, with the cause."""


def _statuses(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _containers(pod: Object) -> list[Object]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"].get("containers", ())]


def log_sources(pod: Object) -> list[LogSource]:
    """Returns the logs that a pod has. Users' sidecars could log anything, so they are left out."""
    own = {each["name"] for each in _containers(pod) if is_own_container(each)}
    sources = []
    for status in _statuses(pod):
        states = status.get("state", {})
        runs = {
            False: "running" in states or "terminated" in states,
            True: "terminated" in status.get("lastState", {}),
        }
        sources += [
            LogSource(pod["metadata"]["namespace"], name_of(pod), status["name"], previous)
            for previous, exists in runs.items()
            if exists and status["name"] in own
        ]
    return sources


def pods_by_interest(objects: list[Object], names: Collection[str]) -> list[Object]:
    """Returns the pods that have logs, with the most useful first.

    The operator's pods come first, then those of the resources in `names`, then failing pods.
    """
    failing = {
        f"{item['kind']}/{name_of(item)}"
        for item in objects
        if true_condition(item, "Stalled") or true_condition(item, "Degraded")
    }

    def rank(pod: Object) -> tuple[bool, ...]:
        owner = annotation(pod, OWNER_ANNOTATION) or ""
        succeeded = pod["status"].get("phase") == "Succeeded"
        return (
            not owner,
            owner.partition("/")[2] in names,
            owner in failing,
            not (succeeded or true_condition(pod, "Ready")),
            any(each.get("restartCount") for each in _statuses(pod)),
            not succeeded,
        )

    return sorted(filter(log_sources, of_kind(objects, "Pod")), key=rank, reverse=True)


def _events_of(objects: list[Object], events: Iterable[Object]) -> list[Object]:
    """Returns the Events about these objects, oldest first.

    Events about their ReplicaSets and deleted pods are included. They are recognized by name,
    because those objects are named after their owners.
    """
    known = {(item["metadata"]["namespace"], item["kind"], name_of(item)) for item in objects}

    def is_ours(event: Object) -> bool:
        about, namespace = event.get("involvedObject", {}), event["metadata"]["namespace"]
        kind, name = about.get("kind"), about.get("name", "")
        parent = name.rpartition("-")[0]
        owners = {
            "ReplicaSet": [("Deployment", parent)],
            "Pod": [
                ("Deployment", parent.rpartition("-")[0]),
                ("StatefulSet", parent),
                ("Job", parent),
            ],
        }.get(kind, [])
        return any((namespace, *each) in known for each in [(kind, name), *owners])

    return sorted(filter(is_ours, events), key=_time_of)


def _time_of(event: Object) -> str:
    return str(event.get("lastTimestamp") or event.get("eventTime") or "")


def _event_line(event: Object) -> str:
    about, count = event["involvedObject"], event.get("count") or 1
    words = (_time_of(event), event.get("type"), f"{about['kind']}/{about['name']}")
    repeats = f" (x{count})" if count > 1 else ""
    return f"{' '.join(map(str, words))} {event.get('reason')}{repeats}: {event.get('message')}\n"


def _node_summary(node: Object) -> Object:
    status, labels = node.get("status", {}), node["metadata"].get("labels", {})
    return {
        **{name: status.get("nodeInfo", {}).get(name) for name in _NODE_FIELDS},
        "ready": bool(true_condition(node, "Ready")),
        "allocatable": status.get("allocatable"),
        "taints": node.get("spec", {}).get("taints", []),
        "labels": {key: value for key, value in labels.items() if _NODE_LABEL.search(key)},
    }


def _versions(snapshot: ClusterSnapshot, objects: list[Object]) -> Object:
    labels = (each["metadata"].get("labels", {}) for each in of_kind(objects, "Deployment"))
    pods = of_kind(objects, "Pod")
    return snapshot.versions | {
        "operator": sorted({each.get("app.kubernetes.io/version") for each in labels} - {None}),
        "images": sorted({each.get("image", "") for pod in pods for each in _containers(pod)}),
        "nodes": {name_of(node): _node_summary(node) for node in snapshot.nodes},
    }


def missing_lines(snapshot: ClusterSnapshot) -> list[str]:
    """Returns the lines that say what the report lacks, with credentials removed."""
    return [without_credentials(line) for line in snapshot.missing]


def report_files(snapshot: ClusterSnapshot) -> Iterator[tuple[str, bytes]]:
    """Yields the path and the redacted content of each file of the archive."""
    namespace, count = snapshot.namespace, len(snapshot.objects)
    events = _events_of(snapshot.objects, snapshot.events)
    redacted, values = redact_objects([*snapshot.objects, *events], namespace)
    objects, events = redacted[:count], redacted[count:]

    missing = "".join(f"- {line}\n" for line in missing_lines(snapshot))
    ending = f"Missing:\n{missing}" if missing else "Nothing is missing.\n"
    yield "README.txt", f"{_INTRODUCTION.format(namespace=namespace)}\n{ending}".encode()
    resources = [item for item in objects if item.get("apiVersion") == API_VERSION]
    status = describe_namespace(namespace, resources, snapshot.operator_warning)
    yield "status.txt", f"{status}\n".encode()
    yield "versions.json", to_json(_versions(snapshot, objects), indent=2)
    for item in objects:
        path = f"objects/{item['metadata']['namespace']}/{item['kind']}/{name_of(item)}.json"
        yield path, to_json(item, indent=2)
    for place in sorted({event["metadata"]["namespace"] for event in events}):
        lines = (_event_line(each) for each in events if each["metadata"]["namespace"] == place)
        yield f"events/{place}.txt", "".join(lines).encode()
    for source, log in snapshot.logs.items():
        yield source.path, redact_log(log, source.container, namespace, values).encode()
