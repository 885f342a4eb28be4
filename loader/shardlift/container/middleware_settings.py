"""The settings that the launcher passes to the middleware in vLLM's API server."""

import os
import secrets
from pathlib import Path
from typing import Self

from pydantic import Field

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.record import Record

_VARIABLE = "SHARDLIFT_MIDDLEWARE"


class MiddlewareSettings(Record):
    folder: Path
    """The folder that holds the files of the `TrafficState`."""
    keys: ApiKeys
    secret: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)
    """A token that identifies the launcher's own requests."""
    pooled: bool = False
    """Whether the engine is in a pool's pod. Its port may have been another model's, so it accepts
    only requests that a proxy offers, and the launcher's own.
    """
    late_adapters: bool = False
    """Whether adapters are loaded and unloaded while the engine runs."""
    deployment: str | None = None
    """The deployment that this engine serves, as NAMESPACE/NAME. If None, every request that a
    proxy offers is assumed to be meant for this engine.
    """
    slots: int | None = None
    """The value of --max-num-seqs, if it was given."""
    by_priority: bool = False
    """Whether vLLM schedules by priority. It must then see every waiting request in order to sort
    them, so none is held back at admission.
    """

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: self.model_dump_json()}

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate_json(os.environ[_VARIABLE])
