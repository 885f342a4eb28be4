"""Checks the layers that sentence-transformers puts after a model, which modules.json lists.

vLLM skips any layer that it cannot find or does not know, and then serves other vectors than the
model was trained to give.
"""

import re

from shardlift.errors import ShardliftError
from shardlift.sources.checkpoint import CONFIG_FILE, MODULES_FILE, Checkpoint
from shardlift.sources.tensors import name_some

_SKIPPED_BY_VLLM = {"Asym", "CNN", "LayerNorm", "LSTM", "Router", "WeightedLayerPooling"}
_POOLING_OF_VLLM = ("cls", "mean", "last")
_COPY_AGAIN = "Copy the model again, with its folders"


def has_pooling(model: Checkpoint) -> bool:
    return any(kind == "Pooling" for kind, _ in _modules(model))


def check_modules(model: Checkpoint, *, pooling_given: bool) -> None:
    """Raises an error if a listed module lacks files, or vLLM would ignore the module.

    `pooling_given` says that the user chose the pooling, with --pooler-config.
    """
    snapshot, files = model.snapshot, model.side_files
    if MODULES_FILE not in files and not pooling_given:
        for path in snapshot.entries:
            if re.fullmatch(rf"\d_Pooling/{CONFIG_FILE}", path):
                raise snapshot.lacks(
                    f"{MODULES_FILE}, without which {path} is ignored", _COPY_AGAIN
                )
    for kind, folder in _modules(model):
        if not folder or (pooling_given and kind != "Dense"):
            continue
        if kind in _SKIPPED_BY_VLLM:
            raise _other_vectors(model, f"leave out its {kind} module")
        needed = [CONFIG_FILE] if kind in ("Dense", "Pooling") else []
        if kind == "Dense" and f"{folder}/pytorch_model.bin" not in files:
            needed.append("model.safetensors")
        if absent := {f"{folder}/{name}" for name in needed} - set(files):
            raise snapshot.lacks(f"{name_some(absent)}, of a module in {MODULES_FILE}", _COPY_AGAIN)
        if kind == "Pooling":
            _check_pooling(model, f"{folder}/{CONFIG_FILE}")


def _check_pooling(model: Checkpoint, path: str) -> None:
    settings = model.snapshot.read_json(path)
    modes = [key for key, on in settings.items() if key.startswith("pooling_mode_") and on is True]
    if isinstance(settings.get("pooling_mode"), str):
        modes.append(settings["pooling_mode"])
    for mode in modes:
        if not mode.removeprefix("pooling_mode_").lower().startswith(_POOLING_OF_VLLM):
            raise _other_vectors(model, f"ignore {mode[:64]} in {path}")


def _other_vectors(model: Checkpoint, cause: str) -> ShardliftError:
    return ShardliftError(
        f"vLLM would give other vectors than {model.snapshot.uri} was trained to, since it would "
        f"{cause}. To serve it all the same, choose a pooling with --pooler-config.",
        "UnsupportedModel",
    )


def _modules(model: Checkpoint) -> list[tuple[str, str]]:
    """Returns the class name and the folder of each module in modules.json."""
    if MODULES_FILE not in model.side_files:
        return []
    return [
        (str(module.get("type")).rpartition(".")[2], str(module.get("path") or "").rstrip("/"))
        for module in model.snapshot.read_json(MODULES_FILE, list)
        if isinstance(module, dict)
    ]
