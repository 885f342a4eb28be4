"""Inspects a model from outside the cluster, and finds the fewest GPUs that hold it."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import TypeVar

from shardlift.contract.arguments import layout_arguments
from shardlift.contract.model import ModelFacts, ModelSettings, Source
from shardlift.errors import ShardliftError
from shardlift.sources.inspection import Inspected, inspect_model
from shardlift_operator.api.deployment import DeploymentSpec
from shardlift_operator.api.pods import to_bytes
from shardlift_operator.controller.plan.fit import check_fit
from shardlift_operator.controller.plan.footprint import GpuPlacement

T = TypeVar("T")

GPUS_ON_A_NODE = 8
_USEFUL_LENGTH = 8192
_MARGIN = 0.9  # the fit is an estimate, and a new manifest should be sure to start


def parse_memory(text: str) -> int:
    """Parses `--gpu-memory` into bytes. GB is read as GiB, the unit in which GPUs are sold."""
    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([GM])i?B?\s*", text, re.IGNORECASE | re.ASCII)
    if not found or not float(found[1]):
        raise ShardliftError(f"--gpu-memory {text} is not a size. Write it like 24Gi.")
    return to_bytes(f"{found[1]}{found[2].upper()}i")


def read_facts(spec: DeploymentSpec, local_copy: Path | None, timeout: float) -> ModelFacts:
    return read_model(spec, local_copy, timeout).facts


def read_model(spec: DeploymentSpec, local_copy: Path | None, timeout: float) -> Inspected:
    """Inspects a deployment's model, from `local_copy` if given and otherwise from its source."""
    model = spec.model
    if local_copy:
        source = Source(uri=str(local_copy.absolute()))
    elif not is_reachable(model.source):
        raise ShardliftError(
            f"{model.source} can be read only in the cluster. Pass --local-copy FOLDER."
        )
    else:
        source = Source(uri=model.source.rstrip("/"), revision=model.revision)
    settings = ModelSettings(
        dtype=model.dtype,
        task=model.task,
        trust_remote_code=model.trust_remote_code,
        layout_args=layout_arguments(spec.engine.args, has_draft=model.draft is not None),
    )
    args, option = spec.engine.args, "--local-copy FOLDER"
    return call_with_timeout(timeout, source, lambda: inspect_model(source, settings, args), option)


def is_reachable(uri: str) -> bool:
    """Whether a source can be read from outside the cluster."""
    return not uri.startswith(("pvc://", "store://"))


def call_with_timeout(
    timeout: float, source: Source, read: Callable[[], T], option: str | None
) -> T:
    """Returns the result of `read`, or raises an error after `timeout` seconds.

    With no network, a source's own retries would keep the user waiting for minutes. `option` is the
    command-line option for a local copy of the source, which the error suggests.
    """
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(read())
        except Exception as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        return result.result(timeout)
    except TimeoutError:
        fix = f"Check the network, or pass {option}" if option else "Check the network"
        raise ShardliftError(f"{source.uri} was not read within {timeout:g} s. {fix}.") from None


def smallest_placement(model: ModelFacts, gpu_bytes: int, generates: bool) -> GpuPlacement:
    """Returns the placement with the fewest GPUs that holds the model.

    If the model's full context length does not fit, a placement is still accepted if it holds
    _USEFUL_LENGTH tokens. Its `max_length` is then the largest power of two that fits.
    """
    tensors = sorted(n for n in model.tensor_degrees if n <= GPUS_ON_A_NODE)
    layouts = [(n, 1) for n in tensors] + [(tensors[-1], n) for n in range(2, model.layers + 1)]
    for tensor, pipeline in layouts:
        placement = GpuPlacement(int(gpu_bytes * _MARGIN), tensor, pipeline, generates=generates)
        fit = check_fit(model, placement)
        if fit.estimate.fits:
            return placement
        if (longest := fit.longest_length or 0) >= _USEFUL_LENGTH:
            return replace(placement, max_length=1 << longest.bit_length() - 1)
    raise ShardliftError("the model fits on no number of such GPUs. Pass a larger --gpu-memory.")
