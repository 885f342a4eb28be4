"""The kinds of volume that users may add to a pod, and their mounts."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from shardlift_operator.api.base import DNS_LABEL, ObjectName, Rule, Schema
from shardlift_operator.api.labels import LABEL_KEY, KeysRule
from shardlift_operator.api.pods import DataKey, NameRef, Quantity
from shardlift_operator.api.rules import distinct, reserved

OWN_VOLUME_PREFIX = "shardlift-"

ShortName = Annotated[str, Field(max_length=63, pattern=f"^{DNS_LABEL}$")]
# No segment may be empty, . or .., so that a path cannot reach one of the operator's own folders
# under another spelling.
_SEGMENT = r"\.?[^/.:][^/:]*"
_SEGMENTS = rf"{_SEGMENT}(/{_SEGMENT})*/?"
AbsolutePath = Annotated[str, Field(max_length=255, pattern=f"^/{_SEGMENTS}$")]
RelativePath = Annotated[str, Field(max_length=255, pattern=f"^{_SEGMENTS}$")]


class KeyToPath(Schema):
    key: DataKey
    """The key of an entry in the ConfigMap or Secret."""
    path: RelativePath
    """The path of the entry's file, relative to the volume."""


class _KeyedFiles(Schema):
    items: list[KeyToPath] = Field(default_factory=list, max_length=32)
    """The entries that become files. By default all do, each named after its key."""
    default_mode: Annotated[int, Field(ge=0, le=0o777)] | None = None
    """The files' permission bits."""
    optional: bool | None = None
    """Whether the pod may start if the ConfigMap or Secret is missing."""


class ConfigMapVolume(_KeyedFiles, NameRef):
    pass


class SecretVolume(_KeyedFiles):
    secret_name: ObjectName
    """The name of the Secret, which must be in the same namespace."""


class ClaimVolume(Schema):
    claim_name: ObjectName
    """The name of the PersistentVolumeClaim, which must be in the same namespace."""
    read_only: bool | None = None
    """Whether the volume is read-only."""


class EmptyVolume(Schema):
    medium: Literal["", "Memory"] | None = None
    """Where the volume is stored: in Memory or, by default, on the node's disk."""
    size_limit: Quantity | None = None
    """The maximum size of the volume."""


class HostVolume(Schema):
    path: AbsolutePath
    """The path on the node."""
    type: (
        Literal[
            "",
            "Directory",
            "DirectoryOrCreate",
            "File",
            "FileOrCreate",
            "Socket",
            "CharDevice",
            "BlockDevice",
        ]
        | None
    ) = None
    """The type of file that must be at the path, as in a Pod's spec."""


class CsiVolume(Schema):
    driver: Annotated[ObjectName, Field(max_length=63)]
    """The name of the CSI driver."""
    read_only: bool | None = None
    """Whether the volume is read-only."""
    volume_attributes: Annotated[
        dict[str, Annotated[str, Field(max_length=2048)]],
        Field(max_length=16),
        KeysRule(LABEL_KEY, "an attribute's key must look like a label's"),
    ] = Field(default_factory=dict)
    """Driver-specific attributes. See the driver's documentation."""
    node_publish_secret_ref: NameRef | None = None
    """A Secret that is passed to the driver."""


_KINDS = ("config_map", "secret", "persistent_volume_claim", "empty_dir", "host_path", "csi")


class Volume(Schema):
    name: ShortName
    """The name by which mounts refer to the volume."""
    config_map: ConfigMapVolume | None = None
    """A ConfigMap whose entries appear as files."""
    secret: SecretVolume | None = None
    """A Secret whose entries appear as files."""
    persistent_volume_claim: ClaimVolume | None = None
    """A PersistentVolumeClaim, which all replicas share."""
    empty_dir: EmptyVolume | None = None
    """A temporary folder that lasts as long as the pod."""
    host_path: HostVolume | None = None
    """A file or folder on the node. It violates the `restricted` Pod Security level."""
    csi: CsiVolume | None = None
    """An ephemeral volume that a CSI driver provides for each pod."""

    rules = (
        Rule(
            " + ".join(f"(has(self.{to_camel(kind)}) ? 1 : 0)" for kind in _KINDS) + " == 1",
            lambda volume: sum(getattr(volume, kind) is not None for kind in _KINDS) == 1,
            f"set exactly one of {', '.join(map(to_camel, _KINDS))}",
        ),
    )


class VolumeMount(Schema):
    name: ShortName
    """The name of a volume in `pod.volumes`."""
    mount_path: AbsolutePath
    """The path in the container at which the volume is mounted."""
    sub_path: RelativePath | None = None
    """A file or folder within the volume to mount, instead of the whole volume."""
    read_only: bool | None = None
    """Whether the mount is read-only."""


Volumes = Annotated[
    list[Volume],
    Field(max_length=16),
    distinct("name"),
    reserved(
        "name",
        f"{OWN_VOLUME_PREFIX}.*",
        f"names that begin with {OWN_VOLUME_PREFIX} are the operator's: choose another",
    ),
]
Mounts = Annotated[
    list[VolumeMount],
    Field(max_length=16),
    distinct("mount_path"),
    reserved("mount_path", "/shardlift(/.*)?", "/shardlift is the operator's: mount it elsewhere"),
]
EngineMounts = Annotated[
    Mounts,
    reserved(
        "mount_path",
        "/(tmp|dev/shm)/?",
        "the engine already has a volume of its own there: remove this mount",
    ),
]
