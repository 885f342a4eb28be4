"""Looks up the Python packages in the engine's image, and reports missing ones."""

import functools
import importlib.metadata

from shardlift.errors import ShardliftError


@functools.cache
def installed_version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def missing_module(module: str) -> ShardliftError:
    return ShardliftError(
        f"This model needs the Python module {module}, which the engine lacks. Install it "
        "beside vLLM, or set engine.image to an image that has it.",
        "EngineIncomplete",
    )
