"""The requests with which the launcher controls a running engine, and their answers."""

from typing import Literal

from shardlift.contract.record import Record

CONTROL_PATH = "/shardlift/control"
SECRET_HEADER = "shardlift-secret"
"""Carries the token that identifies the launcher's own requests."""


class ControlRequest(Record):
    """The body of a request to CONTROL_PATH."""

    verb: Literal["Measure", "Sleep", "Wake", "Load", "Unload"]
    name: str = ""
    folder: str = ""
    """The folder of the adapter called `name`. Loading it replaces any adapter of that name."""


class WorkerMemory(Record):
    backup_bytes: int
    """The pinned host memory that a sleep would ask for, to hold the worker's GPU memory."""
    cached_host_bytes: int
    """The pinned host memory that PyTorch has cached, and could reuse for that backup."""
    free_device_bytes: int
