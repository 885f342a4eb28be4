"""Writes different sources whose files have equal names, sizes and times, as after `tar`."""

import os
from pathlib import Path

from tests.support.checkpoints import tiny_llama, tiny_lora

TEAMS = ("legal", "sales")


def with_one_time(folder: Path) -> Path:
    """Gives every file in `folder` the same modification time, and returns the folder."""
    for file in folder.rglob("*"):
        file.chmod(0o755)
        os.utime(file, (1_700_000_000, 1_700_000_000))
    return folder


def write_alike(folder: Path) -> Path:
    """Writes a fine-tune to TEAM/final and an adapter to TEAM/lora, for each of TEAMS."""
    for seed, team in enumerate(TEAMS, 1):
        tiny_llama(folder / team / "final", seed=seed)
        tiny_lora(folder / team / "lora", seed=seed)
    return with_one_time(folder)
