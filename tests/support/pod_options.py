"""Valid and invalid pod options, on which the pydantic models and the API server must agree."""

from shardlift_operator.api.base import API_VERSION

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_LEAST_SPECS = {
    "ModelGateway": {},
    "EnginePool": {},
    "ModelDeployment": {"model": {"source": "hf://acme/tiny"}},
    "ModelBatch": {"modelRef": {"name": "chat"}, "input": "store://prompts.txt"},
    "ModelEvaluation": {"modelRef": {"name": "chat"}, "tasks": ["mmlu"]},
}


def resource(kind, name="example", **spec):
    head = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}}
    return head | {"spec": _LEAST_SPECS[kind] | spec}


def on_nodes(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def where(key="pool", operator="In", values=("a",)):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def apart(**term):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"} | term]}}}


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


def variables(count):
    return [{"name": f"V{number}", "value": "x" * 8192} for number in range(count)]


_SELECTOR = {
    "matchLabels": {"app.kubernetes.io/name": "chat", "empty": ""},
    "matchExpressions": [{"key": "tier", "operator": "Exists", "values": []}],
}
_POD_TERM = {
    "topologyKey": "kubernetes.io/hostname",
    "labelSelector": _SELECTOR,
    "namespaces": ["team-a"],
    "namespaceSelector": {},
    "matchLabelKeys": ["pod-template-hash"],
    "mismatchLabelKeys": ["tenant"],
}
_POD_AFFINITY = {REQUIRED: [_POD_TERM], PREFERRED: [{"weight": 1, "podAffinityTerm": _POD_TERM}]}
_BY_NAME = {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["a.b"]}]}


def volumes(*names, **source):
    return {"volumes": [{"name": name} | (source or {"emptyDir": {}}) for name in names]}


_ON_NODE = {"hostPath": {"path": "/mnt/nvme"}}


def cached(size="1Gi", **source):
    cache = {"volume": "c", "size": size}
    return {"pod": volumes("c", **(source or _ON_NODE)), "loader": {"cache": cache}}


def sidecars(*names, **fields):
    return {"sidecars": [{"name": name, "image": "agent:1"} | fields for name in names]}


def mounted(*paths):
    return [{"name": "data", "mountPath": path} for path in paths]


def spread(**fields):
    least = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [least | fields]}


_FILES = {"items": [{"key": "a.txt", "path": "b/.a"}], "defaultMode": 0o440, "optional": False}
_VOLUMES = [
    {"name": "config", "configMap": {"name": "config"} | _FILES},
    {"name": "certificate", "secret": {"secretName": "tls"} | _FILES},
    {"name": "data", "persistentVolumeClaim": {"claimName": "data", "readOnly": True}},
    {"name": "scratch", "emptyDir": {"medium": "Memory", "sizeLimit": "1Gi"}},
    {"name": "rdma", "hostPath": {"path": "/dev/infiniband", "type": "Directory"}},
    {"name": "vault", "csi": {"driver": "secrets.example.com", "volumeAttributes": {"a": "b"}}},
]
_IDENTITY = {"runAsUser": 1_000_680_000, "runAsGroup": 0, "fsGroup": 7, "supplementalGroups": [8]}
ADDED = (
    {"volumes": _VOLUMES, "schedulerName": "volcano", "securityContext": _IDENTITY}
    | {"env": [{"name": "HTTPS_PROXY", "value": "http://proxy:3128"}]}
    | spread(minDomains=2)
    | sidecars(
        "agent",
        args=["--verbose"],
        ports=[{"name": "admin", "containerPort": 9000}],
        resources={"limits": {"cpu": "1"}},
        volumeMounts=mounted("/tmp", "/var/lib/.data/"),
    )
)
"""A value of `pod` that adds volumes, variables, a sidecar and scheduling options."""

ACCEPTED = {
    "volumes": {"volumes": _VOLUMES},
    "identity": {"schedulerName": "volcano", "securityContext": _IDENTITY},
    "spread": spread(labelSelector=_SELECTOR, matchLabelKeys=["a"], nodeTaintsPolicy="Honor"),
    "no-spread": {"topologySpreadConstraints": []},
    "every-field": {
        "affinity": {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [where("gpu/memory", "Gt", ["40000"]), _BY_NAME]},
                PREFERRED: [{"weight": 100, "preference": where()}],
            },
            "podAffinity": _POD_AFFINITY,
            "podAntiAffinity": _POD_AFFINITY,
        }
    },
    "empty": {"affinity": {}},
    "empty-parts": {"affinity": {"nodeAffinity": {PREFERRED: []}, "podAffinity": {}}},
    "empty-terms": on_nodes({}, {"matchExpressions": [], "matchFields": []}),
    "empty-selector": apart(labelSelector={"matchLabels": {}}, namespaces=[], matchLabelKeys=[]),
    "nulls": {"affinity": {"nodeAffinity": None, "podAffinity": {REQUIRED: None}}},
    "null-selector": apart(labelSelector=None, namespaceSelector={"matchLabels": None}),
    "many-hosts": on_nodes(where("kubernetes.io/hostname", values=map(str, range(1000)))),
    "labels": {
        "labels": {"a": "", "example.com/A_b.c": "x" * 63},
        "nodeSelector": {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
        "annotations": {"Example.COM/note": "any text 🚀\n"},
    },
    "tolerations": {
        "tolerations": [
            {"operator": "Exists"},
            {"key": "", "operator": "Exists", "value": ""},
            {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"},
            {"key": "lost", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0},
        ]
    },
}

# Each value comes with text that its error must contain. Kubernetes would refuse the pod too.
INVALID = {
    "typo": ({"affinity": {"nodeAfinity": {}}}, "nodeAfinity"),
    "deep-typo": (on_nodes({"matchExpresions": []}), "matchExpresions"),
    "nesting": ({"affinity": {"nodeAffinity": nested(300)}}, "nodeAffinity.a"),
    "no-terms": (on_nodes(), "nodeSelectorTerms"),
    "operator": (on_nodes(where(operator="in")), "operator"),
    "no-values": (on_nodes(where(values=[])), "In and NotIn need values"),
    "needless-values": (on_nodes(where(operator="Exists")), "take no values"),
    "two-bounds": (on_nodes(where(operator="Gt", values="12")), "Gt and Lt need one value"),
    "number": (on_nodes(where(operator="Gt", values=[80])), "values"),
    "key": (on_nodes(where(key="a b")), "key"),
    "weight": ({"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 0}]}}}, "weight"),
    "no-topology": (apart(topologyKey=""), "topologyKey"),
    "keys-alone": (apart(matchLabelKeys=["a"]), "matchLabelKeys needs a labelSelector"),
    "selector-key": (apart(labelSelector={"matchLabels": {"a b": "c"}}), "a label's key must"),
    "label-key": ({"labels": {"a": "", "a b": "c"}}, "'a b': a label's key must"),
    "label-prefix": ({"labels": {"Example.com/a": "c"}}, "a label's key must"),
    "long-prefix": ({"labels": {"a" * 254 + "/b": "c"}}, "a label's key must"),
    "label-value": ({"labels": {"team": "a b"}}, "a label's value must"),
    "label-line": ({"labels": {"team": "a\n"}}, "a label's value must"),
    "long-label": ({"labels": {"team": "x" * 64}}, "labels.team"),
    "selector-value": ({"nodeSelector": {"gpu": "H100 80GB"}}, "a label's value must"),
    "annotation-key": ({"annotations": {"a/b/c": ""}}, "an annotation's key must"),
    "annotations": ({"annotations": {f"a{n}": "é" * 8192 for n in range(17)}}, "256 KiB"),
    "taint": ({"tolerations": [{"key": "a b"}]}, "tolerations"),
    "no-taint": ({"tolerations": [{"effect": "NoSchedule"}]}, "a toleration needs a key"),
    "exists": ({"tolerations": [{"operator": "Exists", "value": "a"}]}, "remove value"),
    "seconds": ({"tolerations": [{"key": "a", "tolerationSeconds": 5}]}, "needs effect"),
    "account": ({"serviceAccountName": "a..b"}, "serviceAccountName"),
    "volume-twice": (volumes("a", "b", "a"), "'a': two entries have this name"),
    "volume-name": (volumes("My_Volume"), "name"),
    "two-sources": (volumes("a", emptyDir={}, secret={"secretName": "a"}), "exactly one of"),
    "mode": (volumes("a", configMap={"name": "a", "defaultMode": 644}), "defaultMode"),
    "user": ({"securityContext": {"runAsUser": -1}}, "runAsUser"),
    "skew": (spread(maxSkew=0), "maxSkew"),
    "domains": (spread(whenUnsatisfiable="ScheduleAnyway", minDomains=2), "minDomains needs"),
}

_LONG_TERM = where(values=["x" * 63] * 1000)
TOO_LARGE = {
    "terms": (on_nodes(*[where()] * 6000), "nodeSelectorTerms"),
    "values": (on_nodes(where(values=["a"] * 6000)), "values"),
    "megabyte": (on_nodes(*[_LONG_TERM] * 16), "the spec is larger than 512 KiB"),
}

_MEGABYTE = {
    "engine": {"env": variables(64), "args": ["x" * 2048] * 64},
    "rollout": {
        "gate": {
            "tasks": ["mmlu"],
            "thresholds": [{"task": "mmlu", "metric": "acc", "min": 0.5}],
            "env": variables(32),
        }
    },
}
REFUSED_SPECS = {
    "negative": ({"engine": {"resources": {"limits": {"memory": -1}}}}, "limits.memory"),
    "negative-text": ({"loader": {"resources": {"limits": {"memory": "-1"}}}}, "limits.memory"),
    "unit": ({"engine": {"resources": {"requests": {"memory": "4GB"}}}}, "requests.memory"),
    "digits": ({"gpu": {"memory": "9" * 33}}, "gpu.memory"),
    "name": ({"engine": {"resources": {"limits": {"memroy": "1Gi"}}}}, "'memroy': a resource"),
    "megabyte": (_MEGABYTE, "the spec is larger than 512 KiB"),
    "own-volume": ({"pod": volumes("a", "shardlift-run")}, "'shardlift-run': names that begin"),
    "no-source": ({"pod": {"volumes": [{"name": "a"}]}}, "exactly one of configMap"),
    "own-container": ({"pod": sidecars("loader")}, "'loader': one of the operator's containers"),
    "sidecar-twice": ({"pod": sidecars("a", "a")}, "'a': two entries have this name"),
    "own-port": ({"pod": sidecars("a", ports=[{"containerPort": 8001}])}, "uses the ports 8000"),
    "sidecar-mount": ({"pod": sidecars("a", volumeMounts=mounted("/a"))}, "'a': this sidecar"),
    "no-volume": ({"engine": {"volumeMounts": mounted("/a")}}, "'data': engine.volumeMounts"),
    "capability": ({"engine": {"capabilities": ["CAP_IPC_LOCK"]}}, "without CAP_"),
    "no-gpu": ({"gpu": {"enabled": False, "claimTemplateName": "a"}}, "asks for GPUs"),
    "owner": ({"service": {"annotations": {"shardlift.dev/owner": ""}}}, "'shardlift.dev/owner'"),
    "notes": ({"service": {"annotations": {"a": "x" * 8192}}}, "8 KiB of annotations"),
}
for _name, _pod in {"absent": {}, "other": volumes("a", **_ON_NODE), "empty": volumes("c")}.items():
    REFUSED_SPECS[f"cache-{_name}"] = (cached() | {"pod": _pod}, "loader.cache.volume must name")
REFUSED_SPECS["cache-size"] = (cached(size=500), "size must be at least 64Mi")
for _name in ("HOME", "AWS_SECRET_ACCESS_KEY", "SOURCE_HF_TOKEN", "VLLM_API_KEY"):
    REFUSED_SPECS[_name] = ({"pod": {"env": [{"name": _name}]}}, f"'{_name}': ")
for _paths, _words in {
    ("/a", "/a"): "'/a': two entries have this mountPath",
    ("/shardlift/run/code",): "'/shardlift/run/code': /shardlift is the operator's",
    ("/dev/shm/",): "'/dev/shm/': the engine already has",
    **{(path,): "mountPath" for path in ("/", "a", "//tmp", "/a/../tmp", "/./tmp", "/tmp/.")},
}.items():
    _spec = {"pod": volumes("data"), "engine": {"volumeMounts": mounted(*_paths)}}
    REFUSED_SPECS[" ".join(_paths)] = (_spec, _words)


def listening(port, **fields):
    return {"pod": sidecars("a", ports=[{"containerPort": port, **fields}])}


_TWO_NODES = {"parallelism": {"tensor": 2, "nodes": 2}}
_NATIVE = _TWO_NODES | {"engine": {"executor": "Native"}}
TAKEN_PORTS = [
    (resource("EnginePool", **listening(8100)), "'a': a pool's engines use the ports"),
    (resource("EnginePool", **listening(8104)), "'a': a pool's engines use the ports"),
    (resource("EnginePool", parked=16, **listening(8116)), "'a': a pool's engines use"),
    (resource("ModelDeployment", **_TWO_NODES, **listening(6383)), "'a': Ray uses the ports"),
    (resource("ModelDeployment", engine={"executor": "Ray"}, **listening(6380)), "'a': Ray uses"),
    (resource("ModelDeployment", **_TWO_NODES, **listening(10001)), "'a': Ray uses the ports"),
    (resource("ModelDeployment", **_NATIVE, **listening(29501)), "'a': vLLM joins"),
    *((resource(kind, **listening(8001)), "the pod itself uses") for kind in _LEAST_SPECS),
]
"""Resources whose sidecar takes a reserved port, each with text that its error must contain."""
FREE_PORTS = [
    resource("EnginePool", **listening(8105)),
    resource("EnginePool", parked=0, **listening(8101)),
    resource("EnginePool", **listening(8100, protocol="UDP")),
    *(resource("ModelDeployment", **listening(port)) for port in (6380, 8100, 29501)),
    resource("ModelDeployment", **_NATIVE, **listening(6380)),
    resource("ModelDeployment", **_TWO_NODES, **listening(29501)),
    resource(
        "ModelDeployment",
        **_TWO_NODES,
        engine={"executor": "Native", "args": ["--master-port=29600"]},
        **listening(29501),
    ),
]
_AMOUNTS = {"cpu": 0, "ephemeral-storage": "1Gi", "hugepages-2Mi": "2Mi", "rdma/hca": 1}
ACCEPTED_SPECS = {
    "added": {
        "pod": ADDED,
        "engine": {"volumeMounts": mounted("/tmp/a", "/shardlifted"), "capabilities": ["IPC_LOCK"]},
    },
    "resources": {"engine": {"resources": {"limits": _AMOUNTS}}},
    "cache": cached(),
    "large": {"engine": {"env": variables(60)}},
}
