"""Builds a pod template from Shardlift's containers, the chart's defaults and the user's options.

The pod passes the `restricted` Pod Security level, unless the user asks for something that the
level forbids.
"""

from collections.abc import Iterable, Mapping

from shardlift.contract.layout import CA_VARIABLE
from shardlift_operator.api.base import Resource
from shardlift_operator.api.pod_options import PodOptions
from shardlift_operator.api.settings import PodDefaults, Settings
from shardlift_operator.api.sidecars import Sidecar
from shardlift_operator.controller.render.metadata import owner_metadata
from shardlift_operator.controller.render.objects import Object
from shardlift_operator.controller.render.pod import (
    Container,
    Wiring,
    annotation_file,
    empty_dir,
    secret_variables,
    user_variables,
    variables,
)

_CA_ANNOTATION, _CA_DIR = "shardlift.dev/ca", "/shardlift/ca"
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_PASSED_ON = {
    "node_selector",
    "tolerations",
    "affinity",
    "service_account_name",
    "priority_class_name",
    "runtime_class_name",
    "image_pull_secrets",
    "scheduler_name",
}

# Process 1 drops a SIGTERM that comes before its handler is set, and the kubelet sends only one.
# A pod deleted in its first second would then hold its GPUs for the whole grace period.
_AWAIT_SIGTERM_HANDLER = """\
import time
while not int(open("/proc/1/status").read().split("SigCgt:")[1].split()[0], 16) & 1 << 14:
    time.sleep(0.05)
"""


def scrape_annotations(settings: Settings, port: int) -> dict[str, str]:
    wanted = {"prometheus.io/scrape": "true", "prometheus.io/port": str(port)}
    return wanted if settings.scrape_annotations else {}


def _last_of_each(entries: Iterable[Object], key: str = "name") -> list[Object]:
    return list({entry[key]: entry for entry in entries}.values())


def _environment(defaults: PodDefaults, options: PodOptions, own: Wiring) -> list[Object]:
    chosen = user_variables(options.env) + own
    # Programs prefer https_proxy to HTTPS_PROXY, so one spelling replaces both of the chart's.
    names = {variable["name"].upper() for variable in chosen.env}
    charts = variables(defaults.env) + secret_variables(defaults.secret_env)
    rest = [variable for variable in charts.env if variable["name"].upper() not in names]
    return _last_of_each([*rest, *chosen.env])


def _wiring(container: Container, defaults: PodDefaults) -> Wiring:
    # Each container has its own /tmp, so that nothing cached there, such as a token, reaches
    # another container.
    wiring = empty_dir(f"{container.name}-tmp", "/tmp")
    wiring += variables({"HOME": "/tmp", "USER": "shardlift"})
    if defaults.ca and container.calls_out:
        # The certificates are an annotation of the pod, so no namespace needs a copy of them.
        wiring += annotation_file("ca", _CA_DIR, "ca.crt", _CA_ANNOTATION)
        wiring += Wiring(annotations=((_CA_ANNOTATION, defaults.ca),))
        wiring += variables({CA_VARIABLE: f"{_CA_DIR}/ca.crt"})
    return wiring + container.wiring


def _confinement(capabilities: Iterable[str] = ()) -> Object:
    added = {"add": names} if (names := list(capabilities)) else {}
    return {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]} | added}


def _container(
    container: Container, defaults: PodDefaults, options: PodOptions, drains: bool
) -> Object:
    wiring = _wiring(container, defaults)
    hook = [container.command[0], "-I", "-S", "-c", _AWAIT_SIGTERM_HANDLER]
    return {
        "name": container.name,
        "image": container.image,
        "command": list(container.command),
        "env": [
            variable
            for variable in _environment(defaults, options, wiring)
            if container.calls_out or variable["name"].upper() not in _PROXY_VARIABLES
        ],
        "envFrom": list(wiring.env_from),
        "volumeMounts": _last_of_each(wiring.mounts, "mountPath"),
        "resources": container.resources,
        **({"lifecycle": {"preStop": {"exec": {"command": hook}}}} if drains else {}),
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": _confinement(container.capabilities) | {"readOnlyRootFilesystem": True},
    } | (container.extra or {})


def _users_sidecar(sidecar: Sidecar, defaults: PodDefaults, options: PodOptions) -> Object:
    return sidecar.without_defaults() | {
        "env": _environment(defaults, options, user_variables(sidecar.env)),
        # The protocol is part of the key by which server-side apply tells ports apart.
        "ports": [{"protocol": "TCP"} | port.without_defaults() for port in sidecar.ports],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": _confinement(),
    }


def _security_context(defaults: PodDefaults, options: PodOptions, volumes: list[Object]) -> Object:
    context: Object = dict.fromkeys(
        ("runAsUser", "runAsGroup") if defaults.user else (), defaults.user
    )
    context |= options.security_context.without_defaults() if options.security_context else {}
    # A disk that has just been formatted belongs to root, so it needs an fsGroup.
    if "runAsUser" in context and any("ephemeral" in volume for volume in volumes):
        context.setdefault("fsGroup", context.get("runAsGroup", context["runAsUser"]))
    return context | {
        "runAsNonRoot": context.get("runAsUser") != 0,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def _placement(options: PodOptions, labels: Mapping[str, str]) -> Object:
    own_pods = {"labelSelector": {"matchLabels": dict(labels)}}
    spread = [
        own_pods | each.without_defaults() for each in options.topology_spread_constraints or ()
    ]
    passed_on = options.model_dump(mode="json", include=_PASSED_ON, exclude_defaults=True)
    return passed_on | {"topologySpreadConstraints": spread}


def pod_template(
    owner: Resource,
    role: str,
    defaults: PodDefaults,
    options: PodOptions,
    main: Container,
    sidecar: Container | None = None,
    *,
    annotations: Mapping[str, str] | None = None,
    spec: Object | None = None,
) -> Object:
    """Returns a pod template that runs `main`, with `sidecar` and the user's as native sidecars.

    The fields in `spec` override those of the resulting pod spec.
    """
    wiring = _wiring(main, defaults) + (_wiring(sidecar, defaults) if sidecar else Wiring())
    own = owner_metadata(owner, role)
    drains = "terminationGracePeriodSeconds" in (spec or {})
    volumes = [
        *_last_of_each(wiring.volumes),
        *(volume.without_defaults() for volume in options.volumes),
    ]
    # Shardlift's sidecar comes first, so that weights stream while the other images are pulled.
    sidecars = [
        *([_container(sidecar, defaults, options, drains)] if sidecar else []),
        *(_users_sidecar(each, defaults, options) for each in options.sidecars),
    ]
    metadata = {
        "labels": options.labels | own["labels"],
        "annotations": dict(annotations or {})
        | options.annotations
        | dict(wiring.annotations)
        | own["annotations"],
    }
    pod = _placement(options, own["labels"]) | {
        "containers": [_container(main, defaults, options, drains)],
        "initContainers": [each | {"restartPolicy": "Always"} for each in sidecars],
        "volumes": volumes,
        "automountServiceAccountToken": False,
        # A Service named vllm would otherwise inject VLLM_PORT, which the engine reads.
        "enableServiceLinks": False,
        "securityContext": _security_context(defaults, options, volumes),
    }
    return {"metadata": metadata, "spec": pod | (spec or {})}
