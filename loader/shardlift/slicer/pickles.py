"""Turns a PyTorch pickle into safetensors, without running its code."""

import pickle
import zipfile
from pathlib import Path

import torch

from shardlift.artifact.header import SAFETENSORS_NAMES
from shardlift.contract.slicer_protocol import ConversionJob
from shardlift.errors import ShardliftError
from shardlift.sources.tensors import BROKEN_CHECKPOINT, UNSAFE_CHECKPOINT, create_safetensors
from shardlift.transfer.files import explained


def convert_pickle(job: ConversionJob) -> None:
    tensors = _read_pickle(job.pickle)
    listed = [(name, SAFETENSORS_NAMES[str(t.dtype)], t.shape) for name, t in tensors.items()]
    with explained(job.output):
        layout = create_safetensors(job.output, listed)
        with job.output.open("r+b") as file:
            for name, entry in layout.items():
                file.seek(entry.offset)
                file.write(tensors[name].detach().contiguous().view(-1).view(torch.uint8).numpy())


def _read_pickle(path: Path) -> dict[str, torch.Tensor]:
    try:
        state = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError as error:
        raise ShardliftError(
            f"{path.name} holds more than plain tensors, and loading it could run code. "
            "If you trust it, convert it to safetensors.",
            UNSAFE_CHECKPOINT,
        ) from error
    except Exception as error:
        raise ShardliftError(
            f"{path.name} is not a whole PyTorch file ({error}). Copy it again.", BROKEN_CHECKPOINT
        ) from error
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise ShardliftError(
            f"{path.name} is not a state dict. Save the model with save_pretrained.",
            BROKEN_CHECKPOINT,
        )
    return state
