"""`WeightFolder`, which identifies one degree's shards, or a checkpoint's copy, in the store."""

from dataclasses import dataclass

from shardlift.contract.model import COPY_FOLDER, Degree


@dataclass(frozen=True)
class WeightFolder:
    """A folder of an artifact that one Job fills, and that is complete once it has a manifest."""

    artifact: str
    degree: Degree | None = None
    """The degree whose shards it holds. None for the verified copy of the checkpoint."""

    @property
    def name(self) -> str:
        return self.degree.folder if self.degree else COPY_FOLDER

    @property
    def uri(self) -> str:
        return f"{self.artifact}/{self.name}"
