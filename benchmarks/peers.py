"""Installs the Python packages that Shardlift's loader is compared with."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

RUNAI = ("runai-model-streamer==0.18.0", "runai-model-streamer-s3==0.18.0", "humanize==4.17.0")
OBSTORE = ("obstore==0.12.1",)


def install(packages: Sequence[str], folder: Path) -> None:
    """Installs `packages` into `folder` without their dependencies, unless they are there."""
    marker = folder / "pins"
    if not marker.exists() or marker.read_text() != str(packages):
        command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
        command += ["--no-deps", "--target", str(folder), "--python", sys.executable, *packages]
        subprocess.run(command, check=True)
        marker.write_text(str(packages))
