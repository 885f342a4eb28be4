"""The parts of a pod's spec that users may set. The CRDs do not embed a whole PodSpec."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from pydantic import Field

from shardlift_operator.api.affinity import Affinity, SpreadConstraint
from shardlift_operator.api.base import ObjectName, Rule, Schema
from shardlift_operator.api.labels import LABEL_KEY, Annotations, Labels, LabelValue
from shardlift_operator.api.pods import EnvVar, NameRef
from shardlift_operator.api.rules import EntriesRule, reserved
from shardlift_operator.api.sidecars import Sidecars
from shardlift_operator.api.volumes import VolumeMount, Volumes

UnixId = Annotated[int, Field(ge=0, le=2**31 - 1)]
PodVariables = Annotated[
    list[EnvVar],
    Field(max_length=32),
    reserved(
        "name",
        "HOME|USER|PATH|PYTHONPATH",
        "each container needs its own value of this: for the engine's, use engine.env",
    ),
    reserved(
        "name",
        "AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|ENDPOINT_URL(_S3)?|(DEFAULT_)?REGION)"
        "|SOURCE_(AWS|HF)_.*",
        "this comes from the chart's store values, the store's Secret or model.secretRef: "
        "set it there",
    ),
    reserved("name", "VLLM_API_KEY", "set engine.apiKeySecretRef instead"),
]


class Toleration(Schema):
    key: Annotated[str, Field(max_length=317, pattern=f"^({LABEL_KEY})?$")] | None = None
    """The key of the taint to tolerate."""
    operator: Literal["Exists", "Equal"] | None = None
    """Equal matches a taint with this `value`. Exists matches any value."""
    value: LabelValue | None = None
    """The value of the taint to tolerate."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The effect of the taint to tolerate. By default all effects."""
    toleration_seconds: int | None = None
    """How long the pod may stay on a node after a NoExecute taint appears."""

    rules = (
        Rule(
            "(has(self.key) && self.key != '')"
            " || (has(self.operator) && self.operator == 'Exists')",
            lambda toleration: toleration.key or toleration.operator == "Exists",
            "a toleration needs a key, or operator: Exists to bear every taint",
        ),
        Rule(
            "!has(self.operator) || self.operator != 'Exists'"
            " || !has(self.value) || self.value == ''",
            lambda toleration: toleration.operator != "Exists" or not toleration.value,
            "operator: Exists matches any value: remove value",
        ),
        Rule(
            "!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",
            lambda toleration: (
                toleration.toleration_seconds is None or toleration.effect == "NoExecute"
            ),
            "tolerationSeconds needs effect: NoExecute",
        ),
    )


class SecurityContext(Schema):
    run_as_user: UnixId | None = None
    """The user ID of the containers. By default the chart's `pods.user`. 0 violates the
    `restricted` Pod Security level.
    """
    run_as_group: UnixId | None = None
    """The group ID of the containers. By default the chart's `pods.user`."""
    fs_group: UnixId | None = None
    """The group that is made the owner of writable volumes."""
    supplemental_groups: list[UnixId] = Field(default_factory=list, max_length=32)
    """Additional group IDs, such as one that may read a shared file system."""


class PodOptions(Schema):
    labels: Labels = Field(default_factory=dict)
    """Labels to add to the pods."""
    annotations: Annotations = Field(default_factory=dict)
    """Annotations to add to the pods."""
    node_selector: Labels = Field(default_factory=dict)
    """The labels that a node must have to run the pods."""
    tolerations: list[Toleration] = Field(default_factory=list, max_length=64)
    """The node taints that the pods tolerate."""
    affinity: Affinity | None = None
    """The pods' node affinity, pod affinity and anti-affinity, as in a Pod's spec."""
    service_account_name: ObjectName | None = None
    """The pods' ServiceAccount. With workload identity, it is what gives them access to the store.
    """
    priority_class_name: ObjectName | None = None
    """The pods' PriorityClass."""
    runtime_class_name: ObjectName | None = None
    """The pods' RuntimeClass."""
    image_pull_secrets: list[NameRef] = Field(default_factory=list, max_length=16)
    """Secrets with credentials for pulling the pods' images."""
    scheduler_name: ObjectName | None = None
    """The scheduler that places the pods."""
    topology_spread_constraints: Annotated[list[SpreadConstraint], Field(max_length=4)] | None = (
        None
    )
    """Topology spread constraints, as in a Pod's spec. They replace the default preference for
    different nodes and zones, and `[]` turns that preference off.
    """
    security_context: SecurityContext | None = None
    """The user and groups that the containers run as."""
    env: PodVariables = Field(default_factory=list)
    """Environment variables for every container. A container's own `env` takes precedence."""
    volumes: Volumes = Field(default_factory=list)
    """Volumes that `engine.volumeMounts`, `loader.cache` and sidecars can use."""
    sidecars: Sidecars = Field(default_factory=list)
    """Additional containers. They start before the main container and stop after it."""

    rules = (
        EntriesRule(
            "!has(entry.volumeMounts) || entry.volumeMounts.all(mount, has(self.volumes)"
            " && self.volumes.exists(volume, volume.name == mount.name))",
            lambda pod: [
                each.name for each in pod.sidecars if pod.missing_volumes(each.volume_mounts)
            ],
            "this sidecar mounts a volume that pod.volumes lacks: add it, or correct the name",
            entries="self.sidecars",
            name="name",
            unless="!has(self.sidecars)",
        ),
    )

    def missing_volumes(self, mounts: Iterable[VolumeMount]) -> list[str]:
        """Returns the volume names in `mounts` that are missing from `volumes`."""
        names = {volume.name for volume in self.volumes}
        return [mount.name for mount in mounts if mount.name not in names]

    def without_placement(self, node_selector: Mapping[str, str] | None = None) -> "PodOptions":
        """Returns these options for a deployment's Jobs and proxies, which may run on any node.

        The identity and variables are kept. The placement, runtime class, volumes and sidecars are
        dropped, and `node_selector` replaces the replicas' selector.
        """
        replicas_only: dict[str, object] = {
            "node_selector": dict(node_selector or {}),
            "affinity": None,
            "runtime_class_name": None,
            "scheduler_name": None,
            "topology_spread_constraints": None,
            "volumes": [],
            "sidecars": [],
        }
        return self.model_copy(update=replicas_only)
