"""What the launcher tells the middleware."""

import os
import secrets
from pathlib import Path
from typing import Self

from pydantic import Field

from shardlift.container.api_keys import ApiKeys
from shardlift.contract.record import Record

_VARIABLE = "SHARDLIFT_MIDDLEWARE"


class Settings(Record):
    folder: Path
    """That of the Traffic."""
    keys: ApiKeys
    secret: str = Field(default_factory=lambda: secrets.token_hex(32), repr=False)
    """Marks the launcher's own requests."""
    pooled: bool = False
    """Its port may have been another model's, so only offers are taken."""
    late_adapters: bool = False
    deployment: str | None = None
    """With none, every offer is taken to be meant for this engine."""
    slots: int | None = None
    """--max-num-seqs, if it was given."""
    by_priority: bool = False
    """The engine orders its own queue, so it must see all of it."""

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: self.model_dump_json()}

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate_json(os.environ[_VARIABLE])
