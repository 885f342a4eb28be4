"""Finds the reasons why shards do not fit an engine even though their shapes match. No I/O."""

from collections.abc import Collection, Mapping

from shardlift.artifact.manifest import Manifest, ShardPart
from shardlift.contract.arguments import layout_arguments
from shardlift.contract.tasks import ServeTask

_SAME_BYTES = {"CompressedTensorsW8A16Fp8": "CompressedTensorsW8A8Fp8"}
"""Quantization schemes that share their tensors. A GPU without FP8 arithmetic runs the key's scheme
on tensors that were sliced for the value's.
"""


class LayoutDiffers(Exception):
    """The shards cannot be used on this device."""


def settings_difference(task: ServeTask, manifest: Manifest) -> str | None:
    """Describes a setting of the task that the shards were not made for, or returns None."""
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
    """Describes a difference in minor release between the vLLM that sliced and this one, if any.

    Two releases of vLLM can cut one tensor differently, and still give it the same name and shape.
    """
    if made.split(".")[:2] == str(here).split(".")[:2]:
        return None
    return f"the shards were cut by vLLM {made}, and this is vLLM {here or 'of no known version'}"


def method_difference(made: Mapping[str, str], here: Mapping[str, str]) -> str | None:
    """Describes the first layer that was sliced for another quantization method, if any."""
    for layer in sorted({*made, *here}):
        before, now = (side.get(layer, "no quantization") for side in (made, here))
        if _by_bytes(before) != _by_bytes(now):
            return f"layer {layer} was sliced for {before}, but this device uses {now}"
    return None


def _by_bytes(method: str) -> list[str]:
    return [_SAME_BYTES.get(name, name) for name in method.split("/")]


def unrecorded_state(part: ShardPart, tensors: Collection[str]) -> str | None:
    """Describes layer state that the shards need and lack, or returns None.

    This concerns shards whose manifest has no `state`. The one case that is known to matter is that
    of GPTQ experts with biases.
    """
    for layer, method in part.quantization.items() if part.state is None else ():
        if "GPTQ" in method and f"{layer}.w13_bias" in tensors:
            return f"the shards do not record that {layer} has biases, so vLLM would drop them"
    return None
