"""Removes private values from Kubernetes objects, however deeply they are nested.

The rules match on field names. So one rule covers a resource's spec, a pod, the pod template in a
ControllerRevision, and the JSON in Shardlift's own variables, annotations and ConfigMaps.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

import yaml

from shardlift.contract import store_variables
from shardlift.contract.tasks import TASK_VARIABLE
from shardlift_operator.api.base import GROUP
from shardlift_operator.cli.bug_report.arguments import redact_arguments
from shardlift_operator.cli.bug_report.credentials import names_a_credential, without_credentials
from shardlift_operator.cli.bug_report.private_values import REMOVED, PrivateValues
from shardlift_operator.cli.bug_report.text import redact_log, redact_message, without_quoted_text
from shardlift_operator.controller.clients.decoding import decode
from shardlift_operator.controller.render.objects import Object

_PROMPTS = ("template", "answerSchema")
_PRIVATE_MAPS = ("env", "headers", "volumeAttributes", "options")
_CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers", "sidecars")
_PUBLIC_IN_ANY_CONTAINER = (
    *("name", "image", "imagePullPolicy", "restartPolicy", "resources", "ports"),
    *("env", "envFrom", "volumeMounts", "securityContext"),
)
_PUBLIC_ANNOTATION = re.compile(
    r"(deployment\.kubernetes\.io|controller\.kubernetes\.io|cluster-autoscaler\.kubernetes\.io"
    r"|karpenter\.sh)/|prometheus\.io/(scrape|port)$"
)
_SET_BY_OPERATOR = (
    *("HOME", "USER", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *(store_variables.ENDPOINT, store_variables.GCS_ENDPOINT, store_variables.AZURE_ENDPOINT),
)
"""Variables whose values stay in logs, unless a spec or the chart's `env` sets them too."""
_ABOUT_ARGUMENTS = re.compile(r"Invalid(\w*Arguments|Spec|Template|Task)")


def is_own_container(container: Object) -> bool:
    """Whether a container runs one of Shardlift's programs, and is not a user's sidecar.

    Such a container is the operator's or has TASK_VARIABLE, which no spec is allowed to set.
    """
    if container.get("name") == "operator":
        return "shardlift_operator" in container.get("command", ())
    return any(each.get("name") == TASK_VARIABLE for each in container.get("env") or ())


def redact_objects(items: Iterable[Object], namespace: str) -> tuple[list[Object], PrivateValues]:
    """Returns redacted copies of the objects, and the values that must be removed from logs too."""
    fields = _FieldRedactor()
    stripped = [fields.redact(item) for item in items]
    values = PrivateValues(fields.removed)
    texts = _TextRedactor(values, namespace)
    return [texts.redact(item) for item in stripped], values


class _FieldRedactor:
    """The first step of redaction: blanks the fields with private values, and collects those."""

    def __init__(self) -> None:
        self.removed: set[str] = set()

    def redact(self, item: Object) -> Object:
        if item["kind"] == "ConfigMap":
            files = {name: self._file(name, text) for name, text in item.get("data", {}).items()}
            return self._walk(item | {"data": {}, "binaryData": {}}) | {"data": files}
        return self._walk(item)

    def _remove(self, value: Any) -> str:
        self.removed.add(str(value))
        return REMOVED if value != "" else ""

    def _walk(self, fields: Object) -> Object:
        return {
            name: self._field(name, value)
            for name, value in fields.items()
            if name != "managedFields"
        }

    def _field(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            if name == "annotations":
                return {key: self._annotation(key, str(text)) for key, text in value.items()}
            if name in _PRIVATE_MAPS:
                return {key: self._remove(text) for key, text in value.items()}
            return value if name in ("labels", "matchLabels") else self._walk(value)
        if isinstance(value, list):
            if name.lower().endswith("args"):
                return [*redact_arguments(map(str, value), self._remove)]
            if name == "env":
                return [self._variable(each) for each in value]
            if name in _CONTAINER_LISTS:
                return [self._container(each) for each in value]
            return [self._field(name, each) for each in value]
        return self._remove(value) if name in _PROMPTS and value else value

    def _container(self, container: Any) -> Any:
        if not isinstance(container, dict):
            return REMOVED
        variables = container.get("env") or ()
        if is_own_container(container):
            ours = [each for each in variables if each["name"] in _SET_BY_OPERATOR]
            rest = self._walk(container | {"env": [v for v in variables if v not in ours]})
            return rest | {"env": [{**each, "value": REMOVED} for each in ours] + rest["env"]}
        public = {key: each for key, each in container.items() if key in _PUBLIC_IN_ANY_CONTAINER}
        return dict.fromkeys(container, REMOVED) | self._walk(public)

    def _variable(self, variable: Any) -> Any:
        if not isinstance(variable, dict):
            return REMOVED
        name, value = str(variable.get("name")), variable.get("value")
        if value is None:
            return variable
        # "$$" is how a pod's spec writes "$".
        text = str(value).replace("$$", "$")
        is_ours = name.startswith("SHARDLIFT_") and not names_a_credential(name)
        if is_ours or name == store_variables.SECRET_NAME:
            return variable | {"value": self._embedded(text)}
        self.removed.add(str(value))
        return variable | {"value": self._remove(text)}

    def _annotation(self, key: str, text: str) -> Any:
        if key.startswith(f"{GROUP}/"):
            return self._embedded(text)
        if _PUBLIC_ANNOTATION.match(key):
            return text
        return self._remove(text) if names_a_credential(key) else REMOVED

    def _embedded(self, text: str) -> Any:
        """Redacts the value of one of Shardlift's own variables or annotations.

        JSON is decoded and shown as an object, so that the rules for fields apply to it.
        """
        if not text.lstrip().startswith("{"):
            return text
        try:
            return self._walk(decode(text.encode()))
        except ValueError:
            return REMOVED

    def _file(self, name: str, text: str) -> Any:
        try:
            parsed = yaml.safe_load(text) if name.endswith(".yaml") else decode(text.encode())
        except (ValueError, yaml.YAMLError):
            parsed = None
        return self._walk(parsed) if isinstance(parsed, dict) else text and REMOVED


class _TextRedactor:
    """The second step of redaction: removes values that messages quote, and any credentials."""

    def __init__(self, values: PrivateValues, namespace: str) -> None:
        self._values, self._namespace = values, namespace
        self._string = cache(self._redact_string)

    def redact(self, item: Object) -> Object:
        if item["kind"] == "Pod" and "status" in item:
            item = item | {"status": self._pod_status(item)}
        redacted: Object = self._walk(item, "")
        return redacted

    def _walk(self, value: Any, name: str) -> Any:
        if isinstance(value, str):
            # Names and IDs are kept even if they equal some variable's value. Otherwise a reader
            # could not match the report's objects with each other.
            return self._string(value, name == "message" or " " in value)
        if isinstance(value, list):
            return [self._walk(each, name) for each in value]
        if not isinstance(value, dict):
            return value
        if "message" in value and _ABOUT_ARGUMENTS.fullmatch(str(value.get("reason"))):
            value = value | {"message": without_quoted_text(str(value["message"]))}
        return {key: self._walk(each, key) for key, each in value.items()}

    def _redact_string(self, text: str, is_prose: bool) -> str:
        return redact_message(text, self._values) if is_prose else without_credentials(text)

    def _pod_status(self, pod: Object) -> Object:
        containers = (each for key in _CONTAINER_LISTS for each in pod["spec"].get(key) or ())
        own = {each["name"] for each in containers if is_own_container(each)}
        return {
            key: [self._container_status(each, each["name"] in own) for each in value]
            if key.lower().endswith("containerstatuses")
            else value
            for key, value in pod["status"].items()
        }

    def _container_status(self, status: Object, is_own: bool) -> Object:
        for state in ("state", "lastState"):
            ended = status.get(state, {}).get("terminated", {})
            if text := ended.get("message"):
                message = self._termination_message(text, status["name"]) if is_own else REMOVED
                status = status | {state: {"terminated": ended | {"message": message}}}
        return status

    def _termination_message(self, text: str, container: str) -> Any:
        """Returns a container's termination message as a JSON object, or else as redacted lines.

        Shardlift's programs write JSON there. After a crash, the kubelet puts the end of the log
        there instead.
        """
        try:
            outcome = decode(text.encode())
        except ValueError:
            outcome = None
        if isinstance(outcome, dict):
            return outcome
        return redact_log(text, container, self._namespace, self._values).split("\n")
