"""Recognizes model formats that cannot be served, so that an error can name the format."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import basename
from typing import Any

from shardlift.errors import ShardliftError
from shardlift.sources.tensors import name_some

UNSUPPORTED_FORMAT = "UnsupportedFormat"
_USE_ORIGINAL = "Name the Hugging Face checkpoint that it was made from"
_CONVERT = "Name the Hugging Face edition of the model, or convert it with transformers"
_SAVE = "Load it with transformers, and save it with save_pretrained"


@dataclass(frozen=True)
class _Format:
    name: str
    fix: str
    patterns: tuple[str, ...] = ()

    def refusal(self, uri: str, sign: str) -> ShardliftError:
        message = f"{uri} is {self.name} ({sign}), which cannot be served. {self.fix}."
        return ShardliftError(message, UNSUPPORTED_FORMAT)


_DIFFUSERS = _Format(
    "a diffusers model",
    "Name a language or speech model",
    ("model_index.json", "diffusion_pytorch_model*", "pytorch_lora_weights.*"),
)
_MLX = _Format("in MLX's format", _USE_ORIGINAL, ("weights.npz",))
_TENSORRT = _Format("in TensorRT-LLM's format", _USE_ORIGINAL, ("rank[0-9]*.engine",))
_SHARDED = _Format(
    "a sharded_state dump of vLLM's ranks", _USE_ORIGINAL, ("model-rank-*", "rank-[0-9]*")
)
# The first format that matches is reported, so the vaguer patterns come last.
_FORMATS = (
    _DIFFUSERS,
    _Format("in Mistral's own format", _CONVERT, ("consolidated*.safetensors*",)),
    _Format("in Meta's own format", _CONVERT, ("consolidated*.pth",)),
    _SHARDED,
    _Format("in GGUF format", _USE_ORIGINAL, ("*.gguf", "*ggml*.bin")),
    _Format("in ONNX format", _USE_ORIGINAL, ("*.onnx",)),
    _Format("in OpenVINO's format", _USE_ORIGINAL, ("openvino_*.xml",)),
    _MLX,
    _TENSORRT,
    _Format("in NeMo's format", _CONVERT, ("*.nemo",)),
    _Format("a TensorFlow or Keras model", _CONVERT, ("*.h5", "*.keras", "saved_model.pb")),
    _Format("a Flax model", _CONVERT, ("flax_model*.msgpack",)),
    _Format(
        "a DeepSpeed ZeRO checkpoint",
        "Merge it with the zero_to_fp32.py that DeepSpeed saves beside it",
        ("*_model_states.pt",),
    ),
    _Format("an FSDP checkpoint, a file for each rank", _SAVE, ("model_world_size_*_rank_*.pt",)),
    _Format("in CTranslate2's format", _USE_ORIGINAL, ("model.bin",)),
    _Format(
        "an archive", "Unpack it, and name the folder", ("*.tar", "*.tar.gz", "*.tgz", "*.zip")
    ),
    _Format("a bare PyTorch file", _SAVE, ("model.pt", "model.pth", "*.ckpt")),
)


def other_format(uri: str, paths: Collection[str]) -> ShardliftError | None:
    """Returns an error that names the unsupported format of these files, or None if none matches.

    It is meant for a folder that lacks a config or weights.
    """
    for known in _FORMATS:
        for pattern in known.patterns:
            if found := [path for path in paths if fnmatchcase(basename(path).lower(), pattern)]:
                return known.refusal(uri, name_some(found))
    return None


def refuse_lookalike(uri: str, config: Mapping[str, Any], tensors: Collection[str]) -> None:
    """Refuses other tools' formats that also have a config.json and safetensors files."""
    if "_diffusers_version" in config:
        raise _DIFFUSERS.refusal(uri, "config.json has _diffusers_version")
    if "pretrained_config" in config or {"architecture", "mapping"} <= config.keys():
        raise _TENSORRT.refusal(uri, "by its config.json")
    if "quantization" in config and any(name.endswith(".scales") for name in tensors):
        settings = config.get("quantization_config")
        if not (isinstance(settings, dict) and "quant_method" in settings):
            raise _MLX.refusal(uri, "its weights are quantized in MLX's own way")
    if tensors and all(name.startswith("base_model.model.") for name in tensors):
        raise ShardliftError(
            f"{uri} was saved from inside PEFT: its tensors are named base_model.model.*. Call "
            "merge_and_unload() before save_pretrained(), or save the adapter alone and list it "
            "under model.adapters.",
            UNSUPPORTED_FORMAT,
        )
