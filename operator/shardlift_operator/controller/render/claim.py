"""A pool claim: what a deployment asks of an EnginePool for one revision.

The claim is an annotation of the Deployment that runs the revision's overflow (the replicas that
run outside the pool), so both change in one write. The pool's planner reads all claims, and alone
assigns the pool's pods.
"""

from shardlift.contract.record import Record
from shardlift.contract.tasks import ServeTask
from shardlift_operator.controller.render.objects import Object, annotation

CLAIM_ANNOTATION = "shardlift.dev/claim"
MOST_CLAIM_BYTES = 12 << 10
"""The size limit of a claim. The operator keeps only 16 KiB of an object's annotations."""


class StoredClaim(Record):
    """A claim as its annotation holds it.

    The fields from `count` to `stranded` are explained in `controller.plan.pool.placement`.
    """

    deployment: str
    revision: str
    count: int
    since: float = 0
    minimum: int = 0
    elsewhere: int = 0
    stranded: bool = True
    serial: int = 0
    """A counter that rises each time the deployment acknowledges a displaced replica."""
    task: ServeTask

    @property
    def token(self) -> str:
        """The value that marks a pod that was taken away from this claim."""
        return f"{self.deployment}/{self.revision}/{self.serial}"


def claim_in(workload: Object) -> StoredClaim | None:
    """Returns the claim in a workload's annotation, or None if it has no valid one."""
    try:
        text = annotation(workload, CLAIM_ANNOTATION)
        return StoredClaim.model_validate_json(text) if text else None
    except ValueError:
        return None
