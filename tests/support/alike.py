"""Different sources that a listing cannot tell apart, as `tar` leaves them."""

import os
from pathlib import Path

from tests.support.checkpoints import tiny_llama, tiny_lora

TEAMS = ("legal", "sales")


def with_one_time(folder: Path) -> Path:
    for file in folder.rglob("*"):
        file.chmod(0o755)
        os.utime(file, (1_700_000_000, 1_700_000_000))
    return folder


def write_alike(folder: Path) -> Path:
    """For each team, a fine-tune in TEAM/final and an adapter in TEAM/lora."""
    for seed, team in enumerate(TEAMS, 1):
        tiny_llama(folder / team / "final", seed=seed)
        tiny_lora(folder / team / "lora", seed=seed)
    return with_one_time(folder)
