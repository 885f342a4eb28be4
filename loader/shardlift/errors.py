"""Defines `ShardliftError`, the one kind of error that users see."""


class ShardliftError(Exception):
    """A failure whose message names the thing, the cause and the fix.

    `reason` is a stable CamelCase word that becomes a condition's reason in a cluster.
    `transient` says that the same attempt may succeed later with nothing changed.
    """

    def __init__(self, message: str, reason: str = "Failed", transient: bool = False) -> None:
        super().__init__(message)
        self.reason = reason
        self.transient = transient
