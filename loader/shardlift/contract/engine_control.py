"""The requests with which the launcher controls a running engine, and their answers."""

from typing import Literal

from shardlift.contract.record import Record

CONTROL_PATH = "/shardlift/control"
SECRET_HEADER = "shardlift-secret"
"""On the launcher's own requests."""


class Order(Record):
    verb: Literal["Measure", "Sleep", "Wake", "Load", "Unload"]
    name: str = ""
    folder: str = ""
    """An adapter's. Loading replaces any that has its name."""


class WorkerMemory(Record):
    backup_bytes: int
    """The pinned host memory that a sleep would ask for, to hold the worker's GPU memory."""
    cached_host_bytes: int
    """Pinned host memory that PyTorch has cached, and could give it."""
    free_device_bytes: int
