"""Streams a checkpoint's copy from the feed as named tensors, for vLLM's own weight loading."""

import re
from collections.abc import Iterator
from pathlib import Path

import torch

from shardlift.artifact.header import parse_header
from shardlift.artifact.manifest import MANIFEST_NAME, parse_copy_manifest
from shardlift.contract.engine_channel import RETRIED_REASONS
from shardlift.feed.consumer import new_tensor, place_tensors, stream_tensors
from shardlift.feed.stream_reader import StreamReader

_LAYER = re.compile(r"(?:(?:language_)?model\.|backbone\.)*layers\.(\d+)\.")


def read(
    run: Path, name: str, *, alone: bool, skipped_layers: int
) -> Iterator[tuple[str, torch.Tensor]]:
    """Yields the name and value of each tensor of the copy in the folder `run / name`.

    The tensors of the first `skipped_layers` layers are not fetched, and are yielded as meta
    tensors. With `alone`, the stream does not wait for the pod's other workers to read it.
    """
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
            if (layer := _LAYER.match(tensor.name)) and int(layer[1]) < skipped_layers:
                yield tensor.name, new_tensor(tensor, "meta")
            else:
                wanted.append(tensor)
    stream = StreamReader(run, name, RETRIED_REASONS, alone=alone)
    yield from stream_tensors(stream, wanted, sum(header.file_size for header in headers))
