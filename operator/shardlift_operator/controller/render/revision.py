"""A revision as it is stored in a ControllerRevision: a pod template, and facts about it.

The template is stored so that no later operator renders it differently.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

from pydantic import Field, ValidationError

from shardlift.contract.record import Record
from shardlift.contract.tasks import TASK_VARIABLE, ServeTask
from shardlift_operator.api.pods import KeyRef
from shardlift_operator.api.settings import EngineDefaults
from shardlift_operator.controller.render.objects import Object


class Lora(Record):
    """The settings that a pod must start with, so that adapters can change while it runs."""

    rank: int
    claims: tuple[str, ...] = ()

    def covers(self, needed: "Lora | None") -> bool:
        """Whether pods that have these settings can serve adapters that need `needed`."""
        if needed is None:
            return True
        return needed.rank <= self.rank and {*needed.claims} <= {*self.claims}


class Revision(Record):
    """One revision of a deployment or of a pool."""

    format_version: Literal[1] = 1
    name: str = Field(validation_alias="revision", serialization_alias="revision")
    contract: int = 1
    """The `CONTRACT_VERSION` that the revision's pods speak."""
    replaces: str | None = None
    """The revision of the same spec, but of another contract version, that this one succeeds."""
    engine: EngineDefaults
    """The chart's engine defaults when the revision was made. They hold until the spec changes."""
    nodes: int
    served_names: tuple[str, ...]
    api_key: KeyRef | None = None
    lora: Lora | None = None
    """If set, adapters are loaded at run time, and are in neither `served_names` nor `template`."""
    pool: str | None = None
    """The pool in which the replicas run, if any. The template is then for those that overflow."""
    template: dict[str, Any]

    @property
    def grouped(self) -> bool:
        return self.nodes > 1

    @cached_property
    def task(self) -> ServeTask | None:
        """The task that the revision's pods are given. None if the template was tampered with."""
        try:
            variables = self.template["spec"]["containers"][0]["env"]
            (text,) = (each["value"] for each in variables if each["name"] == TASK_VARIABLE)
            return ServeTask.model_validate_json(text.replace("$$", "$"))
        except (LookupError, TypeError, ValueError, AttributeError):
            return None

    @property
    def loads_shards(self) -> bool:
        return bool(self.task and self.task.artifact and self.task.sliced)


def revisions_in(controller_revisions: Iterable[Object]) -> dict[str, Revision]:
    """Returns the revisions that these ControllerRevisions store, by name, except invalid ones."""
    revisions = {}
    for stored in controller_revisions:
        try:
            revision = Revision.model_validate(stored.get("data"), extra="ignore")
        except ValidationError:
            continue  # it is pruned, and made again if it is the current one
        revisions[revision.name] = revision
    return revisions
