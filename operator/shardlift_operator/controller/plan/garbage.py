"""Garbage collection of the store: finds artifacts and unfinished uploads that nothing needs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from shardlift.transfer.location import FileInfo, UnfinishedUpload
from shardlift_operator.controller.render.objects import (
    MANAGED_BY_LABEL,
    MANAGER,
    Object,
    true_condition,
)

REFERRING_KINDS = {
    "ConfigMap": "app.kubernetes.io/name=shardlift",  # the operator's settings name the store
    "ModelDeployment": "",
    "ControllerRevision": f"{MANAGED_BY_LABEL}={MANAGER}",
    "Deployment": "",
    "StatefulSet": "",
    "Job": "",
    "Pod": "",
}
"""The kinds of object that can refer to a store or its folders, each with a label selector."""

_ARTIFACT_NAME = re.compile(r"[a-z][-a-z0-9]*-[0-9a-f]{16}")
_ARTIFACT_FILE = re.compile(r"(tp\d+(-pp\d+)?|checkpoint|drafts|caches)/.+")
_SEGMENT = r"[^/\\\"'\s]+"


@dataclass(frozen=True)
class StoreReferences:
    """The references of a cluster's objects to a store. A folder is written NAMESPACE/NAME."""

    knows_store: bool = False
    """Whether any object mentions the store at all."""
    named: frozenset[str] = frozenset()
    named_by_jobs: frozenset[str] = frozenset()

    def __or__(self, other: "StoreReferences") -> "StoreReferences":
        return StoreReferences(
            self.knows_store or other.knows_store,
            self.named | other.named,
            self.named_by_jobs | other.named_by_jobs,
        )


@dataclass(frozen=True)
class Artifact:
    folder: str
    files: tuple[FileInfo, ...]
    """The artifact's files, with paths from the store's root."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def modified(self) -> datetime:
        return max(file.modified for file in self.files)


def usage_of(items: Iterable[Object], store: str) -> StoreReferences:
    """Returns the store's folders that the objects refer to. Ended Jobs and pods do not count.

    The whole JSON text of each object is searched, so that no new field can be overlooked.
    """
    in_store = re.compile(rf"{re.escape(store)}(?:/({_SEGMENT}/{_SEGMENT})|(?![-\w.]))")
    knows_store, named, named_by_jobs = False, set[str](), set[str]()
    for item in items:
        if _has_ended(item):
            continue
        text, namespace = json.dumps(item), item["metadata"]["namespace"]
        mentions = in_store.findall(text)
        knows_store = knows_store or bool(mentions)
        folders = {folder for folder in mentions if folder}
        folders |= {f"{namespace}/{name}" for name in re.findall(f"store://({_SEGMENT})", text)}
        named |= folders
        if item["kind"] == "Job":
            named_by_jobs |= folders
    return StoreReferences(knows_store, frozenset(named), frozenset(named_by_jobs))


def _has_ended(item: Object) -> bool:
    if item["kind"] == "Job":
        return bool(true_condition(item, "Complete") or true_condition(item, "Failed"))
    return item["kind"] == "Pod" and item.get("status", {}).get("phase") in ("Succeeded", "Failed")


def could_be_artifact(name: str) -> bool:
    return bool(_ARTIFACT_NAME.fullmatch(name))


def artifacts_among(files: Iterable[FileInfo]) -> list[Artifact]:
    """Groups files into the operator's folders. A folder with other files in it is a user's."""
    folders: dict[str, list[FileInfo]] = defaultdict(list)
    for file in files:
        folders[_folder_of(file.path)].append(file)
    return [
        Artifact(folder, tuple(held))
        for folder, held in sorted(folders.items())
        if could_be_artifact(folder.partition("/")[2])
        and all(_ARTIFACT_FILE.fullmatch(file.path[len(folder) + 1 :]) for file in held)
    ]


def unused(
    artifacts: Iterable[Artifact], usage: StoreReferences, before: datetime
) -> list[Artifact]:
    """Returns the artifacts that no object refers to, and that last changed before `before`."""
    return [each for each in artifacts if each.folder not in usage.named and each.modified < before]


def abandoned(
    uploads: Iterable[UnfinishedUpload], usage: StoreReferences, before: datetime
) -> list[UnfinishedUpload]:
    """Returns the uploads begun before `before`, in folders that no unfinished Job refers to."""
    return [
        upload
        for upload in uploads
        if upload.started < before and _folder_of(upload.path) not in usage.named_by_jobs
    ]


def _folder_of(path: str) -> str:
    return "/".join(path.split("/")[:2])
