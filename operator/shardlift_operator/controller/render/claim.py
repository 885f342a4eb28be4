"""What a deployment asks of a pool for one revision.

The claim is an annotation of the Deployment that runs that revision's overflow, so both change in
one write. The pool's planner reads all claims, and alone assigns its pods.
"""

from shardlift.contract.record import Record
from shardlift.contract.tasks import ServeTask
from shardlift_operator.controller.render.objects import Object, annotation

CLAIM_ANNOTATION = "shardlift.dev/claim"
MOST_CLAIM_BYTES = 12 << 10
"""The operator reads 16 KiB of an object's annotations."""


class StoredClaim(Record):
    """The fields that it shares with `placement.Claim` are explained there."""

    deployment: str
    revision: str
    count: int
    since: float = 0
    minimum: int = 0
    elsewhere: int = 0
    stranded: bool = True
    serial: int = 0
    """Rises whenever the deployment has taken note of a displaced replica."""
    task: ServeTask

    @property
    def token(self) -> str:
        """What a pod that was taken from this claim is marked with."""
        return f"{self.deployment}/{self.revision}/{self.serial}"


def claim_in(workload: Object) -> StoredClaim | None:
    try:
        text = annotation(workload, CLAIM_ANNOTATION)
        return StoredClaim.model_validate_json(text) if text else None
    except ValueError:
        return None
