"""A checkpoint's copy as vLLM's weight loading takes it: one named tensor after another."""

import re
from collections.abc import Iterator
from pathlib import Path

import torch

from shardlift.artifact.header import parse_header
from shardlift.artifact.manifest import MANIFEST_NAME, parse_copy_manifest
from shardlift.contract.engine_channel import MENDED_MEANWHILE
from shardlift.feed.consumer import new_tensor, place_tensors, stream_tensors
from shardlift.feed.reading import StreamReader

_LAYER = re.compile(r"(?:(?:language_)?model\.|backbone\.)*layers\.(\d+)\.")


def read(
    run: Path, name: str, *, alone: bool, spared_layers: int
) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors of the first `spared_layers` layers come without data, and are not fetched."""
    folder = run / name
    manifest = parse_copy_manifest((folder / MANIFEST_NAME).read_bytes())
    headers = [
        parse_header((folder / path).read_bytes(), path, manifest.file(path).size)
        for path in manifest.weights
    ]
    wanted = []
    for path, tensors in zip(manifest.weights, place_tensors(headers), strict=True):
        ignored = set(manifest.ignored.get(path, ()))
        for tensor in (each for each in tensors if each.name not in ignored):
            if (layer := _LAYER.match(tensor.name)) and int(layer[1]) < spared_layers:
                yield tensor.name, new_tensor(tensor, "meta")
            else:
                wanted.append(tensor)
    stream = StreamReader(run, name, MENDED_MEANWHILE, alone=alone)
    yield from stream_tensors(stream, wanted, sum(header.file_size for header in headers))
