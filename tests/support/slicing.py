"""Preprocessing in tests: one slicer for many runs, and ways to look at what they made."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import load_file

from shardlift.contract.model import Degree, ModelSettings, Source
from shardlift.preprocess.coordinator import copy_checkpoint, preprocess
from shardlift.preprocess.scratch import Scratch
from shardlift.preprocess.slicer_client import ChildSlicer

SHARDED_STATE = {
    "load_format": "sharded_state",
    "model_loader_extra_config": {"pattern": "rank-{rank:05d}.safetensors"},
}


@contextlib.contextmanager
def running_slicer(python):
    with ChildSlicer() as slicer:
        with mock.patch.dict(os.environ, SHARDLIFT_ENGINE_PYTHON=str(python), OMP_NUM_THREADS="1"):
            slicer.start()
        yield slicer


def cut(
    slicer,
    source,
    artifact,
    *tensor,
    pipeline=1,
    rank=None,
    verify=False,
    compress=False,
    dtype="float32",
    scratch_bytes=None,
    **settings,
):
    """Preprocess for the given TP degrees, and return the artifact."""
    degrees = [Degree(tensor=degree, pipeline=pipeline) for degree in tensor]
    with tempfile.TemporaryDirectory() as scratch:
        chosen = ModelSettings(dtype=dtype, **settings)
        preprocess(
            Source(uri=str(source)),
            str(artifact),
            degrees,
            chosen,
            slicer,
            Scratch(Path(scratch), scratch_bytes),
            rank,
            verify=verify,
            compress=compress,
        )
    return artifact


def copy(slicer, source, artifact, *, verify=False, compress=False, **settings):
    with tempfile.TemporaryDirectory() as scratch:
        origin, chosen = Source(uri=str(source)), ModelSettings(**settings)
        copy_checkpoint(
            origin,
            str(artifact),
            chosen,
            slicer,
            Scratch(Path(scratch), 0 if slicer is None else None),
            verify=verify,
            compress=compress,
        )
    return artifact


def rank_bytes(folder: Path) -> dict[str, bytes]:
    ranks = {file.name: file.read_bytes() for file in folder.glob("rank-*.safetensors")}
    assert ranks, f"{folder} has no rank files"
    return ranks


def files_in(folder: Path) -> list[str]:
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


def tensors_in(folder: Path) -> dict[str, torch.Tensor]:
    files = folder.glob("*.safetensors")
    return {name: tensor for file in files for name, tensor in load_file(file).items()}


def assert_same_tensors(actual, expected):
    assert actual.keys() == expected.keys()
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        both = (each.flatten().view(torch.uint8) for each in (actual[name], tensor))
        assert torch.equal(*both), name


def greedy_tokens(environment, cases, folder: Path) -> dict[str, list[list[int]]]:
    """Stock vLLM's answers, by case. A case that fails is absent, and explained on stderr."""
    output = folder / "tokens.jsonl"
    output.write_text("")
    script = Path(__file__).with_name("greedy_tokens.py")
    subprocess.run(
        [environment["SHARDLIFT_ENGINE_PYTHON"], "-P", script, output],
        input=json.dumps(cases, default=str).encode(),
        env=os.environ | environment | {"VLLM_LOGGING_LEVEL": "ERROR"},
        check=True,
    )
    return dict(map(json.loads, output.read_text().splitlines()))
