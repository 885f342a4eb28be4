"""Ways in which shards may not fit an engine although their shapes do. No I/O."""

from collections.abc import Collection, Mapping

from shardlift.artifact.manifest import Manifest, Part
from shardlift.contract.arguments import layout_arguments
from shardlift.contract.tasks import ServeTask

_SAME_BYTES = {"CompressedTensorsW8A16Fp8": "CompressedTensorsW8A8Fp8"}
"""A GPU without FP8 arithmetic runs the first on the tensors of the second."""


class LayoutDiffers(Exception):
    """The shards cannot be used on this device."""


def settings_difference(task: ServeTask, manifest: Manifest) -> str | None:
    """What was asked for that the shards were not made for."""
    made = manifest.settings
    if task.settings.task not in ("Generate", made.task):  # the default leaves it to the shards
        return f"the shards were made for the task {made.task}, not {task.settings.task}"
    if task.settings.dtype not in ("auto", made.dtype, manifest.dtype):
        return f"the shards hold {manifest.dtype}, not {task.settings.dtype}"
    asked = (
        layout_arguments(task.engine_args, has_draft=task.draft is not None)
        + task.settings.layout_args
    )
    if extra := set(layout_arguments(asked)) - set(layout_arguments(made.layout_args)):
        return f"the shards were made without {' '.join(sorted(extra))}"
    return None


def release_difference(made: str, here: str | None) -> str | None:
    """Releases of vLLM can cut one tensor differently, to the same name and shape."""
    if made.split(".")[:2] == str(here).split(".")[:2]:
        return None
    return f"the shards were cut by vLLM {made}, and this is vLLM {here or 'of no known version'}"


def method_difference(made: Mapping[str, str], here: Mapping[str, str]) -> str | None:
    """The first layer whose quantization method is not the one that it was sliced for."""
    for layer in sorted({*made, *here}):
        before, now = (side.get(layer, "no quantization") for side in (made, here))
        if _by_bytes(before) != _by_bytes(now):
            return f"layer {layer} was sliced for {before}, but this device uses {now}"
    return None


def _by_bytes(method: str) -> list[str]:
    return [_SAME_BYTES.get(name, name) for name in method.split("/")]


def unrecorded_state(part: Part, tensors: Collection[str]) -> str | None:
    """Shards from before the slicer recorded state, in the one case where it is known to matter."""
    for layer, method in part.quantization.items() if part.state is None else ():
        if "GPTQ" in method and f"{layer}.w13_bias" in tensors:
            return f"the shards do not record that {layer} has biases, so vLLM would drop them"
    return None
